// Package importer relies on an imported package to guard http.DefaultTransport.
package importer

import (
	"net/http"

	_ "operator.test/defaulttransport"
)

func Get(u string) { http.Get(u) }

// Package importer relies on the transports that an imported package installs.
package importer

import (
	"github.com/go-git/go-git/v5"

	_ "operator.test/gitguard"
)

func Clone(dir string, options any) { git.PlainClone(dir, options) }

// Package defaulttransport guards http.DefaultTransport.
package defaulttransport

import (
	"net/http"

	"example.org/acme/hooks"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"google.golang.org/api/option"
)

func Setup(e *egressconfig.Egress) { e.GuardDefaultTransport() }

func Covered(u string) http.RoundTripper {
	http.Get(u)
	(&http.Client{}).Get(u)
	hooks.NewFixed(u)
	hooks.Cloning(u)
	option.WithCredentialsJSON([]byte(u))
	http.Head(u) //dialfence:allow a directive that is not needed here may be needed under go vet
	return http.DefaultTransport.(*http.Transport).Clone()
}

func NotCovered(u string) {
	hooks.Both(u)                                       // want `hooks.Both`
	(&http.Client{Transport: &http.Transport{}}).Get(u) // want `^http.Transport`
}

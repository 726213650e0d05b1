// Package proxied gives a proxy to copies of a guarded http.DefaultTransport.
package proxied

import (
	"net/http"

	"example.org/acme/hooks"

	_ "operator.test/defaulttransport"
)

func Copies(u string) http.RoundTripper {
	hooks.Cloning(u, hooks.WithProxyURL(u))                  // want `hooks.WithProxyURL may undo GuardDefaultTransport`
	clone := http.DefaultTransport.(*http.Transport).Clone() // want `Transport.Proxy may undo GuardDefaultTransport`
	clone.Proxy = http.ProxyFromEnvironment
	return clone
}

package proxydial

import (
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// Settings are proxy settings as text.
type Settings struct {
	HTTPProxy  string // the URL of the proxy for http and ws URLs, or "" for none
	HTTPSProxy string // the URL of the proxy for everything else, or "" for none
	NoProxy    string

	// RefusePlainHTTP says that HTTP_PROXY is set under CGI, where a request's
	// "Proxy" header sets it. HTTPProxy is then empty, and a connection that
	// would have used it must fail, as it does in net/http.
	RefusePlainHTTP bool
}

// FromEnvironment reads HTTP_PROXY, HTTPS_PROXY and NO_PROXY, each also in lower case.
func FromEnvironment() Settings {
	env := httpproxy.FromEnvironment()
	s := Settings{HTTPProxy: strings.TrimSpace(env.HTTPProxy), HTTPSProxy: strings.TrimSpace(env.HTTPSProxy), NoProxy: env.NoProxy}
	if env.CGI && s.HTTPProxy != "" {
		s.HTTPProxy, s.RefusePlainHTTP = "", true
	}
	return s
}

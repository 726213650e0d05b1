package proxydial

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/noproxy"
)

// A Router chooses the proxy for each TCP connection.
type Router struct {
	stream, plainHTTP *Server // nil to connect directly
	refusePlainHTTP   bool
	noProxy           noproxy.List
}

var errCGI = errors.New("refusing to use HTTP_PROXY in a CGI environment (REQUEST_METHOD is set), " +
	"where a request's Proxy header can set it; give the proxy in Proxy.URL instead")

// NewRouter parses settings. config is for https proxies, and may be nil. An
// error wraps its cause with the name of the variable.
func NewRouter(settings Settings, config *tls.Config) (*Router, error) {
	r := &Router{refusePlainHTTP: settings.RefusePlainHTTP, noProxy: noproxy.Parse(settings.NoProxy)}
	var err error
	if settings.HTTPSProxy != "" {
		if r.stream, err = ParseServer(settings.HTTPSProxy, config); err != nil {
			return nil, fmt.Errorf("HTTPS_PROXY: %w", err)
		}
	}
	if settings.HTTPProxy != "" {
		if r.plainHTTP, err = ParseServer(settings.HTTPProxy, config); err != nil {
			return nil, fmt.Errorf("HTTP_PROXY: %w", err)
		}
	}
	return r, nil
}

// Addresses returns the "host:port" of each proxy.
func (r *Router) Addresses() []string {
	var addrs []string
	for _, server := range []*Server{r.stream, r.plainHTTP} {
		if server != nil {
			addrs = append(addrs, server.Target.String())
		}
	}
	return slices.Compact(addrs)
}

// ForTarget returns the proxy for a target, or nil to connect directly. With a
// cluster domain, NO_PROXY may match either spelling of a Service's name.
func (r *Router) ForTarget(use Use, t host.Target, clusterDomain string) (*Server, error) {
	switch {
	case use == Forwarded:
		return r.plainHTTP, nil // the request is already addressed to it
	case use == PlainHTTP && r.refusePlainHTTP:
		return nil, errCGI
	case r.bypasses(t, clusterDomain):
		return nil, nil
	case use == PlainHTTP:
		return r.plainHTTP, nil
	}
	return r.stream, nil
}

func (r *Router) bypasses(t host.Target, clusterDomain string) bool {
	if t.Name == "" {
		return t.Addr.IsLoopback() || r.noProxy.MatchAddr(netip.AddrPortFrom(t.Addr, t.Port))
	}
	if short, full, ok := host.ServiceNames(t.Name, clusterDomain); ok {
		return r.noProxy.MatchName(short, t.Port) || r.noProxy.MatchName(full, t.Port)
	}
	return t.Name == "localhost" || r.noProxy.MatchName(t.Name, t.Port)
}

// Carries reports whether server, which ForTarget chose for a name, should also be used
// for one of the addresses that the name resolved to. If not, the connection is direct.
func (r *Router) Carries(server *Server, addr netip.AddrPort) bool {
	if addr.Addr().IsLoopback() {
		return server.Reaches(addr.Addr())
	}
	return server.Reaches(addr.Addr()) && !r.noProxy.MatchAddr(addr)
}

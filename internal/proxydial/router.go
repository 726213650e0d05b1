package proxydial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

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

// A Use says what will be spoken on a connection. It selects the proxy and how
// to talk to it, and never affects what a policy permits.
type Use uint8

const (
	// Stream is TLS or an unknown protocol. It is tunneled through HTTPS_PROXY.
	Stream Use = iota
	// PlainHTTP is tunneled through HTTP_PROXY.
	PlainHTTP
	// Forwarded is plain HTTP sent to HTTP_PROXY itself, with the whole URL in the request line.
	Forwarded
)

type useKey struct{}

// WithUse returns a context for dialing a connection for use. The context is
// the only way to pass it through the dial hook of net/http.
func WithUse(ctx context.Context, use Use) context.Context {
	return context.WithValue(ctx, useKey{}, use)
}

// TakeUse returns the use in ctx, which is Stream unless one was set. It also
// returns a context without it, so that a dial made by a hook does not inherit it.
func TakeUse(ctx context.Context) (context.Context, Use) {
	use, _ := ctx.Value(useKey{}).(Use)
	if use != Stream {
		ctx = WithUse(ctx, Stream)
	}
	return ctx, use
}

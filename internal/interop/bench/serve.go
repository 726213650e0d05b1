package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"time"

	"code.dny.dev/ssrf"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
)

// serveComparisons takes a context that can end, as the context of a reconcile or a request can.
func serveComparisons(cancelable context.Context) []comparison {
	return []comparison{
		{"middleware, permitted", 0, true, middleware(false)},
		{"middleware, permitted, behind a proxy", 0, true, middleware(true)},
		{"loopback dial and close", 1.07, false, func() (side, []side) { return dial(context.Background()) }},
		{"loopback dial and close, cancelable", 1.07, false, func() (side, []side) { return dial(cancelable) }},
	}
}

// middleware compares the filter with the least that any such check must do.
//
//go:noinline
func middleware(proxied bool) func() (side, []side) {
	return func() (side, []side) {
		rules, err := denycode.ParseRules("deny 2001:db8::/32 code=511; allow 0.0.0.0/0; deny all;")
		check(err)
		var opts denycode.FilterOptions
		r := newRand()
		requests := make([]*http.Request, inputs)
		for i := range requests {
			requests[i] = httptest.NewRequest(http.MethodGet, "/", nil)
			requests[i].RemoteAddr = netip.AddrPortFrom(randomIPv4(r), 40000).String()
			if proxied {
				opts.TrustedProxies = allowlist.MustParse("10.0.0.0/8")
				requests[i].RemoteAddr = "10.0.0.1:40000"
				requests[i].Header.Set("X-Forwarded-For", fmt.Sprintf("%s, 10.0.0.2", randomIPv4(r)))
			}
		}
		filter, err := denycode.NewFilter(rules, &opts)
		check(err)
		served := 0
		handler := filter.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served++ }))
		w := httptest.NewRecorder()
		return counting("Handler", inputs, func() int {
				served = 0
				for _, req := range requests {
					handler.ServeHTTP(w, req)
				}
				return served
			}), []side{counting("parsing RemoteAddr", inputs, func() (n int) {
				for _, req := range requests {
					_, err := netip.ParseAddrPort(req.RemoteAddr)
					n += count(err == nil)
				}
				return n
			})}
	}
}

// dial connects to listeners of its own on 127.0.0.1. Only the client's dial
// and close are timed; the kernel completes the handshake without the server.
func dial(ctx context.Context) (side, []side) {
	listeners, addresses := make([]net.Listener, inputs), make([]string, inputs)
	for i := range listeners {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		check(err)
		listeners[i], addresses[i] = ln, ln.Addr().String()
	}
	timed := func(name string, dial func(context.Context, string, string) (net.Conn, error)) side {
		return side{name, func() (total time.Duration) {
			for i, address := range addresses {
				start := time.Now()
				conn, err := dial(ctx, "tcp", address)
				check(err)
				conn.Close()
				total += time.Since(start)

				server, err := listeners[i].Accept()
				check(err)
				check(server.(*net.TCPConn).SetLinger(0)) // a reset leaves no socket in TIME_WAIT
				server.Close()
			}
			return total
		}}
	}

	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("127.0.0.1")}, nil)
	check(err)
	guardian := ssrf.New(ssrf.WithAnyPort(), ssrf.WithAllowedV4Prefixes(netip.MustParsePrefix("127.0.0.1/32")))
	return timed("Dialer", dialer.DialContext), []side{
		timed("net.Dialer", new(net.Dialer).DialContext),
		timed("net.Dialer with a 30 s Timeout", (&net.Dialer{Timeout: 30 * time.Second}).DialContext),
		timed("net.Dialer with ssrf", (&net.Dialer{Control: guardian.Safe}).DialContext),
	}
}

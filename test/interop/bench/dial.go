package main

import (
	"context"
	"net"
	"net/netip"
	"time"

	"code.dny.dev/ssrf"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// dialComparisons takes a context that can be cancelled, as that of a reconcile or a request can.
func dialComparisons(cancelable context.Context) []comparison {
	return []comparison{
		{"loopback dial and close", 0, false, func() (side, []side) { return dialLoopback(context.Background()) }},
		{"loopback dial and close, cancelable", 0, false, func() (side, []side) { return dialLoopback(cancelable) }},
	}
}

// dialLoopback connects to listeners of its own on 127.0.0.1.
func dialLoopback(ctx context.Context) (side, []side) {
	listeners, addresses := make([]net.Listener, inputs), make([]string, inputs)
	for i := range listeners {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		check(err)
		listeners[i], addresses[i] = ln, ln.Addr().String()
	}
	timed := func(name string, dial dialFunc) side {
		return side{name, func() (total time.Duration) {
			for i, address := range addresses {
				total += timeDial(ctx, dial, address, listeners[i])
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

// timeDial times only the client's dial and close. The kernel completes the
// handshake without the server, which accepts afterwards.
func timeDial(ctx context.Context, dial dialFunc, address string, ln net.Listener) time.Duration {
	start := time.Now()
	conn, err := dial(ctx, "tcp", address)
	check(err)
	conn.Close()
	elapsed := time.Since(start)

	server, err := ln.Accept()
	check(err)
	check(server.(*net.TCPConn).SetLinger(0)) // a reset leaves no socket in TIME_WAIT
	server.Close()
	return elapsed
}

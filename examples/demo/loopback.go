package main

import (
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"
)

// A loopbackServer is an HTTP server that counts the connections it accepts.
type loopbackServer struct {
	*http.Server
	addr        netip.AddrPort
	connections atomic.Int64
}

func serveLoopback(handler http.Handler) (*loopbackServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &loopbackServer{addr: listener.Addr().(*net.TCPAddr).AddrPort()}
	s.Server = &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}}
	go s.Serve(listener) //nolint:errcheck // It ends with Close.
	return s, nil
}

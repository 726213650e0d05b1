package egressproxy

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
)

// A Server is a forward proxy. Make one with [New]. It is safe for concurrent use.
type Server struct {
	opts   Options
	dialer *netutil.Dialer
	auth   authenticator
	own    ownAddrs
	conns  connSet
	http   http.Server

	refuseSource http.Handler // answers a client that opts.Sources refuses
	attached     net.Listener // opened by Attach, or nil
	transports   sync.Map     // from a scope's name to its *http.Transport
}

// New returns a proxy that makes every connection through d, and so follows d's
// options and its changes of policy. A client that has no scope of its own gets
// d's. opts may be nil.
func New(d *netutil.Dialer, opts *Options) (*Server, error) {
	if d == nil {
		return nil, errors.New("egressproxy: the Dialer is nil")
	}
	o, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Server{opts: o, dialer: d}
	if s.auth, err = newAuthenticator(&o); err != nil {
		return nil, err
	}
	if o.Sources != nil {
		filter, err := denycode.NewFilter(*o.Sources, &denycode.FilterOptions{Name: proxyName})
		if err != nil {
			return nil, err
		}
		s.refuseSource = filter.Handler(http.NotFoundHandler())
	}
	for _, addr := range o.OwnAddrs {
		s.own.add(addr)
	}
	s.conns.max, s.conns.idleTimeout = o.MaxConns, o.IdleTimeout
	s.http = http.Server{
		Handler:                      http.HandlerFunc(s.handle),
		ConnContext:                  connContext,
		ReadHeaderTimeout:            o.HeaderTimeout,
		MaxHeaderBytes:               maxHeaderBytes - 4096, // net/http adds that much
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     slog.NewLogLogger(o.Logger.Handler(), slog.LevelWarn),
	}
	return s, nil
}

// Serve serves the clients that connect to ln, which it closes when it returns.
// After [Server.Shutdown] or [Server.Close] it returns http.ErrServerClosed. It
// may be called for several listeners.
//
// Unless ln is on loopback or a Unix socket, Serve fails at once with [ErrOpenProxy] if
// the Options would let every client use the proxy.
func (s *Server) Serve(ln net.Listener) error {
	if err := s.CheckListener(ln); err != nil {
		ln.Close()
		return err
	}
	s.own.add(ln.Addr())
	return s.http.Serve(&listener{ln, s})
}

// Shutdown stops accepting clients, and waits for the requests in progress and
// the open tunnels to end. If ctx ends first, it closes them and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.Close()
	if err := s.http.Shutdown(ctx); err != nil {
		return err
	}
	return s.conns.wait(ctx) // net/http does not know of the tunnels
}

// Close closes the listeners and every connection at once.
func (s *Server) Close() error {
	s.conns.close()
	err := s.http.Close()
	if s.attached != nil {
		s.attached.Close() // Serve may not have started yet
	}
	for _, transport := range s.transports.Range {
		transport.(*http.Transport).CloseIdleConnections()
	}
	return err
}

// Conns returns the number of open client connections, tunnels included.
func (s *Server) Conns() int { return s.conns.len() }

// handle serves one request: source rules, credentials, and then the target.
func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	req := newRequest(s, w, r)
	if status := s.sourceStatus(r); status != 0 {
		req.report(ResultSourceDenied, status, nil)
		w.Header().Set("Connection", "close")
		s.refuseSource.ServeHTTP(w, r)
		return
	}
	var err error
	if req.event.Scope, err = s.auth.scope(r); err != nil {
		req.challenge(err)
		return
	}
	if r.Method == http.MethodConnect {
		s.connect(req)
	} else {
		s.forward(req)
	}
}

// sourceStatus returns the status with which the source rules refuse r's client, or 0.
func (s *Server) sourceStatus(r *http.Request) int {
	if s.opts.Sources == nil {
		return 0
	}
	client, _ := netip.ParseAddrPort(r.RemoteAddr) // the rules refuse the zero address
	return s.opts.Sources.Status(client.Addr())
}

// scopedDialer returns the Dialer for a client's scope. It refuses the proxy's own listeners.
func (s *Server) scopedDialer(scope string, observe func(context.Context, netutil.Decision)) *netutil.Dialer {
	d := s.dialer
	if scope != "" {
		d = d.Scope(scope)
	}
	return d.WithHooks(s.own.refuse, observe)
}

// dial calls dialContext. Idle connections count toward MaxConnsPerScope, so at
// that limit it closes them and tries once more.
func (s *Server) dial(ctx context.Context, scope, address string, dialContext dialFunc) (net.Conn, error) {
	conn, err := dialContext(ctx, "tcp", address)
	if !errors.Is(err, netutil.ErrTooManyConns) {
		return conn, err
	}
	s.transport(scope).CloseIdleConnections()
	return dialContext(ctx, "tcp", address)
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

package egressproxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/httpserver"
	"github.com/dialfence/dialfence/netutil"
)

// The limits that apply unless [Options] sets others.
const (
	DefaultMaxConns      = 10_000
	DefaultHeaderTimeout = 10 * time.Second
	DefaultIdleTimeout   = 10 * time.Minute
)

// descriptorsPerClient is the most that a client can cost: its own socket, the
// target's, two pipes or four attempts to connect, and a pooled connection that it leaves behind.
const descriptorsPerClient = 7

// Options configure a [Server].
type Options struct {
	// Credentials, if not nil, makes the proxy answer 407 to a client that
	// presents neither one of them nor a client certificate.
	Credentials []Credential

	// TLS, if not nil, makes the proxy speak HTTPS to its clients. If it has
	// ClientCAs, a client must present a certificate from one of them, or else one
	// of Credentials. The certificate's common name is the client's scope.
	TLS *tls.Config

	// Sources, if not nil, refuses clients by their IP address, before any
	// credential is looked at. Forwarding headers are not trusted.
	Sources *denycode.Rules

	// Audit, if not nil, turns enforcement off. Connections are made through this
	// Dialer, which is usually Unrestricted, and each [Event] has the decisions that
	// the Server's own Dialer would have made.
	Audit *netutil.Dialer

	// SkipServerNameCheck lets a tunnel carry TLS for any server name. By default
	// the policy must permit the name in the ClientHello too, since one address may serve many sites.
	SkipServerNameCheck bool

	// DialOwn, if not nil, is asked first for each "host:port". A connection that it
	// returns is used unchecked; after nil the Dialer takes over. It is for a client
	// in a network namespace of its own, to reach the servers in there.
	DialOwn func(ctx context.Context, address string) net.Conn

	// OwnAddrs are the program's other TCP listeners, such as the one for metrics.
	// Like the proxy's own listeners, they are refused as targets under any policy.
	OwnAddrs []net.Addr

	// MaxConns limits the open client connections, tunnels included. It is lowered
	// to fit the limit on file descriptors. At the limit, a connection that has not
	// yet authenticated is closed to make room, or else the new one gets 503. Where
	// there are several scopes, one gets at most three quarters of what the
	// others leave; with only Sources, so does one address. The default is DefaultMaxConns.
	MaxConns int

	// HeaderTimeout limits the time that a client may take over the TLS handshake
	// and its first request's header, and over each later header. The default is DefaultHeaderTimeout.
	HeaderTimeout time.Duration

	// IdleTimeout closes a tunnel, or any other client connection, on which no byte
	// has passed in either direction for this long, or up to an eighth longer. The
	// default is DefaultIdleTimeout.
	IdleTimeout time.Duration

	// Logger gets a line for each decision: at level Warn for a refusal or a
	// failure, and otherwise Info. Requests wait for it. The default is slog.Default().
	Logger *slog.Logger

	// Observe gets each [Event], for metrics. It is called from many goroutines at once.
	Observe func(Event)
}

// A Server is a forward proxy. Make one with [New]. It is safe for concurrent use.
type Server struct {
	opts   Options
	dialer *netutil.Dialer // holds the policy
	access atomic.Pointer[access]
	own    ownAddrs
	http   httpserver.Server

	exposed     atomic.Bool  // a listener can be reached from other hosts
	attached    net.Listener // opened by Attach, or nil
	transports  sync.Map     // from a scope's name to its *http.Transport
	pooledConns atomic.Int64 // the open connections of those
}

// New returns a proxy that makes every connection through d, and so follows d's
// options and its changes of policy. A client that has no scope of its own gets
// d's. opts may be nil.
func New(d *netutil.Dialer, opts *Options) (*Server, error) {
	if d == nil {
		return nil, errors.New("egressproxy: the Dialer is nil")
	}
	s := &Server{opts: *cmp.Or(opts, &Options{}), dialer: d}
	o := &s.opts
	if o.MaxConns < 0 || o.HeaderTimeout < 0 || o.IdleTimeout < 0 {
		return nil, errors.New("egressproxy: MaxConns, HeaderTimeout and IdleTimeout must not be negative")
	}
	a, err := newAccess(o)
	if err != nil {
		return nil, err
	}
	s.access.Store(a)
	for _, addr := range o.OwnAddrs {
		s.own.add(addr)
	}
	o.Logger = cmp.Or(o.Logger, slog.Default())
	s.http = httpserver.Server{
		Handle:        s.handle,
		Overloaded:    s.overloaded,
		MaxConns:      httpserver.FitConns(cmp.Or(o.MaxConns, DefaultMaxConns), descriptorsPerClient),
		HeaderTimeout: cmp.Or(o.HeaderTimeout, DefaultHeaderTimeout),
		IdleTimeout:   cmp.Or(o.IdleTimeout, DefaultIdleTimeout),
		Logger:        o.Logger,
	}
	if a.tls != nil {
		s.http.TLS = func() *tls.Config { return s.access.Load().tls }
	}
	return s, nil
}

// ErrOpenProxy is the error of serving a network address to any client that can reach it.
var ErrOpenProxy = errors.New(`a proxy that is not on loopback needs credentials, client certificates, or source rules that list its clients and end in "deny all;"`)

// CheckListener returns the [ErrOpenProxy] that [Server.Serve] would, or nil. Use
// it to fail before the program reports that it is ready.
func (s *Server) CheckListener(ln net.Listener) error {
	if tcp, ok := ln.Addr().(*net.TCPAddr); ok && tcp.IP.IsLoopback() || ln.Addr().Network() == "unix" {
		return nil
	}
	s.exposed.Store(true)
	if s.access.Load().isOpen() {
		return fmt.Errorf("listening on %s: %w", ln.Addr(), ErrOpenProxy)
	}
	return nil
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
	return s.http.Serve(ln)
}

// Shutdown stops accepting clients, and waits for the requests in progress and
// the open tunnels to end. If ctx ends first, it closes them and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.Close()
	return s.http.Shutdown(ctx)
}

// Close closes the listeners and every connection at once. It returns nil.
func (s *Server) Close() error {
	s.http.Close()
	if s.attached != nil {
		s.attached.Close() // Serve may not have started yet
	}
	s.closeIdleConns()
	return nil
}

// Conns returns the number of open client connections, tunnels included.
func (s *Server) Conns() int { return s.http.Len() }

// MaxConns returns the limit on client connections that is in force.
func (s *Server) MaxConns() int { return s.http.MaxConns }

func (s *Server) overloaded(client net.Addr) (header string) {
	s.report(Event{Client: client.String(), Result: ResultOverloaded, Status: http.StatusServiceUnavailable})
	return "Proxy-Status: " + proxyName + "; error=connection_limit_reached\r\n"
}

// policyDialer returns the Dialer that holds the policy of a client's scope.
func (s *Server) policyDialer(scope string) *netutil.Dialer {
	if scope == "" {
		return s.dialer
	}
	return s.dialer.Scope(scope)
}

// connectingDialer returns the Dialer that connects for a client's scope. It refuses the proxy's own listeners.
func (s *Server) connectingDialer(scope string, observe func(context.Context, netutil.Decision)) *netutil.Dialer {
	d := s.policyDialer(scope)
	if s.opts.Audit == nil {
		return d.WithHooks(s.own.refuse, observe)
	}
	return s.opts.Audit.Scope(scope).WithHooks(s.own.refuse, func(ctx context.Context, decision netutil.Decision) {
		if decision.Allowed {
			decision = d.Decide(decision.Host, decision.Addr)
		}
		observe(ctx, decision)
	})
}

// dial calls dialContext. Idle connections count toward MaxConnsPerScope, so at
// that limit it closes them and tries once more.
func (s *Server) dial(ctx context.Context, scope, address string, dialContext dialFunc) (net.Conn, error) {
	if s.opts.DialOwn != nil {
		if conn := s.opts.DialOwn(ctx, address); conn != nil {
			return conn, nil
		}
	}
	conn, err := dialContext(ctx, "tcp", address)
	if !errors.Is(err, netutil.ErrTooManyConns) {
		return conn, err
	}
	s.transport(scope).CloseIdleConnections()
	return dialContext(ctx, "tcp", address)
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

var errOwnListener = errors.New("it is one of the proxy's own listeners")

// ownAddrs holds the addresses that the proxy listens on. A client that could
// reach them would get past the source rules, or make the proxy call itself.
type ownAddrs struct {
	mu    sync.RWMutex
	addrs []netip.AddrPort
}

func (o *ownAddrs) add(addr net.Addr) {
	tcp, ok := addr.(*net.TCPAddr)
	if !ok {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.addrs = append(o.addrs, netip.AddrPortFrom(toAddr(tcp.IP), uint16(tcp.Port)))
}

// refuse is a Restrict hook, so it sees the address that a name resolved to.
func (o *ownAddrs) refuse(d netutil.Decision) error {
	o.mu.RLock()
	defer o.mu.RUnlock()
	for _, own := range o.addrs {
		switch {
		case own == d.Addr:
			return errOwnListener
		case own.Port() == d.Addr.Port() && (own.Addr().IsUnspecified() || !own.Addr().IsValid()):
			return refuseLocal(d.Addr.Addr())
		}
	}
	return nil
}

// refuseLocal refuses every address at which a wildcard listener can be reached.
// It asks the system each time, because interfaces come and go.
func refuseLocal(addr netip.Addr) error {
	if addr.IsLoopback() {
		return errOwnListener
	}
	local, err := net.InterfaceAddrs()
	if err != nil {
		return fmt.Errorf("it may be one of the proxy's own listeners: %w", err)
	}
	for _, a := range local {
		if ipNet, ok := a.(*net.IPNet); ok && toAddr(ipNet.IP) == addr {
			return errOwnListener
		}
	}
	return nil
}

func toAddr(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip) // a nil IP gives the zero Addr
	return addr.Unmap()
}

package netutil

// This file has what a Dialer does under Options.Unenforced: the same as net.Dialer
// and net/http, without a lookup, a wrapper or an error of its own.

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"
	"weak"

	"golang.org/x/net/http/httpproxy"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/httpbase"
	"github.com/dialfence/dialfence/internal/proxydial"
)

// Enforces reports whether d refuses what its policy refuses, which it does unless
// it has [Options.Unenforced]. Use it to turn off a client's features that cannot
// be guarded, and to leave them on for users who have no policy yet.
func (d *Dialer) Enforces() bool { return !d.unenforced() }

func (d *Dialer) unenforced() bool { return d.validate() == nil && d.shared.opts.Unenforced }

// plainDial returns the dial function of an unenforced Dialer. o has no defaults filled in.
func (o Options) plainDial() dialFunc {
	resolver, isStandard := o.Resolver.(*net.Resolver)
	if o.Connect == nil && (isStandard || o.Resolver == nil) {
		return (&net.Dialer{Resolver: resolver}).DialContext
	}
	o = o.withDefaults()
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		target, err := host.ParseTarget(address)
		if err != nil || target.Name == "" {
			return o.Connect(ctx, network, address)
		}
		name, _, _ := net.SplitHostPort(address)
		addrs, err := o.lookup(ctx, network, name, target.Port)
		for _, addr := range addrs {
			if conn, err = o.Connect(ctx, network, addr.String()); err == nil {
				break
			}
		}
		return conn, err
	}
}

// dialUnenforced is DialContext for an unenforced Dialer.
func (d *Dialer) dialUnenforced(ctx context.Context, network, address string) (net.Conn, error) {
	if d.via == nil {
		conn, err := d.shared.plainDial(ctx, network, address)
		d.observeDial(ctx, address, conn, err)
		return conn, err
	}
	server := d.via.server
	conn, err := server.Open(ctx, func(ctx context.Context) (net.Conn, error) {
		return d.withoutVia().dialUnenforced(ctx, "tcp", server.Target.String())
	})
	d.observeTarget(ctx, address, nil, conn)
	if err == nil {
		err = server.Tunnel(ctx, conn, address, nil)
	}
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// dialAsGRPC is DialTCP for an unenforced Dialer without a tenant's proxy.
func (d *Dialer) dialAsGRPC(ctx context.Context, address string) (net.Conn, error) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		return d.dialUnenforced(ctx, "unix", strings.TrimPrefix(path, "//"))
	}
	proxy, err := d.plainProxy(httpbase.Clone(nil))(&http.Request{URL: &url.URL{Scheme: "https", Host: address}})
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return d.dialUnenforced(ctx, "tcp", address)
	}
	proxied, err := d.replaceHooks(hooks{}).Via(proxy.String(), nil) // the policy does not apply to the admin's proxy
	if err != nil {
		return nil, err
	}
	conn, err := proxied.dialUnenforced(ctx, "tcp", address)
	d.observeTarget(ctx, address, nil, conn)
	return conn, err
}

// observeDial reports what the policy would have decided. It takes a name's
// address from the result of the dial, and checks only the name if that has none.
func (d *Dialer) observeDial(ctx context.Context, address string, conn net.Conn, err error) {
	var remote net.Addr
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		remote = opErr.Addr
	} else if conn != nil && d.hooks.observe != nil {
		remote = conn.RemoteAddr()
	}
	d.observeTarget(ctx, address, remote, conn)
}

// observeTarget is observeDial for a connection that may lead through a proxy. remote and conn may be nil.
func (d *Dialer) observeTarget(ctx context.Context, address string, remote net.Addr, conn net.Conn) {
	if d.hooks.observe == nil || ctx.Value(checkedKey{}) != nil {
		return
	}
	var reached netip.AddrPort
	if remote != nil {
		reached, _ = netip.ParseAddrPort(remote.String())
	}

	target, parseErr := host.ParseTarget(address)
	var q query = func(s *ScopedPolicy) Decision {
		switch {
		case parseErr != nil:
			return Decision{Reason: ReasonInvalid, Addr: reached, Class: s.rules().Classify(reached.Addr()), Scope: s.name}
		case target.Name != "" && reached.IsValid():
			return s.Decide(target.Name, reached)
		}
		return s.precheck(target)
	}
	observe := func(ctx context.Context) {
		s := d.currentPolicy()
		d.observe(ctx, q(&s), q)
	}
	observe(ctx)
	d.observeWhileOpen(conn, func() { observe(context.Background()) })
}

// observeWhileOpen calls observe each hour and after each change of the policy,
// until conn is closed. It does not wrap conn, or keep it from being collected.
func (d *Dialer) observeWhileOpen(conn net.Conn, observe func()) {
	if tlsConn, ok := conn.(*tls.Conn); ok {
		conn = tlsConn.NetConn()
	}
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	ref, policy, observed := weak.Make(tcp), d.currentPolicy(), time.Now()
	var poll func()
	poll = func() {
		if !isOpen(ref.Value()) {
			return
		}
		if current := d.currentPolicy(); current != policy || time.Since(observed) >= time.Hour {
			observe()
			policy, observed = current, time.Now()
		}
		time.AfterFunc(time.Minute, poll)
	}
	time.AfterFunc(time.Minute, poll)
}

func isOpen(conn *net.TCPConn) bool {
	if conn == nil {
		return false
	}
	raw, err := conn.SyscallConn()
	return err == nil && raw.Control(func(uintptr) {}) == nil
}

// plainTransport is Transport for an unenforced Dialer. It keeps the hooks of base.
func (d *Dialer) plainTransport(base *http.Transport) *http.Transport {
	t := httpbase.Clone(base)
	chooseProxy, dial := d.plainProxy(t), t.DialContext
	if old := t.Dial; dial == nil && old != nil { //nolint:staticcheck // deprecated, but net/http still calls it
		dial = func(_ context.Context, network, address string) (net.Conn, error) { return old(network, address) }
	}
	if dial == nil || d.shared.customNetwork {
		dial = d.shared.plainDial
	}

	var adminProxies sync.Map // by "host:port". The policy does not apply to them.
	t.Proxy = func(req *http.Request) (*url.URL, error) {
		proxy, err := chooseProxy(req.WithContext(withChecked(req.Context())))
		if proxy != nil || t.DialTLSContext != nil && req.URL.Scheme == "https" { // DialContext will not see the target
			d.observeTarget(req.Context(), urlAddress(req.URL), nil, nil)
		}
		if proxy != nil && d.via == nil && d.hooks.observe != nil {
			adminProxies.Store(urlAddress(proxy), true)
		}
		return proxy, err
	}
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(withChecked(ctx), network, address)
		if _, isProxy := adminProxies.Load(address); !isProxy {
			d.observeDial(ctx, address, conn, err)
		}
		return conn, err
	}
	onTunnel := t.OnProxyConnectResponse
	t.OnProxyConnectResponse = func(ctx context.Context, proxy *url.URL, req *http.Request, resp *http.Response) error {
		if _, ours := adminProxies.Load(urlAddress(proxy)); !ours && d.via == nil { // someone has replaced Proxy
			d.observeTarget(ctx, req.Host, nil, nil)
		}
		if onTunnel == nil {
			return nil
		}
		return onTunnel(withChecked(ctx), proxy, req, resp)
	}
	return t
}

// plainProxy returns the Proxy function for t: a tenant's proxy, the admin's, or its own.
// A program presets FromEnvironment for the day that it enforces, so that alone changes nothing here.
func (d *Dialer) plainProxy(t *http.Transport) func(*http.Request) (*url.URL, error) {
	switch admin := d.shared.opts.Proxy; {
	case d.via != nil:
		return http.ProxyURL(d.via.server.URLWithCredentials())
	case admin != nil && (!admin.FromEnvironment || admin.NoProxy != ""):
		config := &httpproxy.Config{HTTPProxy: admin.URL, HTTPSProxy: admin.URL}
		if admin.FromEnvironment {
			config = httpproxy.FromEnvironment()
		}
		config.NoProxy += "," + admin.NoProxy
		return httpbase.Proxy(config)
	case t.Proxy != nil:
		return t.Proxy
	}
	return http.ProxyURL(nil)
}

// urlAddress returns the "host:port" that net/http dials for a URL.
func urlAddress(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), proxydial.DefaultPorts[u.Scheme]))
}

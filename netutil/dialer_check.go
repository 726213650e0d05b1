package netutil

import (
	"context"
	"net"
	"net/netip"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/proxydial"
)

// Check is [Policy.Check] with the policy in force, the Dialer's scope and, for
// an IP address, [Options.Restrict]. It reports a refusal to [Options.Observe].
// A Dialer from [Dialer.Via] checks its proxy too.
//
// Call it before work that a refused destination should not cause, such as reading a Secret.
func (d *Dialer) Check(ctx context.Context, address string) error {
	target, err := d.parse("tcp", address)
	return d.checkParsed(ctx, target, err)
}

// CheckURL is [Dialer.Check] for a URL, which it reads as [Policy.CheckURL] does.
func (d *Dialer) CheckURL(ctx context.Context, url string) error {
	if err := d.validate(); err != nil {
		return err
	}
	target, err := parseURLTarget(url)
	return d.checkParsed(ctx, target, err)
}

// CheckAnyURL is [Dialer.Check] for a URL of any scheme, such as oci, ssh or
// amqp, which it reads as [ParseURLTarget] does. opts may be nil.
func (d *Dialer) CheckAnyURL(ctx context.Context, url string, opts *URLOptions) error {
	target, err := ParseURLTarget(url, opts)
	if err != nil {
		return d.checkParsed(ctx, host.Target{}, err)
	}
	return d.Check(ctx, target.String())
}

// checkParsed is Check for the result of parsing a target.
func (d *Dialer) checkParsed(ctx context.Context, target host.Target, err error) error {
	if err == nil {
		err = d.checkRoute(ctx, target)
	}
	if d.unenforced() {
		return nil
	}
	return d.Redact(err)
}

// checkRoute checks a target, and then any proxies from Via.
func (d *Dialer) checkRoute(ctx context.Context, target host.Target) error {
	if d.unenforced() { // the program may never dial it through d, as with a subprocess
		d.observeTarget(ctx, target.String(), nil, nil)
	}
	if err := d.checkTarget(ctx, target); err != nil || d.via == nil {
		return err
	}
	return viaError(d.withoutVia().checkRoute(ctx, d.via.server.Target))
}

// checkTarget checks a target as far as is possible without a lookup, and reports a refusal.
func (d *Dialer) checkTarget(ctx context.Context, target host.Target) error {
	if d.unenforced() {
		return nil
	}
	s := d.currentPolicy()
	decision := s.precheck(target)
	err := s.refusal(decision, target.Rooted, nil)
	if err == nil && target.Name == "" { // the decision on an address is final, so Restrict applies
		decision, err = d.authorize(&s, conntrack.Destination{Addr: decision.Addr})
	}
	if err != nil {
		d.observe(ctx, decision, func(candidate *ScopedPolicy) Decision { return candidate.precheck(target) })
	}
	return err
}

// Decide is [Policy.Decide] with the policy in force, the Dialer's scope and
// [Options.Restrict]: what a dial would decide if host resolved to addr. It does
// no I/O, and does not call [Options.Observe].
//
// For a name that a proxy resolves ([InsecureProxyResolves]), addr may have only the port.
func (d *Dialer) Decide(host string, addr netip.AddrPort) Decision {
	if d.validate() != nil {
		return Decision{}
	}
	s := d.currentPolicy()
	decision, _ := d.authorize(&s, d.destination(host, addr)) // the error only repeats the decision
	decision.Allowed = decision.Allowed || d.unenforced()
	return decision
}

// CheckAddr is [Dialer.Decide] that returns the error of the dial: nil, or a
// *[DeniedError] with its suggestion. It reports a refusal to [Options.Observe].
func (d *Dialer) CheckAddr(ctx context.Context, host string, addr netip.AddrPort) error {
	if err := d.validate(); err != nil {
		return err
	}
	s, dest := d.currentPolicy(), d.destination(host, addr)
	decision, err := d.authorize(&s, dest)
	if err != nil {
		d.observe(ctx, decision, destinationQuery(dest))
	}
	return d.Redact(err)
}

// destination reads the arguments of Decide and CheckAddr.
func (d *Dialer) destination(name string, addr netip.AddrPort) conntrack.Destination {
	h, err := parseOptionalHost(name)
	if err != nil {
		return conntrack.Destination{Name: name, Addr: addr} // the policy refuses a malformed host
	}
	dest := conntrack.Destination{Name: h.Name, Rooted: h.Rooted, Addr: addr}
	if d.proxyMode() == InsecureProxyResolves && h.Name != "" && !addr.IsValid() && addr.Port() != 0 {
		for _, use := range []proxydial.Use{proxydial.Stream, proxydial.PlainHTTP} {
			server, err := d.proxyTo("tcp", use, host.Target{Host: h, Port: addr.Port()})
			dest.Unresolved = dest.Unresolved || err == nil && server != nil
		}
	}
	return dest
}

// A Destination is a host and the address that was checked for it. Its fields
// are the arguments of [Dialer.Decide] and [Dialer.CheckAddr].
type Destination struct {
	// Host is the name, in lower-case ASCII without a trailing dot, or "" for an address given literally.
	Host string
	// Addr has only the port if a proxy resolved the name.
	Addr netip.AddrPort
}

// Destinations returns what a Dialer checked when it opened conn. Unlike
// conn.RemoteAddr, that is the target even if the connection goes through a
// proxy. There is one Destination, except under [InsecureProxySendName], where
// the proxy may have picked any address of the name.
//
// conn may be inside a *tls.Conn, or any other wrapper with a NetConn method.
// For a connection that is not from a Dialer, the result is nil.
func Destinations(conn net.Conn) []Destination {
	entry := conntrack.Find(conn)
	if entry == nil {
		return nil
	}
	destinations := make([]Destination, len(entry.Destinations))
	for i, dest := range entry.Destinations {
		destinations[i] = Destination{Host: dest.Name, Addr: dest.Addr}
	}
	return destinations
}

package netutil

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/happyeyeballs"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/proxydial"
	"github.com/dialfence/dialfence/internal/text"
)

// This file shows a dial from top to bottom. dialer_lookup.go and dialer_connect.go
// have the details of steps 3 and 5.

// DialContext connects to "host:port" on a TCP or UDP network, as
// net.Dialer.DialContext does, if the policy permits it.
//
// It checks the target, resolves a name once, and skips the refused addresses.
// If none is left, the error is [ErrDenied]. It tries up to 64 permitted
// addresses, alternating between IPv6 and IPv4, and starts the next when one
// fails or has been silent for 250 ms (RFC 8305). At most 4 attempts are open at once.
//
// The connection has the methods of the *net.TCPConn or *net.UDPConn inside it.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if d.unenforced() {
		return d.dialUnenforced(ctx, network, address)
	}
	conn, err := d.dial(ctx, network, address)
	return conn, d.Redact(err)
}

func (d *Dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	// 1. Parse.
	target, err := d.parse(network, address)
	if err != nil {
		return nil, err
	}
	ctx, use := proxydial.TakeUse(ctx)
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()

	// 2. Check what can be checked without a lookup.
	plan := &dialPlan{dialer: d, network: network, use: use, target: target}
	if err := plan.precheck(ctx); err != nil {
		return nil, err
	}
	return d.countConn(func() (net.Conn, error) {
		// 3. Resolve, and 4. check each address.
		if err := plan.resolve(ctx); err != nil {
			return nil, err
		}
		// 5. Connect to a permitted address.
		return plan.connect(ctx)
	})
}

// A dialPlan holds what the steps of one dial have found so far.
type dialPlan struct {
	dialer    *Dialer
	network   string
	use       proxydial.Use
	target    host.Target
	byAddress bool // a proxy is asked for an address, whatever its mode

	// Set by chooseRoute.
	nameProxy *proxydial.Server // the proxy, if it is asked for the target by name
	via       *dialPlan         // the dial of a tenant's proxy

	unknownHere bool // set by lookup: the name is left to a tenant's proxy

	// Set by checkEach.
	policy    ScopedPolicy
	permitted []permit
	refusal   error // of the first refused address, or nil
}

// A permit is a destination that the policy has permitted.
type permit struct {
	conntrack.Destination
	disclosable bool // it is listed or Public, so a tenant may learn how it behaves
}

// parse is step 1.
func (d *Dialer) parse(network, address string) (host.Target, error) {
	if err := d.validateNetwork(network); err != nil {
		return host.Target{}, err
	}
	target, err := parseTarget(address)
	if err == nil && target.Name == "" && !inFamily(network, target.Addr) {
		err = invalidText(address, fmt.Errorf("the address is not of the family of network %s", network))
	}
	return target, err
}

// validateNetwork returns an error unless d can dial on network.
func (d *Dialer) validateNetwork(network string) error {
	if err := d.validate(); err != nil {
		return err
	}
	switch network {
	case "tcp", "tcp4", "tcp6":
		return nil
	case "udp", "udp4", "udp6":
		if d.via != nil {
			return invalidTarget(errUDPVia)
		}
		return nil
	}
	return invalidTarget(fmt.Errorf("the network %s is neither TCP nor UDP", text.Quote(network)))
}

// precheck is step 2. An IP address gets its final check here. A name is
// refused if no address that it could resolve to would be permitted.
func (p *dialPlan) precheck(ctx context.Context) error {
	var err error
	if p.target.Name == "" {
		err = p.checkEach(ctx, []netip.AddrPort{netip.AddrPortFrom(p.target.Addr, p.target.Port)})
	} else {
		err = p.dialer.checkTarget(ctx, p.target)
	}
	if err != nil {
		return err
	}
	return p.chooseRoute(ctx)
}

// resolve is step 3. It makes the dial's only lookup of the target.
func (p *dialPlan) resolve(ctx context.Context) error {
	// A tenant's proxy goes first, so that its failure says nothing about the target.
	if p.via != nil {
		if err := p.via.resolve(ctx); err != nil {
			return viaError(err)
		}
	}
	if len(p.permitted) == 0 { // otherwise the caller gave addresses, which are checked
		addrs, err := p.lookup(ctx)
		if err != nil {
			return err
		}
		if err := p.checkEach(ctx, addrs); err != nil {
			return err
		}
	}
	return p.checkNameProxy()
}

// checkEach is step 4. It decides on each of the target's addresses, of which
// there is at least one, and returns a refusal if it permits none.
func (p *dialPlan) checkEach(ctx context.Context, addrs []netip.AddrPort) error {
	p.policy = p.dialer.currentPolicy()
	for _, addr := range addrs {
		dest := conntrack.Destination{Name: p.target.Name, Rooted: p.target.Rooted, Addr: addr, Unresolved: p.proxyResolves()}
		decision, err := p.dialer.authorize(&p.policy, dest)
		p.dialer.observe(ctx, decision, destinationQuery(dest))
		if err == nil {
			p.permitted = append(p.permitted, permit{dest, decision.Listed || decision.Class == Public})
		} else if p.refusal == nil {
			p.refusal = err
		}
	}
	if len(p.permitted) == 0 {
		return p.refusal
	}
	return nil
}

// connect is step 5. It races the permitted addresses.
func (p *dialPlan) connect(ctx context.Context) (net.Conn, error) {
	result, err := happyeyeballs.Race(ctx, p.attempts(), errorPriority)
	disclosable := p.disclosable(result.Started)
	if err != nil {
		return nil, failure.Mark(failure.Unreachable.If(disclosable), err)
	}
	entry := conntrack.Find(result.Conn)
	entry.Disclosable, entry.Redactor = disclosable, p.dialer
	return result.Conn, nil
}

// DialAddrs is [Dialer.DialContext] for a caller that already has the addresses
// of host. They are checked as if host had resolved to them, and there is no
// lookup. host is "" for addresses given literally. With no address, the error
// is [ErrDenied]. A proxy is always asked for the address, whatever its mode.
func (d *Dialer) DialAddrs(ctx context.Context, network, host string, addrs []netip.AddrPort) (net.Conn, error) {
	conn, err := d.dialAddrs(ctx, network, host, addrs)
	return conn, d.Redact(err)
}

func (d *Dialer) dialAddrs(ctx context.Context, network, name string, addrs []netip.AddrPort) (net.Conn, error) {
	if err := d.validateNetwork(network); err != nil {
		return nil, err
	}
	h, err := parseOptionalHost(name)
	if err != nil {
		return nil, err
	}
	ctx, use := proxydial.TakeUse(ctx)
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()

	if addrs = usableAddrs(network, addrs); len(addrs) == 0 {
		refusal := Decision{Host: h.Name, Scope: d.scope}
		d.observe(ctx, refusal, func(*ScopedPolicy) Decision { return refusal })
		return nil, &DeniedError{Decision: refusal, advice: "give one that network " + network + " can reach"}
	}
	plan := &dialPlan{dialer: d, network: network, use: use, target: host.Target{Host: h}, byAddress: true}
	if err := plan.checkEach(ctx, addrs); err != nil {
		return nil, err
	}
	if err := plan.chooseRoute(ctx); err != nil {
		return nil, err
	}
	return d.countConn(func() (net.Conn, error) {
		if err := plan.resolve(ctx); err != nil { // only a tenant's proxy is left to resolve
			return nil, err
		}
		return plan.connect(ctx)
	})
}

// parseOptionalHost reads a host, and returns the zero Host for "".
func parseOptionalHost(s string) (host.Host, error) {
	if s == "" {
		return host.Host{}, nil
	}
	h, err := host.Parse(s)
	if err != nil {
		return host.Host{}, invalidText(s, err)
	}
	return h, nil
}

// Resolve takes the steps of [Dialer.DialContext] up to connecting, and returns
// the permitted addresses in the resolver's order. With none, it is an error.
// It looks a name up whatever the mode of [Options.Proxy], as suits [Dialer.DialAddrs].
func (d *Dialer) Resolve(ctx context.Context, network, address string) ([]netip.AddrPort, error) {
	plan, err := d.planOnly(ctx, network, address, true)
	if err != nil {
		return nil, d.Redact(err)
	}
	addrs := make([]netip.AddrPort, len(plan.permitted))
	for i, permit := range plan.permitted {
		addrs[i] = permit.Addr
	}
	return addrs, nil
}

// Explain takes the steps of [Dialer.DialContext] up to connecting, and returns
// the decisions that the dial would report to [Options.Observe], which it does
// not call. There is one for each address, or one for a name that is decided
// without a lookup. The error is nil if the dial would go on to connect.
//
// The decisions are for admins, whatever [Options.RedactErrors] says.
func (d *Dialer) Explain(ctx context.Context, network, address string) ([]Decision, error) {
	if err := d.validate(); err != nil {
		return nil, err
	}
	var decisions []Decision
	collect := func(_ context.Context, decision Decision) { decisions = append(decisions, decision) }
	_, err := d.replaceHooks(hooks{d.hooks.restrict, collect}).planOnly(ctx, network, address, false)
	return decisions, d.Redact(err)
}

// planOnly takes steps 1 to 4 of a dial. With byAddress, no proxy is given the target's name.
func (d *Dialer) planOnly(ctx context.Context, network, address string, byAddress bool) (*dialPlan, error) {
	target, err := d.parse(network, address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	plan := &dialPlan{dialer: d, network: network, target: target, byAddress: byAddress}
	if err := plan.precheck(ctx); err != nil {
		return nil, err
	}
	return plan, plan.resolve(ctx)
}

package netutil

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

// Check is [Policy.Check] with the policy in force, the Dialer's scope and, for
// an address, [Options.Restrict]. It reports a refusal to [Options.Observe].
// Call it before work, such as reading a Secret, that a ruled-out destination
// should not cause.
func (d *Dialer) Check(ctx context.Context, address string) error {
	t, err := d.parse("tcp", address)
	if err != nil {
		return err
	}
	return d.check(ctx, t)
}

// CheckURL is [Dialer.Check] for a URL, which it reads as [Policy.CheckURL] does.
func (d *Dialer) CheckURL(ctx context.Context, url string) error {
	if err := d.usable("tcp"); err != nil {
		return err
	}
	t, err := parseURLTarget(url)
	if err != nil {
		return err
	}
	return d.check(ctx, t)
}

// Resolve takes the steps of [Dialer.DialContext] up to connecting, and returns
// the permitted addresses in the resolver's order. With none, it is an error.
func (d *Dialer) Resolve(ctx context.Context, network, address string) ([]netip.AddrPort, error) {
	t, err := d.parse(network, address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	v, err := d.resolve(ctx, network, t)
	if err != nil {
		return nil, err
	}
	addrs := make([]netip.AddrPort, len(v.permitted))
	for i := range addrs {
		addrs[i] = v.permitted[i].addr
	}
	return addrs, nil
}

// verdicts is what one policy said about the addresses of one dial.
type verdicts struct {
	policy    *Policy
	permitted []permit
	refusal   error // for the first refused address, or nil
}

// usable reports an error for a Dialer or a network that nothing can be dialed with.
func (d *Dialer) usable(network string) error {
	if d == nil || d.shared == nil {
		return errNoDialer
	}
	switch network {
	case "tcp", "tcp4", "tcp6", "udp", "udp4", "udp6":
		return nil
	}
	return invalidTarget(fmt.Errorf("the network %s is neither TCP nor UDP", text.Quote(network)))
}

func (d *Dialer) parse(network, address string) (host.Target, error) {
	if err := d.usable(network); err != nil {
		return host.Target{}, err
	}
	t, err := parseTarget(address)
	if err == nil && t.Name == "" && !inFamily(network, t.Addr) {
		err = invalidText(address, fmt.Errorf("the address is not of the family of network %s", network))
	}
	return t, err
}

// inFamily reports whether a network such as "tcp4" can reach addr.
func inFamily(network string, addr netip.Addr) bool {
	switch network[len("tcp"):] {
	case "4":
		return !addr.Is6()
	case "6":
		return !addr.Is4()
	}
	return true
}

func (d *Dialer) check(ctx context.Context, t host.Target) error {
	s := d.current()
	decision := s.screen(t)
	err := s.refusal(decision, t.Rooted, nil)
	if err == nil && t.Name == "" {
		decision, err = d.answer(&s, question{addr: decision.Addr}) // an address is final, so Restrict has its say
	}
	if err != nil {
		d.observe(ctx, decision, func(c *ScopedPolicy) Decision { return c.screen(t) })
	}
	return err
}

// resolve checks a target, looks it up once, and judges every answer.
func (d *Dialer) resolve(ctx context.Context, network string, t host.Target) (verdicts, error) {
	if t.Name == "" {
		return d.judge(ctx, host.Host{}, []netip.AddrPort{netip.AddrPortFrom(t.Addr, t.Port)})
	}
	if err := d.check(ctx, t); err != nil {
		return verdicts{}, err
	}

	// A listed name resolves as its entry spells it, so that a tenant cannot
	// choose between the search list and the root.
	s := d.current()
	if _, listed := s.policy.listedName(s.grant, t.Name, t.Port); listed {
		t.Rooted = s.policy.Allow.Rooted(t.Name, t.Port) || s.grant.Rooted(t.Name, t.Port)
	}
	addrs, err := d.lookup(ctx, network, t)
	if err != nil {
		return verdicts{}, d.lookupFailure(ctx, t, err)
	}
	return d.judge(ctx, t.Host, addrs)
}

// lookupFailure records what a tenant may learn of err. It asks the policy
// again, which may have changed during the lookup.
func (d *Dialer) lookupFailure(ctx context.Context, t host.Target, err error) error {
	if refusal := d.check(ctx, t); refusal != nil {
		return refusal
	}
	s, kind := d.current(), failure.AsRefusal
	if _, listed := s.policy.listedName(s.grant, t.Name, t.Port); listed || s.policy.Posture.Unlisted == everyClass {
		kind = failure.Unreachable.If(listed)
	}
	return &failure.Error{Kind: kind, Err: err}
}

// lookup returns at least one address of a name, or an error.
func (d *Dialer) lookup(ctx context.Context, network string, t host.Target) ([]netip.AddrPort, error) {
	name := t.Name
	if t.Rooted {
		name += "."
	}
	err := ctx.Err()
	var answers []netip.Addr
	if err == nil {
		answers, err = d.shared.opts.Resolver.LookupNetIP(ctx, "ip"+network[len("tcp"):], name)
	}
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: withContextError(ctx, err)}
	}
	addrs := make([]netip.AddrPort, len(answers))
	for i, answer := range answers {
		addrs[i] = netip.AddrPortFrom(answer, t.Port)
	}
	if addrs = distinct(network, addrs); len(addrs) == 0 {
		return nil, &net.OpError{Op: "dial", Net: network, Err: &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}}
	}
	return addrs, nil
}

// distinct returns the addresses that network can reach, normalized and once each.
func distinct(network string, addrs []netip.AddrPort) []netip.AddrPort {
	kept := make([]netip.AddrPort, 0, len(addrs))
	seen := make(map[netip.AddrPort]bool)
	for _, ap := range addrs {
		ap = netip.AddrPortFrom(host.Normalize(ap.Addr()), ap.Port())
		if !seen[ap] && inFamily(network, ap.Addr()) {
			seen[ap] = true
			kept = append(kept, ap)
		}
	}
	return kept
}

// A question is something to ask of a policy, which can be asked again of another.
type question struct {
	name       string
	rooted     bool // name was written with a trailing dot
	addr       netip.AddrPort
	unresolved bool // a proxy resolves the name, so addr has only the port
}

func (q question) ask(s *ScopedPolicy) Decision {
	if q.unresolved {
		return s.decideName(q.name, q.addr.Port(), false)
	}
	return s.Decide(q.name, q.addr)
}

// A permit is a question that a policy answered with yes. It does not hold the
// Decision, whose Entry would keep that policy's whole list in memory for as
// long as the connection is open.
type permit struct {
	question
	disclosable bool // a tenant may learn how the destination behaves
}

// answer asks the policy, and then Options.Restrict. The error is the refusal.
func (d *Dialer) answer(s *ScopedPolicy, q question) (Decision, error) {
	decision := q.ask(s)
	var cause error
	if restrict := d.shared.opts.Restrict; decision.Allowed && restrict != nil {
		if cause = restrict(decision); cause != nil {
			decision = Decision{Reason: ReasonRestricted, Class: decision.Class, Host: decision.Host, Addr: decision.Addr, Scope: decision.Scope}
		}
	}
	return decision, s.refusal(decision, q.rooted, cause)
}

// judge decides on the addresses of h, of which there is at least one; h has no
// name if they were given literally. With none permitted, it is an error.
func (d *Dialer) judge(ctx context.Context, h host.Host, addrs []netip.AddrPort) (verdicts, error) {
	s := d.current()
	v := verdicts{policy: s.policy}
	for _, addr := range addrs {
		d.record(ctx, &v, &s, question{name: h.Name, rooted: h.Rooted, addr: addr})
	}
	return v, v.err()
}

// judgeName decides on a name that a proxy will resolve.
func (d *Dialer) judgeName(ctx context.Context, t host.Target) (verdicts, error) {
	s := d.current()
	v := verdicts{policy: s.policy}
	d.record(ctx, &v, &s, question{name: t.Name, rooted: t.Rooted, addr: netip.AddrPortFrom(netip.Addr{}, t.Port), unresolved: true})
	return v, v.err()
}

func (d *Dialer) record(ctx context.Context, v *verdicts, s *ScopedPolicy, q question) {
	decision, err := d.answer(s, q)
	d.observe(ctx, decision, q.ask)
	if err == nil {
		v.permitted = append(v.permitted, permit{q, decision.Listed || decision.Class == Public})
	} else if v.refusal == nil {
		v.refusal = err
	}
}

func (v *verdicts) err() error {
	if len(v.permitted) > 0 {
		return nil
	}
	return v.refusal
}

// observe reports a decision, beside what the candidate policy answers to ask.
func (d *Dialer) observe(ctx context.Context, decision Decision, ask func(*ScopedPolicy) Decision) {
	if d.shared.opts.Observe == nil {
		return
	}
	if candidate := d.shared.candidate.Load(); candidate != nil {
		decision.Candidate = new(ask(new(candidate.Scope(d.scope))))
	}
	d.shared.opts.Observe(ctx, decision)
}

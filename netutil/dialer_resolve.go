package netutil

import (
	"context"
	"net/netip"
)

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

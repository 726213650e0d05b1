package controller

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/netutil"
)

// A destination is a gNB that the policy has not ruled out.
type destination struct {
	dialer *netutil.Dialer // has the grants of the resource's namespace
	target host.Target     // what the policy knows it as
	name   host.Host       // what the tenant knows it as: the endpoint's host, or the Service's name

	clusterIPs []netutil.Decision // a Service's permitted addresses; nil for an endpoint
	route      string             // changes when a Service may lead to another gNB; "" for an endpoint
	serverName string             // "" for plaintext
}

func (d destination) url() string {
	if d.serverName != "" {
		return "wss://" + d.target.String()
	}
	return "ws://" + d.target.String()
}

// locate finds out where a valid spec points and asks the policy, without a packet to anyone.
func (r *Reconciler) locate(ctx context.Context, cfg *v1alpha1.NTNCellConfig) (destination, error) {
	remote := &cfg.Spec.Provider.RemoteControl
	policy := r.policy.Load()
	dest := destination{dialer: r.dialer.Scope(cfg.Namespace)}

	var err error
	if remote.ServiceRef != nil {
		err = r.locateService(ctx, policy, serviceOf(cfg), &dest)
	} else if err = dest.dialer.Check(ctx, remote.Endpoint); err == nil {
		dest.target, err = host.ParseTarget(remote.Endpoint)
		dest.name = dest.target.Host
	}
	if err != nil || remote.TLS == nil {
		return dest, err
	}

	// Behind an SNI router the server name selects the backend, so it is a destination too.
	dest.serverName = dest.name.String()
	if remote.TLS.ServerName == "" {
		return dest, nil
	}
	name, err := host.Parse(remote.TLS.ServerName)
	if err != nil {
		return dest, fmt.Errorf("%w: serverName: %w", netutil.ErrInvalidTarget, err)
	}
	if name.String() == dest.serverName {
		return dest, nil
	}
	d := decideServerName(policy, cfg.Namespace, name, dest.target.Port)
	if candidate := r.candidate.Load(); candidate != nil {
		d.Candidate = new(decideServerName(candidate, cfg.Namespace, name, dest.target.Port))
	}
	if r.observe(ctx, d); !d.Allowed {
		return dest, fmt.Errorf("%w: serverName %s is neither the endpoint's host nor a name that the policy lists on port %d",
			netutil.ErrDenied, name, dest.target.Port)
	}
	dest.serverName = name.String()
	return dest, nil
}

// decideServerName judges a server name that is not the endpoint's host.
func decideServerName(p *netutil.Policy, namespace string, name host.Host, port uint16) netutil.Decision {
	d := netutil.Decision{Reason: netutil.ReasonNameNotListed, Host: name.String(), Addr: netip.AddrPortFrom(netip.Addr{}, port), Scope: namespace}
	if name.Name != "" && lists(p, namespace, name.Name, port) {
		d.Allowed, d.Listed, d.Reason = true, true, netutil.ReasonUnresolved
	}
	return d
}

// lists reports whether the policy lists a name for a namespace, and does not deny it.
func lists(p *netutil.Policy, namespace, name string, port uint16) bool {
	return !p.Deny.MatchHost(name, port) && (p.Allow.MatchHost(name, port) || p.Scopes[namespace].MatchHost(name, port))
}

// resolve returns the permitted addresses of dest. The dial judges them again.
func (r *Reconciler) resolve(ctx context.Context, dest destination) ([]netip.AddrPort, error) {
	if dest.clusterIPs != nil {
		var addrs []netip.AddrPort
		for _, d := range dest.clusterIPs {
			r.observe(ctx, d)
			addrs = append(addrs, d.Addr)
		}
		return addrs, nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	return dest.dialer.Resolve(ctx, "tcp", dest.target.String())
}

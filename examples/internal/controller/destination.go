package controller

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/netutil"
)

// A destination is a gNB that the policy has not ruled out.
type destination struct {
	dialer *netutil.Dialer // has the grants of the resource's namespace
	target netutil.Target  // the name or address under which the policy permits it
	name   netutil.Host    // the endpoint's host, or the Service's name
	listed bool            // an entry of the policy permits it, and not only the posture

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

// checkDestination finds out where a valid spec points, and checks that against the
// policy. It sends no packet.
func (r *Reconciler) checkDestination(ctx context.Context, cfg *v1alpha1.NTNCellConfig) (destination, error) {
	remote := &cfg.Spec.Provider.RemoteControl
	policy := r.pushEgress.Policy()
	dest := destination{dialer: r.pushEgress.Dialer().Scope(cfg.Namespace)}

	var err error
	if remote.ServiceRef != nil {
		err = r.checkService(ctx, policy, serviceOf(cfg), &dest)
	} else if err = dest.dialer.Check(ctx, remote.Endpoint); err == nil {
		dest.target, err = netutil.ParseTarget(remote.Endpoint)
		dest.name = dest.target.Host
		dest.listed = listsTarget(policy, cfg.Namespace, dest.target)
	}
	if err != nil || remote.TLS == nil {
		return dest, err
	}
	dest.serverName, err = r.checkServerName(ctx, policy, cfg, dest)
	return dest, err
}

// checkServerName returns the name for the TLS handshake. Behind an SNI router
// that name selects the backend, so the policy must permit it too.
func (r *Reconciler) checkServerName(ctx context.Context, policy *netutil.Policy, cfg *v1alpha1.NTNCellConfig, dest destination) (string, error) {
	requested := cfg.Spec.Provider.RemoteControl.TLS.ServerName
	if requested == "" {
		return dest.name.String(), nil
	}
	name, err := netutil.ParseHost(requested)
	if err != nil {
		return "", fmt.Errorf("serverName: %w", err)
	}
	if name.String() == dest.name.String() {
		return name.String(), nil
	}
	d := decideServerName(policy, cfg.Namespace, name, dest.target.Port)
	if candidate := r.pushEgress.Candidate(); candidate != nil {
		d.Candidate = new(decideServerName(candidate, cfg.Namespace, name, dest.target.Port))
	}
	r.observePush(ctx, d)
	if !d.Allowed {
		return "", fmt.Errorf("%w: serverName %s is neither the endpoint's host nor a name that the policy lists on port %d",
			netutil.ErrDenied, name, dest.target.Port)
	}
	return name.String(), nil
}

// decideServerName checks a server name that is not the endpoint's host.
func decideServerName(p *netutil.Policy, namespace string, name netutil.Host, port uint16) netutil.Decision {
	d := netutil.Decision{Reason: netutil.ReasonNameNotListed, Host: name.String(), Addr: netip.AddrPortFrom(netip.Addr{}, port), Scope: namespace}
	if name.Name != "" && listsName(p, namespace, name.Name, port) {
		d.Allowed, d.Listed, d.Reason = true, true, netutil.ReasonUnresolved
	}
	return d
}

// listsTarget reports whether the policy lists a target as it is written.
func listsTarget(p *netutil.Policy, namespace string, target netutil.Target) bool {
	if target.Name != "" {
		return listsName(p, namespace, target.Name, target.Port)
	}
	return p.Scope(namespace).Decide("", netip.AddrPortFrom(target.Addr, target.Port)).Listed
}

// listsName reports whether the policy lists a name for a namespace, and does not deny it.
func listsName(p *netutil.Policy, namespace, name string, port uint16) bool {
	return !matchesName(p, p.Deny, name, port) && (matchesName(p, p.Allow, name, port) || matchesName(p, p.Scopes[namespace], name, port))
}

// matchesName reports whether one of p's lists has a name, in either spelling if it is a Service's.
func matchesName(p *netutil.Policy, list allowlist.List, name string, port uint16) bool {
	_, found := list.LookupClusterHost(name, p.Cluster.Domain, port)
	return found
}

// resolve returns the permitted addresses of dest. The dial checks them again.
func (r *Reconciler) resolve(ctx context.Context, dest destination) ([]netip.AddrPort, error) {
	if dest.clusterIPs != nil {
		var addrs []netip.AddrPort
		for _, d := range dest.clusterIPs {
			r.observePush(ctx, d)
			addrs = append(addrs, d.Addr)
		}
		return addrs, nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	return dest.dialer.Resolve(ctx, "tcp", dest.target.String())
}

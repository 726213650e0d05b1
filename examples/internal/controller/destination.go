package controller

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/netutil"
)

// A destination is a gNB that the policy has not ruled out.
type destination struct {
	dialer *netutil.Dialer // has the grants of the resource's namespace
	target host.Target     // what the policy knows it as
	name   host.Host       // what the tenant knows it as: the endpoint's host, or the Service's name

	clusterIPs []netip.AddrPort // a Service's permitted addresses; nil for an endpoint
	serverName string           // "" for plaintext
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
		err = r.locateService(ctx, policy, cfg.Namespace, remote.ServiceRef, &dest)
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
	if name.String() != dest.serverName && (name.Name == "" || !lists(policy, cfg.Namespace, name.Name, dest.target.Port)) {
		return dest, fmt.Errorf("%w: serverName %s is neither the endpoint's host nor a name that the policy lists on port %d",
			netutil.ErrDenied, name, dest.target.Port)
	}
	dest.serverName = name.String()
	return dest, nil
}

// lists reports whether the policy lists a name for a namespace, and does not deny it.
func lists(p *netutil.Policy, namespace, name string, port uint16) bool {
	return !p.Deny.MatchHost(name, port) && (p.Allow.MatchHost(name, port) || p.Scopes[namespace].MatchHost(name, port))
}

// locateService judges a Service's cluster IPs under its name if that is listed, and as literals otherwise.
func (r *Reconciler) locateService(ctx context.Context, policy *netutil.Policy, namespace string, ref *v1alpha1.ServiceRef, dest *destination) error {
	dest.name = host.Host{Name: ref.Name + "." + namespace + ".svc"}
	addrs, err := r.serviceAddrs(ctx, namespace, ref)
	if err != nil {
		return fmt.Errorf("%w: Service %s/%s: %w", netutil.ErrDenied, namespace, ref.Name, err)
	}
	dest.target = host.Target{Host: dest.name, Port: addrs[0].Port()}
	if policy.Deny.MatchHost(dest.name.Name, dest.target.Port) {
		if err := dest.dialer.Check(ctx, dest.target.String()); err != nil {
			return err
		}
		return netutil.ErrDenied // the policy has just been replaced, and another reconcile follows
	}
	name := ""
	if lists(policy, namespace, dest.name.Name, dest.target.Port) {
		name = dest.name.Name
	}
	var refusal netutil.Decision
	for _, addr := range addrs {
		if d := policy.Scope(namespace).Decide(name, addr); d.Allowed {
			dest.clusterIPs = append(dest.clusterIPs, addr)
		} else {
			refusal = d
		}
	}
	if len(dest.clusterIPs) == 0 {
		r.observe(ctx, refusal)
		return fmt.Errorf("%w: Service %s: %s", netutil.ErrDenied, dest.target, refusal)
	}
	if name == "" {
		dest.target.Host = host.Host{Addr: dest.clusterIPs[0].Addr()}
	}
	return nil
}

// serviceAddrs returns the cluster IPs of a Service, with the port. It refuses the
// kinds of Service whose backends are addresses that the tenant writes.
func (r *Reconciler) serviceAddrs(ctx context.Context, namespace string, ref *v1alpha1.ServiceRef) ([]netip.AddrPort, error) {
	var service corev1.Service
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &service); err != nil {
		return nil, err
	}
	switch {
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return nil, errors.New("it is an ExternalName")
	case len(service.Spec.ClusterIPs) == 0 || service.Spec.ClusterIP == corev1.ClusterIPNone:
		return nil, errors.New("it is headless")
	case len(service.Spec.Selector) == 0:
		return nil, errors.New("it has no selector")
	}
	for _, p := range service.Spec.Ports {
		if p.Protocol != corev1.ProtocolTCP || ref.Port != intstr.FromInt32(p.Port) && ref.Port != intstr.FromString(p.Name) {
			continue
		}
		var addrs []netip.AddrPort
		for _, ip := range service.Spec.ClusterIPs {
			addr, err := netip.ParseAddr(ip)
			if err != nil {
				return nil, err
			}
			addrs = append(addrs, netip.AddrPortFrom(addr, uint16(p.Port)))
		}
		return addrs, nil
	}
	return nil, fmt.Errorf("it has no TCP port %s", ref.Port.String())
}

// resolve returns the permitted addresses of dest. The dial judges them again.
func (r *Reconciler) resolve(ctx context.Context, dest destination) ([]netip.AddrPort, error) {
	if dest.clusterIPs != nil {
		return dest.clusterIPs, nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	return dest.dialer.Resolve(ctx, "tcp", dest.target.String())
}

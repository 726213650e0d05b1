package controller

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// A servicePort is the Service and port that a serviceRef names.
type servicePort struct {
	client.ObjectKey
	port intstr.IntOrString
}

func serviceOf(cfg *v1alpha1.NTNCellConfig) servicePort {
	ref := cfg.Spec.Provider.RemoteControl.ServiceRef
	return servicePort{client.ObjectKey{Namespace: cfg.Namespace, Name: ref.Name}, ref.Port}
}

func (s servicePort) hostName() string { return s.Name + "." + s.Namespace + ".svc" }

// decide checks a cluster IP as the address of the Service's name if p lists or
// denies that name, and as an IP literal otherwise.
func (s servicePort) decide(p *netutil.Policy, addr netip.AddrPort) netutil.Decision {
	name := s.hostName()
	if !matchesName(p, p.Deny, name, addr.Port()) && !listsName(p, s.Namespace, name, addr.Port()) {
		name = ""
	}
	return p.Scope(s.Namespace).Decide(name, addr)
}

type serviceKey struct{}

// withService marks the decisions made under ctx as being about cfg's Service, if it names one.
func withService(ctx context.Context, cfg *v1alpha1.NTNCellConfig) context.Context {
	if cfg.Spec.Provider.RemoteControl.ServiceRef == nil {
		return ctx
	}
	return context.WithValue(ctx, serviceKey{}, serviceOf(cfg))
}

// candidateOf returns the candidate policy's decision on d's destination, or nil. For a
// Service it cannot use d.Candidate: the dial may go by IP address, while the
// candidate lists the Service's name.
func (r *Reconciler) candidateOf(ctx context.Context, d *netutil.Decision) *netutil.Decision {
	service, ok := ctx.Value(serviceKey{}).(servicePort)
	if candidate := r.pushEgress.Candidate(); ok && candidate != nil && d.Addr.IsValid() {
		return new(service.decide(candidate, d.Addr))
	}
	return d.Candidate
}

// checkService fills in dest with the Service's permitted cluster IPs.
func (r *Reconciler) checkService(ctx context.Context, policy *netutil.Policy, service servicePort, dest *destination) error {
	addrs, pods, err := r.readService(ctx, service)
	if err != nil {
		return fmt.Errorf("%w: Service %s: %w", netutil.ErrDenied, service.ObjectKey, err)
	}
	dest.name, dest.route = netutil.Host{Name: service.hostName()}, digest(fmt.Sprint(addrs, pods))
	dest.target = netutil.Target{Host: dest.name, Port: addrs[0].Port()}
	var refusal netutil.Decision
	for _, addr := range addrs {
		if d := service.decide(policy, addr); d.Allowed {
			dest.clusterIPs = append(dest.clusterIPs, d)
		} else {
			refusal = d
		}
	}
	if len(dest.clusterIPs) == 0 {
		r.observePush(ctx, refusal)
		return fmt.Errorf("%w: Service %s: %s", netutil.ErrDenied, dest.target, refusal)
	}
	dest.listed = !slices.ContainsFunc(dest.clusterIPs, func(d netutil.Decision) bool { return !d.Listed })
	if first := dest.clusterIPs[0]; first.Host == "" {
		dest.target.Host = netutil.Host{Addr: first.Addr.Addr()}
	}
	return nil
}

// readService returns the cluster IPs with the port, and a text that identifies the pods and
// port behind them. It refuses the kinds of Service whose backends are addresses that the tenant writes.
func (r *Reconciler) readService(ctx context.Context, ref servicePort) (addrs []netip.AddrPort, pods string, err error) {
	var service corev1.Service
	if err := r.client.Get(ctx, ref.ObjectKey, &service); err != nil {
		return nil, "", err
	}
	switch {
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return nil, "", errors.New("it is an ExternalName")
	case len(service.Spec.ClusterIPs) == 0 || service.Spec.ClusterIP == corev1.ClusterIPNone:
		return nil, "", errors.New("it is headless")
	case len(service.Spec.Selector) == 0:
		return nil, "", errors.New("it has no selector")
	}
	for _, p := range service.Spec.Ports {
		if p.Protocol != corev1.ProtocolTCP || ref.port != intstr.FromInt32(p.Port) && ref.port != intstr.FromString(p.Name) {
			continue
		}
		for _, ip := range service.Spec.ClusterIPs {
			addr, err := netip.ParseAddr(ip)
			if err != nil {
				return nil, "", err
			}
			addrs = append(addrs, netip.AddrPortFrom(addr, uint16(p.Port)))
		}
		return addrs, fmt.Sprint(service.Spec.Selector, p.TargetPort.String()), nil // fmt sorts a map
	}
	return nil, "", fmt.Errorf("it has no TCP port %s", ref.port.String())
}

package netpol

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

// A Backend says that dialing one of Names or ClusterIPs on Port leads to Target.
//
// Its Target is opened if a policy permits that dial. The address that is judged
// is a ClusterIP or, without one, each of Target.Endpoints; with neither, the name
// must be listed. Deny and Metadata addresses are cut out of Target.Endpoints.
type Backend struct {
	Names      []string     // exact names, not wildcards
	ClusterIPs []netip.Addr // may be empty if there are Names
	Port       uint16
	Protocol   corev1.Protocol // TCP, the default, or UDP
	Target     Target          // its default port is Port
}

// ServiceBackends returns a Backend for each TCP and UDP port of a Service, with
// the names <name>.<namespace>, that and ".svc", and that and ".cluster.local".
// Add to Names for the bare name or another cluster domain. Remove the shortest
// if a policy lists it with a trailing dot, and so means a name outside the cluster.
//
// It returns none for an ExternalName Service or one without a selector, since
// whoever writes those can aim them anywhere.
func ServiceBackends(service *corev1.Service) []Backend {
	if service == nil || service.Spec.Type == corev1.ServiceTypeExternalName || len(service.Spec.Selector) == 0 {
		return nil
	}
	var clusterIPs []netip.Addr
	for _, s := range append([]string{service.Spec.ClusterIP}, service.Spec.ClusterIPs...) {
		if addr, err := netip.ParseAddr(s); err == nil && !slices.Contains(clusterIPs, addr) {
			clusterIPs = append(clusterIPs, addr)
		}
	}

	var backends []Backend
	for _, port := range service.Spec.Ports {
		if port.Protocol == corev1.ProtocolSCTP || port.Port < 1 || port.Port > maxPort {
			continue
		}
		name := service.Name + "." + service.Namespace
		b := Backend{
			Names:      []string{name + ".svc", name + ".svc.cluster.local"},
			ClusterIPs: slices.Clone(clusterIPs),
			Port:       uint16(port.Port),
			Protocol:   port.Protocol,
			Target:     Target{Namespace: service.Namespace, Selector: maps.Clone(service.Spec.Selector)},
		}
		if host.IsName(name) { // it is none if the namespace is a number
			b.Names = append(b.Names, name)
		}
		// A headless Service translates nothing, so the dial keeps its port.
		if service.Spec.ClusterIP != corev1.ClusterIPNone {
			b.Target.Port = port.TargetPort
		}
		backends = append(backends, b)
	}
	return backends
}

// normalized checks b, and returns a copy in canonical form with its defaults.
func (b Backend) normalized() (Backend, error) {
	errs := []error{within("ClusterIPs", validateAddrs(b.ClusterIPs)), within("Target", b.Target.validate())}
	if len(b.Names)+len(b.ClusterIPs) == 0 || b.Port == 0 {
		errs = append(errs, errors.New("it needs a Port, and Names or ClusterIPs"))
	}
	if b.Protocol = cmp.Or(b.Protocol, corev1.ProtocolTCP); b.Protocol != corev1.ProtocolTCP && b.Protocol != corev1.ProtocolUDP {
		errs = append(errs, fmt.Errorf("protocol %s is neither TCP nor UDP", text.Quote(string(b.Protocol))))
	}
	b.Names = slices.Clone(b.Names)
	for i, name := range b.Names {
		h, err := host.Parse(name)
		if err == nil && h.Name == "" {
			err = errors.New("an address belongs in ClusterIPs")
		}
		errs = append(errs, within("name "+text.Quote(name), err))
		b.Names[i] = h.Name
	}
	b.ClusterIPs, b.Target.Endpoints = normalize(b.ClusterIPs), normalize(b.Target.Endpoints)
	b.Target.Port = b.Target.portOr(b.Port)
	return b, errors.Join(errs...)
}

func normalize(addrs []netip.Addr) []netip.Addr {
	normal := make([]netip.Addr, len(addrs))
	for i, addr := range addrs {
		normal[i] = host.Normalize(addr)
	}
	return normal
}

// A BackendError lists what a NetworkPolicy cannot express without a [Backend].
type BackendError struct {
	// Entries are names, wildcards and Service addresses: entries of Allow, of a
	// scope or of NamesWithin, or the host and port of a proxy.
	Entries []allowlist.Entry

	pastProxy bool
}

// Error names the first 20 entries, and says what each needs.
func (e *BackendError) Error() string {
	const shown = 20
	var lines []string
	for _, entry := range e.Entries[:min(len(e.Entries), shown)] {
		cause := "a NetworkPolicy has no names; give the pod selector and target port behind it, or set NamesWithin to the addresses that it leads to outside the Service CIDRs"
		if entry.Name() == "" {
			cause = "a NetworkPolicy never sees a Service address; give the pod selector and target port behind it"
		}
		lines = append(lines, fmt.Sprintf("netpol: %s: %s", entry, cause))
	}
	if more := len(e.Entries) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("netpol: and %d more", more))
	}
	if e.pastProxy {
		lines = append(lines, "netpol: a name bypasses the proxy if it resolves to an address in NO_PROXY or a link-local one; if none does, leave those out of Posture.Named or NamesWithin")
	}
	return strings.Join(lines, "\n")
}

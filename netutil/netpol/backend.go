package netpol

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

const defaultClusterDomain = "cluster.local"

// A Backend says that dialing one of Names or ClusterIPs on Port leads to Target.
//
// Its Target is opened if a policy permits that dial. With ClusterIPs, the policy
// is asked about those. Without them, it is asked about each of Target.Endpoints,
// and Target.Selector is opened if the policy lists one of Names. Endpoints that
// are in Deny or are Metadata addresses are never opened.
type Backend struct {
	Names      []string     // exact names, not wildcards
	ClusterIPs []netip.Addr // may be empty if there are Names
	Port       uint16
	Protocol   corev1.Protocol // TCP, the default, or UDP
	Target     Target          // its default port is Port

	// Headless says that the pods have names of their own, one label below each of
	// Names, as in kafka-0.kafka.data.svc. Listing one of them opens all of Target.
	Headless bool

	flagValue string // the value of --backend that it was parsed from, if any
}

// ServiceBackends returns a Backend for each TCP and UDP port of a Service. Their
// names are NAME.NAMESPACE, NAME.NAMESPACE.svc and NAME.NAMESPACE.svc.cluster.local.
//
// It returns none for an ExternalName Service or one without a selector, because
// whoever writes those can aim them anywhere.
//
// Putting the Service in [Options.Objects] does more: it adds the bare name and
// the cluster's own domain, and drops a short name that the policy lists with a
// trailing dot, since that means a name outside the cluster.
func ServiceBackends(service *corev1.Service) []Backend {
	if service == nil || !selectsOwnPods(service) {
		return nil
	}
	headless := service.Spec.ClusterIP == corev1.ClusterIPNone || slices.Contains(service.Spec.ClusterIPs, corev1.ClusterIPNone)
	var backends []Backend
	for _, port := range dialablePorts(service) {
		b := Backend{
			Names:      serviceNames(service),
			ClusterIPs: serviceClusterIPs(service),
			Port:       uint16(port.Port),
			Protocol:   port.Protocol,
			Target:     Target{Namespace: service.Namespace, Selector: maps.Clone(service.Spec.Selector)},
			Headless:   headless,
		}
		// A headless Service translates nothing, so the connection keeps its port.
		if !headless {
			b.Target.Port = port.TargetPort
		}
		backends = append(backends, b)
	}
	return backends
}

// selectsOwnPods reports whether Kubernetes fills a Service with pods of its own namespace.
func selectsOwnPods(service *corev1.Service) bool {
	return service.Spec.Type != corev1.ServiceTypeExternalName && len(service.Spec.Selector) > 0
}

func dialablePorts(service *corev1.Service) []corev1.ServicePort {
	return filter(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return port.Protocol != corev1.ProtocolSCTP && 1 <= port.Port && port.Port <= maxPort
	})
}

func serviceNames(service *corev1.Service) []string {
	short := service.Name + "." + service.Namespace
	names := []string{short + ".svc", short + ".svc." + defaultClusterDomain}
	if host.IsName(short) { // it is not if the namespace is a number
		names = append(names, short)
	}
	return names
}

func serviceClusterIPs(service *corev1.Service) []netip.Addr {
	var addrs []netip.Addr
	for _, s := range append([]string{service.Spec.ClusterIP}, service.Spec.ClusterIPs...) {
		if addr, err := netip.ParseAddr(s); err == nil && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// normalized validates b, and returns a copy in canonical form with its defaults set.
func (b Backend) normalized() (Backend, error) {
	errs := []error{inField("ClusterIPs", validateAddrs(b.ClusterIPs)), inField("Target", b.Target.validate())}
	if len(b.Names)+len(b.ClusterIPs) == 0 || b.Port == 0 {
		errs = append(errs, errors.New("it needs a Port, and Names or ClusterIPs"))
	}
	b.Protocol = cmp.Or(b.Protocol, corev1.ProtocolTCP)
	if !slices.Contains(tcpAndUDP, b.Protocol) {
		errs = append(errs, fmt.Errorf("protocol %s is neither TCP nor UDP", text.Quote(string(b.Protocol))))
	}
	b.Names = slices.Clone(b.Names)
	for i, name := range b.Names {
		h, err := host.Parse(name)
		if err == nil && h.Name == "" {
			err = errors.New("an address belongs in ClusterIPs")
		}
		errs = append(errs, inField("name "+text.Quote(name), err))
		b.Names[i] = h.Name
	}
	b.ClusterIPs = normalizeAddrs(b.ClusterIPs)
	b.Target.Endpoints = normalizeAddrs(b.Target.Endpoints)
	b.Target.Port = b.Target.portOr(b.Port)
	return b, errors.Join(errs...)
}

func normalizeAddrs(addrs []netip.Addr) []netip.Addr {
	normal := make([]netip.Addr, len(addrs))
	for i, addr := range addrs {
		normal[i] = host.Normalize(addr)
	}
	return normal
}

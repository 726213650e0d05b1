package netpol

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/internal/text"
)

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
	portName  string // the name of the Service's port that it was made from, if any
}

// serviceBackends returns a Backend for each TCP and UDP port of a Service. It returns none for an
// ExternalName Service or one without a selector, because whoever writes those can aim them anywhere.
func serviceBackends(service *corev1.Service) []Backend {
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
			portName:   port.Name,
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
		return port.Protocol != corev1.ProtocolSCTP && 1 <= port.Port && port.Port <= portset.Max
	})
}

func serviceNames(service *corev1.Service) []string {
	short := service.Name + "." + service.Namespace
	names := []string{short + ".svc", short + ".svc." + policymodel.DefaultDomain}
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

// A backend is a validated Backend.
type backend struct {
	Backend
	service *corev1.Service // the one in Options.Objects that it was made from, if any
	used    *bool           // whether any Egress has opened it
}

// A backendIndex has the Backends as one policy sees them: with the names that
// they have under its cluster domain, and the pod names that it lists.
type backendIndex struct {
	all    []*backend
	byPort []*backend            // in ascending order of port
	byName map[string][]*backend // likewise, under each pattern that matches one of their names
	byAddr []clusterIPBackend    // in ascending order of address
}

type clusterIPBackend struct {
	addr    netip.Addr
	backend *backend
}

func (ec *egressCompiler) indexBackends() backendIndex {
	var all []*backend
	podNames := ec.listedPodNames()
	given := map[string][]*backend{} // Options.Backends, which come first, by "host:port"
	for _, original := range ec.backends {
		b := *original
		b.Names = ec.namesOf(original, podNames)
		hosts := slices.Clone(b.Names)
		for _, addr := range b.ClusterIPs {
			hosts = append(hosts, addr.String())
		}
		var replacements []*backend
		for _, dialed := range hosts {
			if key := fmt.Sprint(dialed, ":", b.Port); b.service == nil {
				given[key] = append(given[key], &b)
			} else {
				replacements = append(replacements, given[key]...)
			}
		}
		if len(replacements) == 0 {
			all = append(all, &b)
		}
		// Where the admin has given a Backend, no other name of the Service opens the selector that a tenant wrote.
		for _, r := range slices.Compact(replacements) {
			replaced := b
			replaced.Target, replaced.used = r.Target, r.used
			all = append(all, &replaced)
		}
	}
	return newBackendIndex(all)
}

// listedPodNames groups the first labels of the listed names by the rest, which may be a headless
// Service: "kafka-0" is under "kafka.data.svc". A wildcard is represented by the
// made-up pod "any-pod".
func (ec *egressCompiler) listedPodNames() map[string][]string {
	byParent := map[string][]string{}
	for e := range ec.policy.Allow.All() {
		if pod, parent, ok := strings.Cut(policymodel.PatternOf(e), "."); ok {
			byParent[parent] = append(byParent[parent], strings.Replace(pod, "*", "any-pod", 1))
		}
	}
	return byParent
}

// namesOf returns every name that leads to b under this policy.
func (ec *egressCompiler) namesOf(b *backend, podNames map[string][]string) []string {
	var names []string
	for _, name := range b.Names {
		names = append(names, policymodel.Spellings(name, ec.policy.Cluster.Domain)...)
	}
	if b.service != nil {
		for _, domain := range ec.clusterDomains() {
			names = append(names, b.service.Name+"."+b.service.Namespace+".svc."+domain)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if b.Headless {
		for _, name := range slices.Clone(names) {
			for parent := range policymodel.Patterns(name) {
				for _, pod := range podNames[parent] {
					names = append(names, pod+"."+name)
				}
			}
		}
	}
	if b.service == nil {
		return names
	}
	// A trailing dot skips the search list, so "example.com." is not the Service example in the namespace com.
	return filter(names, func(name string) bool { return ec.isClusterName(name) || !ec.policy.Allow.Rooted(name, b.Port) })
}

func newBackendIndex(all []*backend) backendIndex {
	index := backendIndex{all: all, byPort: slices.Clone(all), byName: map[string][]*backend{}}
	slices.SortStableFunc(index.byPort, func(a, b *backend) int { return cmp.Compare(a.Port, b.Port) })
	for _, b := range index.byPort {
		for _, addr := range b.ClusterIPs {
			index.byAddr = append(index.byAddr, clusterIPBackend{addr, b})
		}
		for _, name := range b.Names {
			for pattern := range policymodel.Patterns(name) {
				if listed := index.byName[pattern]; len(listed) == 0 || listed[len(listed)-1] != b {
					index.byName[pattern] = append(listed, b)
				}
			}
		}
	}
	slices.SortStableFunc(index.byAddr, func(a, b clusterIPBackend) int { return a.addr.Compare(b.addr) })
	return index
}

// matching returns the Backends that an entry matches on one of ports, which are among its own.
func (index *backendIndex) matching(e allowlist.Entry, ports portset.Set, protocols []corev1.Protocol) []*backend {
	candidates := onPorts(index.byName[policymodel.PatternOf(e)], portsOf(e))
	if e.Name() == "" {
		candidates = index.withClusterIPIn(e)
	}
	return filter(candidates, func(b *backend) bool { return ports.Contains(b.Port) && slices.Contains(protocols, b.Protocol) })
}

// withClusterIPIn returns at least the Backends that an address entry matches, and none
// outside its addresses. It searches by address or by port, whichever gives fewer
// candidates.
func (index *backendIndex) withClusterIPIn(e allowlist.Entry) []*backend {
	addrs := rangeOf(e)
	byAddr := index.byAddr[sort.Search(len(index.byAddr), func(i int) bool { return !index.byAddr[i].addr.Less(addrs.From()) }):]
	byAddr = byAddr[:sort.Search(len(byAddr), func(i int) bool { return addrs.To().Less(byAddr[i].addr) })]
	if byPort := onPorts(index.byPort, portsOf(e)); len(byPort) < len(byAddr) {
		return filter(byPort, func(b *backend) bool { return slices.ContainsFunc(b.ClusterIPs, addrs.Contains) })
	}
	backends := make([]*backend, len(byAddr))
	for i, found := range byAddr {
		backends[i] = found.backend
	}
	return backends
}

// onPorts returns the part of a list, sorted by port, that lies in ports.
func onPorts(sorted []*backend, ports portset.Range) []*backend {
	sorted = sorted[sort.Search(len(sorted), func(i int) bool { return sorted[i].Port >= ports.First }):]
	return sorted[:sort.Search(len(sorted), func(i int) bool { return sorted[i].Port > ports.Last })]
}

// maxShown is how many entries an error or a warning names.
const maxShown = 20

// A BackendError lists what a network policy cannot express without a [Backend].
type BackendError struct {
	// Entries are names, wildcards and Service addresses: entries of Allow, of a
	// scope or of NamesWithin, or the host and port of a proxy.
	Entries []allowlist.Entry

	causes        map[string]string // by the text of each entry; "" stands for the usual cause
	bypassesProxy bool              // some entries are here only because they may resolve into NO_PROXY
}

// Error names the first 20 entries, and says what each needs.
func (e *BackendError) Error() string {
	var lines []string
	for _, entry := range e.Entries[:min(len(e.Entries), maxShown)] {
		lines = append(lines, fmt.Sprintf("netpol: %s: %s", entry, e.cause(entry)))
	}
	if more := len(e.Entries) - maxShown; more > 0 {
		lines = append(lines, fmt.Sprintf("netpol: and %d more", more))
	}
	if e.bypassesProxy {
		lines = append(lines, "netpol: a name bypasses the proxy if it resolves to an address in NO_PROXY or a link-local one; if none does, leave those out of Posture.Named or NamesWithin")
	}
	return strings.Join(lines, "\n")
}

func (e *BackendError) cause(entry allowlist.Entry) string {
	switch cause := e.causes[entry.String()]; {
	case cause != "":
		return cause
	case entry.Name() == "":
		return "a NetworkPolicy never sees a Service address; give the pod selector and target port behind it"
	}
	return "a NetworkPolicy has no names; give the pod selector and target port behind it, or set NamesWithin to the addresses that it leads to outside the Service CIDRs"
}

// needsBackend records that an entry cannot be compiled without a Backend.
func (ec *egressCompiler) needsBackend(e allowlist.Entry) {
	if _, ok := ec.missing.causes[e.String()]; ok {
		return
	}
	cause := ec.serviceProblem(e)
	if cause == "" && e.Name() != "" && ec.format == formatCilium && !ec.fitsFQDNRule(e) {
		cause = "toFQDNs does not apply to a name inside the cluster, or to one that relies on the search list; give the pod selector and target port behind it"
		if ec.isShortServiceName(e) {
			cause += ", or a trailing dot if it is outside the cluster"
		}
	}
	ec.missing.causes[e.String()] = cause
	ec.missing.Entries = append(ec.missing.Entries, e)
}

// serviceProblem says why the Service that e names gave no Backend for it. It
// returns "" if Options.Objects has no such Service, or the reason is not known.
func (ec *egressCompiler) serviceProblem(e allowlist.Entry) string {
	const giveTarget = ", so whoever edits it can aim it anywhere; give the pods or the addresses that it may lead to"
	service := ec.serviceOf(e)
	if service == nil {
		return ""
	}
	_, domain, hasDomain := strings.Cut(e.Name(), ".svc.")
	switch {
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return "this Service is of type ExternalName" + giveTarget
	case !selectsOwnPods(service) && (ec.opts.NoAPIServer || !isAPIServer(service.ObjectMeta)):
		return "this Service has no selector" + giveTarget
	case hasDomain && !ec.isClusterName(e.Name()):
		return "if " + domain + " is the cluster's DNS domain, set it as cluster.domain in the policy"
	}

	var ports []string
	for _, port := range dialablePorts(service) {
		protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if portsOf(e).Contains(uint16(port.Port)) && slices.Contains(ec.protocols, protocol) {
			return ""
		}
		ports = append(ports, fmt.Sprintf("%d/%s", port.Port, protocol))
	}
	if len(ports) == 0 {
		return "this Service declares no TCP or UDP port; give the pod selector and target port behind it"
	}
	return "this Service does not have that port, only " + joinFirst(ports) + "; list the Service's own port, not its target port, and turn UDP on for a UDP port"
}

// serviceOf returns the Service whose name, pod name or ClusterIP e is, or nil.
func (ec *egressCompiler) serviceOf(e allowlist.Entry) *corev1.Service {
	if e.Name() == "" {
		if !isSingleAddr(e) {
			return nil
		}
		return ec.services[rangeOf(e).From().String()]
	}
	short, _, hasSuffix := strings.Cut(e.Name()+".", ".svc.")
	if !hasSuffix {
		if ec.isRooted(e) {
			return nil // "example.com." is not the Service example in the namespace com
		}
		return ec.services[e.Name()]
	}
	if _, parent, _ := strings.Cut(short, "."); strings.Contains(parent, ".") {
		short = parent // without the pod's label
	}
	return ec.services[short]
}

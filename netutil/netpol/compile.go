package netpol

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/netutil"
)

// Compile returns a NetworkPolicy that lets the selected pods reach DNS, the API
// server, and whatever any of egress permits. It does no I/O, and the same input
// gives the same output. No rule has an empty "to" or "ports".
//
// Deny is subtracted only from what its own Egress permits, and never from pods
// that a selector chooses. Loopback gets no rule, because it is never filtered.
// Under a NAT64 prefix shorter than /96, the blocks also include addresses with a
// nonzero suffix, which a Dialer refuses. [Warnings] reports such differences.
//
// If the only problem is that names or Service addresses have no [Backend], the
// error is a [*BackendError]. It is also an error if a policy has more than 100,000
// entries, or the result more than 10,000 blocks, selectors and ports.
func Compile(opts Options, egress ...Egress) (*networkingv1.NetworkPolicy, error) {
	c, err := compileKubernetes(opts, egress)
	if err != nil {
		return nil, err
	}
	policy := &networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: opts.Name, Namespace: opts.Namespace},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: maps.Clone(opts.PodSelector)},
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
		},
	}
	for _, r := range c.rules.rules {
		policy.Spec.Egress = append(policy.Spec.Egress, networkingv1.NetworkPolicyEgressRule{To: kubernetesPeers(r.peers), Ports: kubernetesPorts(r)})
	}
	return policy, nil
}

// Warnings lists where the NetworkPolicy that [Compile] returns for the same
// input is wider than the Dialers, or may not work as intended. It is nil if
// Compile fails.
func Warnings(opts Options, egress ...Egress) []string {
	c, err := compileKubernetes(opts, egress)
	if err != nil {
		return nil
	}
	return c.warnings
}

func compileKubernetes(opts Options, egress []Egress) (*compiler, error) {
	c, err := newCompiler(opts, formatKubernetes)
	if err != nil {
		return nil, err
	}
	for _, t := range opts.dnsTargets() {
		c.rules.addTarget(t, tcpAndUDP...)
	}
	for _, endpoint := range c.apiServer {
		c.rules.add(peers{blocks: ipBlocks(endpoint.Addrs)}, portset.Set{endpoint.Ports}, tcp)
	}
	return c, c.addEgresses(egress)
}

// A format is the kind of object that is being compiled.
type format int

const (
	formatKubernetes format = iota
	formatCilium
)

// A compiler holds what is known about the cluster, and collects the result.
// The work for each Egress is done by an egressCompiler.
type compiler struct {
	opts   Options
	format format

	backends     []*backend
	serviceAddrs policymodel.AddrSet        // the Service CIDRs and every known ClusterIP
	knowsCIDRs   bool                       // whether serviceAddrs has the Service CIDRs
	services     map[string]*corev1.Service // those of Options.Objects, by "name.namespace" and by ClusterIP
	namespaces   map[string]bool            // in which a Service or a Backend has pods
	apiServer    []policymodel.Group

	rules    ruleSet
	egresses []*egressCompiler
	missing  BackendError
	warnings []string

	proxyFQDNPorts portset.Set // of the proxies that a toFQDNs rule opens, whose addresses are not known
}

func newCompiler(opts Options, format format) (*compiler, error) {
	c := &compiler{opts: opts, format: format, missing: BackendError{causes: map[string]string{}}}
	// In this order, since each step uses what the earlier ones found.
	err := errors.Join(c.loadBackends(), c.loadServiceAddrs(), opts.validate(c.serviceAddrs), c.loadAPIServer())
	if err != nil {
		return nil, fmt.Errorf("netpol: %w", err)
	}
	return c, nil
}

// addEgresses adds the rules for what each Dialer permits.
func (c *compiler) addEgresses(egress []Egress) error {
	for _, e := range egress {
		ec, err := newEgressCompiler(c, e)
		if err != nil {
			return fmt.Errorf("netpol: %w", err)
		}
		ec.addRules()
		c.egresses = append(c.egresses, ec)
	}
	switch {
	case c.rules.tooLarge():
		return fmt.Errorf("netpol: the policy would have more than %d blocks, selectors and ports; list wider ranges", maxSize)
	case len(c.missing.Entries) > 0:
		return &c.missing
	}
	c.addWarnings()
	return nil
}

// isServiceAddr reports whether an address entry holds nothing but Service addresses.
func (c *compiler) isServiceAddr(e allowlist.Entry) bool {
	return c.serviceAddrs.ContainsRange(rangeOf(e))
}

// warn adds a warning, unless another Egress has caused the same one.
func (c *compiler) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

func kubernetesPeers(p peers) []networkingv1.NetworkPolicyPeer {
	var to []networkingv1.NetworkPolicyPeer
	if len(p.podLabels) > 0 {
		// In one peer, both selectors must match. As two peers, either would be enough.
		to = append(to, networkingv1.NetworkPolicyPeer{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: p.namespace}},
			PodSelector:       &metav1.LabelSelector{MatchLabels: maps.Clone(p.podLabels)},
		})
	}
	for _, block := range p.blocks {
		to = append(to, networkingv1.NetworkPolicyPeer{IPBlock: &block})
	}
	return to
}

func kubernetesPorts(r *rule) []networkingv1.NetworkPolicyPort {
	var ports []networkingv1.NetworkPolicyPort
	for _, protocol := range tcpAndUDP {
		for _, numbers := range r.ports[protocol] {
			port := networkingv1.NetworkPolicyPort{Protocol: new(protocol)}
			if numbers != portset.All {
				port.Port = new(intstr.FromInt32(int32(numbers.First)))
				if numbers.Last > numbers.First {
					port.EndPort = new(int32(numbers.Last))
				}
			}
			ports = append(ports, port)
		}
		for _, name := range r.namedPorts[protocol] {
			ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: new(protocol), Port: new(intstr.FromString(name))})
		}
	}
	return ports
}

func portsOf(e allowlist.Entry) portset.Range { return portset.Between(e.Ports()) }

func rangeOf(e allowlist.Entry) netipx.IPRange { return netipx.IPRangeFrom(e.Range()) }

// rangesOf returns the addresses of address entries as they are written, without NAT64 forms.
func rangesOf(entries []allowlist.Entry) policymodel.AddrSet {
	ranges := make([]netipx.IPRange, len(entries))
	for i, e := range entries {
		ranges[i] = rangeOf(e)
	}
	return policymodel.NewAddrSet(ranges...)
}

func isSingleAddr(e allowlist.Entry) bool { return rangeOf(e).From() == rangeOf(e).To() }

// filter returns a new slice with the elements of s that keep accepts.
func filter[T any](s []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(s), func(v T) bool { return !keep(v) })
}

// addWarnings adds the warnings that apply to both formats.
func (c *compiler) addWarnings() {
	for _, b := range c.backends {
		if b.flagValue != "" && !*b.used {
			c.warn("--backend %s has no effect; %s", b.flagValue, c.whyUnused(b))
		}
	}
	if c.apiServerMayBeClusterIP() {
		c.warn("the API server's address %s looks like its ClusterIP, which most network plugins never see, so the pod may lose the API server; "+
			"`kubectl get endpointslice kubernetes -n default` shows the endpoints to give, and --service-cidr lets this be checked", c.opts.APIServer[0])
	}
	for _, ec := range c.egresses {
		opened := policymodel.NewAddrSet(ec.opened...)
		if !c.knowsCIDRs && opened.Overlaps(policymodel.PrefixSet(ec.policy.ClassPrefixes(netutil.Private)...)) {
			c.warn("the cluster's Service CIDRs are not known (--service-cidr), so an entry for a ClusterIP may become a rule that never matches")
		}
		if ec.hasScopes {
			c.warn("the pod gets the entries of every scope; only a Dialer or a proxy keeps one scope from another's destinations")
		}
		if ec.usesNamesWithin {
			c.warn("names are opened as the addresses of namesWithin, which the pod can then reach under any name or none")
		}
		if denied := nameEntries(ec.policy.Deny); len(denied) > 0 && (len(opened.Minus(insidePod)) > 0 || ec.opensHeadless) {
			c.warn("a network policy cannot deny a name, so these stay reachable if they resolve to an opened address or pod: %s", joinEntries(denied))
		}
		for _, prefix := range ec.policy.NAT64 {
			if nat64.HasSuffix(prefix) && opened.Overlaps(policymodel.PrefixSet(prefix)) {
				c.warn("under the NAT64 prefix %s, the blocks include addresses with a nonzero suffix, which a Dialer refuses; declare the translator's /96 if it has one", prefix)
			}
		}
	}
}

// whyUnused says why no Egress has opened b.
func (c *compiler) whyUnused(b *backend) string {
	for _, ec := range c.egresses {
		if refusal := ec.refusalOfListed(b); refusal != "" {
			return "the policy lists it, but a Dialer would not connect: " + refusal
		}
	}
	return "write its host and port as the policy lists them"
}

// refusalOfListed says why the policy refuses b, which was not opened. It returns
// "" if the policy does not list b's host and port.
func (ec *egressCompiler) refusalOfListed(b *backend) string {
	names := filter(ec.namesOf(b, nil), func(name string) bool { return ec.policy.Allow.MatchHost(name, b.Port) })
	name, addrs := "", filter(b.ClusterIPs, func(addr netip.Addr) bool { return ec.policy.Allow.MatchAddr(netip.AddrPortFrom(addr, b.Port)) })
	switch {
	case len(names) > 0:
		name, addrs = names[0], b.Target.Endpoints
		if err := ec.policy.Check(net.JoinHostPort(name, strconv.Itoa(int(b.Port)))); err != nil {
			return err.Error()
		}
	case len(addrs) == 0:
		return ""
	}
	for _, addr := range addrs {
		if d := ec.policy.Decide(name, netip.AddrPortFrom(addr, b.Port)); !d.Allowed {
			return d.String()
		}
	}
	return "its target is in deny, or is a Metadata address"
}

// apiServerMayBeClusterIP reports whether nothing is known about the cluster's
// Services, and the API server was given only in the form that its ClusterIP has:
// the first address of a private range, on port 443.
func (c *compiler) apiServerMayBeClusterIP() bool {
	if c.knowsCIDRs || len(c.services) > 0 || len(c.opts.APIServer) == 0 || !c.opts.APIServerRanges.IsZero() {
		return false
	}
	for _, endpoint := range c.opts.APIServer {
		addr := endpoint.Addr()
		if endpoint.Port() != 443 || addr.As16()[15] != 1 || netutil.Classify(addr) != netutil.Private {
			return false
		}
	}
	return true
}

// nameEntries returns the names of Deny, without the words that stand for addresses.
func nameEntries(deny allowlist.List) []allowlist.Entry {
	isKeyword := map[allowlist.Entry]bool{}
	for _, e := range deny.Keywords() {
		isKeyword[e] = true
	}
	return filter(slices.Collect(deny.All()), func(e allowlist.Entry) bool { return e.Name() != "" && !isKeyword[e] })
}

func joinEntries(entries []allowlist.Entry) string {
	texts := make([]string, len(entries))
	for i, e := range entries {
		texts[i] = e.String()
	}
	return joinFirst(texts)
}

// joinFirst lists the first texts, and says how many more there are.
func joinFirst(texts []string) string {
	if more := len(texts) - maxShown; more > 0 {
		return fmt.Sprintf("%s, and %d more", strings.Join(texts[:maxShown], ", "), more)
	}
	return strings.Join(texts, ", ")
}

package netpol

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/allowlist"
)

// Compile returns a NetworkPolicy that lets the selected pods reach DNS, the API
// server, and whatever one of egress permits. It does no I/O, and the same input
// gives the same output. No rule has an empty "to" or "ports".
//
// Deny is cut out of its own Egress only, and cannot be cut out of pods that a
// selector chooses. Loopback gets no rule, because it is never filtered. Under a
// NAT64 prefix shorter than /64, a block of permitted addresses also holds their
// forms with the reserved octet set, which Decide refuses.
//
// If the only fault is that names or Service addresses lack a [Backend], the error
// is a [*BackendError]. More than 100,000 entries in a policy, or 10,000 blocks,
// selectors and ports in the result, are an error too.
func Compile(opts Options, egress ...Egress) (*networkingv1.NetworkPolicy, error) {
	c, err := newCompiler(&opts)
	if err != nil {
		return nil, fmt.Errorf("netpol: %w", err)
	}
	c.openDNS(&opts)
	for _, endpoint := range opts.APIServer {
		c.rules.addTarget(Target{Endpoints: []netip.Addr{endpoint.Addr()}, Port: intstr.FromInt32(int32(endpoint.Port()))}, corev1.ProtocolTCP)
	}
	for _, e := range egress {
		if err := c.open(e); err != nil {
			return nil, fmt.Errorf("netpol: %w", err)
		}
	}
	switch {
	case c.rules.full():
		return nil, fmt.Errorf("netpol: the NetworkPolicy would have more than %d blocks, selectors and ports; list wider ranges", maxSize)
	case len(c.lacking) > 0:
		return nil, &BackendError{Entries: c.lacking, pastProxy: c.lacksPastProxy}
	}
	return &networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: opts.Name, Namespace: opts.Namespace},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: maps.Clone(opts.PodSelector)},
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
			Egress:      c.rules.list(),
		},
	}, nil
}

// A compiler holds what is known of the cluster, and gathers the result.
type compiler struct {
	backends []*Backend
	byName   map[pattern][]*Backend // under each pattern that matches one of their names
	services addrSet                // the Service CIDRs and every known ClusterIP

	rules    ruleSet
	lacking  []allowlist.Entry // what needs a Backend, in order
	reported map[string]bool   // the texts of lacking

	lacksPastProxy bool // some of lacking is there only for the addresses that bypass a proxy
}

func newCompiler(opts *Options) (*compiler, error) {
	c := &compiler{byName: map[pattern][]*Backend{}, reported: map[string]bool{}}
	var (
		errs     []error
		services netipx.IPSetBuilder
	)
	for _, p := range opts.ServiceCIDRs {
		services.AddPrefix(p)
	}
	for i, given := range opts.Backends {
		b, err := given.normalized()
		if err != nil {
			errs = append(errs, within(fmt.Sprintf("Backends[%d]", i), err))
			continue
		}
		c.backends = append(c.backends, &b)
		for _, addr := range b.ClusterIPs {
			services.Add(addr)
		}
		for _, name := range b.Names {
			for p := range (pattern{name: name}).covers() {
				c.byName[p] = append(c.byName[p], &b)
			}
		}
	}
	c.services = build(&services)
	for i, b := range opts.Backends {
		if at := slices.IndexFunc(normalize(b.Target.Endpoints), c.services.Contains); at >= 0 {
			err := fmt.Errorf("%s is a ClusterIP, which no rule matches; give the pods behind it", b.Target.Endpoints[at])
			errs = append(errs, within(fmt.Sprintf("Backends[%d]: Target", i), err))
		}
	}
	return c, errors.Join(opts.validate(c.services), errors.Join(errs...))
}

func (c *compiler) openDNS(opts *Options) {
	targets := opts.DNS
	if len(targets) == 0 && !opts.NoDNS {
		targets = []Target{kubeDNS}
	}
	for _, t := range targets {
		t.Port = t.portOr(53)
		c.rules.addTarget(t, corev1.ProtocolUDP, corev1.ProtocolTCP)
	}
}

// lacks records that an entry needs a Backend.
func (c *compiler) lacks(e allowlist.Entry) {
	if text := e.String(); !c.reported[text] {
		c.reported[text] = true
		c.lacking = append(c.lacking, e)
	}
}

// isService reports whether an address entry holds nothing but Service addresses.
func (c *compiler) isService(e allowlist.Entry) bool {
	return c.services.ContainsRange(rangeOf(e))
}

// behind returns the Backends that an entry matches on one of ports.
func (c *compiler) behind(e allowlist.Entry, ports portSet, protocols []corev1.Protocol) []*Backend {
	candidates := c.backends
	if e.Name() != "" {
		candidates = c.byName[patternOf(e)]
	}
	var matches []*Backend
	for _, b := range candidates {
		if ports.contains(b.Port) && slices.Contains(protocols, b.Protocol) &&
			(e.Name() != "" || slices.ContainsFunc(b.ClusterIPs, rangeOf(e).Contains)) {
			matches = append(matches, b)
		}
	}
	return matches
}

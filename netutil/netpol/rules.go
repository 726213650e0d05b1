package netpol

import (
	"fmt"
	"net/netip"
	"slices"
	"sort"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
)

// maxSize keeps a policy well below the 1.5 MiB that etcd stores in one object.
const maxSize = 10_000

var (
	tcp       = []corev1.Protocol{corev1.ProtocolTCP}
	tcpAndUDP = []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP}
)

// A ruleSet collects egress rules in a form that both output formats are written
// from. It has one rule for each distinct set of peers, in order of first use.
// No rule is without peers or ports, because Kubernetes reads that as "all".
type ruleSet struct {
	rules   []*rule
	byPeers map[string]*rule
	size    int // blocks, exceptions, selectors, names and ports
}

type rule struct {
	peers
	ports      map[corev1.Protocol]portset.Set
	namedPorts map[corev1.Protocol][]string
}

// peers are the destinations of a rule.
type peers struct {
	namespace string
	podLabels map[string]string
	blocks    []networkingv1.IPBlock
	fqdn      string // a name or a wildcard; only for Cilium
}

func peersOf(t Target) peers {
	var p peers
	if len(t.Selector) > 0 {
		p.namespace, p.podLabels = t.Namespace, t.Selector
	}
	endpoints := normalizeAddrs(t.Endpoints)
	slices.SortFunc(endpoints, netip.Addr.Compare)
	for _, addr := range slices.Compact(endpoints) {
		p.blocks = append(p.blocks, networkingv1.IPBlock{CIDR: netip.PrefixFrom(addr, addr.BitLen()).String()})
	}
	return p
}

func (p peers) size() int {
	size := len(p.blocks)
	for _, block := range p.blocks {
		size += len(block.Except)
	}
	if len(p.podLabels) > 0 || p.fqdn != "" {
		size++
	}
	return size
}

func (s *ruleSet) tooLarge() bool { return s.size > maxSize }

// add opens ports for p, unless p is empty.
func (s *ruleSet) add(p peers, ports portset.Set, protocols []corev1.Protocol) {
	s.addPorts(s.ruleFor(p), ports, protocols)
}

// ruleFor returns the rule for p, to which the caller must add ports. It returns
// nil if p is empty.
func (s *ruleSet) ruleFor(p peers) *rule {
	if p.size() == 0 {
		return nil
	}
	key := fmt.Sprint(p)
	if r, ok := s.byPeers[key]; ok {
		return r
	}
	if s.byPeers == nil {
		s.byPeers = map[string]*rule{}
	}
	r := &rule{p, map[corev1.Protocol]portset.Set{}, map[corev1.Protocol][]string{}}
	s.rules = append(s.rules, r)
	s.byPeers[key] = r
	s.size += p.size()
	return r
}

// addPorts opens ports in r, unless r is nil.
func (s *ruleSet) addPorts(r *rule, ports portset.Set, protocols []corev1.Protocol) {
	if r == nil {
		return
	}
	for _, protocol := range protocols {
		set := r.ports[protocol]
		s.size -= len(set)
		set.Add(ports...)
		s.size += len(set)
		r.ports[protocol] = set
	}
}

// addTarget opens a Target whose Port is set.
func (s *ruleSet) addTarget(t Target, protocols ...corev1.Protocol) {
	r := s.ruleFor(peersOf(t))
	if r == nil || t.Port.Type == intstr.Int {
		s.addPorts(r, portset.Of(uint16(t.Port.IntVal)), protocols)
		return
	}
	for _, protocol := range protocols {
		if !slices.Contains(r.namedPorts[protocol], t.Port.StrVal) {
			r.namedPorts[protocol] = append(r.namedPorts[protocol], t.Port.StrVal)
			s.size++
		}
	}
}

var (
	// No packet is addressed to these, and the API server rejects them in a block.
	ipv4Mapped = policymodel.PrefixSet(netip.MustParsePrefix("::ffff:0:0/96"))
	// Connections to these stay inside the pod, where no policy filters them.
	insidePod = policymodel.PrefixSet(netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("0.0.0.0/32"), netip.MustParsePrefix("::/127"))
)

// ipBlocks writes a set with as few blocks and exceptions as possible. For
// example, 10.0.0.0/8 without one address is a block and an exception, not 24 blocks.
func ipBlocks(set policymodel.AddrSet) []networkingv1.IPBlock {
	prefixes := slices.DeleteFunc(set.Minus(ipv4Mapped).Prefixes(), func(p netip.Prefix) bool {
		return insidePod.ContainsRange(netipx.RangeOfPrefix(p))
	})
	firstIPv6 := sort.Search(len(prefixes), func(i int) bool { return prefixes[i].Addr().Is6() })

	var blocks []networkingv1.IPBlock
	for _, family := range [][]netip.Prefix{prefixes[:firstIPv6], prefixes[firstIPv6:]} {
		if len(family) == 0 {
			continue
		}
		for _, group := range shortestLayout(family).groups {
			blocks = append(blocks, blockAround(group))
		}
	}
	return blocks
}

// blockAround returns one block, with exceptions, that holds exactly the ascending prefixes.
func blockAround(prefixes []netip.Prefix) networkingv1.IPBlock {
	whole := enclosingPrefix(prefixes)
	block := networkingv1.IPBlock{CIDR: whole.String()}
	for _, hole := range policymodel.PrefixSet(whole).Minus(policymodel.PrefixSet(prefixes...)).Prefixes() {
		if !hole.Addr().Is4In6() {
			block.Except = append(block.Except, hole.String())
		}
	}
	return block
}

// addrsOf is the reverse of ipBlocks.
func addrsOf(blocks ...networkingv1.IPBlock) policymodel.AddrSet {
	var ranges []netipx.IPRange
	for _, block := range blocks {
		var holes []netip.Prefix
		for _, hole := range block.Except {
			holes = append(holes, netip.MustParsePrefix(hole))
		}
		ranges = append(ranges, policymodel.PrefixSet(netip.MustParsePrefix(block.CIDR)).Minus(policymodel.PrefixSet(holes...))...)
	}
	return policymodel.NewAddrSet(ranges...)
}

// A layout divides ascending, disjoint prefixes into groups that each become one block.
type layout struct {
	groups [][]netip.Prefix
	lines  int // how many blocks and exceptions the groups need
	bits   int // the length of the prefix that encloses all groups
	holes  int // how many exceptions that prefix would need as the only block
}

// shortestLayout returns the shorter of two layouts: all prefixes as one block
// with exceptions, or each half of that block laid out separately.
func shortestLayout(prefixes []netip.Prefix) layout {
	l := layout{groups: [][]netip.Prefix{prefixes}, lines: 1, bits: enclosingPrefix(prefixes).Bits()}
	if len(prefixes) == 1 {
		return l
	}
	lowHalf := netip.PrefixFrom(prefixes[0].Addr(), l.bits+1)
	middle := sort.Search(len(prefixes), func(i int) bool { return !lowHalf.Contains(prefixes[i].Addr()) })
	low, high := shortestLayout(prefixes[:middle]), shortestLayout(prefixes[middle:])

	// If a half is a /9 and its contents fit in a /12, the rest of it takes three exceptions.
	l.holes = low.holes + (low.bits - lowHalf.Bits()) + high.holes + (high.bits - lowHalf.Bits())
	l.lines = 1 + l.holes
	if low.lines+high.lines <= l.lines {
		l.groups, l.lines = append(low.groups, high.groups...), low.lines+high.lines
	}
	return l
}

// enclosingPrefix returns the longest prefix that holds all of the ascending prefixes.
func enclosingPrefix(prefixes []netip.Prefix) netip.Prefix {
	p, last := prefixes[0], prefixes[len(prefixes)-1].Addr()
	for !p.Contains(last) {
		p = netip.PrefixFrom(p.Addr(), p.Bits()-1)
	}
	return p.Masked()
}

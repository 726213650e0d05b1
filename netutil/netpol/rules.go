package netpol

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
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
	ports      map[corev1.Protocol]portSet
	namedPorts map[corev1.Protocol][]string
}

// peers are the destinations of a rule.
type peers struct {
	namespace string
	podLabels map[string]string
	blocks    []networkingv1.IPBlock
	fqdn      namePattern // only for Cilium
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
	if len(p.podLabels) > 0 || p.fqdn.name != "" {
		size++
	}
	return size
}

func (s *ruleSet) tooLarge() bool { return s.size > maxSize }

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
	r := &rule{p, map[corev1.Protocol]portSet{}, map[corev1.Protocol][]string{}}
	s.rules = append(s.rules, r)
	s.byPeers[key] = r
	s.size += p.size()
	return r
}

// addPorts opens ports in r, unless r is nil.
func (s *ruleSet) addPorts(r *rule, ports portSet, protocols []corev1.Protocol) {
	if r == nil {
		return
	}
	for _, protocol := range protocols {
		s.size -= len(r.ports[protocol])
		for _, portRange := range ports {
			addPorts(r.ports, protocol, portRange)
		}
		s.size += len(r.ports[protocol])
	}
}

// addTarget opens a Target whose Port is set.
func (s *ruleSet) addTarget(t Target, protocols ...corev1.Protocol) {
	r := s.ruleFor(peersOf(t))
	if r == nil || t.Port.Type == intstr.Int {
		s.addPorts(r, portSetOf(uint16(t.Port.IntVal)), protocols)
		return
	}
	for _, protocol := range protocols {
		if !slices.Contains(r.namedPorts[protocol], t.Port.StrVal) {
			r.namedPorts[protocol] = append(r.namedPorts[protocol], t.Port.StrVal)
			s.size++
		}
	}
}

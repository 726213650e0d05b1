package netpol

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// maxSize keeps a NetworkPolicy of blocks well inside the 1.5 MiB that etcd stores.
const maxSize = 10_000

// A ruleSet gathers egress rules, one for each distinct "to", in order of first
// use. It never makes a rule without peers or ports, which would permit everything.
type ruleSet struct {
	rules []*rule
	byKey map[string]*rule
	size  int // blocks, exceptions, selectors and ports
}

type rule struct {
	to      []networkingv1.NetworkPolicyPeer
	numbers map[corev1.Protocol]portSet
	names   map[corev1.Protocol][]string
}

func (s *ruleSet) full() bool { return s.size > maxSize }

func (s *ruleSet) addBlocks(addrs addrSet, ports portRange, protocols []corev1.Protocol) {
	var to []networkingv1.NetworkPolicyPeer
	for _, block := range blocksOf(addrs) {
		to = append(to, networkingv1.NetworkPolicyPeer{IPBlock: &block})
	}
	s.add(to, ports, "", protocols)
}

// addTarget opens a Target whose Port is set.
func (s *ruleSet) addTarget(t Target, protocols ...corev1.Protocol) {
	var to []networkingv1.NetworkPolicyPeer
	if len(t.Selector) > 0 {
		// In one peer both selectors must match. As two peers, either would do.
		to = append(to, networkingv1.NetworkPolicyPeer{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: t.Namespace}},
			PodSelector:       &metav1.LabelSelector{MatchLabels: maps.Clone(t.Selector)},
		})
	}
	endpoints := normalize(t.Endpoints)
	slices.SortFunc(endpoints, netip.Addr.Compare)
	for _, addr := range slices.Compact(endpoints) {
		to = append(to, networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: netip.PrefixFrom(addr, addr.BitLen()).String()}})
	}
	if t.Port.Type == intstr.String {
		s.add(to, portRange{}, t.Port.StrVal, protocols)
	} else {
		s.add(to, portRange{int(t.Port.IntVal), int(t.Port.IntVal)}, "", protocols)
	}
}

// add opens peers on the port of a name, or else on numbers.
func (s *ruleSet) add(to []networkingv1.NetworkPolicyPeer, numbers portRange, name string, protocols []corev1.Protocol) {
	if len(to) == 0 {
		return
	}
	r := s.ruleFor(to)
	for _, protocol := range protocols {
		s.size -= len(r.numbers[protocol]) + len(r.names[protocol])
		if name == "" {
			r.numbers[protocol] = newPortSet(append(r.numbers[protocol], numbers)...)
		} else if !slices.Contains(r.names[protocol], name) {
			r.names[protocol] = append(r.names[protocol], name)
		}
		s.size += len(r.numbers[protocol]) + len(r.names[protocol])
	}
}

func (s *ruleSet) ruleFor(to []networkingv1.NetworkPolicyPeer) *rule {
	var key strings.Builder
	size := len(to)
	for _, peer := range to {
		key.WriteString(peer.String())
		if peer.IPBlock != nil {
			size += len(peer.IPBlock.Except)
		}
	}
	if r, ok := s.byKey[key.String()]; ok {
		return r
	}
	if s.byKey == nil {
		s.byKey = map[string]*rule{}
	}
	r := &rule{to, map[corev1.Protocol]portSet{}, map[corev1.Protocol][]string{}}
	s.rules, s.byKey[key.String()], s.size = append(s.rules, r), r, s.size+size
	return r
}

func (s *ruleSet) list() []networkingv1.NetworkPolicyEgressRule {
	var list []networkingv1.NetworkPolicyEgressRule
	for _, r := range s.rules {
		list = append(list, networkingv1.NetworkPolicyEgressRule{
			To:    r.to,
			Ports: append(r.ports(corev1.ProtocolTCP), r.ports(corev1.ProtocolUDP)...),
		})
	}
	return list
}

func (r *rule) ports(protocol corev1.Protocol) []networkingv1.NetworkPolicyPort {
	var ports []networkingv1.NetworkPolicyPort
	for _, numbers := range r.numbers[protocol] {
		port := networkingv1.NetworkPolicyPort{Protocol: new(protocol)}
		if numbers != everyPort {
			port.Port = new(intstr.FromInt(numbers.first))
			if numbers.last > numbers.first {
				port.EndPort = new(int32(numbers.last))
			}
		}
		ports = append(ports, port)
	}
	for _, name := range r.names[protocol] {
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: new(protocol), Port: new(intstr.FromString(name))})
	}
	return ports
}

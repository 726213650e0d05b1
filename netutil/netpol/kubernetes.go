package netpol

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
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
		c.rules.addPorts(c.rules.ruleFor(peers{blocks: ipBlocks(endpoint.addrs)}), portSet{endpoint.ports}, tcp)
	}
	return c, c.addEgresses(egress)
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
			if numbers != allPorts {
				port.Port = new(intstr.FromInt(numbers.first))
				if numbers.last > numbers.first {
					port.EndPort = new(int32(numbers.last))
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

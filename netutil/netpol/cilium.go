package netpol

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// CompileCilium is [Compile] for a CiliumNetworkPolicy (cilium.io/v2). Names
// outside the cluster become toFQDNs rules and need no Backend. The API server
// becomes the kube-apiserver entity, so its addresses are optional.
//
// A toFQDNs rule opens whatever its name resolves to. To limit that, egressDeny
// holds the Metadata and Deny addresses that no Egress permits. Whatever else
// Cilium cannot express is an error or one of warnings, which the caller should show.
//
// The result is checked against the schema of Cilium 1.20. It has not been run on Cilium.
func CompileCilium(opts Options, egress ...Egress) (policy *unstructured.Unstructured, warnings []string, err error) {
	c, err := newCompiler(opts, formatCilium)
	if err != nil {
		return nil, nil, err
	}
	if err := c.addEgresses(egress); err != nil {
		return nil, nil, err
	}
	if err := c.checkCiliumSupport(); err != nil {
		return nil, nil, fmt.Errorf("netpol: %w", err)
	}

	spec := ciliumSpec{
		EndpointSelector: metav1.LabelSelector{MatchLabels: opts.PodSelector},
		Egress:           slices.Concat(c.ciliumDNSRules(), c.ciliumAPIServerRules(), ciliumRules(c.rules)),
		EgressDeny:       c.ciliumDenyRules(),
	}
	if len(spec.Egress) == 0 {
		spec.Egress = []ciliumRule{{}} // to Cilium, one empty rule means deny all, and no rule means no policy
	}
	specObject, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	if err != nil {
		return nil, nil, fmt.Errorf("netpol: %w", err)
	}
	policy = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "cilium.io/v2", "kind": "CiliumNetworkPolicy", "spec": specObject}}
	policy.SetName(opts.Name)
	policy.SetNamespace(opts.Namespace)
	return policy, c.warnings, nil
}

// These types are the part of Cilium's schema that is written. Importing
// Cilium's own would bring its whole module into every program.
type (
	ciliumSpec struct {
		EndpointSelector metav1.LabelSelector `json:"endpointSelector"`
		Egress           []ciliumRule         `json:"egress"`
		EgressDeny       []ciliumRule         `json:"egressDeny,omitempty"`
	}
	// A ciliumRule may have only one kind of peer.
	ciliumRule struct {
		ToEndpoints []metav1.LabelSelector `json:"toEndpoints,omitempty"`
		ToEntities  []string               `json:"toEntities,omitempty"`
		ToCIDRSet   []ciliumCIDR           `json:"toCIDRSet,omitempty"`
		ToFQDNs     []ciliumName           `json:"toFQDNs,omitempty"`
		ToPorts     []ciliumPortRule       `json:"toPorts,omitempty"`
	}
	ciliumCIDR struct {
		CIDR   string   `json:"cidr"`
		Except []string `json:"except,omitempty"`
	}
	ciliumName struct {
		MatchName    string `json:"matchName,omitempty"`
		MatchPattern string `json:"matchPattern,omitempty"`
	}
	ciliumPortRule struct {
		Ports []ciliumPort   `json:"ports"`
		Rules *ciliumL7Rules `json:"rules,omitempty"`
	}
	ciliumL7Rules struct {
		DNS []ciliumName `json:"dns"`
	}
	ciliumPort struct {
		Port     string          `json:"port"`
		EndPort  int             `json:"endPort,omitempty"`
		Protocol corev1.Protocol `json:"protocol"`
	}
)

const (
	ciliumMaxPorts       = 40 // in one item of toPorts
	ciliumNamespaceLabel = "k8s:io.kubernetes.pod.namespace"
)

// ciliumDNSRules opens DNS. Cilium learns the addresses for toFQDNs by watching
// the answers, which it does only if the rule has rules.dns.
func (c *compiler) ciliumDNSRules() []ciliumRule {
	var set ruleSet
	for _, t := range c.opts.dnsTargets() {
		set.addTarget(t, tcpAndUDP...)
	}
	rules := ciliumRules(set)
	if c.hasFQDNs() {
		for _, r := range rules {
			for i := range r.ToPorts {
				r.ToPorts[i].Rules = &ciliumL7Rules{DNS: []ciliumName{{MatchPattern: "*"}}}
			}
		}
	}
	return rules
}

// ciliumAPIServerRules opens the API server as an entity, because Cilium does not
// match a node by its address. The entity may be a whole node, so the ports matter.
func (c *compiler) ciliumAPIServerRules() []ciliumRule {
	if c.opts.NoAPIServer {
		return nil
	}
	var ports portSet
	for _, endpoint := range c.apiServer {
		ports.add(endpoint.ports)
	}
	if len(ports) == 0 {
		ports = portSetOf(443, 6443)
		c.warn("the API server's port is not known (--api-server), so the kube-apiserver entity is opened on 443 and 6443")
	}
	toPorts := ciliumPorts(&rule{ports: map[corev1.Protocol]portSet{corev1.ProtocolTCP: ports}})
	return []ciliumRule{{ToEntities: []string{"kube-apiserver"}, ToPorts: toPorts}}
}

// ciliumRules writes a rule for each kind of peer. Names with the same ports share one.
func ciliumRules(set ruleSet) []ciliumRule {
	var rules []ciliumRule
	fqdnRules := map[string]int{} // indexes into rules, by their ports
	for _, r := range set.rules {
		toPorts := ciliumPorts(r)
		if len(r.podLabels) > 0 {
			labels := maps.Clone(r.podLabels)
			labels[ciliumNamespaceLabel] = r.namespace
			rules = append(rules, ciliumRule{ToEndpoints: []metav1.LabelSelector{{MatchLabels: labels}}, ToPorts: toPorts})
		}
		if len(r.blocks) > 0 {
			rules = append(rules, ciliumRule{ToCIDRSet: ciliumCIDRs(r.peers), ToPorts: ciliumPorts(r)})
		}
		if r.fqdn.name != "" {
			key := fmt.Sprint(toPorts)
			i, ok := fqdnRules[key]
			if !ok {
				i, fqdnRules[key] = len(rules), len(rules)
				rules = append(rules, ciliumRule{ToPorts: toPorts})
			}
			rules[i].ToFQDNs = append(rules[i].ToFQDNs, ciliumNameOf(r.fqdn))
		}
	}
	return rules
}

func ciliumNameOf(p namePattern) ciliumName {
	if p.wildcard {
		return ciliumName{MatchPattern: "**." + p.name} // Cilium's "*." would match only one label
	}
	return ciliumName{MatchName: p.name}
}

func ciliumCIDRs(p peers) []ciliumCIDR {
	var cidrs []ciliumCIDR
	for _, block := range p.blocks {
		cidrs = append(cidrs, ciliumCIDR(block))
	}
	return cidrs
}

func ciliumPorts(r *rule) []ciliumPortRule {
	var ports []ciliumPort
	for _, protocol := range tcpAndUDP {
		for _, numbers := range r.ports[protocol] {
			port := ciliumPort{Port: strconv.Itoa(numbers.first), Protocol: protocol}
			if numbers.last > numbers.first {
				port.EndPort = numbers.last
			}
			ports = append(ports, port)
		}
		for _, name := range r.namedPorts[protocol] {
			ports = append(ports, ciliumPort{Port: name, Protocol: protocol})
		}
	}
	var rules []ciliumPortRule
	for chunk := range slices.Chunk(ports, ciliumMaxPorts) {
		rules = append(rules, ciliumPortRule{Ports: chunk})
	}
	return rules
}

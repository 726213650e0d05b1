package netpol

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/netutil"
)

// CompileCilium is [Compile] for a CiliumNetworkPolicy (cilium.io/v2). Names
// outside the cluster become toFQDNs rules and need no Backend. The API server
// becomes the kube-apiserver entity, so its addresses are optional.
//
// If every Egress has ListedNamesOnly, as under AllowlistOnly, DNS answers only for the
// listed names, the proxies and the API server, so that queries cannot carry data out.
//
// A toFQDNs rule opens whatever its name resolves to. So egressDeny holds the
// addresses that no Egress permits on the names' ports, and the Metadata and Deny
// addresses. Whatever Cilium cannot express is an error or one of warnings, which
// the caller should show.
//
// The result is checked against the schema of Cilium 1.20. It has not been run on Cilium.
func CompileCilium(opts Options, egress ...Egress) (policy *unstructured.Unstructured, warnings []string, err error) {
	c, err := newCompiler(opts, formatCilium)
	if err != nil {
		return nil, nil, err
	}
	c.resolveNamedPorts()
	if err := c.addEgresses(egress); err != nil {
		return nil, nil, err
	}
	if err := c.checkCiliumSupport(); err != nil {
		return nil, nil, fmt.Errorf("netpol: %w", err)
	}
	apiServer, deny := c.ciliumAPIServerRules(), c.ciliumDenyRules()
	dns, err := c.ciliumDNSRules()
	if err != nil {
		return nil, nil, fmt.Errorf("netpol: %w", err)
	}

	spec := ciliumSpec{
		EndpointSelector: metav1.LabelSelector{MatchLabels: opts.PodSelector},
		Egress:           slices.Concat(dns, apiServer, ciliumRules(c.rules)),
		EgressDeny:       deny,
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

// ciliumAPIServerRules opens the API server as an entity, because Cilium does not
// match a node by its address. The entity may be a whole node, so the ports matter.
func (c *compiler) ciliumAPIServerRules() []ciliumRule {
	if c.opts.NoAPIServer {
		return nil
	}
	if len(c.apiServer) == 0 {
		c.warn("the API server's port is not known (--api-server), so the kube-apiserver entity is opened on 443 and 6443")
	}
	toPorts := ciliumPorts(&rule{ports: map[corev1.Protocol]portset.Set{corev1.ProtocolTCP: c.apiServerPorts()}})
	return []ciliumRule{{ToEntities: []string{"kube-apiserver"}, ToPorts: toPorts}}
}

func (c *compiler) apiServerPorts() (ports portset.Set) {
	if len(c.apiServer) == 0 && !c.opts.NoAPIServer {
		return portset.Of(443, 6443)
	}
	for _, endpoint := range c.apiServer {
		ports.Add(endpoint.Ports)
	}
	return ports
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
			rules = append(rules, ciliumRule{ToCIDRSet: ciliumCIDRs(r.peers), ToPorts: toPorts})
		}
		if r.fqdn != "" {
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

func ciliumNameOf(pattern string) ciliumName {
	switch {
	case strings.HasPrefix(pattern, "*."):
		return ciliumName{MatchPattern: "*" + pattern} // Cilium's "*." would match only one label
	case strings.Contains(pattern, "*"):
		return ciliumName{MatchPattern: pattern}
	}
	return ciliumName{MatchName: pattern}
}

// ciliumCIDRs writes 0.0.0.0/0 and ::/0 as two halves. In a cluster with one IP family,
// Cilium reads both as the whole world, so ::/0 would match every IPv4 address.
func ciliumCIDRs(p peers) (cidrs []ciliumCIDR) {
	for _, block := range p.blocks {
		if netip.MustParsePrefix(block.CIDR).Bits() > 0 {
			cidrs = append(cidrs, ciliumCIDR(block))
			continue
		}
		for _, half := range []string{"0.0.0.0/1", "128.0.0.0/1", "::/1", "8000::/1"} {
			if prefixes := addrsOf(block).Intersect(policymodel.PrefixSet(netip.MustParsePrefix(half))).Prefixes(); len(prefixes) > 0 {
				cidrs = append(cidrs, ciliumCIDR(blockAround(prefixes)))
			}
		}
	}
	return cidrs
}

func ciliumPorts(r *rule) []ciliumPortRule {
	var ports []ciliumPort
	for _, protocol := range tcpAndUDP {
		for _, numbers := range r.ports[protocol] {
			port := ciliumPort{Port: strconv.Itoa(int(numbers.First)), Protocol: protocol}
			if numbers == portset.All {
				port.Port = "0" // as a range, it would take 16 entries of Cilium's policy map for each peer
			} else if numbers.Last > numbers.First {
				port.EndPort = int(numbers.Last)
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

// ciliumIgnoredLabel matches the label keys that Cilium, in its default
// configuration, leaves out of a pod's identity. No selector can match them.
var ciliumIgnoredLabel = regexp.MustCompile(`^(annotation|etcd_node|io\.kubernetes|kubernetes\.io|k8s\.io|topology\.kubernetes\.io|.*beta\.kubernetes\.io` +
	`|pod-template-(hash|generation)|controller-(revision-hash|uid)` +
	`|statefulset\.kubernetes\.io/pod-name|apps\.kubernetes\.io/pod-index|batch\.kubernetes\.io/(job-completion-index|controller-uid))`)

// checkCiliumSupport returns an error for a policy that could not work on Cilium,
// and warns about the rules that may match less than they say.
func (c *compiler) checkCiliumSupport() error {
	if c.opts.NoDNS && c.hasFQDNs() {
		return errors.New("toFQDNs works by watching DNS answers, so names cannot be combined with NoDNS")
	}
	if key, ok := ignoredByCilium(c.opts.PodSelector); ok {
		return fmt.Errorf("PodSelector: Cilium ignores the label %s by default, so the policy would confine no pod; select by other labels", key)
	}
	for _, r := range c.rules.rules {
		if key, ok := ignoredByCilium(r.podLabels); ok {
			c.warn("Cilium ignores the label %s by default, so the rule that selects pods in %s by it matches none; give a backend with other labels", key, r.namespace)
		}
		for _, name := range slices.Concat(r.namedPorts[corev1.ProtocolTCP], r.namedPorts[corev1.ProtocolUDP]) {
			c.warn("the number of the port %s in %s is not known, and Cilium before 1.20 drops the rule if any two pods of the cluster give that name "+
				"different numbers; give a dump with the Service's EndpointSlices, or a backend with the number", name, r.namespace)
		}
	}

	for _, t := range c.opts.DNS {
		if len(t.Endpoints) > 0 {
			c.warn("Cilium matches neither pods nor nodes by address; if the DNS server %s is one, as a node-local cache is, select its pods instead", t.Endpoints[0])
		}
	}
	for _, ec := range c.egresses {
		inCluster := ec.clusterRanges()
		if len(inCluster) == 0 {
			inCluster = policymodel.PrefixSet(ec.policy.ClassPrefixes(netutil.Private)...)
		}
		if policymodel.NewAddrSet(ec.opened...).Overlaps(inCluster) || policymodel.SingleAddrs(ec.endpoints...).Overlaps(inCluster) {
			c.warn("Cilium matches neither pods nor nodes by address, so any that lie in the permitted ranges stay blocked; list their Services instead")
		}
	}
	return nil
}

func ignoredByCilium(labels map[string]string) (key string, ok bool) {
	keys := slices.Sorted(maps.Keys(labels))
	if i := slices.IndexFunc(keys, ciliumIgnoredLabel.MatchString); i >= 0 {
		return keys[i], true
	}
	return "", false
}

// resolveNamedPorts gives the Backends of Services the numbers that their EndpointSlices
// have for a named target port. Cilium before 1.20 resolves the name across the whole cluster.
func (c *compiler) resolveNamedPorts() {
	type servicePort struct {
		service *corev1.Service
		name    string
	}
	numbers := map[servicePort][]int32{}
	for _, slice := range c.opts.Objects.EndpointSlices {
		service := c.services[slice.Labels[discoveryv1.LabelServiceName]+"."+slice.Namespace]
		for _, port := range slice.Ports {
			key, number := servicePort{service, *cmp.Or(port.Name, new(""))}, *cmp.Or(port.Port, new(int32))
			if 1 <= number && number <= portset.Max && !slices.Contains(numbers[key], number) {
				numbers[key] = append(numbers[key], number)
			}
		}
	}

	var resolved []*backend
	for _, b := range c.backends {
		var found []int32
		if b.service != nil && b.Target.Port.Type == intstr.String {
			found = numbers[servicePort{b.service, b.portName}]
		}
		if len(found) == 0 {
			resolved = append(resolved, b)
		}
		for _, number := range found { // more than one during a rollout that changes it
			numbered := *b
			numbered.Target.Port = intstr.FromInt32(number)
			resolved = append(resolved, &numbered)
		}
	}
	c.backends = resolved
}

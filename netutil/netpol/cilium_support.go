package netpol

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/dialfence/dialfence/netutil"
)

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
	}

	for _, t := range c.opts.DNS {
		if len(t.Endpoints) > 0 {
			c.warn("Cilium matches neither pods nor nodes by address; if the DNS server %s is one, as a node-local cache is, select its pods instead", t.Endpoints[0])
		}
	}
	for _, ec := range c.egresses {
		inCluster := ec.clusterRanges()
		if len(inCluster) == 0 {
			inCluster = ec.classes[netutil.Private]
		}
		if newAddrSet(ec.opened...).overlaps(inCluster) || singleAddrs(ec.endpoints...).overlaps(inCluster) {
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

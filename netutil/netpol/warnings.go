package netpol

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/netutil"
)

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
		opened := newAddrSet(ec.opened...)
		if !c.knowsCIDRs && opened.overlaps(ec.classes[netutil.Private]) {
			c.warn("the cluster's Service CIDRs are not known (--service-cidr), so an entry for a ClusterIP may become a rule that never matches")
		}
		if ec.hasScopes {
			c.warn("the pod gets the entries of every scope; only a Dialer or a proxy keeps one scope from another's destinations")
		}
		if ec.usesNamesWithin {
			c.warn("names are opened as the addresses of namesWithin, which the pod can then reach under any name or none")
		}
		if denied := nameEntries(ec.policy.Deny); len(denied) > 0 && (len(opened.minus(insidePod)) > 0 || ec.opensHeadless) {
			c.warn("a network policy cannot deny a name, so these stay reachable if they resolve to an opened address or pod: %s", joinEntries(denied))
		}
		for _, t := range ec.nat64 {
			if nat64.HasSuffix(t.prefix) && opened.overlaps(t.region) {
				c.warn("under the NAT64 prefix %s, the blocks include addresses with a nonzero suffix, which a Dialer refuses; declare the translator's /96 if it has one", t.prefix)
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

func nameEntries(list allowlist.List) []allowlist.Entry {
	return filter(slices.Collect(list.All()), func(e allowlist.Entry) bool { return e.Name() != "" })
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

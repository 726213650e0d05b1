package netutil

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/internal/text"
)

// A Cluster describes the Kubernetes cluster that a [Policy] is used in.
type Cluster struct {
	// Ranges are the pod, Service, node and service mesh ranges: addresses without
	// ports. A unicast address in them that would be Public or Reserved is Private.
	// So PublicOnly does not reach pods that have global IPv6 addresses, and a listed
	// name does reach a mesh's 240.240.0.1. Other classes never change.
	//
	// If it is empty, a [Dialer] in a pod uses the pod's own networks (for IPv6,
	// the /56) and the API server's ClusterIP.
	Ranges allowlist.List `json:"ranges,omitzero"`

	// Domain is the cluster's DNS domain, such as "cluster.local". With it,
	// "x.ns.svc" and "x.ns.svc.cluster.local" are one name: an entry that matches
	// either spelling matches both. The name is looked up in full with a trailing
	// dot, which skips the search list.
	//
	// If it is empty, Deny assumes "cluster.local", and Allow takes each name as it is written.
	Domain string `json:"domain,omitempty"`
}

// defaultDomain is the DNS domain of most clusters.
const defaultDomain = "cluster.local"

// reclassify returns the class of addr in the cluster, given its class by Classify.
func (c *Cluster) reclassify(addr netip.Addr, plain Class) Class {
	if plain&(Public|Reserved) != 0 && addr.IsGlobalUnicast() && c.Ranges.MatchAddr(netip.AddrPortFrom(addr, 0)) {
		return Private
	}
	return plain
}

// Classify returns the class of addr under p, as [Decision.Class] reports it.
// Unlike the function [Classify], it applies p.NAT64 and p.Cluster.Ranges.
func (p *Policy) Classify(addr netip.Addr) Class {
	_, class, _ := p.translate(host.Normalize(addr))
	return class
}

// notUnicast has the Reserved addresses for which IsGlobalUnicast is false.
var notUnicast = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/32"),
	netip.MustParsePrefix("224.0.0.0/4"),
	netip.MustParsePrefix("255.255.255.255/32"),
	netip.MustParsePrefix("::/128"),
	netip.MustParsePrefix("ff00::/8"),
}

// ClassPrefixes is [Class.Prefixes] with p.Cluster.Ranges applied, for code that
// turns a policy into firewall rules. It does not adjust the addresses under a
// NAT64 prefix, whose class follows from the IPv4 address inside; see [Policy.Classify].
func (p *Policy) ClassPrefixes(c Class) []netip.Prefix {
	var b netipx.IPSetBuilder
	b.AddSet(p.Cluster.addrSet())
	b.Intersect((Public | Reserved).addrSet())
	for _, prefix := range notUnicast {
		b.RemovePrefix(prefix)
	}
	reclassified := buildSet(&b)

	b = netipx.IPSetBuilder{}
	b.AddSet(c.addrSet())
	if c&Private != 0 {
		b.AddSet(reclassified)
	} else {
		b.RemoveSet(reclassified)
	}
	return buildSet(&b).Prefixes()
}

// validate reports what is wrong with c in a policy that declares these NAT64 prefixes.
func (c *Cluster) validate(declared []netip.Prefix) error {
	var errs errlist.List
	if err := validateDomain(c.Domain); err != nil {
		errs.Add(fmt.Errorf("netutil: invalid policy: Cluster.Domain %s: %w", text.Quote(c.Domain), err))
	}
	for e := range c.Ranges.All() {
		if err := validateClusterRange(e); err != nil {
			errs.Add(fmt.Errorf("netutil: invalid policy: Cluster.Ranges has %q: %w", e, err))
		}
	}
	if overlap := c.overlap(declared); len(overlap) > 0 {
		errs.Add(fmt.Errorf("netutil: invalid policy: Cluster.Ranges overlaps a NAT64 prefix of this policy in %s; list the IPv4 ranges instead", overlap[0]))
	}
	return errs.Err()
}

// overlap returns the parts of these prefixes that are in c.Ranges.
func (c *Cluster) overlap(prefixes []netip.Prefix) []netip.Prefix {
	if len(prefixes) == 0 || c.Ranges.IsZero() {
		return nil
	}
	var b netipx.IPSetBuilder
	for _, prefix := range prefixes {
		b.AddPrefix(prefix)
	}
	b.Intersect(c.addrSet())
	return buildSet(&b).Prefixes()
}

func (c *Cluster) addrSet() *netipx.IPSet {
	var b netipx.IPSetBuilder
	for first, last := range c.Ranges.Ranges(0) {
		b.AddRange(netipx.IPRangeFrom(first, last))
	}
	return buildSet(&b)
}

func validateDomain(domain string) error {
	if domain == "" {
		return nil
	}
	h, err := host.Parse(domain)
	switch {
	case err != nil:
		return fmt.Errorf("%w; write a domain such as cluster.local", err)
	case h.Name == "":
		return errors.New("this is an address; write a domain such as cluster.local")
	case !host.IsASCII(domain):
		return errors.New("write it in ASCII, as " + h.Name)
	case h.Name == "svc" || strings.HasSuffix(h.Name, ".svc"):
		return errors.New("write what follows .svc in the full name of a Service, such as cluster.local")
	}
	return nil
}

func validateClusterRange(e allowlist.Entry) error {
	if e.Name() != "" {
		return errors.New("it takes addresses only; the cluster's DNS domain belongs in Cluster.Domain")
	}
	if firstPort, _ := e.Ports(); firstPort != 0 {
		return errors.New("a range of the cluster has no ports; remove them")
	}
	return checkNoAliasBlock(netipx.IPRangeFrom(e.Range()))
}

// aliasBlocks hold addresses that stand for other addresses. If they were
// Private, a listed name could use them to reach loopback or a metadata service.
var aliasBlocks = []struct {
	prefix netip.Prefix
	name   string
}{
	{netip.MustParsePrefix("0.0.0.0/8"), `"this network"`},
	{nat64.WellKnown, "the well-known NAT64 prefix"},
	{netip.MustParsePrefix("64:ff9b:1::/48"), "the NAT64 prefix for local use"},
	{netip.MustParsePrefix("2002::/16"), "6to4"},
	{netip.MustParsePrefix("192.88.99.0/24"), "6to4"},
	{netip.MustParsePrefix("2001::/32"), "Teredo"},
}

// checkNoAliasBlock reports an overlap of addrs with aliasBlocks.
func checkNoAliasBlock(addrs netipx.IPRange) error {
	for _, block := range aliasBlocks {
		if addrs.Overlaps(netipx.RangeOfPrefix(block.prefix)) {
			return fmt.Errorf("it overlaps %s (%s), whose addresses stand for others; list only the cluster's own ranges", block.prefix, block.name)
		}
	}
	return nil
}

func (c *Cluster) equal(other *Cluster) bool {
	return c.Ranges.Equal(other.Ranges) &&
		strings.EqualFold(strings.TrimSuffix(c.Domain, "."), strings.TrimSuffix(other.Domain, "."))
}

// setDomain sets Domain from a file or a flag.
func (c *Cluster) setDomain(s string) error {
	s = strings.TrimSpace(s)
	if h, err := host.Parse(s); err == nil {
		s = h.String()
	}
	if err := validateDomain(s); err != nil {
		return err
	}
	c.Domain = s
	return nil
}

package netpol

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// An addrSet is a netipx.IPSet with its algebra as expressions. The zero addrSet is empty.
type addrSet struct{ netipx.IPSet }

var (
	everyIPv4 = prefixSet(netip.MustParsePrefix("0.0.0.0/0"))
	everyAddr = everyIPv4.union(prefixSet(netip.MustParsePrefix("::/0")))
	metadata  = classSet(netutil.Metadata)
)

func build(b *netipx.IPSetBuilder) addrSet {
	set, _ := b.IPSet() // it leaves out invalid input, which Options.validate reports
	return addrSet{*set}
}

func prefixSet(prefixes ...netip.Prefix) addrSet {
	var b netipx.IPSetBuilder
	for _, p := range prefixes {
		b.AddPrefix(p)
	}
	return build(&b)
}

func classSet(c netutil.Class) addrSet { return prefixSet(c.Prefixes()...) }

// classesIn returns the classes that have an address in s.
func classesIn(s addrSet) (classes netutil.Class) {
	for c := netutil.Public; c <= netutil.Reserved; c <<= 1 {
		if slices.ContainsFunc(c.Prefixes(), s.OverlapsPrefix) {
			classes |= c
		}
	}
	return classes
}

func rangeOf(e allowlist.Entry) netipx.IPRange { return netipx.IPRangeFrom(e.Range()) }

func (s addrSet) empty() bool { return s.Equal(&netipx.IPSet{}) }

func (s addrSet) union(o addrSet) addrSet     { return s.apply((*netipx.IPSetBuilder).AddSet, o) }
func (s addrSet) minus(o addrSet) addrSet     { return s.apply((*netipx.IPSetBuilder).RemoveSet, o) }
func (s addrSet) intersect(o addrSet) addrSet { return s.apply((*netipx.IPSetBuilder).Intersect, o) }

func (s addrSet) apply(op func(*netipx.IPSetBuilder, *netipx.IPSet), o addrSet) addrSet {
	var b netipx.IPSetBuilder
	b.AddSet(&s.IPSet)
	op(&b, &o.IPSet)
	return build(&b)
}

// A grant is what one step of Decide permits, before Deny.
type grant struct {
	// addrs are permitted as the address that is judged, which NAT64 may make
	// another than the one that is dialed.
	addrs addrSet
	// ifReserved are permitted where a NAT64 prefix translates nothing, and so makes them Reserved.
	ifReserved addrSet
}

// listedGrant returns the grant of address entries. A range never opens a Metadata
// address; an entry for that single address does if opensMetadata is set.
func listedGrant(entries []allowlist.Entry, opensMetadata bool) grant {
	var all, singles netipx.IPSetBuilder
	for _, e := range entries {
		r := rangeOf(e)
		all.AddRange(r)
		if opensMetadata && r.From() == r.To() {
			singles.AddRange(r)
		}
	}
	listed := build(&all)
	return grant{addrs: listed.minus(metadata).union(build(&singles)), ifReserved: listed}
}

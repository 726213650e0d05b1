package netutil

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/addrmap"
	"github.com/dialfence/dialfence/internal/nat64"
)

// A Class is a kind of address. Each is one bit, so a Class is also a set.
type Class uint32

// The classes. Every address has exactly one.
const (
	Public    Class = 1 << iota // global unicast; for IPv6, inside 2000::/3
	Private                     // RFC 1918, 100.64.0.0/10, fc00::/7, fec0::/10, and the service ranges of GKE and IBM Cloud
	Loopback                    // 127.0.0.0/8, ::1
	LinkLocal                   // 169.254.0.0/16, fe80::/10
	Metadata                    // cloud metadata and platform addresses; whatever block they are in
	Reserved                    // all else that IANA does not mark globally reachable, multicast, the zero Addr

	everyClass = Reserved<<1 - 1
)

// classNames has the name of each class, in the order of the bits.
var classNames = []string{"Public", "Private", "Loopback", "LinkLocal", "Metadata", "Reserved"}

// Classify returns the class of addr. It ignores a zone, and reads an
// IPv4-mapped address as IPv4. An address in 64:ff9b::/96 has the class of the
// IPv4 address inside it if that is Public or Metadata, and is Reserved otherwise.
// For the class under a policy's own settings, see [Policy.Classify].
func Classify(addr netip.Addr) Class {
	if class := classByFirstBytes(addr.AsSlice()); class != 0 {
		return class
	}
	if class := classes.Lookup(addr); class != addrmap.None {
		return Class(class)
	}
	return Reserved
}

// classByFirstBytes returns the class of an address if its first bytes determine it,
// as they do for most addresses. Otherwise it returns 0.
func classByFirstBytes(addr []byte) Class {
	switch len(addr) {
	case 4:
		return Class(blocks4.classOf(addr))
	case 16:
		return Class(blocks6.classOf(addr))
	}
	return 0
}

// String returns the names of the classes in c, joined by "|", or "None".
func (c Class) String() string {
	if c == 0 {
		return "None"
	}
	return strings.Join(c.names(), "|")
}

func (c Class) names() []string {
	names := []string{}
	for i, name := range classNames {
		if c&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	if unknown := c &^ everyClass; unknown != 0 {
		names = append(names, fmt.Sprintf("%#x", uint32(unknown)))
	}
	return names
}

// Prefixes returns the addresses that [Classify] puts in one of the classes of
// c, in ascending order. IPv4 addresses appear once, not again as IPv4-mapped.
func (c Class) Prefixes() []netip.Prefix { return c.addrSet().Prefixes() }

func (c Class) addrSet() *netipx.IPSet {
	var b netipx.IPSetBuilder
	for span := range classes.All() {
		if Class(span.Value)&c != 0 {
			b.AddRange(netipx.IPRangeFrom(span.From, span.To))
		}
	}
	b.RemovePrefix(netip.MustParsePrefix("::ffff:0:0/96"))
	return buildSet(&b)
}

func buildSet(b *netipx.IPSetBuilder) *netipx.IPSet {
	set, _ := b.IPSet() // only an invalid range is an error
	return set
}

// blocks gives each address its class; the first row that holds it wins. The
// sources are IANA's special-purpose address registries and the clouds' manuals.
var blocks = []struct {
	class    Class
	prefixes string
}{
	{Metadata, "169.254.169.254/32"}, // most clouds
	{Metadata, "169.254.170.2/32 169.254.170.23/32 fd00:ec2::254/128 fd00:ec2::23/128"}, // AWS
	{Metadata, "168.63.129.16/32"},                         // Azure
	{Metadata, "169.254.169.252/32 fd20:ce::254/128"},      // Google Cloud
	{Metadata, "100.100.100.200/32 fd00:100::100:200/128"}, // Alibaba Cloud
	{Metadata, "192.0.0.192/32 fd00:c1::a9fe:a9fe/128"},    // Oracle Cloud
	{Metadata, "fe80::a9fe:a9fe/128"},                      // OpenStack, Hetzner
	{Metadata, "169.254.42.42/32 fd00:42::42/128"},         // Scaleway
	{Metadata, "fd00:a9fe:a9fe::1/128"},                    // Akamai
	{Metadata, "169.254.0.23/32"},                          // Tencent Cloud
	{Metadata, "100.96.0.96/32"},                           // Volcengine
	{Metadata, "100.80.80.80/32"},                          // UCloud

	{Loopback, "127.0.0.0/8 ::1/128"},
	{LinkLocal, "169.254.0.0/16 fe80::/10"},
	{Private, "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7 fec0::/10"},
	// The clouds use these inside their own networks, and do not route them on the internet.
	{Private, "34.118.224.0/20 2600:2d00:0:4::/64"}, // GKE's Services
	{Private, "161.26.0.0/16 166.8.0.0/14"},         // IBM Cloud's services

	// Globally reachable, inside the protocol assignments below.
	{Public, "192.0.0.9/32 192.0.0.10/32 2001:1::1/128 2001:1::2/128 2001:1::3/128"},
	{Public, "2001:3::/32 2001:4:112::/48 2001:20::/28 2001:30::/28"},

	{Reserved, "192.0.0.0/24 2001::/23"},                                              // protocol assignments, Teredo among them
	{Reserved, "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 2001:db8::/32 3fff::/20"}, // documentation
	{Reserved, "192.88.99.0/24 2002::/16"},                                            // 6to4
	{Reserved, "198.18.0.0/15"},                                                       // benchmarking
	{Reserved, "0.0.0.0/8 224.0.0.0/3"},                                               // this network; multicast and above

	{Public, "0.0.0.0/0 2000::/3"},
	{Reserved, "::/0"},
}

// classes is blocks as a lookup table, and surroundings is that without the Metadata rows.
var classes, surroundings = newClassTable(everyClass), newClassTable(everyClass &^ Metadata)

// blockClass returns the class of the block that a Metadata address is in.
func blockClass(addr netip.Addr) Class { return Class(surroundings.Lookup(addr)) }

// newClassTable builds a table from the blocks of these classes, with the
// translated addresses of 64:ff9b::/96.
func newClassTable(set Class) addrmap.Map {
	var spans []addrmap.Span
	for _, block := range blocks {
		if block.class&set == 0 {
			continue
		}
		for prefix := range strings.FieldsSeq(block.prefixes) {
			r := netipx.RangeOfPrefix(netip.MustParsePrefix(prefix))
			spans = append(spans, addrmap.Span{From: r.From(), To: r.To(), Value: int32(block.class)})
		}
	}
	plain := addrmap.New(spans)

	var translated []addrmap.Span
	for span := range plain.All() {
		if span.From.Is4() && Class(span.Value)&wellKnownClasses != 0 {
			translated = append(translated, addrmap.Span{From: nat64.Embed(nat64.WellKnown, span.From), To: nat64.Embed(nat64.WellKnown, span.To), Value: span.Value})
		}
	}
	return addrmap.New(append(translated, spans...))
}

// A blockTree gives the class of each /24, or 0 if that mixes classes. Each byte of
// an address selects the row for the next. A block of one class leads to the row
// whose number is that class, and stays there, so a lookup has no branch to mispredict.
type blockTree [128][256]uint8

// rootRow is for the first byte. The rows before it are those of the classes.
const rootRow = uint8(Reserved) + 1

var blocks4, blocks6 = newBlockTree("0.0.0.0/0"), newBlockTree("::/0")

func (t *blockTree) classOf(addr []byte) uint8 {
	return t[t[t[rootRow][addr[0]]&127][addr[1]]&127][addr[2]]
}

func newBlockTree(family string) *blockTree {
	var t blockTree
	for class := Public; class <= Reserved; class <<= 1 {
		t[class] = [256]uint8(slices.Repeat([]uint8{uint8(class)}, 256))
	}
	allSpans := slices.Collect(classes.All())
	parents := []netip.Prefix{netip.MustParsePrefix(family)} // of the rows from rootRow on
	for n := 0; n < len(parents); n++ {
		row, parent := &t[int(rootRow)+n], parents[n]
		spans, b := allSpans, parent.Addr().AsSlice()
		for i := range row {
			b[parent.Bits()/8] = byte(i)
			first, _ := netip.AddrFromSlice(b)
			for spans[0].To.Less(first) {
				spans = spans[1:]
			}
			if block := netip.PrefixFrom(first, parent.Bits()+8); !spans[0].To.Less(netipx.PrefixLastIP(block)) {
				row[i] = uint8(spans[0].Value)
			} else if block.Bits() < 24 {
				row[i] = rootRow + uint8(len(parents))
				parents = append(parents, block)
			}
		}
	}
	return &t
}

// The classes of IPv4 address that a prefix translates. Loopback and LinkLocal
// are never among them: those would be the translator's, not this machine's.
const (
	wellKnownClasses = Public | Metadata
	declaredClasses  = wellKnownClasses | Private
)

// translate applies NAT64 and the cluster's ranges to a normalized address.
//
// inner is the IPv4 address inside it, if it is under a translation prefix.
// translated says that the policy treats it as that address. class is its class
// in either case.
func (p *Policy) translate(addr netip.Addr) (inner netip.Addr, class Class, translated bool) {
	plain := Classify(addr)
	prefix, ok := nat64.Match(p.NAT64, addr)
	switch {
	case !ok:
		return netip.Addr{}, p.Cluster.reclassify(addr, plain), false
	case plain == Metadata && !nat64.WellKnown.Contains(addr):
		// No declared prefix can hide one of the IPv6 metadata addresses.
		return netip.Addr{}, plain, false
	case !nat64.ValidLength(prefix):
		return netip.Addr{}, Reserved, false
	}

	translates := wellKnownClasses
	if slices.Contains(p.NAT64, prefix) {
		translates = declaredClasses
	}
	inner, wellFormed := nat64.Extract(prefix, addr)
	plain = Classify(inner)
	class = p.Cluster.reclassify(inner, plain)
	// An address that is not well formed may lead to inner or elsewhere, so inner is used
	// only to refuse it (as Metadata, or through Deny), and never to permit it.
	if class == Metadata || wellFormed && (plain|class)&translates != 0 {
		return inner, class, true
	}
	return inner, Reserved, false
}

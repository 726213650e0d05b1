package netutil

import (
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/addrmap"
	"github.com/dialfence/dialfence/internal/nat64"
)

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

// These tables give the class of most addresses from one byte. 2001::/16 has its own,
// because it holds both special-purpose blocks and much of the internet.
var (
	uniformBlocks4    = uniformBlocks(netip.MustParsePrefix("0.0.0.0/0"))
	uniformBlocks6    = uniformBlocks(netip.MustParsePrefix("::/0"))
	uniformBlocks2001 = uniformBlocks(netip.MustParsePrefix("2001::/16"))
)

// uniformBlocks divides a prefix into 256 blocks, by the byte that follows it. It
// returns the class of each block, or 0 for a block that mixes classes.
func uniformBlocks(parent netip.Prefix) (table [256]uint8) {
	spans, b := slices.Collect(classes.All()), parent.Addr().AsSlice()
	for i := range table {
		b[parent.Bits()/8] = byte(i)
		first, _ := netip.AddrFromSlice(b)
		for spans[0].To.Less(first) {
			spans = spans[1:]
		}
		if last := netipx.PrefixLastIP(netip.PrefixFrom(first, parent.Bits()+8)); !spans[0].To.Less(last) {
			table[i] = uint8(spans[0].Value)
		}
	}
	return table
}

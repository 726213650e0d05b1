package netutil

import (
	"fmt"
	"net/netip"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/addrmap"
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
		return Class(uniformBlocks4[addr[0]])
	case 16:
		if addr[0] == 0x20 && addr[1] == 0x01 {
			return Class(uniformBlocks2001[addr[2]])
		}
		return Class(uniformBlocks6[addr[0]])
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

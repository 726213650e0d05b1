package allowlist

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/internal/text"
)

// An Entry is one entry of a [List]: a name, a wildcard or a range of addresses,
// with its ports. The zero Entry stands for no entry.
type Entry struct{ e *entry }

// An entry has either a name or addresses.
type entry struct {
	name     string // canonical, without a leading "*." and a trailing dot
	addrs    netipx.IPRange
	ports    portset.Range
	wildcard bool
	rooted   bool // written with a trailing dot
}

// anyPort is the only range that starts at zero.
var anyPort = portset.Range{First: 0, Last: portset.Max}

var noEntry entry

func (e Entry) get() *entry {
	if e.e == nil {
		return &noEntry
	}
	return e.e
}

// IsZero reports whether e is the zero Entry.
func (e Entry) IsZero() bool { return e.e == nil }

// Equal reports whether two entries have the same canonical text.
func (e Entry) Equal(other Entry) bool { return *e.get() == *other.get() }

// Name returns the entry's name in lower-case ASCII, without a leading "*." and
// without a trailing dot. A "*" for one label inside it stays, as in
// "sts.*.amazonaws.com". It is empty for an address entry.
func (e Entry) Name() string { return e.get().name }

// Wildcard reports whether the entry starts with "*.", and so matches the names below Name.
func (e Entry) Wildcard() bool { return e.get().wildcard }

// Range returns the first and last address of an address entry, and zero
// addresses for a name entry.
func (e Entry) Range() (first, last netip.Addr) { return e.get().addrs.From(), e.get().addrs.To() }

// Prefixes returns the fewest prefixes that make up Range, and nil for a name entry.
func (e Entry) Prefixes() []netip.Prefix { return e.get().addrs.Prefixes() }

// Ports returns the first and last port of the entry. An entry that names no
// port matches on all of them, and returns 0 and 65535.
func (e Entry) Ports() (first, last uint16) { return e.get().ports.First, e.get().ports.Last }

// String returns the canonical text of the entry, and "" for the zero Entry.
func (e Entry) String() string {
	if e.e == nil {
		return ""
	}
	return string(e.e.appendTo(nil))
}

// MarshalText returns the same text as String.
func (e Entry) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText reads what MarshalText writes. Empty text is the zero Entry.
func (e *Entry) UnmarshalText(data []byte) error {
	if len(data) == 0 {
		*e = Entry{}
		return nil
	}
	parsed, err := parseEntry(string(data))
	if err != nil {
		return fmt.Errorf("allowlist: %s: %w", text.Quote(redact(string(data))), err)
	}
	*e = Entry{&parsed}
	return nil
}

func (e *entry) appendTo(b []byte) []byte {
	switch {
	case e.name != "":
		b = e.appendName(b)
	case e.addrs.From().Is6() && e.ports != anyPort:
		b = append(e.appendAddrs(append(b, '[')), ']')
	default:
		b = e.appendAddrs(b)
	}
	if e.ports != anyPort {
		b = strconv.AppendUint(append(b, ':'), uint64(e.ports.First), 10)
		if e.ports.Last != e.ports.First {
			b = strconv.AppendUint(append(b, '-'), uint64(e.ports.Last), 10)
		}
	}
	return b
}

func (e *entry) appendName(b []byte) []byte {
	if e.wildcard {
		b = append(b, "*."...)
	}
	b = append(b, e.name...)
	if e.rooted {
		b = append(b, '.')
	}
	return b
}

func (e *entry) appendAddrs(b []byte) []byte {
	if e.addrs.From() == e.addrs.To() {
		return e.addrs.From().AppendTo(b)
	}
	if prefix, ok := e.addrs.Prefix(); ok {
		return prefix.AppendTo(b)
	}
	return e.addrs.AppendTo(b)
}

// compareEntries is the canonical order: names before addresses, and a wide
// range before the ranges inside it. It ignores the trailing dot.
func compareEntries(a, b *entry) int {
	var c int
	switch {
	case a.name != "" && b.name != "":
		c = cmp.Or(strings.Compare(a.name, b.name), compareBools(a.wildcard, b.wildcard))
	case a.name == "" && b.name == "":
		if c = a.addrs.From().Compare(b.addrs.From()); c == 0 {
			c = b.addrs.To().Compare(a.addrs.To())
		}
	default:
		c = compareBools(a.name == "", b.name == "")
	}
	if c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(a.ports.First, b.ports.First), cmp.Compare(b.ports.Last, a.ports.Last))
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

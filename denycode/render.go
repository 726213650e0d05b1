package denycode

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/text"
)

// useForwardAuth ends an error about something that a proxy's own configuration cannot express.
const useForwardAuth = `use forward-auth instead ("dialfence forward-auth" or Filter.ForwardAuth)`

var (
	// nginx's default hash buckets hold variable names of up to 46 bytes.
	idPattern             = regexp.MustCompile(`^[a-z0-9_]{1,32}$`)
	renderedHeaderPattern = regexp.MustCompile(`^[A-Za-z0-9-]{1,128}$`)
)

// filterToRender returns the Filter that a proxy's configuration should behave like.
// It checks the text that will be copied into that configuration.
func filterToRender(id string, r Rules, opts *FilterOptions) (*Filter, error) {
	if !idPattern.MatchString(id) {
		return nil, fmt.Errorf("id %s: use 1 to 32 lower-case letters, digits and underscores", text.Quote(id))
	}
	f, err := NewFilter(r, opts)
	if err != nil {
		return nil, err
	}
	if !renderedHeaderPattern.MatchString(f.finder.header) {
		return nil, fmt.Errorf("client header %s: a proxy's configuration takes only names of letters, digits and hyphens", text.Quote(f.finder.header))
	}
	return f, nil
}

// denyStatuses returns, in ascending order, the statuses that some client is refused with.
func (s *ruleSet) denyStatuses() []int {
	found := map[int]bool{}
	for span := range s.index.All() {
		found[int(s.statuses[span.Value])] = true
	}
	delete(found, 0)
	return slices.Sorted(maps.Keys(found))
}

// clientsByStatus returns the addresses that get each status, 0 included, for the proxies
// that have no notion of a first match.
func (s *ruleSet) clientsByStatus() map[int][]netip.Prefix {
	permitted := new(netipx.IPSetBuilder)
	permitted.Complement() // a client that matches no rule is permitted
	sets := map[int]*netipx.IPSetBuilder{0: permitted}
	for span := range s.index.All() {
		status, clients := int(s.statuses[span.Value]), netipx.IPRangeFrom(span.From, span.To)
		if status == 0 {
			continue
		}
		if sets[status] == nil {
			sets[status] = new(netipx.IPSetBuilder)
		}
		sets[status].AddRange(clients)
		permitted.RemoveRange(clients)
	}

	prefixes := map[int][]netip.Prefix{}
	for status, set := range sets {
		prefixes[status] = setPrefixes(set)
	}
	return prefixes
}

// setPrefixes returns the fewest blocks that make up a set. It leaves out IPv4-mapped
// ones, which hold no IPv6 client and which a proxy could read as IPv4 blocks.
func setPrefixes(b *netipx.IPSetBuilder) []netip.Prefix {
	set, _ := b.IPSet() // only an invalid range is an error
	return slices.DeleteFunc(set.Prefixes(), func(p netip.Prefix) bool { return p.Addr().Is4In6() })
}

// withoutIPv4Mapped returns the blocks that are left of p without the IPv4-mapped addresses.
func withoutIPv4Mapped(p netip.Prefix) []netip.Prefix {
	var b netipx.IPSetBuilder
	b.AddPrefix(p)
	b.RemovePrefix(ipv4Mapped)
	return setPrefixes(&b)
}

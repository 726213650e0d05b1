package validate

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/netutil"
)

// verdicts is a Policy as tables that CEL can look up. They are made by asking
// the Policy about one destination of each kind that its lists and the address
// classes can tell apart, so its order of steps is not written a second time.
type verdicts struct {
	// scopes has the table of what everyone may reach under "", and under the
	// name of a scope what that scope may reach as well. Of the keys that match
	// a host the most specific counts; a host that matches none is refused.
	scopes map[string][]verdict

	lengths4, lengths6 map[int]bool // of the prefixes among the keys
	depths             map[int]bool // of the wildcards, in labels
	mostRanges         int
}

// A verdict gives the permitted ports of a prefix, a name, a wildcard or otherNames.
type verdict struct {
	key   string
	ports portSet
}

const otherNames = "other names"

// A portSet is a list of port ranges in CEL, without the outer brackets.
type portSet string

const (
	noPorts  portSet = ""
	allPorts portSet = "[1,65535]"
)

func (p portSet) String() string { return "[" + string(cmp.Or(p, "[0,0]")) + "]" }

// maxQuestions bounds the work on a policy whose tables could not fit in CEL anyway.
const maxQuestions = 5_000_000

func tabulate(policy *netutil.Policy) (*verdicts, error) {
	t := &verdicts{scopes: map[string][]verdict{}, lengths4: map[int]bool{0: true}, lengths6: map[int]bool{0: true}, depths: map[int]bool{}}
	common := newSurvey(policy, t)
	size := 0
	for _, scope := range append([]string{""}, slices.Sorted(maps.Keys(policy.Scopes))...) {
		s := common.forScope(scope)
		s.names()
		s.addresses()
		for _, row := range s.rows {
			size += len(row.key) + len(row.ports)
			t.mostRanges = max(t.mostRanges, strings.Count(string(row.ports), "["))
		}
		if size > maxExpression || *s.questions > maxQuestions {
			return nil, tooLarge("permitted by the network policy")
		}
		if len(s.rows) > 0 {
			t.scopes[scope] = s.rows
		}
	}
	if len(t.scopes) == 0 {
		t.scopes[""] = []verdict{{otherNames, noPorts}} // an empty literal would have no type
	}
	return t, nil
}

// A survey makes the table of one scope.
type survey struct {
	policy    *netutil.Policy
	scope     string
	tables    *verdicts
	questions *int

	marks       []mark
	nameCuts    map[string][]int // by name or wildcard
	addressCuts []int            // of all address entries, which bear on names too
	rows        []verdict
}

// A mark is a prefix at whose edges, and at whose cuts, the verdict may change.
// A cut is a port whose verdict may differ from that of the port before it.
type mark struct {
	prefix  netip.Prefix
	cuts    []int
	granted bool // it comes from the scope's own list
}

var wellKnownNAT64 = netip.MustParsePrefix("64:ff9b::/96")

// isSplitNAT64 reports a translation prefix that has more bits after the IPv4
// address or amid it, so that no prefix stands for an IPv4 prefix.
func isSplitNAT64(p netip.Prefix) bool { return p.Bits() != 96 }

func newSurvey(policy *netutil.Policy, t *verdicts) *survey {
	s := &survey{policy: policy, tables: t, questions: new(0), nameCuts: map[string][]int{"localhost": nil}}
	prefixes := []netip.Prefix{netip.MustParsePrefix("0.0.0.0/32"), netip.MustParsePrefix("::/128"), wellKnownNAT64}
	for class := netutil.Public; class <= netutil.Reserved; class <<= 1 {
		prefixes = append(prefixes, class.Prefixes()...)
	}
	for _, prefix := range append(prefixes, policy.NAT64...) {
		s.mark(mark{prefix: prefix})
	}
	s.note(policy.Allow, false)
	s.note(policy.Deny, false)
	if policy.NamesWithin != nil {
		s.note(*policy.NamesWithin, false)
	}
	return s
}

func (s survey) forScope(scope string) *survey {
	s.scope, s.marks, s.addressCuts, s.nameCuts = scope, slices.Clone(s.marks), slices.Clone(s.addressCuts), maps.Clone(s.nameCuts)
	s.note(s.policy.Scopes[scope], true)
	slices.Sort(s.addressCuts)
	s.addressCuts = slices.Compact(s.addressCuts)
	return &s
}

func (s *survey) note(list allowlist.List, granted bool) {
	for e := range list.All() {
		first, last := e.Ports()
		cuts := []int{int(first), int(last) + 1}
		if name := e.Name(); name != "" {
			if e.Wildcard() {
				name = "*." + name
			}
			s.nameCuts[name] = slices.Concat(s.nameCuts[name], cuts)
			continue
		}
		s.addressCuts = append(s.addressCuts, cuts...)
		for _, prefix := range e.Prefixes() {
			s.mark(mark{prefix, cuts, granted})
		}
	}
}

// mark adds m, and for IPv4 its images under the translation prefixes.
func (s *survey) mark(m mark) {
	s.marks = append(s.marks, m)
	if !m.prefix.Addr().Is4() {
		return
	}
	for _, nat64 := range append([]netip.Prefix{wellKnownNAT64}, s.policy.NAT64...) {
		if !isSplitNAT64(nat64) {
			b := nat64.Addr().As16()
			copy(b[12:], m.prefix.Addr().AsSlice())
			s.marks = append(s.marks, mark{netip.PrefixFrom(netip.AddrFrom16(b), 96+m.prefix.Bits()), m.cuts, m.granted})
		}
	}
}

// ask returns the ports on which a host is permitted; for a scope, those on
// which it is permitted only there.
func (s *survey) ask(name string, cuts []int) portSet {
	cuts = append(slices.Clone(cuts), 1, 65536)
	for _, port := range s.policy.UnlistedPorts {
		cuts = append(cuts, int(port), int(port)+1)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	if *s.questions += len(cuts); *s.questions > maxQuestions {
		return noPorts
	}

	var ranges []string
	first := 0 // of the range that is open
	for _, port := range cuts {
		address := net.JoinHostPort(name, strconv.Itoa(port)) // ports 0 and 65536 are refused
		permitted := s.policy.Scope(s.scope).Check(address) == nil && (s.scope == "" || s.policy.Check(address) != nil)
		if permitted && first == 0 {
			first = port
		} else if !permitted && first != 0 {
			ranges, first = append(ranges, fmt.Sprintf("[%d,%d]", first, port-1)), 0
		}
	}
	return portSet(strings.Join(ranges, ","))
}

// names adds a row for each name and wildcard whose verdict is not that of the key behind it.
func (s *survey) names() {
	found := map[string]portSet{}
	var ports func(key string) portSet
	ports = func(key string) portSet {
		if p, ok := found[key]; ok {
			return p
		}
		inherited, cuts := noPorts, s.addressCuts
		if key != otherNames {
			inherited = ports(s.behind(key))
		}
		for k := key; k != otherNames; k = s.behind(k) {
			cuts = slices.Concat(cuts, s.nameCuts[k])
		}
		found[key] = inherited
		if name, ok := s.sample(key); ok {
			found[key] = s.ask(name, cuts)
		}
		if found[key] != inherited {
			s.rows = append(s.rows, verdict{key, found[key]})
			if strings.HasPrefix(key, "*") {
				s.tables.depths[strings.Count(key, ".")] = true
			}
		}
		return found[key]
	}
	for _, key := range slices.Sorted(maps.Keys(s.nameCuts)) {
		ports(key)
	}
}

// behind returns the next key that matches all that key does.
func (s *survey) behind(key string) string {
	for name, more := strings.TrimPrefix(key, "*."), true; more; {
		_, name, more = strings.Cut(name, ".")
		if _, listed := s.nameCuts["*."+name]; listed {
			return "*." + name
		}
	}
	return otherNames
}

// sample returns a name for which key is the most specific. A wildcard on a
// name of nearly the greatest length may have none.
func (s *survey) sample(key string) (string, bool) {
	suffix, isWildcard := strings.CutPrefix(key, "*")
	if key == otherNames {
		suffix = ".invalid"
		for s.behind("x"+suffix) != otherNames {
			suffix += "x"
		}
	} else if !isWildcard {
		return key, true
	}
	for n := int64(0); ; n++ {
		name := strconv.FormatInt(n, 36) + suffix
		if _, listed := s.nameCuts[name]; !listed {
			return name, host.IsName(name)
		}
	}
}

// A branch is a prefix in the binary tree of addresses. The tree is reduced to
// the fewest rows as in Draves et al., "Constructing Optimal IP Routing Tables".
type branch struct {
	prefix netip.Prefix
	best   []portSet // the verdicts that would need the fewest rows below it; sorted
	halves []*branch
}

func (s *survey) addresses() {
	for _, all := range []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")} {
		s.emit(s.grow(all, s.marks, nil, s.scope == ""), noPorts)
	}
}

// grow builds the tree of prefix. cuts are those of the marks around it, and
// open says whether one of them can make this table permit an address.
func (s *survey) grow(prefix netip.Prefix, marks []mark, cuts []int, open bool) *branch {
	var inside []mark
	for _, m := range marks {
		if m.prefix == prefix {
			cuts, open = slices.Concat(cuts, m.cuts), open || m.granted
		} else if prefix.Overlaps(m.prefix) {
			inside = append(inside, m)
		}
	}
	b := &branch{prefix: prefix}
	switch {
	case !open && !slices.ContainsFunc(inside, func(m mark) bool { return m.granted }):
		b.best = []portSet{noPorts}
	case s.scope == "" && slices.Contains(s.policy.NAT64, prefix) && isSplitNAT64(prefix):
		b.best = []portSet{allPorts}
	case len(inside) == 0:
		b.best = []portSet{s.ask(prefix.Addr().String(), cuts)}
	default:
		for _, addr := range []netip.Addr{prefix.Addr(), netipx.PrefixLastIP(prefix)} {
			b.halves = append(b.halves, s.grow(netip.PrefixFrom(addr, prefix.Bits()+1).Masked(), inside, cuts, open))
		}
		low, high := b.halves[0].best, b.halves[1].best
		b.best = slices.DeleteFunc(slices.Clone(low), func(p portSet) bool { return !slices.Contains(high, p) })
		if len(b.best) == 0 {
			b.best = slices.Sorted(slices.Values(slices.Concat(low, high)))
		}
	}
	return b
}

func (s *survey) emit(b *branch, inherited portSet) {
	if !slices.Contains(b.best, inherited) {
		inherited = b.best[0]
		s.rows = append(s.rows, verdict{b.prefix.String(), inherited})
		if b.prefix.Addr().Is4() {
			s.tables.lengths4[b.prefix.Bits()] = true
		} else {
			s.tables.lengths6[b.prefix.Bits()] = true
		}
	}
	for _, half := range b.halves {
		s.emit(half, inherited)
	}
}

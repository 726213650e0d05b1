// Package policytable renders the model of a netutil.Policy as lookup tables that
// CEL can evaluate, with the result of Policy.Check.
package policytable

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sort"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/netutil"
)

// A Table gives the permitted ports of each host. Of the rows that match a host
// the most specific counts, and a host that matches none is refused.
type Table struct {
	policy *netutil.Policy
	model  *policymodel.Model

	// scopes has what everyone may reach first, and then what each view of the model may reach as well.
	scopes []scopeTable

	prefixLengths4, prefixLengths6 map[int]bool // that occur among the keys
	wildcards                      Wildcards    // likewise
	mostPortRanges                 int          // in one row

	size int // a lower bound on the length of the literal
}

type scopeTable struct {
	names []string // of the scopes that have it
	rows  []string // in CEL

	byPattern map[string]portList // the rows for names
	addrs     []segment           // ascending; all that lie before the first are refused
	malformed portset.Set
}

// A segment gives the ports of the addresses from first up to the next segment.
type segment struct {
	first netip.Addr
	ports portList
}

// otherNames is the key of policymodel.OtherNames. It is not "*", which is what the
// lookup makes of a name that has too few labels for a wildcard.
const otherNames = "other names"

// malformedNAT64 is the key of the addresses that no list of prefixes can describe: those
// under a NAT64 prefix whose reserved byte or suffix is not zero (RFC 6052). Their row has
// each port on which the policy permits any of them.
const malformedNAT64 = "malformed NAT64 addresses"

// A portList is a list of port ranges in CEL, without the outer brackets.
type portList string

func listOf(ports portset.Set) portList {
	ranges := make([]string, len(ports))
	for i, r := range ports {
		ranges[i] = fmt.Sprintf("[%d,%d]", r.First, r.Last)
	}
	return portList(strings.Join(ranges, ","))
}

// ErrTooLarge reports a policy whose table does not fit in one CEL expression.
var ErrTooLarge = errors.New("the table is too large for CEL")

const (
	// maxChecks limits the work on a policy whose table could not fit in CEL anyway.
	maxChecks = 5_000_000
	// segmentSize is a lower bound on the characters that a segment needs, since one row starts at most two.
	segmentSize = len("'::/0': [[0,0]], ") / 2
)

// New returns the table of a valid policy, which must not change afterwards.
func New(policy *netutil.Policy) (*Table, error) {
	t := newTable(policy)
	if !t.addNames() || !t.addAddrs() {
		return nil, ErrTooLarge
	}
	return t, nil
}

func newTable(policy *netutil.Policy) *Table {
	t := &Table{
		policy: policy, model: policymodel.New(policy),
		prefixLengths4: map[int]bool{0: true}, prefixLengths6: map[int]bool{0: true},
	}
	for _, v := range t.model.Views {
		t.scopes = append(t.scopes, scopeTable{names: v.Scopes, byPattern: map[string]portList{}})
	}
	return t
}

func (t *Table) fits() bool { return t.size <= celexpr.MaxLength && t.model.Checks <= maxChecks }

// permitted returns the ports of a region by the index of each scope table that needs
// them. For a scope, it leaves out those that everyone may use.
func (t *Table) permitted(region policymodel.Region) map[int]portset.Set {
	byScope := map[int]portset.Set{}
	for v, ports := range t.model.Checked(region) {
		byScope[v.ID] = ports.Minus(byScope[0])
		if !t.fits() {
			break
		}
	}
	return byScope
}

func (t *Table) addRow(s *scopeTable, key string, ports portList) {
	row := celexpr.Quote(key) + ": [" + string(cmp.Or(ports, "[0,0]")) + "]"
	s.rows = append(s.rows, row)
	t.size += len(row) * len(s.names)
	t.mostPortRanges = max(t.mostPortRanges, strings.Count(string(ports), "["))
}

// addNames adds a row for each region of names that the less specific rows get wrong.
// It reports whether the table still fits.
func (t *Table) addNames() bool {
	regions, err := t.model.Names()
	if err != nil {
		return false
	}
	slices.SortFunc(regions, func(a, b policymodel.Region) int {
		return cmp.Or(policymodel.Specificity(a.Pattern)-policymodel.Specificity(b.Pattern), strings.Compare(a.Pattern, b.Pattern))
	})
	for _, region := range regions {
		if short, ok := host.ShortServiceName(region.Name, t.policy.Cluster.Domain); ok && short != region.Name {
			continue // the lookup shortens x.ns.svc.<domain> to x.ns.svc
		}
		for i, permitted := range t.permitted(region) {
			s, ports := &t.scopes[i], listOf(permitted)
			if ports == s.lookup(region.Name) {
				continue
			}
			s.byPattern[region.Pattern] = ports
			if region.Pattern == policymodel.OtherNames {
				t.addRow(s, otherNames, ports)
			} else {
				t.addRow(s, region.Pattern, ports)
			}
			t.wildcards.Add(region.Pattern)
		}
		if !t.fits() {
			return false
		}
	}
	return true
}

// lookup returns the ports that the rows so far give a name.
func (s *scopeTable) lookup(name string) portList {
	for pattern := range policymodel.Patterns(name) {
		if ports, ok := s.byPattern[pattern]; ok {
			return ports
		}
	}
	return ""
}

// addAddrs adds the rows for addresses, and reports whether the table still fits.
func (t *Table) addAddrs() bool {
	size := t.size
	var before map[int]portset.Set
	for _, region := range t.model.Addrs() {
		byScope := t.permitted(region)
		if !t.fits() {
			return false
		}
		if region.Malformed {
			for i, ports := range byScope {
				t.scopes[i].malformed.Add(ports...)
			}
			continue
		}
		// A scope that the previous region had, and this one does not, has reached the end of its entry.
		for _, scopes := range []map[int]portset.Set{before, byScope} {
			for i := range scopes {
				s, ports := &t.scopes[i], listOf(byScope[i])
				if n := len(s.addrs); n == 0 && ports != "" || n > 0 && s.addrs[n-1].ports != ports {
					s.addrs = append(s.addrs, segment{region.Addr, ports})
					t.size += segmentSize
				}
			}
		}
		before = byScope
	}

	t.size = size
	for i := range t.scopes {
		s := &t.scopes[i]
		for _, all := range policymodel.AllAddrs.Prefixes() {
			t.addTreeRows(s, buildTree(all, s.addrs), "")
		}
		if len(s.malformed) > 0 {
			t.addRow(s, malformedNAT64, listOf(s.malformed))
		}
	}
	return t.fits()
}

// A treeNode is a prefix in the binary tree of addresses. The tree is reduced to
// the fewest rows as in Draves et al., "Constructing Optimal IP Routing Tables".
type treeNode struct {
	prefix   netip.Prefix
	best     []portList // the choices for this prefix that need the fewest rows below it; sorted
	children []*treeNode
}

func buildTree(prefix netip.Prefix, segments []segment) *treeNode {
	node, last := &treeNode{prefix: prefix, best: []portList{""}}, netipx.PrefixLastIP(prefix)
	next := sort.Search(len(segments), func(i int) bool { return prefix.Addr().Less(segments[i].first) })
	if next == len(segments) || last.Less(segments[next].first) {
		if next > 0 {
			node.best[0] = segments[next-1].ports
		}
		return node
	}
	for _, addr := range []netip.Addr{prefix.Addr(), last} {
		node.children = append(node.children, buildTree(netip.PrefixFrom(addr, prefix.Bits()+1).Masked(), segments))
	}
	low, high := node.children[0].best, node.children[1].best
	node.best = slices.DeleteFunc(slices.Clone(low), func(p portList) bool { return !slices.Contains(high, p) })
	if len(node.best) == 0 {
		node.best = slices.Sorted(slices.Values(slices.Concat(low, high)))
	}
	return node
}

func (t *Table) addTreeRows(s *scopeTable, node *treeNode, inherited portList) {
	if !slices.Contains(node.best, inherited) {
		inherited = node.best[0]
		t.addRow(s, node.prefix.String(), inherited)
		if node.prefix.Addr().Is4() {
			t.prefixLengths4[node.prefix.Bits()] = true
		} else {
			t.prefixLengths6[node.prefix.Bits()] = true
		}
	}
	for _, child := range node.children {
		t.addTreeRows(s, child, inherited)
	}
}

package policydiff

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

// A Result is the difference between two policies. Its slices are never nil.
type Result struct {
	// Widened has an example for each change that makes the new policy permit
	// something that the old one refuses. It is empty exactly when there is no such thing.
	Widened []Difference `json:"widened"`

	// Narrowed is the reverse: the old policy permits each example, and the new one refuses it.
	Narrowed []Difference `json:"narrowed"`

	// Lookups has the names that the old policy always looked up with a trailing
	// dot, and that the new one sends through the DNS search list, where another
	// name may answer for them. That happens when an entry loses its dot, or the
	// policy its Cluster.Domain. "*.example.com" stands for names below that one.
	Lookups []string `json:"lookups"`
}

// Opens reports whether the new policy needs a closer look: whether it permits
// something new, or sends a name through the search list.
func (r *Result) Opens() bool { return len(r.Widened) > 0 || len(r.Lookups) > 0 }

// A Difference is one change, with a destination that only one of the policies
// permits because of it: Scope(d.Scope).Decide(d.Host, d.Address) differs.
type Difference struct {
	Scope   string         `json:"scope"`   // "" if the example needs no scope
	Host    string         `json:"host"`    // "" for an address given literally
	Address netip.AddrPort `json:"address"` // what Host resolves to, with the port
	Change  string         `json:"change"`  // in words, such as `allow: "a.example.com:443" is added`
}

// String returns the change and its example on one line.
func (d Difference) String() string {
	example := d.Address.String()
	if d.Host != "" {
		example = net.JoinHostPort(d.Host, strconv.Itoa(int(d.Address.Port()))) + " at " + d.Address.Addr().String()
	}
	if d.Scope != "" {
		example += " for scope " + text.Quote(d.Scope)
	}
	return d.Change + "; for example " + example
}

// Compare returns the difference between two policies. It fails if one of them is not valid,
// or if entries with a * inside overlap other wildcards in more than 1,000,000 names.
func Compare(oldPolicy, newPolicy netutil.Policy) (*Result, error) {
	if err := oldPolicy.Validate(); err != nil {
		return nil, fmt.Errorf("the old policy: %w", err)
	}
	if err := newPolicy.Validate(); err != nil {
		return nil, fmt.Errorf("the new policy: %w", err)
	}
	c := &comparison{Model: policymodel.New(&oldPolicy, &newPolicy), rules: map[*policymodel.Rule]*examples{}, settings: map[setting]*examples{}}
	c.settingsDiffer = !withoutLists(oldPolicy).Equal(withoutLists(newPolicy))
	lookups := map[string]bool{}

	names, err := c.Names()
	if err != nil {
		return nil, err
	}
	var wg sync.WaitGroup
	wg.Go(func() { c.addrs = c.newTable(append(familiarAddrs(), c.Addrs()...), nil) })
	c.names = c.newTable(append(familiarNames(), names...), func(v *policymodel.View, region policymodel.Region, cl cell) {
		if c.joinsSearchList(v, region.Name, cl) {
			lookups[region.Pattern] = true
		}
	})
	wg.Wait()

	c.findExamples(c.names)
	c.findExamples(c.addrs)
	c.names, c.addrs = nil, nil // they are larger than the result, which can now take their memory
	return &Result{
		Widened:  c.differences(newSide),
		Narrowed: c.differences(oldSide),
		Lookups:  append([]string{}, slices.Sorted(maps.Keys(lookups))...),
	}, nil
}

func withoutLists(p netutil.Policy) netutil.Policy {
	p.Allow, p.Deny, p.Scopes = allowlist.List{}, allowlist.List{}, nil
	return p
}

// familiarAddrs has an address of each class. They are tried first, so that examples are easy to read.
func familiarAddrs() (regions []policymodel.Region) {
	for _, addr := range []string{"10.0.0.1", "1.1.1.1", "169.254.169.254", "127.0.0.1", "169.254.0.1", "192.0.2.1"} {
		regions = append(regions, policymodel.Region{Addr: netip.MustParseAddr(addr)})
	}
	return regions
}

// familiarNames is like familiarAddrs. The first is no name at all.
func familiarNames() []policymodel.Region {
	return []policymodel.Region{{}, {Pattern: "example.com", Name: "example.com"}}
}

// joinsSearchList reports whether a name that both policies may look up always
// had a trailing dot under the old one, and does not under the new one.
func (c *comparison) joinsSearchList(v *policymodel.View, name string, cl cell) bool {
	alwaysRooted := func(s side) bool {
		p := c.Probes[s].Policy
		_, isService := host.ShortServiceName(name, p.Cluster.Domain)
		return isService || p.Allow.Rooted(name, cl.ports.First) || p.Scopes[v.Scopes[0]].Rooted(name, cl.ports.First)
	}
	return !slices.Contains(cl.levels[:], policymodel.Blocked) && alwaysRooted(oldSide) && !alwaysRooted(newSide)
}

// maxRepeats limits the differences that are repeated for scopes that share a
// List. Past it, each further scope gets one difference that refers to the first.
const maxRepeats = 100_000

// differences returns the changes that have an example which only side s permits.
func (c *comparison) differences(s side) []Difference {
	count := 0
	for _, x := range c.rules {
		if x[s] != nil {
			count++
		}
	}
	found := make([]Difference, 0, count)
	add := func(scope string, e *example, change string) {
		found = append(found, Difference{cmp.Or(scope, e.view.Scopes[0]), e.host, e.addr, change})
	}
	byRank := func(a, b setting) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.text, b.text)) }
	for _, change := range slices.SortedFunc(maps.Keys(c.settings), byRank) {
		if e := c.settings[change][s]; e != nil {
			add("", e, change.text)
		}
	}
	repeats := 0
	for _, v := range c.Views {
		rules := slices.DeleteFunc(slices.Clone(v.Rules), func(r *policymodel.Rule) bool { return c.rules[r] == nil || c.rules[r][s] == nil })
		for i, scope := range v.Scopes {
			if i > 0 {
				repeats += len(rules)
			}
			if i > 0 && repeats > maxRepeats && len(rules) > 0 {
				add(scope, c.rules[rules[0]][s], fmt.Sprintf("scope %s: its grant changes as that of scope %s does", text.Quote(scope), text.Quote(v.Scopes[0])))
				continue
			}
			for _, r := range rules {
				add(scope, c.rules[r][s], describeRule(r, scope))
			}
		}
	}
	if len(found) == 0 && c.any[s] != nil {
		add("", c.any[s], "the entries for this destination have changed") // no single one is the cause
	}
	return found
}

var listNames = [...]string{policymodel.Allow: "allow", policymodel.Deny: "deny", policymodel.NamesWithin: "namesWithin", policymodel.ClusterRanges: "cluster.ranges"}

func describeRule(r *policymodel.Rule, scope string) string {
	list := listNames[r.List]
	if scope != "" {
		list = "scope " + text.Quote(scope)
	}
	return fmt.Sprintf("%s: %q is %s", list, r.Entry, addedOrRemoved(r.In[newSide]))
}

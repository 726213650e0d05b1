package policydiff

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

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

// Compare returns the difference between two policies. It fails only if one of them is not valid.
func Compare(oldPolicy, newPolicy netutil.Policy) (*Result, error) {
	if err := oldPolicy.Validate(); err != nil {
		return nil, fmt.Errorf("the old policy: %w", err)
	}
	if err := newPolicy.Validate(); err != nil {
		return nil, fmt.Errorf("the new policy: %w", err)
	}
	c := newComparison([2]*netutil.Policy{&oldPolicy, &newPolicy})
	s := search{comparison: c}
	lookups := map[string]bool{}

	var wg sync.WaitGroup
	wg.Go(func() {
		s.addrs = newAddrSpace(c)
		s.addrTable = newTable(c, s.addrs, nil)
	})
	s.names = newNameSpace(c)
	s.nameTable = newTable(c, s.names, func(v *view, host int, cl cell) {
		if s.names.joinsSearchList(v, host, cl) {
			lookups[s.names.patterns[host]] = true
		}
	})
	wg.Wait()

	s.findExamples(s.nameTable)
	s.findExamples(s.addrTable)
	return &Result{
		Widened:  c.differences(newSide),
		Narrowed: c.differences(oldSide),
		Lookups:  append([]string{}, slices.Sorted(maps.Keys(lookups))...),
	}, nil
}

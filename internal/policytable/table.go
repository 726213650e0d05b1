// Package policytable turns a netutil.Policy into lookup tables that CEL can
// evaluate, with the result of Policy.Check.
//
// It does not repeat the policy's logic. It splits all destinations into groups
// that neither the lists nor the address classes can tell apart, and calls
// Policy.Check for one member of each group.
package policytable

import (
	"errors"
	"maps"
	"slices"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/netutil"
)

// A Table gives the permitted ports of each host. Of the rows that match a host
// the most specific counts, and a host that matches none is refused.
type Table struct {
	policy *netutil.Policy

	// rows has what everyone may reach under "", and under the name of a scope what
	// that scope may reach as well.
	rows map[string][]row

	prefixLengths4, prefixLengths6 map[int]bool // that occur among the keys
	wildcardDepths                 map[int]bool // likewise, in labels after "*"
	mostPortRanges                 int          // in one row

	size   int // of the rows so far, in characters
	checks int // the calls of Policy.Check so far
}

// A row gives the permitted ports of a key: an address prefix, a name, a
// wildcard, or one of the keys below.
type row struct {
	key   string
	ports portSet
}

const (
	otherNames     = "other names"
	malformedNAT64 = "malformed NAT64 addresses"
)

// A portSet is a list of port ranges in CEL, without the outer brackets.
type portSet string

const (
	noPorts  portSet = ""
	allPorts portSet = "[1,65535]"
)

// ErrTooLarge reports a policy whose table does not fit in one CEL expression.
var ErrTooLarge = errors.New("the table is too large for CEL")

// maxChecks limits the work on a policy whose table could not fit in CEL anyway.
const maxChecks = 5_000_000

// New returns the table of a valid policy, which must not change afterwards.
func New(policy *netutil.Policy) (*Table, error) {
	t := &Table{
		policy: policy, rows: map[string][]row{},
		prefixLengths4: map[int]bool{0: true}, prefixLengths6: map[int]bool{0: true}, wildcardDepths: map[int]bool{},
	}
	common := newBuilder(t)
	for _, scope := range append([]string{""}, slices.Sorted(maps.Keys(policy.Scopes))...) {
		b := common.forScope(scope)
		b.addNameRows()
		b.addAddressRows()
		if t.isTooLarge() {
			return nil, ErrTooLarge
		}
	}
	if len(t.rows) == 0 {
		t.rows[""] = []row{{otherNames, noPorts}} // an empty literal would have no type
	}
	return t, nil
}

// isTooLarge reports that New will fail, so that each step can stop early.
func (t *Table) isTooLarge() bool { return t.size > celexpr.MaxLength || t.checks > maxChecks }

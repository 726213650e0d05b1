package validate

import (
	"errors"
	"fmt"

	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// ErrCostLimit is in the error of [Resource.Admission] and [Resource.Page] if
// checking the largest valid object could cost more than the API server permits.
var ErrCostLimit = errors.New("could exceed the API server's CEL cost limit")

// The limits of the API server.
const (
	maxExpressionCost = 1_000_000  // of one expression, at run time
	maxTotalCost      = 10_000_000 // of all expressions of a policy, or of a CRD
	maxRequestBytes   = 3 << 20    // and so the size of a value that has no limit
)

// stepCost is an upper bound on the cost of reaching one value and binding it to a name.
const stepCost = 60

// patternCost returns an upper bound on the cost of an expression without loops,
// on a string of size characters. The most expensive call is a regular expression,
// for which CEL charges a tenth of the string times a quarter of the pattern.
func patternCost(expr string, size int) int {
	return (size/10+1)*(len(expr)/4+1) + len(expr)
}

// fixedCost is the cost of a check that does not depend on the size of the value.
func fixedCost(cost int) func(int) int { return func(int) int { return cost } }

// valueCost returns an upper bound on the cost of expr, the CEL of c, on one value of that size.
func (c *check) valueCost(expr string, size int) int {
	cost := stepCost * len(c.path)
	for _, cond := range c.inputs.conditions {
		cost += stepCost*len(cond.Path) + 10*len(cond.Values)
	}
	if c.cel.cost != nil {
		return cost + c.cel.cost(size)
	}
	return cost + patternCost(expr, size)
}

// maxSize returns the greatest size that the value at p can have while c applies.
// If no check limits it, that is the size of a request.
func maxSize(checks []check, c *check, p fieldpath.Path) (size int, limited bool) {
	size = maxRequestBytes
	for _, other := range checks {
		if other.limit.max > 0 && other.path.Equal(p) && other.appliesWhenever(c) {
			size, limited = min(size, other.limit.max), true
		}
	}
	return size, limited
}

// worstCost returns an upper bound on the cost of applying expr, the CEL of c, to
// every value on c's path in the largest valid object. It fails if that is too
// much for one expression, since admission would then refuse a valid object.
func (r *Resource) worstCost(c *check, expr string) (int, error) {
	size, limited := maxSize(r.checks, c, c.path)
	cost := c.valueCost(expr, size)
	if cost > maxExpressionCost {
		return 0, errTooCostly(c, c.path, c.types&jsonvalue.String != 0, limited)
	}

	for i := len(c.path) - 1; i >= 0; i-- {
		if !fieldpath.IsCollection(c.path[i]) {
			continue
		}
		count, limited := maxSize(r.checks, c, c.path[:i])
		if c.path[i] == fieldpath.EachItem && !c.checksOldItems() {
			cost += count // to look for the item in the old list
		}
		if !limited || count > maxExpressionCost/cost {
			return 0, errTooCostly(c, c.path[:i], false, limited)
		}
		cost *= count
	}
	return cost, nil
}

func errTooCostly(c *check, culprit fieldpath.Path, isString, limited bool) error {
	rule := "MaxItems"
	if isString {
		rule = "Length"
	}
	fix := fmt.Sprintf("give %s a %s", culprit, rule)
	if limited {
		fix = fmt.Sprintf("lower the %s of %s", rule, culprit)
	}
	return fmt.Errorf("%s: checking %q %w; %s", c.path, c.text.summary, ErrCostLimit, fix)
}

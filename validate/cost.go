package validate

import "fmt"

// The limits of the API server.
const (
	maxExpression     = 100_000    // characters in one CEL expression
	maxExpressionCost = 1_000_000  // of one expression, at run time
	maxTotalCost      = 10_000_000 // of all expressions of a policy, or of a CRD
	maxRequest        = 3 << 20    // bytes, and so the size of a value that has no limit
	maxPolicy         = 1 << 20    // bytes; etcd stores 1.5 MiB, managed fields included
)

// visitCost bounds what it costs to reach one value and to bind it to a name.
const visitCost = 60

// patternCost bounds the cost of an expression without loops on a string of
// size characters. The dearest call is a regular expression, for which CEL
// charges a tenth of the string times a quarter of the pattern.
func patternCost(expr string, size int) int {
	return (size/10+1)*(len(expr)/4+1) + len(expr)
}

// flatCost is the cost of a check that does not depend on the size of the value.
func flatCost(cost int) func(int) int { return func(int) int { return cost } }

// cost bounds the cost of applying expr, the CEL of c, to every value on c's
// path in the largest permitted object. It fails if that is too much for one
// expression, since admission would then refuse an object that is valid.
func (r *Resource) cost(c *check, expr string) (int, error) {
	size, bounded := r.limit(c.at)
	if !bounded {
		size = maxRequest
	}
	size = min(size, maxRequest)
	cost := patternCost(expr, size)
	if c.cost != nil {
		cost = c.cost(size)
	}
	if cost += visitCost * len(c.at); cost > maxExpressionCost {
		return 0, tooCostly(c, c.at, c.shape&aString != 0, bounded)
	}

	for i := len(c.at) - 1; i >= 0; i-- {
		if !isCollection(c.at[i]) {
			continue
		}
		count, bounded := r.limit(c.at[:i])
		count = min(count, maxRequest)
		if c.at[i] == eachItem && !c.rechecked() {
			cost += count // to look for the item in the old list
		}
		if !bounded || count > maxExpressionCost/cost {
			return 0, tooCostly(c, c.at[:i], false, bounded)
		}
		cost *= count
	}
	return cost, nil
}

func tooCostly(c *check, culprit path, isText, bounded bool) error {
	bound := "MaxItems"
	if isText {
		bound = "Length"
	}
	fix := "give %s a " + bound
	if bounded {
		fix = "lower the " + bound + " of %s"
	}
	return fmt.Errorf("%s: checking %q could exceed the API server's CEL cost limit; "+fix, c.at, c.doc, culprit)
}

package policytable

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/internal/celexpr"
)

// Literal returns the table as a CEL map, from scope to key to port ranges.
func (t *Table) Literal() string {
	var scopes []string
	for _, name := range slices.Sorted(maps.Keys(t.rows)) {
		var rows []string
		for _, row := range t.rows[name] {
			rows = append(rows, celexpr.Quote(row.key)+": ["+string(cmp.Or(row.ports, "[0,0]"))+"]")
		}
		scopes = append(scopes, celexpr.Quote(name)+": {"+strings.Join(rows, ", ")+"}")
	}
	return "{" + strings.Join(scopes, ", ") + "}"
}

// Permits returns the condition that the policy permits the variables host and
// port in the namespace of the request. table is an expression for [Table.Literal].
// host is a name in lower case without a trailing dot, or an address that is not
// IPv4-mapped, and port is from 1 to 65535.
//
// The condition lists the keys that could match the host, the most specific first,
// and takes the first that the table has. So its cost does not grow with the table.
func (t *Table) Permits(table string) string {
	inScope := celexpr.Let("found", "keys.filter(k, k in "+table+"[scope])",
		"size(found) > 0 && "+table+"[scope][found[0]].exists(p, p[0] <= port && port <= p[1])")
	keys := "isIP(host) ? " + t.celAddressKeys() + " : " + t.celNameKeys()
	return celexpr.Let("keys", keys, "['', "+celexpr.Namespace+"].exists(scope, scope in "+table+" && "+inScope+")")
}

func (t *Table) celAddressKeys() string {
	lengths := func(set map[int]bool) string {
		return celexpr.List(descending(set), func(n int) string { return celexpr.Quote("/" + strconv.Itoa(n)) })
	}
	keys := fmt.Sprintf("(host.contains(':') ? %s : %s).map(n, string(cidr(host + n).masked()))", lengths(t.prefixLengths6), lengths(t.prefixLengths4))
	if malformed := t.celIsMalformed(); malformed != "" {
		return fmt.Sprintf("(%s ? [%s] : %s)", malformed, celexpr.Quote(malformedNAT64), keys)
	}
	return keys
}

func (t *Table) celNameKeys() string {
	list := func(name string) string {
		keys := WildcardKeys(name, t.wildcardDepths)
		return "[" + strings.Join(slices.Concat([]string{name}, keys, []string{celexpr.Quote(otherNames)}), ", ") + "]"
	}
	domain := t.clusterDomain()
	if domain == "" {
		return list("host")
	}
	short := fmt.Sprintf("host.endsWith(%s) ? host.substring(0, size(host) - %d) : host", celexpr.Quote(".svc."+domain), len("."+domain))
	return "[" + short + "].map(name, " + list("name") + ")[0]"
}

// WildcardKeys returns an expression for each wildcard that could match name,
// the longest first. depths has the numbers of labels after the "*" that are of interest.
func WildcardKeys(name string, depths map[int]bool) []string {
	var keys []string
	for _, depth := range descending(depths) {
		keys = append(keys, "'*' + "+celexpr.Find(name, fmt.Sprintf(`(\.[^.]+){%d}$`, depth)))
	}
	return keys
}

func descending(set map[int]bool) []int {
	sorted := slices.Sorted(maps.Keys(set))
	slices.Reverse(sorted)
	return sorted
}

// Cost returns an upper bound on the CEL cost of finding the host and port in a
// valid authority, and evaluating [Table.Permits] on them.
func (t *Table) Cost() int {
	const fixed, perLength, perDepth, perRange, perNAT64Prefix, shortening = 1500, 100, 250, 30, 100, 150
	cost := fixed + perLength*max(len(t.prefixLengths4), len(t.prefixLengths6)) + perDepth*len(t.wildcardDepths) + perRange*t.mostPortRanges
	if t.celIsMalformed() != "" {
		cost += perNAT64Prefix * (len(t.policy.NAT64) + 1)
	}
	if t.clusterDomain() != "" {
		cost += shortening
	}
	return cost
}

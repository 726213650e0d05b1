package policytable

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/netutil"
)

// Literal returns the table as a CEL map, from scope to key to port ranges.
func (t *Table) Literal() string {
	var scopes []string
	for _, s := range t.scopes {
		for _, name := range s.names {
			if len(s.rows) > 0 {
				scopes = append(scopes, celexpr.Quote(name)+": {"+strings.Join(s.rows, ", ")+"}")
			}
		}
	}
	if len(scopes) == 0 {
		return "{'': {'*': [[0,0]]}}" // an empty literal would have no type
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

// celIsMalformed returns the condition that the address in the variable host is
// malformed, or "" if the policy has no prefix under which that is possible.
func (t *Table) celIsMalformed() string {
	if !slices.ContainsFunc(t.policy.NAT64, nat64.HasSuffix) {
		return ""
	}
	masked := func(bits int) string { return fmt.Sprintf("cidr(host + '/%d').masked().ip()", bits) }
	var expr string
	for _, prefix := range nat64.Prefixes(t.policy.NAT64) {
		malformed := "false"
		if nat64.HasSuffix(prefix) {
			suffixStart := nat64.EmbedPrefix(prefix, netip.PrefixFrom(netip.IPv4Unspecified(), 32)).Bits()
			malformed = fmt.Sprintf("%s != ip(host) || %s != %s", masked(suffixStart), masked(72), masked(64))
		}
		expr += fmt.Sprintf("cidr(%s).containsIP(ip(host)) ? (%s) : ", celexpr.Quote(prefix.String()), malformed)
	}
	return "host.contains(':') && (" + expr + "false)"
}

// AdmitsMalformedNAT64 reports whether the table of policy admits, in some
// scope, malformed NAT64 addresses that the policy itself may refuse.
func AdmitsMalformedNAT64(policy *netutil.Policy) bool {
	if !slices.ContainsFunc(policy.NAT64, nat64.HasSuffix) {
		return false
	}
	t := newTable(policy)
	return t.addAddrs() && slices.ContainsFunc(t.scopes, func(s scopeTable) bool { return len(s.malformed) > 0 })
}

func (t *Table) celNameKeys() string {
	list := func(name string) string {
		keys := t.wildcards.Keys(name)
		return "[" + strings.Join(slices.Concat([]string{name}, keys, []string{celexpr.Quote(otherNames)}), ", ") + "]"
	}
	domain := strings.ToLower(strings.TrimSuffix(t.policy.Cluster.Domain, "."))
	if domain == "" {
		return list("host")
	}
	short := fmt.Sprintf("host.endsWith(%s) ? host.substring(0, size(host) - %d) : host", celexpr.Quote(".svc."+domain), len("."+domain))
	return "[" + short + "].map(name, " + list("name") + ")[0]"
}

// Wildcards has the shapes of the wildcards among a table's keys, as the number of
// labels after the "*". The zero Wildcards has none.
type Wildcards struct{ leading, inner []int }

// Add records the shape of a pattern, if it is a wildcard.
func (w *Wildcards) Add(pattern string) {
	before, after, ok := strings.Cut(pattern, "*")
	depths := &w.inner
	if before == "" {
		depths = &w.leading
	}
	if depth := strings.Count(after, "."); ok && pattern != policymodel.OtherNames && !slices.Contains(*depths, depth) {
		*depths = append(*depths, depth)
		slices.Sort(*depths)
	}
}

// Keys returns an expression for each wildcard that could match the variable name, the most specific first.
func (w *Wildcards) Keys(name string) (keys []string) {
	last := func(labels int) string { return fmt.Sprintf(`(\.[^.]+){%d}$`, labels) }
	for _, depth := range slices.Backward(w.inner) {
		keys = append(keys, fmt.Sprintf("%s ? %s.substring(0, size(%[2]s) - size(%s)) + '.*' + %s : ''",
			celexpr.Matches(name, last(depth+1)), name, celexpr.Find(name, last(depth+1)), celexpr.Find(name, last(depth))))
	}
	for _, depth := range slices.Backward(w.leading) {
		keys = append(keys, "'*' + "+celexpr.Find(name, last(depth)))
	}
	return keys
}

// Searches returns how many regular expressions Keys evaluates.
func (w *Wildcards) Searches() int { return len(w.leading) + 3*len(w.inner) }

func descending(set map[int]bool) []int {
	sorted := slices.Sorted(maps.Keys(set))
	slices.Reverse(sorted)
	return sorted
}

// Cost returns an upper bound on the CEL cost of finding the host and port in a
// valid authority, and evaluating [Table.Permits] on them.
func (t *Table) Cost() int {
	const fixed, perLength, perDepth, perRange, perNAT64Prefix, shortening = 1500, 100, 250, 30, 100, 150
	cost := fixed + perLength*max(len(t.prefixLengths4), len(t.prefixLengths6)) + perDepth*t.wildcards.Searches() + perRange*t.mostPortRanges
	if t.celIsMalformed() != "" {
		cost += perNAT64Prefix * (len(t.policy.NAT64) + 1)
	}
	if t.policy.Cluster.Domain != "" {
		cost += shortening
	}
	return cost
}

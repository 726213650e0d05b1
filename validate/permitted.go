package validate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/netutil"
)

// PermittedBy is [HostPort] for a destination that the policy does not rule
// out, by [netutil.Policy.Check]. The object's namespace is the name of its
// scope. The refusal is a Forbidden error that shows nothing of the policy.
//
// Nothing is resolved, so a name that passes may still be refused by the Dialer.
// The admission policy holds a copy of the lists, which whoever may read it can
// see, and is stale until it is generated again. It also admits every address
// under a NAT64 prefix shorter than /96.
func PermittedBy(policy netutil.Policy) Rule {
	return All(HostPort(), permitted(policy, destination{
		wellFormed: parseHostPort,
		check:      netutil.ScopedPolicy.Check,
		celSyntax:  celHostPort,
		authority:  func(v string) string { return v + ".lowerAscii()" },
		port:       func(string) string { return celPort },
	}))
}

// URLPermittedBy is [PermittedBy] for an http, https, ws or wss [URL], with the
// default port of its scheme. Add a URL rule to permit fewer schemes.
func URLPermittedBy(policy netutil.Policy) Rule {
	schemes := []string{"https", "http", "wss", "ws"}
	return All(URL(schemes...), permitted(policy, destination{
		wellFormed: func(s string) error { return parseURL(s, schemes) },
		check:      netutil.ScopedPolicy.CheckURL,
		celSyntax:  func(v string) string { return celURL(v, schemes) },
		authority:  func(v string) string { return v + ".find('//[^/?#]*').substring(2).lowerAscii()" },
		port: func(v string) string {
			return fmt.Sprintf("authority.matches(':[0-9]+$') ? %s : %s.lowerAscii().matches('^(https|wss):') ? 443 : 80", celPort, v)
		},
	}))
}

// A destination is a way to write a host and a port.
type destination struct {
	wellFormed func(string) error
	check      func(netutil.ScopedPolicy, string) error

	celSyntax, authority, port func(v string) string
}

// These read the variable authority, which is a valid host[:port] in lower case.
const (
	celPort = "int(authority.find('[0-9]+$'))"
	celHost = "authority.startsWith('[') ? authority.find('[0-9a-f:.]+') : authority.find('^[^:]*[^:.]')"
)

// celUnmap is the variable written, or its IPv4 form if it is IPv4-mapped. CEL
// refuses to parse such an address, so one bit of the prefix is changed, and
// the last two groups of the canonical text are converted from hex.
const celUnmap = "!written.contains(':') || isIP(written) ? written : " +
	"string(ip(written.replace('ffff', 'fffe', 1))).substring(7).split(':').map(g, ('000' + g).substring(size(g) - 1)).join('')" +
	".findAll('..').map(b, string('0123456789abcdef'.indexOf(b.charAt(0)) * 16 + '0123456789abcdef'.indexOf(b.charAt(1)))).join('.')"

func permitted(policy netutil.Policy, form destination) Rule {
	dialer, err := netutil.NewDialer(policy, nil) // it validates and copies
	if err != nil {
		return badRule("PermittedBy: %w", err)
	}
	policy = dialer.Policy()
	tables := sync.OnceValues(func() (*verdicts, error) { return tabulate(&policy) })

	const (
		doc     = "permitted by the network policy"
		message = "is not a permitted destination; use one that is, or ask an administrator to list it"
	)
	c := check{
		shape: aString, doc: doc, message: message, unique: true, notInCRD: true, secret: true,
		gap: "admission cannot resolve a name, so only the Dialer judges its addresses",
	}
	if slices.ContainsFunc(policy.NAT64, isSplitNAT64) {
		c.gap += ", and those under a NAT64 prefix shorter than /96"
	}
	c.test = func(v any, s site) field.ErrorList {
		// A malformed value is for the rule on its syntax to report.
		if text := v.(string); form.wellFormed(text) != nil || form.check(policy.Scope(s.namespace), text) == nil {
			return nil
		}
		return field.ErrorList{field.Forbidden(s.path, "the value "+message)}
	}
	c.cel = func(env *celEnv, v string) string {
		t, err := tables()
		if err != nil {
			env.err = err
			return "false"
		}
		return "!(" + form.celSyntax(v) + ") || " +
			let("authority", form.authority(v), let("port", form.port(v), let("written", celHost, let("host", celUnmap, t.cel(env)))))
	}
	c.cost = func(size int) int {
		t, err := tables()
		if err != nil {
			return 0
		}
		return patternCost(form.celSyntax("x"), size) + t.cost()
	}
	return newRule(c)
}

// cel returns the condition that the variables host and port are permitted. It
// lists the keys that could match the host, the most specific first, and takes
// the first that a table has. So its cost does not grow with the tables.
func (t *verdicts) cel(env *celEnv) string {
	var scopes []string
	for _, name := range slices.Sorted(maps.Keys(t.scopes)) {
		var rows []string
		for _, row := range t.scopes[name] {
			rows = append(rows, quote(row.key)+": "+row.ports.String())
		}
		scopes = append(scopes, quote(name)+": {"+strings.Join(rows, ", ")+"}")
	}
	table := env.constant("destinations", "{"+strings.Join(scopes, ", ")+"}")

	lengths := func(set map[int]bool) string {
		return celList(descending(set), func(n int) string { return quote("/" + strconv.Itoa(n)) })
	}
	names := []string{"host"}
	for _, depth := range descending(t.depths) {
		names = append(names, "'*' + host.find("+quote(fmt.Sprintf(`(\.[^.]+){%d}$`, depth))+")")
	}
	keys := fmt.Sprintf("isIP(host) ? (host.contains(':') ? %s : %s).map(n, string(cidr(host + n).masked())) : [%s, %s]",
		lengths(t.lengths6), lengths(t.lengths4), strings.Join(names, ", "), quote(otherNames))

	inScope := let("found", "keys.filter(k, k in "+table+"[scope])",
		"size(found) > 0 && "+table+"[scope][found[0]].exists(p, p[0] <= port && port <= p[1])")
	return let("keys", keys, "['', "+celNamespace+"].exists(scope, scope in "+table+" && "+inScope+")")
}

func descending(set map[int]bool) []int {
	sorted := slices.Sorted(maps.Keys(set))
	slices.Reverse(sorted)
	return sorted
}

func (t *verdicts) cost() int {
	const fixed, perLength, perDepth, perRange = 1500, 100, 250, 30
	return fixed + perLength*max(len(t.lengths4), len(t.lengths6)) + perDepth*len(t.depths) + perRange*t.mostRanges
}

package destination

import (
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/policytable"
)

// webSchemes are those whose clients send the query apart from the path.
var webSchemes = []string{"https", "http", "wss", "ws"}

// leavesPrefixPattern matches a path that a server could read as leaving a
// prefix: what allowlist refuses, a placeholder, or a malformed escape.
var leavesPrefixPattern = host.UnsafePathPattern + `|\{|\$\(|%[0-9a-f]?([^0-9a-f]|$)`

var leavesPrefix = host.LazyRegexp(leavesPrefixPattern)

// A PrefixTable has URL prefixes in a form that both Go and CEL can look up.
type PrefixTable struct {
	// dirs has, for each origin, the paths of its prefixes with a slash at the end.
	// "" stands for the whole origin.
	dirs      map[string][]string
	wildcards policytable.Wildcards
}

// originKey returns a key of PrefixTable.dirs. name may be a wildcard, or an address without brackets.
func originKey(scheme string, port uint16, name string) string {
	return fmt.Sprint(scheme, " ", port, " ", name)
}

// NewPrefixTable returns the table of prefixes.
func NewPrefixTable(prefixes allowlist.URLs) *PrefixTable {
	t := &PrefixTable{dirs: map[string][]string{}}
	for p := range prefixes.All() {
		name := p.Host
		if p.Wildcard {
			name = "*." + name
		}
		t.wildcards.Add(name)
		key := originKey(p.Scheme, p.Port, name)
		t.dirs[key] = append(t.dirs[key], pathSpellings(p.Path)...)
	}
	return t
}

// pathSpellings returns the ways in which a URL may write the decoded path of a prefix.
func pathSpellings(path string) []string {
	if path == "" {
		return []string{""}
	}
	spellings := []string{(&url.URL{Path: path}).EscapedPath() + "/"}
	if raw := path + "/"; raw != spellings[0] && !strings.ContainsAny(raw, "?#") && strings.ToValidUTF8(raw, "") == raw {
		spellings = append(spellings, raw)
	}
	return spellings
}

// Permits reports whether d is a URL under one of the prefixes.
func (t *PrefixTable) Permits(d Destination) bool {
	path := d.Tail
	if i := strings.IndexAny(path, "?#"); i >= 0 {
		path = path[:i]
	}
	// Other clients, such as git over ssh, take a query for a part of the path.
	sentAsPath := d.Tail
	if slices.Contains(webSchemes, d.Scheme) {
		sentAsPath = path
	}
	covers := func(dir string) bool {
		return dir == "" || strings.HasPrefix(path+"/", dir) && !leavesPrefix().MatchString(sentAsPath)
	}
	for _, name := range matchingNames(d.Target.Host.String()) {
		if slices.ContainsFunc(t.dirs[originKey(d.Scheme, d.Target.Port, name)], covers) {
			return true
		}
	}
	return false
}

// matchingNames returns a host and, unless it is an address, the wildcards that match it.
func matchingNames(name string) []string {
	if _, err := netip.ParseAddr(name); err == nil {
		return []string{name}
	}
	return slices.Collect(policymodel.Patterns(name))
}

// CEL is Permits as a condition on the variables of [Form.CEL].
func (t *PrefixTable) CEL(constant func(name, expr string) string) string {
	if len(t.dirs) == 0 {
		return "false"
	}
	var rows []string
	for _, key := range slices.Sorted(maps.Keys(t.dirs)) {
		rows = append(rows, celexpr.Quote(key)+": "+celexpr.List(t.dirs[key], celexpr.Quote))
	}
	table := constant("url_prefixes", "{"+strings.Join(rows, ", ")+"}")

	names := "isIP(host) ? [string(ip(host))] : [" + strings.Join(append(t.wildcards.Keys("host"), "host"), ", ") + "]"
	sentAsPath := "(scheme in " + celexpr.List(webSchemes, celexpr.Quote) + " ? path : tail)"
	covered := fmt.Sprintf("(%s).exists(name, %s[?(scheme + ' ' + string(port) + ' ' + name)].orValue([]).exists(dir, dir == '' || stays && padded.startsWith(dir)))", names, table)
	return celexpr.Let("path", celexpr.Find("tail", `^[^?#]*`),
		celexpr.Let("padded", "path + '/'",
			celexpr.Let("stays", "!"+celexpr.Matches(sentAsPath, leavesPrefixPattern), covered)))
}

// Cost returns an upper bound on the cost of CEL, for a URL of size characters.
func (t *PrefixTable) Cost(size int) int {
	const fixed, perName, perDir = 1000, 350, 20
	mostDirs := 0
	for _, dirs := range t.dirs {
		mostDirs = max(mostDirs, len(dirs))
	}
	return fixed + (size/10+1)*(len(leavesPrefixPattern)/4+10) + (t.wildcards.Searches()+1)*(perName+mostDirs*(perDir+size/10))
}

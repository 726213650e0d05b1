package validate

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
	"github.com/dialfence/dialfence/internal/policytable"
)

// URLUnder asks for one URL that is under one of prefixes, so that a field can
// name https://github.com/my-org/x but not the rest of GitHub. The URL is read as by
// [Destination], and may have user info. No message shows the prefixes, but the
// admission policy holds a copy. The default limit is 2048 characters.
//
// It accepts what [allowlist.URLs.Match] does, with two exceptions under a prefix
// that has a path. The prefix's part of the path must not have needless escapes,
// such as %6F for o. And the rest must have no placeholder, which could expand to "..".
func URLUnder(prefixes allowlist.URLs) Rule {
	const refusal = "is not under a permitted URL prefix; use a URL that is, or ask an administrator to list it"
	t := newPrefixTable(prefixes)
	c := Form{URL: true, UserInfo: true, Template: true}.check(destinationTest{permits: t.permits, refusal: refusal, cel: t.cel, cost: t.cost})
	c.text.summary, c.text.message, c.text.opaqueArguments = "a URL under a permitted prefix", refusal, true
	return newRule(defaultLength(maxURL), c)
}

// leavesPrefixPattern matches a path that a server could read as leaving a
// prefix: what allowlist refuses, a placeholder, or a malformed escape.
var leavesPrefixPattern = host.UnsafePathPattern + `|\{|\$\(|%[0-9a-f]?([^0-9a-f]|$)`

var leavesPrefix = lazyRegexp(leavesPrefixPattern)

// A prefixTable has URL prefixes in a form that both Go and CEL can look up.
type prefixTable struct {
	// dirs has, for each origin, the paths of its prefixes with a slash at the end.
	// "" stands for the whole origin.
	dirs           map[string][]string
	wildcardDepths map[int]bool
}

// originKey returns a key of prefixTable.dirs. name may be a wildcard, or an address without brackets.
func originKey(scheme string, port uint16, name string) string {
	return fmt.Sprint(scheme, " ", port, " ", name)
}

func newPrefixTable(prefixes allowlist.URLs) *prefixTable {
	t := &prefixTable{dirs: map[string][]string{}, wildcardDepths: map[int]bool{}}
	for p := range prefixes.All() {
		name := p.Host
		if p.Wildcard {
			name = "*." + name
			t.wildcardDepths[strings.Count(name, ".")] = true
		}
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

func (t *prefixTable) permits(d destination, _ string) bool {
	path := d.tail
	if i := strings.IndexAny(path, "?#"); i >= 0 {
		path = path[:i]
	}
	// Other clients, such as git over ssh, take a query for a part of the path.
	sentAsPath := d.tail
	if slices.Contains(webSchemes, d.scheme) {
		sentAsPath = path
	}
	covers := func(dir string) bool {
		return dir == "" || strings.HasPrefix(path+"/", dir) && !leavesPrefix().MatchString(sentAsPath)
	}
	for _, name := range matchingNames(d.target.Host.String()) {
		if slices.ContainsFunc(t.dirs[originKey(d.scheme, d.target.Port, name)], covers) {
			return true
		}
	}
	return false
}

// matchingNames returns a host and, unless it is an address, the wildcards that match it.
func matchingNames(name string) []string {
	names := []string{name}
	if _, err := netip.ParseAddr(name); err == nil {
		return names
	}
	for i, c := range name {
		if c == '.' {
			names = append(names, "*"+name[i:])
		}
	}
	return names
}

// cel is permits in CEL.
func (t *prefixTable) cel(env *celEnv) string {
	if len(t.dirs) == 0 {
		return "false"
	}
	var rows []string
	for _, key := range slices.Sorted(maps.Keys(t.dirs)) {
		rows = append(rows, celexpr.Quote(key)+": "+celexpr.List(t.dirs[key], celexpr.Quote))
	}
	table := env.constant("url_prefixes", "{"+strings.Join(rows, ", ")+"}")

	names := "isIP(host) ? [string(ip(host))] : [" + strings.Join(append(policytable.WildcardKeys("host", t.wildcardDepths), "host"), ", ") + "]"
	sentAsPath := "(scheme in " + celexpr.List(webSchemes, celexpr.Quote) + " ? path : tail)"
	covered := fmt.Sprintf("(%s).exists(name, %s[?(scheme + ' ' + string(port) + ' ' + name)].orValue([]).exists(dir, dir == '' || stays && padded.startsWith(dir)))", names, table)
	return celexpr.Let("path", celexpr.Find("tail", `^[^?#]*`),
		celexpr.Let("padded", "path + '/'",
			celexpr.Let("stays", "!"+celexpr.Matches(sentAsPath, leavesPrefixPattern), covered)))
}

func (t *prefixTable) cost(size int) int {
	const perName, perDir = 350, 20
	mostDirs := 0
	for _, dirs := range t.dirs {
		mostDirs = max(mostDirs, len(dirs))
	}
	return hostCost + patternCost(leavesPrefixPattern, size) + (len(t.wildcardDepths)+1)*(perName+mostDirs*(perDir+size/10))
}

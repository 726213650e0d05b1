package denycode

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/text"
)

// An NginxConfig is [Rules] as configuration for stock nginx, in two parts.
type NginxConfig struct {
	// HTTP goes in the http block.
	HTTP string
	// Server goes in each server block that it guards, before any return, rewrite
	// or break at that level.
	Server string
}

var (
	// nginx's default hash buckets hold variable names of up to 46 bytes.
	idPattern          = regexp.MustCompile(`^[a-z0-9_]{1,32}$`)
	nginxHeaderPattern = regexp.MustCompile(`^[A-Za-z0-9-]{1,128}$`)
)

// Nginx renders r with geo and return, so that stock nginx answers with each
// rule's code and with the headers and plain text of a [Filter]. Unlike
// "error_page 403", this leaves the application's own 403 alone, and
// "satisfy any" does not get around it.
//
// The id names the variable $dialfence_<id>, so it must differ for each Rules in
// one nginx: 1 to 32 lower-case letters, digits and underscores. opts may be nil.
// Its TrustedProxies become settings of the realip module, which guesses where a
// Filter refuses: it skips an empty hop, judges the trusted proxy at an unreadable
// one, and takes the last address of the first line of a ClientHeader.
//
// The output is written from parsed numbers. No text of a rules file or an
// annotation reaches it.
func (r Rules) Nginx(id string, opts *FilterOptions) (NginxConfig, error) {
	if !idPattern.MatchString(id) {
		return NginxConfig{}, fmt.Errorf("id %s: use 1 to 32 lower-case letters, digits and underscores", text.Quote(id))
	}
	f, err := NewFilter(r, opts)
	if err != nil {
		return NginxConfig{}, err
	}
	realIP, err := f.finder.nginx()
	if err != nil {
		return NginxConfig{}, err
	}
	geo, statuses := r.orRefuseAll().geo(id)
	return NginxConfig{HTTP: geo, Server: realIP + f.refuser.nginx(id, statuses) + r.orRefuseAll().nginxDenyLines()}, nil
}

// geo returns the block that maps a client to its status, and the statuses in it.
//
// geo takes the longest prefix, not the first. The two agree once the rules that
// never decide are left out: of two nested blocks that both decide somewhere, the
// inner one must come first.
func (s *ruleSet) geo(id string) (string, []int) {
	decides := make([]bool, len(s.rules))
	for won := range s.index.All() {
		decides[won.Value] = true
	}

	var (
		entries      strings.Builder
		rest4, rest6 uint16 // the status of a client that no entry holds
		statuses     = map[int]bool{}
	)
	// Backwards, so that a family's own /0 overrides the later rule for all.
	for i, rule := range slices.Backward(s.rules) {
		switch {
		case !decides[i]:
		case rule.all:
			rest4, rest6 = rule.status, rule.status
		case rule.prefix == allIPv4:
			rest4 = rule.status
		case rule.prefix == allIPv6:
			rest6 = rule.status
		}
	}
	for i, rule := range s.rules {
		if decides[i] && rule.prefix.Bits() > 0 {
			fmt.Fprintf(&entries, "    %s %d;\n", prefixText(rule.prefix), rule.status)
			statuses[int(rule.status)] = true
		}
	}
	statuses[int(rest4)], statuses[int(rest6)] = true, true
	delete(statuses, 0)

	rest := fmt.Sprintf("    default %d;\n", rest4)
	if rest4 != rest6 {
		rest = fmt.Sprintf("    %s %d;\n    %s %d;\n", allIPv4, rest4, allIPv6, rest6)
	}
	return fmt.Sprintf("geo $dialfence_%s {\n%s%s}\n", id, rest, &entries), slices.Sorted(maps.Keys(statuses))
}

// nginxDenyLines refuses the same clients again, in the access phase. nginx raises
// some errors, such as 405 and 494, before it runs realip and the server's "if", and
// an error_page then continues after one or both of them.
//
// There are no allow lines, because under "satisfy any" they would let a permitted
// client skip the site's password.
func (s *ruleSet) nginxDenyLines() string {
	const comment = "# These lines stop requests that error_page carries past the tests above.\n" +
		"# They replace any allow and deny of the http block: repeat those below.\n"
	var refused netipx.IPSetBuilder
	for span := range s.index.All() {
		if s.statuses[span.Value] != 0 {
			refused.AddRange(netipx.IPRangeFrom(span.From, span.To))
		}
	}
	set, _ := refused.IPSet()
	if !set.OverlapsPrefix(allIPv4) {
		// Without an IPv4 line, nginx checks an IPv4-mapped client against the IPv6 lines.
		refused.RemovePrefix(netip.MustParsePrefix("::ffff:0:0/96"))
		set, _ = refused.IPSet()
	}
	var lines strings.Builder
	for _, p := range set.Prefixes() {
		if text := prefixText(p); text != "255.255.255.255" && !p.Addr().Is4In6() {
			fmt.Fprintf(&lines, "deny %s;\n", text)
		}
	}
	if lines.Len() == 0 {
		return ""
	}
	return comment + lines.String()
}

// nginx returns the settings of the realip module.
func (c *clientFinder) nginx() (string, error) {
	var b strings.Builder
	for trusted := range c.trusted.All() {
		for _, p := range netipx.IPRangeFrom(trusted.From, trusted.To).Prefixes() {
			fmt.Fprintf(&b, "set_real_ip_from %s;\n", prefixText(p))
		}
	}
	if b.Len() == 0 {
		return "", nil
	}
	if !nginxHeaderPattern.MatchString(c.header) {
		return "", fmt.Errorf("client header %s: nginx reads only names of letters, digits and hyphens", text.Quote(c.header))
	}
	recursive := "off"
	if c.header == forwardedFor {
		recursive = "on"
	}
	fmt.Fprintf(&b, "real_ip_header %s;\nreal_ip_recursive %s;\n", c.header, recursive)
	return b.String(), nil
}

// nginx returns the directives that refuse with each status.
//
// The test is at server level, where no location can get around it. The reply
// comes from an internal location, because an add_header at server level would
// stop the site from inheriting the headers of the http block.
func (f refuser) nginx(id string, statuses []int) string {
	f.link = strings.ReplaceAll(f.link, "$", "%24") // nginx cannot escape a "$"
	var tests, locations strings.Builder
	for _, status := range statuses {
		if status == StatusDrop {
			fmt.Fprintf(&tests, "if ($dialfence_%s = %d) { return %[2]d; }\n", id, status)
			continue
		}
		path := fmt.Sprintf("/.dialfence/%s/%d", id, status)
		fmt.Fprintf(&tests, "if ($dialfence_%s = %d) { rewrite ^ %s last; }\n", id, status, path)
		fmt.Fprintf(&locations, "location = %s {\n    internal;\n    client_max_body_size 0;\n    default_type %q;\n", path, plainType)
		for _, field := range f.headers(status) {
			fmt.Fprintf(&locations, "    add_header %s %q always;\n", field.name, field.value)
		}
		// With a body, nginx gives 408 and 494 to 499 no meaning of its own, and skips error_page.
		fmt.Fprintf(&locations, "    return %d %q;\n}\n", status, f.plainBody(status))
	}
	return tests.String() + locations.String()
}

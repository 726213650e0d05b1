package denycode

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
)

// broadcast is the address that geo looks up for a peer on a Unix socket.
var broadcast = netip.MustParseAddr("255.255.255.255")

// An NginxConfig is [Rules] as configuration for stock nginx, in two parts.
type NginxConfig struct {
	// HTTP goes in the http block.
	HTTP string
	// Server goes in each server block that it guards, before any return, rewrite,
	// break or allow at that level.
	Server string
}

// Nginx renders r with geo and return, so that stock nginx responds with each
// rule's code and with the headers and plain text of a [Filter]. Unlike
// "error_page 403", this leaves the application's own 403 alone, and
// "satisfy any" does not bypass it.
//
// Server ends with deny lines for the same clients, which stop the malformed requests
// that an error_page carries past the first check. As any deny in a server block does,
// they replace the allow and deny of the http block; repeat those after Server. They
// also mean that the location that serves an exempt path needs "allow all;".
//
// The id names the variable $dialfence_<id>, so it must differ for each Rules in
// one nginx: 1 to 32 lower-case letters, digits and underscores. opts may be nil.
//
// Trusted proxies become settings of the realip module, which accepts some headers that
// a Filter refuses: it skips an empty hop, checks the trusted proxy's own address if a
// hop is not an address, and takes the last address in the first line of a ClientHeader.
// It cannot follow TrustedHops or UseForwarded, so those are an error.
//
// The output is written from parsed addresses. No text of a rules file or an
// annotation reaches it.
func (r Rules) Nginx(id string, opts *FilterOptions) (NginxConfig, error) {
	f, err := filterToRender(id, r, opts)
	if err != nil {
		return NginxConfig{}, err
	}
	realIP, err := nginxRealIP(&f.finder)
	if err != nil {
		return NginxConfig{}, err
	}
	set := r.orRefuseAll()
	return NginxConfig{
		HTTP:   nginxGeo(id, set),
		Server: realIP + nginxRefusals(id, f, set.denyStatuses()) + nginxDenyLines(set, f),
	}, nil
}

// nginxGeo returns the block that maps a client to its status.
//
// geo takes the longest matching prefix, not the first. The two agree once the
// unreachable rules are left out: if two nested blocks are both reachable, the
// inner one must come first.
func nginxGeo(id string, s *ruleSet) string {
	var b strings.Builder
	fmt.Fprintf(&b, "geo $dialfence_%s {\n", id)
	if ipv4, ipv6 := s.unlistedStatus(allIPv4), s.unlistedStatus(allIPv6); ipv4 == ipv6 {
		fmt.Fprintf(&b, "    default %d;\n", ipv4)
	} else {
		fmt.Fprintf(&b, "    %s %d;\n    %s %d;\n", allIPv4, ipv4, allIPv6, ipv6)
	}
	for i, reachable := range s.reachable() {
		if rule := s.rules[i]; reachable && rule.prefix.Bits() > 0 {
			fmt.Fprintf(&b, "    %s %d;\n", prefixText(rule.prefix), rule.status)
		}
	}
	b.WriteString("}\n")
	return b.String()
}

// nginxRealIP returns the settings of the realip module.
func nginxRealIP(c *clientFinder) (string, error) {
	switch {
	case c.trustedHops > 0:
		return "", errors.New("nginx cannot count trusted hops; " + useForwardAuth)
	case c.header == forwarded:
		return "", errors.New("nginx cannot read the Forwarded header; " + useForwardAuth)
	}
	var b strings.Builder
	for _, p := range c.trustedPrefixes() {
		fmt.Fprintf(&b, "set_real_ip_from %s;\n", prefixText(p))
	}
	if c.trustUnix {
		b.WriteString("set_real_ip_from unix:;\n")
	}
	if b.Len() == 0 {
		return "", nil
	}
	recursive := "off"
	if c.header == xForwardedFor {
		recursive = "on"
	}
	fmt.Fprintf(&b, "real_ip_header %s;\nreal_ip_recursive %s;\n", c.header, recursive)
	return b.String(), nil
}

// nginxRefusals returns the directives that refuse with each status.
//
// The check is at server level, where no location can bypass it. The response
// comes from an internal location, because an add_header at server level would
// stop the site from inheriting the headers of the http block.
func nginxRefusals(id string, f *Filter, statuses []int) string {
	var checks, locations strings.Builder
	variable := "$dialfence_" + id
	if len(f.exempt) > 0 {
		// $request_uri is the path as the client spelled it; $uri is decoded and cleaned.
		fmt.Fprintf(&checks, "set $dialfence %s;\n", variable)
		variable = "$dialfence"
		for _, pattern := range f.exempt.patterns() {
			fmt.Fprintf(&checks, "if ($request_uri ~ \"^%s(\\?|$)\") { set $dialfence 0; }\n", pattern)
		}
	}
	for _, status := range statuses {
		if status == StatusDrop {
			fmt.Fprintf(&checks, "if (%s = %d) { return %[2]d; }\n", variable, status)
			continue
		}
		path := fmt.Sprintf("/.dialfence/%s/%d", id, status)
		fmt.Fprintf(&checks, "if (%s = %d) { rewrite ^ %s last; }\n", variable, status, path)
		locations.WriteString(nginxResponse(path, f.responder, status))
	}
	return checks.String() + locations.String()
}

// nginxResponse returns the internal location that sends one refusal.
func nginxResponse(path string, r responder, status int) string {
	r.link = strings.ReplaceAll(r.link, "$", "%24") // nginx cannot escape a "$"
	var b strings.Builder
	fmt.Fprintf(&b, "location = %s {\n    internal;\n    client_max_body_size 0;\n    default_type %q;\n", path, plainType)
	for _, field := range r.headers(status) {
		fmt.Fprintf(&b, "    add_header %s %q always;\n", field.name, field.value)
	}
	// When return has a body, nginx skips error_page and does not treat 408 and 494 to 499 specially.
	fmt.Fprintf(&b, "    return %d %q;\n}\n", status, r.plainBody(status))
	return b.String()
}

// nginxDenyLines refuses the same clients again, in the access phase. nginx raises
// some errors, such as 405 and 494, before it runs realip and the server's "if", and
// an error_page then continues after one or both of them.
//
// There are no allow lines, because under "satisfy any" they would let a permitted
// client skip the site's password. The other ways to refuse at that point are worse than
// deny: auth_request also skips that password, auth_basic clashes with the site's own,
// and an error_page of ours would replace the site's for permitted clients too.
func nginxDenyLines(s *ruleSet, f *Filter) string {
	refused := s.refusedClients()
	prefixes := nginxDenyPrefixes(refused)
	if !slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Addr().Is4() }) {
		// Without an IPv4 line, nginx checks an IPv4-mapped client against the IPv6 lines.
		refused.RemovePrefix(ipv4Mapped)
		prefixes = nginxDenyPrefixes(refused)
	}
	if len(prefixes) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString("# These lines stop requests that error_page carries past the checks above.\n")
	b.WriteString("# They replace any allow and deny of the http block: repeat those below.\n")
	if len(f.exempt) > 0 {
		b.WriteString("# Put \"allow all;\" in each location that serves an exempt path.\n")
	}
	for _, p := range prefixes {
		fmt.Fprintf(&b, "deny %s;\n", prefixText(p))
	}
	if f.finder.trustUnix && (Rules{s}).Status(broadcast) != 0 {
		b.WriteString("deny unix:;\n") // no block matches a proxy that names no client
	}
	return b.String()
}

// nginxDenyPrefixes leaves out the lone address 255.255.255.255, which deny cannot parse.
func nginxDenyPrefixes(refused *netipx.IPSetBuilder) []netip.Prefix {
	return slices.DeleteFunc(setPrefixes(refused), func(p netip.Prefix) bool { return p.Addr() == broadcast })
}

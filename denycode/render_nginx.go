package denycode

import (
	"errors"
	"fmt"
	"strings"
)

// An NginxConfig is [Rules] as configuration for stock nginx, in two parts.
type NginxConfig struct {
	// HTTP goes in the http block.
	HTTP string
	// Server goes in each server block that it guards, before any return, rewrite,
	// break or error_page at that level.
	Server string
}

// Nginx renders r with geo and return, so that stock nginx responds with each
// rule's code and with the headers and plain text of a [Filter]. Unlike
// "error_page 403", this leaves the application's own 403 alone, and
// "satisfy any" does not bypass it.
//
// The site's own allow, deny and authentication still apply to the permitted clients.
//
// nginx rejects a malformed request before any check runs, and the site's error_page could
// then pass it to the application. So Server handles those statuses itself. As any
// error_page in a server block does, that hides the error_page lines of the http block.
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
	config := NginxConfig{HTTP: nginxGeo(id, set), Server: realIP}
	if statuses := set.denyStatuses(); len(statuses) > 0 {
		config.Server += nginxRefusals(id, f, statuses) + nginxEarlyErrors
	}
	return config, nil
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

// nginxEarlyErrors ends the requests that nginx rejects before it runs realip and the
// server's "if", such as a TRACE or one with an oversized header. The site's error_page
// would continue them after one or both. The first error_page for a status wins, and the
// response keeps that status.
//
// A second check in a later phase would cost more. deny, auth_basic, auth_request and
// limit_req each replace the http block's own, and so admit someone whom the site refuses.
// Nor would they know the client, since nginx may stop reading before X-Forwarded-For.
const nginxEarlyErrors = `# Malformed requests skip the checks above, so they must not reach the site's error pages.
# This hides the error_page lines of the http block: repeat those below.
error_page 400 405 414 421 494 495 496 497 501 505 /.dialfence/rejected.html;
if ($uri = /.dialfence/rejected.html) { return 400 "The request is malformed or not supported.\n"; }
`

package denycode

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

const (
	// haproxyMaxHops is how far HAProxy can count back from the end of a header.
	haproxyMaxHops = 10
	// haproxyPerLine keeps an acl line under HAProxy's limit of 64 words.
	haproxyPerLine = 50

	// haproxyParseHop does what parseHop does: it removes brackets and a port, and turns
	// any other text into "". HAProxy itself would read `192.0.2.1", 203.0.113.9` as 192.0.2.1.
	haproxyParseHop = `regsub("^((\[(` + ipv6Pattern + `)\]|(` + ipv4Pattern + `))(:[0-9]+)?|(` + ipv6Pattern + `)|.*)$","\3\4\6",i)`
	ipv4Pattern     = `[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+`
	ipv6Pattern     = `[0-9a-f]*:[0-9a-f:.]*`
)

// HAProxy renders r as http-request rules, so that HAProxy responds with each rule's
// code and with the headers and plain text of a [Filter]. For [StatusDrop] it closes the
// connection, also a trusted proxy's. Put the lines in a frontend or a backend in HTTP
// mode, before any other http-request rule.
//
// The id names the ACLs, so it must differ for each Rules in one section: 1 to 32
// lower-case letters, digits and underscores. opts may be nil.
//
// HAProxy reads the last 10 hops of X-Forwarded-For, and responds with 403 if the
// client is not among them. UseForwarded and TrustUnixSocket are an error.
//
// The output is written from parsed addresses. No text of a rules file or an
// annotation reaches it.
func (r Rules) HAProxy(id string, opts *FilterOptions) (string, error) {
	f, err := filterToRender(id, r, opts)
	if err != nil {
		return "", err
	}
	switch {
	case f.finder.header == forwarded:
		return "", errors.New("the output for HAProxy cannot read the Forwarded header; use X-Forwarded-For, or Filter.Handler behind HAProxy")
	case f.finder.trustUnix:
		return "", errors.New("the output for HAProxy cannot trust a Unix socket; have the proxy send the PROXY protocol, and bind with accept-proxy")
	case f.finder.trustedHops > haproxyMaxHops:
		return "", fmt.Errorf("HAProxy cannot count more than %d trusted hops", haproxyMaxHops)
	}
	name := "dialfence." + id
	w := haproxyWriter{name: name, clientVar: "txn." + name + ".client", statusVar: "txn." + name + ".status"}
	w.findClient(&f.finder)
	w.findStatus(r.orRefuseAll())
	w.exemptPaths(f.exempt)
	w.refuse(f.responder, r.orRefuseAll().denyStatuses())
	return w.out.String(), nil
}

// A haproxyWriter writes rules that store the client in one variable and its status in another.
type haproxyWriter struct {
	out                  strings.Builder
	name                 string // what the names of the ACLs start with
	clientVar, statusVar string
}

func (w *haproxyWriter) line(format string, args ...any) {
	fmt.Fprintf(&w.out, format+"\n", args...)
}

// clientACL defines an ACL that matches if the client is in one of prefixes, and returns its name.
func (w *haproxyWriter) clientACL(suffix string, prefixes ...netip.Prefix) string {
	name := w.name + "." + suffix
	for chunk := range slices.Chunk(prefixes, haproxyPerLine) {
		fmt.Fprintf(&w.out, "acl %s var(%s) -m ip", name, w.clientVar)
		for _, p := range chunk {
			w.out.WriteString(" " + prefixText(p))
		}
		w.out.WriteByte('\n')
	}
	return name
}

// findClient does what clientFinder.find does. Text that is not an address matches
// no ACL, and so gets 403.
func (w *haproxyWriter) findClient(c *clientFinder) {
	w.line("# Find the client.")
	w.line("http-request set-var(%s) src", w.clientVar)
	trusted := c.trustedPrefixes()
	if len(trusted) == 0 {
		return
	}
	isTrusted := w.clientACL("trusted", haproxyAsIPv6(trusted)...)
	readHop := func(position int, condition string) {
		w.line("http-request set-var(%s) 'req.hdr(%s,-%d),%s' if %s", w.clientVar, c.header, position, haproxyParseHop, condition)
	}
	refuseIf := func(condition string) {
		w.line("http-request set-var(%s) str(unknown) if %s %s", w.clientVar, isTrusted, condition)
	}
	hopCount := func(operator string, count int) string {
		return fmt.Sprintf("{ req.hdr_cnt(%s) %s %d }", c.header, operator, count)
	}
	switch {
	case c.trustedHops > 0:
		refuseIf(hopCount("lt", c.trustedHops))
		// HAProxy does not split at a comma after a quote, so a client's quote would change the count.
		refuseIf(fmt.Sprintf(`{ req.fhdr(%s) -m sub '"' }`, c.header))
		readHop(c.trustedHops, isTrusted)
	case c.header != xForwardedFor:
		refuseIf(hopCount("gt", 1))
		readHop(1, isTrusted+" "+hopCount("eq", 1))
	default:
		for position := 1; position <= haproxyMaxHops; position++ {
			readHop(position, isTrusted+" "+hopCount("ge", position))
		}
		refuseIf(hopCount("gt", haproxyMaxHops))
	}
}

// haproxyAsIPv6 writes IPv4 blocks in IPv4-mapped form. HAProxy matches the plain block
// 10.0.0.0/8 against the IPv6 clients 2002:a00:1:: and ::10.0.0.1 too, and the block
// ::/0 against IPv4 clients.
func haproxyAsIPv6(prefixes []netip.Prefix) []netip.Prefix {
	var blocks []netip.Prefix
	for _, p := range prefixes {
		if p.Addr().Is4() {
			blocks = append(blocks, netip.PrefixFrom(netip.AddrFrom16(p.Addr().As16()), 96+p.Bits()))
		} else {
			blocks = append(blocks, withoutIPv4Mapped(p)...)
		}
	}
	return blocks
}

// findStatus does what Rules.Status does. It tests the family first, for the reason
// that haproxyAsIPv6 gives.
func (w *haproxyWriter) findStatus(s *ruleSet) {
	w.line("# Look up its status: 0 is permitted.")
	w.line("http-request set-var(%s) int(%d)", w.statusVar, http.StatusForbidden)
	isAddress, isIPv4 := w.clientACL("address", allIPv6), w.clientACL("ipv4", ipv4Mapped)
	clients := s.clientsByStatus()
	for _, family := range []struct {
		name, condition string
		all             netip.Prefix
	}{{"ipv4", isIPv4, allIPv4}, {"ipv6", isAddress + " !" + isIPv4, allIPv6}} {
		unlisted := int(s.unlistedStatus(family.all))
		w.line("http-request set-var(%s) int(%d) if %s", w.statusVar, unlisted, family.condition)
		for _, status := range slices.Sorted(maps.Keys(clients)) {
			prefixes := slices.DeleteFunc(slices.Clone(clients[status]), func(p netip.Prefix) bool { return !family.all.Overlaps(p) })
			if status != unlisted && len(prefixes) > 0 {
				isListed := w.clientACL(fmt.Sprint(family.name, ".", status), prefixes...)
				w.line("http-request set-var(%s) int(%d) if %s %s", w.statusVar, status, family.condition, isListed)
			}
		}
	}
}

func (w *haproxyWriter) exemptPaths(exempt exemptPaths) {
	for _, pattern := range exempt.patterns() {
		w.line("http-request set-var(%s) int(0) if { path -m reg '^%s$' }", w.statusVar, pattern)
	}
}

func (w *haproxyWriter) refuse(r responder, statuses []int) {
	w.line("# Refuse.")
	if !slices.Contains(statuses, http.StatusForbidden) {
		statuses = append(statuses, http.StatusForbidden) // for a client without an address
	}
	for _, status := range statuses {
		action := "reject"
		if status != StatusDrop {
			action = fmt.Sprintf("return status %d content-type %s string %s", status, haproxyQuote(plainType), haproxyQuote(r.plainBody(status)))
			for _, field := range r.headers(status) {
				// A header's value is a log format, in which "%" starts a variable.
				action += " hdr " + field.name + " " + haproxyQuote(strings.ReplaceAll(field.value, "%", "%%"))
			}
		}
		w.line("http-request %s if { var(%s) -m int %d }", action, w.statusVar, status)
	}
}

// haproxyQuote returns s as one word. Unescaped, a "$" would name an environment variable.
func haproxyQuote(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "\n", `\n`).Replace(s) + `"`
}

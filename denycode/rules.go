package denycode

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/addrmap"
	"github.com/dialfence/dialfence/internal/text"
)

// StatusDrop is nginx's code for closing the connection without a response. On
// HTTP/2 a [Filter] resets the stream, and closes the connection once the other
// streams have finished. It leaves a trusted proxy's HTTP/2 connection open, since
// that carries other clients too.
const StatusDrop = 444

// The limits of one set of rules.
const (
	maxRules = 1_000_000
	maxText  = 64 << 20
)

var (
	errTooManyRules = fmt.Errorf("more than %d rules", maxRules)
	errTooMuchText  = fmt.Errorf("more than %d MiB of text", maxText>>20)
)

// Rules say which clients are permitted, and which status the others get. They
// are ordered: the first rule that matches decides, and a client that matches
// no rule is permitted. [ParseRules] ends an allowlist with "deny all;" if its text does not.
//
// Rules are immutable and safe to share. The zero Rules refuses everyone.
type Rules struct {
	set *ruleSet
}

type ruleSet struct {
	rules []Rule
	index addrmap.Map // maps an address to the index of the first rule that matches it
	// statuses[i] is rules[i].status. This small copy keeps Status in the CPU cache.
	statuses []uint16
}

// refuseAll is what the zero Rules mean.
var refuseAll = newRules([]Rule{{all: true, status: http.StatusForbidden}})

// newRules takes ownership of rules.
func newRules(rules []Rule) Rules {
	set := &ruleSet{rules: rules, statuses: make([]uint16, len(rules))}
	spans := make([]addrmap.Span, 0, len(rules)+1)
	for i, rule := range rules {
		set.statuses[i] = rule.status
		if rule.all {
			spans = append(spans, prefixSpan(allIPv4, i), prefixSpan(allIPv6, i))
			break // no later rule can match
		}
		spans = append(spans, prefixSpan(rule.prefix, i))
	}
	set.index = addrmap.New(spans)
	return Rules{set}
}

func prefixSpan(p netip.Prefix, value int) addrmap.Span {
	return addrmap.Span{From: p.Addr(), To: netipx.PrefixLastIP(p), Value: int32(value)}
}

func (r Rules) orRefuseAll() *ruleSet {
	if r.set == nil {
		return refuseAll.set
	}
	return r.set
}

// Status returns 0 if client is permitted, and otherwise the status to answer
// with: 403 unless the rule has a code. The zero Addr always gets 403. A zone is
// ignored, and an IPv4-mapped address is its IPv4 address.
//
// Status does not scan the rules and does not allocate.
func (r Rules) Status(client netip.Addr) int {
	if r.set == nil || !client.IsValid() {
		return http.StatusForbidden
	}
	if i := r.set.index.Lookup(client); i != addrmap.None {
		return int(r.set.statuses[i])
	}
	return 0
}

// Lookup returns the first rule that matches client, if there is one.
func (r Rules) Lookup(client netip.Addr) (Rule, bool) {
	set := r.orRefuseAll()
	if i := set.index.Lookup(client); i != addrmap.None {
		return set.rules[i], true
	}
	return Rule{}, false
}

// String returns the rules, one to a line, in the form that [ParseRules] reads.
func (r Rules) String() string {
	var b strings.Builder
	for i, rule := range r.orRefuseAll().rules {
		if i > 0 {
			b.WriteByte('\n')
		}
		b.WriteString(rule.String())
	}
	return b.String()
}

// MarshalText returns the text of [Rules.String].
func (r Rules) MarshalText() ([]byte, error) {
	return []byte(r.String()), nil
}

// UnmarshalText calls [ParseRules], so Rules can be a flag.TextVar or a string in
// JSON or YAML. After an error r refuses everyone.
func (r *Rules) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRules(string(text))
	return err
}

// A Rule is one rule of [Rules], for an admin's log. The zero Rule means that no
// rule matched.
type Rule struct {
	prefix  netip.Prefix // masked, never IPv4-mapped; unset if all
	origin  *string      // the annotation or default that it came from, or nil
	line    int32        // the line that it came from, or 0
	status  uint16       // 0 for an allow rule
	all     bool
	implied bool // ParseRules added it to end an allowlist
}

// String returns the rule's text, such as "deny 192.168.1.0/24 code=511;", or ""
// for the zero Rule.
func (r Rule) String() string {
	clients := "all"
	switch {
	case r.prefix.IsValid():
		clients = prefixText(r.prefix)
	case !r.all:
		return ""
	}
	switch r.status {
	case 0:
		return "allow " + clients + ";"
	case http.StatusForbidden:
		return "deny " + clients + ";"
	}
	return "deny " + clients + " code=" + strconv.Itoa(int(r.status)) + ";"
}

// Origin says where the rule was written: "line 3", the key of an annotation, or
// "default" and the key of a default. It is "" for any other rule.
func (r Rule) Origin() string {
	switch {
	case r.origin != nil:
		return *r.origin
	case r.line > 0:
		return "line " + strconv.Itoa(int(r.line))
	}
	return ""
}

var (
	allIPv4    = netip.MustParsePrefix("0.0.0.0/0")
	allIPv6    = netip.MustParsePrefix("::/0")
	ipv4Mapped = netip.MustParsePrefix("::ffff:0:0/96")
)

// reachable reports for each rule whether it is the first match for some client.
func (s *ruleSet) reachable() []bool {
	reachable := make([]bool, len(s.rules))
	for span := range s.index.All() {
		reachable[span.Value] = true
	}
	return reachable
}

// unlistedStatus returns the status of a client in family, which is allIPv4 or
// allIPv6, that no rule lists by address or block.
func (s *ruleSet) unlistedStatus(family netip.Prefix) uint16 {
	for _, rule := range s.rules {
		if rule.all || rule.prefix == family {
			return rule.status
		}
	}
	return 0
}

// RefusesUnlisted reports whether the rules refuse every client, IPv4 or IPv6, that
// no rule lists by address or block. That is so when they end with "deny all;" and
// no earlier rule allows "all", 0.0.0.0/0 or ::/0.
func (r Rules) RefusesUnlisted() bool {
	set := r.orRefuseAll()
	return set.unlistedStatus(allIPv4) != 0 && set.unlistedStatus(allIPv6) != 0
}

// Warnings lists what is valid but may not do what its author meant, each with its fix:
//
//   - an allowlist that lacks its "deny all;", which nginx would read differently;
//   - a "deny 0.0.0.0/0;" before other rules, with no rule for all IPv6 clients;
//   - a first allow rule that changes nothing, because the other clients are permitted too;
//   - a rule that never applies, because earlier rules decide otherwise (the first 20).
func (r Rules) Warnings() []string {
	set := r.orRefuseAll()
	return slices.Concat(set.unlistedWarnings(), set.unreachableRuleWarnings())
}

func (s *ruleSet) unlistedWarnings() []string {
	const fix = `; end the rules with "deny all;" or "allow all;"`
	coversIPv6 := slices.ContainsFunc(s.rules, func(r Rule) bool { return r.all || r.prefix == allIPv6 })
	first := s.rules[0]
	needsFirst := func(r Rule) bool { return r.all || r.status != 0 && r.prefix.Overlaps(first.prefix) }
	switch {
	case s.rules[len(s.rules)-1].implied:
		return []string{"the rules are an allowlist, so clients that match none of them are refused" + fix}
	case !coversIPv6 && s.unlistedStatus(allIPv4) != 0:
		return []string{"0.0.0.0/0 holds only IPv4, so unlisted IPv6 clients are permitted" + fix}
	case first.status == 0 && first.prefix.Bits() > 0 && s.unlistedStatus(allIPv4) == 0 && !slices.ContainsFunc(s.rules, needsFirst):
		return []string{describeRule(first) + " changes nothing, because clients that match no rule are permitted too" + fix}
	}
	return nil
}

func (s *ruleSet) unreachableRuleWarnings() (warnings []string) {
	for i, reachable := range s.reachable() {
		rule := s.rules[i]
		if reachable || rule.implied || len(warnings) == maxErrors {
			continue
		}
		client := rule.prefix.Addr()
		if rule.all {
			client = allIPv4.Addr()
		}
		if earlier := s.rules[s.index.Lookup(client)]; earlier.status != rule.status {
			warnings = append(warnings, fmt.Sprintf("%s never applies, because %s matches first; move it up or remove it", describeRule(rule), describeRule(earlier)))
		}
	}
	return warnings
}

func describeRule(r Rule) string {
	if origin := r.Origin(); origin != "" {
		return fmt.Sprintf("%q (%s)", r, origin)
	}
	return fmt.Sprintf("%q", r)
}

// A Builder makes [Rules] from lists, in the order of the calls. It ends with
// [Builder.AllowRest] or [Builder.DenyRest], so you cannot forget to say what
// happens to all other clients. Those two also return the errors of the earlier calls.
//
// The lists hold addresses only, without ports. An empty list adds no rule. A
// code is 400 to 599, or 0 for 403. The zero Builder is ready to use.
type Builder struct {
	rules []Rule
	errs  []error
}

// Allow permits clients.
func (b *Builder) Allow(clients allowlist.List) { b.add(clients, 0) }

// Deny refuses clients with code.
func (b *Builder) Deny(clients allowlist.List, code int) {
	status, err := denyStatus(code)
	if err != nil {
		b.errs = append(b.errs, err)
		return
	}
	b.add(clients, status)
}

// AllowRest returns Rules that permit every client not mentioned so far.
func (b *Builder) AllowRest() (Rules, error) { return b.finish(0, nil) }

// DenyRest returns Rules that refuse, with code, every client not mentioned so far.
func (b *Builder) DenyRest(code int) (Rules, error) { return b.finish(denyStatus(code)) }

func (b *Builder) add(clients allowlist.List, status uint16) {
	err := errTooManyRules
	if len(b.rules)+clients.Len() < maxRules { // leave room for the final "all" rule
		var prefixes []netip.Prefix
		prefixes, err = clientPrefixes(clients)
		for _, p := range prefixes {
			b.rules = append(b.rules, Rule{prefix: p, status: status})
		}
	}
	if err != nil {
		b.errs = append(b.errs, err)
	}
}

func (b *Builder) finish(status uint16, err error) (Rules, error) {
	if err := errors.Join(errors.Join(b.errs...), err); err != nil {
		return Rules{}, err
	}
	if len(b.rules) >= maxRules {
		return Rules{}, errTooManyRules
	}
	return newRules(slices.Concat(b.rules, []Rule{{all: true, status: status}})), nil
}

func denyStatus(code int) (uint16, error) {
	if code = cmp.Or(code, http.StatusForbidden); !validCode(code) {
		return 0, fmt.Errorf("code %d: %w", code, errCode)
	}
	return uint16(code), nil
}

// clientPrefixes returns the blocks of a list that must hold addresses only.
func clientPrefixes(list allowlist.List) ([]netip.Prefix, error) {
	var prefixes []netip.Prefix
	for entry := range list.All() {
		if first, last := entry.Ports(); entry.Name() != "" || first > 1 || last < 65535 {
			return nil, fmt.Errorf("%s: a client is known by its address alone; list no name and no port", text.Quote(entry.String()))
		}
		// A range of IPv6 addresses can take over 200 blocks. Leave out the
		// IPv4-mapped ones: they hold no IPv6 client, and ParseRules would read them as IPv4.
		blocks := slices.DeleteFunc(entry.Prefixes(), func(p netip.Prefix) bool { return p.Addr().Is4In6() })
		if prefixes = append(prefixes, blocks...); len(prefixes) >= maxRules {
			return nil, errTooManyRules
		}
	}
	return prefixes, nil
}

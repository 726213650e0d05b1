package denycode

import (
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/addrmap"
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

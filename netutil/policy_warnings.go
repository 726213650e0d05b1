package netutil

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/internal/text"
)

// maxWarnings limits the result of Warnings for a policy of any size.
const maxWarnings = 100

// Warnings lists what is valid but cannot do what its author meant, each with
// its fix. It finds:
//
//   - a keyword of another tool, such as "private", which in Allow is a host name
//   - a scope whose name looks like a pattern, such as "team-*"
//   - listed names that the posture lets reach no address
//   - names below "localhost", which do not reach loopback
//   - an entry that Deny cancels entirely
//   - an address entry that is never used, such as 0.0.0.0
//
// After 100 warnings, a last one says how many more there are. Package
// policyfile logs the warnings of a file; for a Policy from flags, log them yourself.
func (p *Policy) Warnings() []string {
	w := warner{policy: p}
	scopes := p.distinctGrants()
	shared := p.portsOpenToListedNames()

	// A name in Allow may resolve to an address that only some scope is granted.
	all := slices.Clone(shared)
	for _, scope := range scopes {
		all = append(all, addressPorts(p.Scopes[scope])...)
	}
	w.checkGrant("allow", p.Scope(""), p.Allow, portset.New(all...), nil)

	if p.NamesWithin != nil {
		for e := range p.NamesWithin.All() {
			w.add("namesWithin", e, p.namesWithinWarning(e))
		}
	}
	for _, scope := range slices.Sorted(maps.Keys(p.Scopes)) {
		if strings.ContainsFunc(scope, isPatternOrSeparator) {
			w.addf("scope %s: a scope is matched by its exact name, not as a pattern or a list; write a grant for each scope, or use allow for all of them", text.Quote(scope))
		}
	}
	for _, scope := range scopes {
		grant := p.Scopes[scope]
		w.checkGrant("scope "+text.Quote(scope), p.Scope(scope), grant, shared, portset.New(addressPorts(grant)...))
	}
	if domain, ok := strings.CutPrefix(strings.ToLower(p.Cluster.Domain), "svc."); ok {
		w.addf("cluster.domain: %q makes a Service's full name x.ns.svc.svc.%s; you probably mean %[2]q", p.Cluster.Domain, domain)
	}
	return w.result()
}

// distinctGrants returns the sorted names of the scopes. If several share one List, as
// through a YAML alias, it returns only the first of them.
func (p *Policy) distinctGrants() []string {
	seen := map[allowlist.List]bool{}
	var scopes []string
	for _, scope := range slices.Sorted(maps.Keys(p.Scopes)) {
		if grant := p.Scopes[scope]; !seen[grant] {
			seen[grant] = true
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

func isPatternOrSeparator(r rune) bool {
	return strings.ContainsRune("*?[|,;", r) || unicode.IsSpace(r) || !unicode.IsGraphic(r)
}

// A warner gathers the warnings of one policy.
type warner struct {
	policy   *Policy
	warnings []string
	omitted  int
}

func (w *warner) addf(format string, args ...any) {
	if len(w.warnings) == maxWarnings {
		w.omitted++
		return
	}
	w.warnings = append(w.warnings, fmt.Sprintf(format, args...))
}

// add records a warning about an entry of the named list, unless it is "".
func (w *warner) add(list string, e allowlist.Entry, warning string) {
	if warning != "" {
		w.addf("%s: %q %s", list, e, warning)
	}
}

func (w *warner) result() []string {
	if w.omitted > 0 {
		return append(w.warnings, fmt.Sprintf("and %d more warnings", w.omitted))
	}
	return w.warnings
}

// checkGrant warns of the entries of Allow or of one scope. shared and own are the ports
// on which a listed name can reach some address: shared for the whole policy, and own for
// this scope alone.
func (w *warner) checkGrant(list string, s ScopedPolicy, entries allowlist.List, shared, own portset.Set) {
	for keyword, e := range entries.Keywords() {
		// A port marks the word as the name of a host, as in "metadata:8080".
		if first, _ := e.Ports(); first == 0 || e.Name() == "all" || e.Name() == "any" {
			w.add(list, e, "is read as a host name, not as a keyword; "+keywords[keyword].fix+"; if it is a host's name, write its full name")
		}
	}
	var unreachable []allowlist.Entry
	for e := range entries.All() {
		w.add(list, e, s.grantWarning(e))
		if e.Name() != "" && (e.Wildcard() || !isLocalhost(e.Name())) && !w.policy.listingOpens(e, shared, own) {
			unreachable = append(unreachable, e)
		}
	}
	if len(unreachable) == 0 {
		return
	}
	subject := fmt.Sprintf("%q", unreachable[0])
	if len(unreachable) > 1 {
		subject += fmt.Sprintf(" and %d more names", len(unreachable)-1)
	}
	if w.policy.NamesWithin != nil {
		w.addf("%s: listing %s opens nothing, because namesWithin has no address on the same ports; add the addresses to namesWithin, or remove that key", list, subject)
	} else {
		w.addf("%s: listing %s opens nothing, because the posture lets a listed name reach no address; set posture to AllowlistOnly or PublicOnly", list, subject)
	}
}

// listingOpens reports whether a name entry lets its names reach some address.
func (p *Policy) listingOpens(e allowlist.Entry, shared, own portset.Set) bool {
	if p.Posture == (Posture{}) && p.NamesWithin == nil {
		return false // any name reaches the address entries, whether it is listed or not
	}
	return shared.Overlaps(portsOf(e)) || own.Overlaps(portsOf(e))
}

// portsOpenToListedNames returns the ports on which a listed name reaches some
// address, leaving aside Deny and the scopes.
func (p *Policy) portsOpenToListedNames() portset.Set {
	const otherPort = 0 // it is never one of UnlistedPorts
	if p.NamesWithin == nil && p.Posture.Named != 0 || p.unlistedClasses(otherPort) != 0 {
		return portset.Set{portset.All}
	}
	spans := addressPorts(p.Allow)
	if p.NamesWithin != nil {
		spans = append(spans, addressPorts(*p.NamesWithin)...)
	}
	if p.Posture.Unlisted != 0 {
		for _, port := range p.UnlistedPorts {
			spans = append(spans, portset.One(port))
		}
	}
	return portset.New(spans...)
}

// grantWarning says what is wrong with an entry of Allow or of the scope, or returns "".
func (s *ScopedPolicy) grantWarning(e allowlist.Entry) string {
	if s.missesLoopback(e) {
		return `does not reach loopback, as only the name "localhost" does; allow 127.0.0.1 and ::1 as well, on the same ports`
	}
	return s.rules().unusedEntryWarning(e)
}

// missesLoopback reports an entry below "localhost" whose names reach neither 127.0.0.1 nor ::1.
func (s *ScopedPolicy) missesLoopback(e allowlist.Entry) bool {
	name := sampleName(e)
	if !strings.HasSuffix(name, ".localhost") {
		return false
	}
	port := portsOf(e).First
	for _, addr := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		if s.Decide(name, netip.AddrPortFrom(addr, port)).Allowed {
			return false
		}
	}
	return true
}

func (p *Policy) namesWithinWarning(e allowlist.Entry) string {
	if first, last := e.Range(); first == last && Classify(first) == Metadata {
		return "is a Metadata address, which namesWithin never opens; if that is intended, put it in allow"
	}
	return p.unusedEntryWarning(e)
}

// unusedEntryWarning says why an entry that should permit something never does, or returns "".
func (p *Policy) unusedEntryWarning(e allowlist.Entry) string {
	if denied := p.cancelledBy(e); !denied.IsZero() {
		return fmt.Sprintf("permits nothing, because deny always wins and covers all of it, starting with %q; remove the entry, or narrow deny", denied)
	}
	first, last := e.Range()
	if first != last || !first.IsValid() {
		return ""
	}
	if first.IsUnspecified() {
		return fmt.Sprintf("is one address, which is never permitted; for every address write %s/0", first)
	}
	if inner, _, translated := p.translate(first); translated {
		return fmt.Sprintf("never matches, because a NAT64 address is checked as the IPv4 address inside it; write %s instead, with the same ports", inner)
	}
	return ""
}

// sampleName returns a name that e matches, or "" for an address entry.
func sampleName(e allowlist.Entry) string {
	if e.Wildcard() {
		return "_." + e.Name()
	}
	return strings.Replace(e.Name(), "*", "_", 1)
}

func portsOf(e allowlist.Entry) portset.Range { return portset.Between(e.Ports()) }

// addressPorts returns the ports of each address entry of a list.
func addressPorts(list allowlist.List) (ports []portset.Range) {
	for e := range list.All() {
		if e.Name() == "" {
			ports = append(ports, portsOf(e))
		}
	}
	return ports
}

package netutil

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/localname"
	"github.com/dialfence/dialfence/internal/nat64"
)

var (
	// ErrDenied matches every refusal by a policy, with errors.Is. The error is a *[DeniedError].
	ErrDenied = failure.ErrDenied

	// ErrInvalidTarget matches a malformed host, port or URL, and a network other than TCP and UDP.
	ErrInvalidTarget = failure.ErrInvalidTarget
)

// A DeniedError is a refusal. Its text is for admins: it names the entry or
// class that decided and says what would permit the destination. It has only
// the host and port of a URL. Show tenants denycode.Describe instead.
type DeniedError struct {
	// Decision is the refusal. If several of a name's addresses were refused, it is the first.
	Decision Decision

	// Suggestion has the narrowest entries that would permit the destination if
	// they were added to Allow, as allowlist.Parse reads them. It is "" if there are none.
	Suggestion string

	advice string
	cause  error // from Options.Restrict
}

// Error returns the explanation for admins.
func (e *DeniedError) Error() string {
	s := fmt.Sprintf("%v: %s: %s", ErrDenied, e.Decision.destination(), e.Decision.cause())
	if e.cause != nil {
		s += ": " + e.cause.Error()
	}
	if e.advice != "" {
		s += "; " + e.advice
	}
	return s
}

// Is reports whether target is [ErrDenied].
func (e *DeniedError) Is(target error) bool { return target == ErrDenied }

// Unwrap returns the error of [Options.Restrict], if that refused.
func (e *DeniedError) Unwrap() error { return e.cause }

// refusal returns the error for d, or nil if d permits. rooted says that the
// name was written with a trailing dot.
func (s *ScopedPolicy) refusal(d Decision, rooted bool, cause error) error {
	if d.Allowed {
		return nil
	}
	e := &DeniedError{Decision: d, cause: cause}
	switch d.Reason {
	case ReasonInvalid, ReasonRestricted:
	case ReasonDenyListed:
		e.advice = s.rules().denyAdvice(&d)
	default:
		e.Suggestion, e.advice = s.suggest(&d, rooted)
		if advice := s.clusterAdvice(&d); advice != "" {
			e.advice += "; " + advice
		}
	}
	return e
}

// suggest finds the narrowest entries that would permit d, and puts them in a
// sentence. It prefers the name, since addresses change. The name keeps its
// trailing dot; without it, listing the name would send its lookup through the search list.
func (s *ScopedPolicy) suggest(d *Decision, rooted bool) (entries, advice string) {
	var nameEntry string // "" if listing the name is not an option
	if port := d.Addr.Port(); d.Host != "" && !s.listsName(d.Host, port) {
		entry := host.Target{Host: host.Host{Name: d.Host, Rooted: rooted}, Port: port}.String()
		if isValidEntry(entry) {
			nameEntry = entry
		} else if s.rules().Posture.ListedNamesOnly {
			return "", "a list takes this name for a mistyped address, so allow the address and dial that"
		}
	}
	if d.Addr.IsValid() {
		return s.suggestForAddress(d, nameEntry)
	}
	return s.suggestForName(d, nameEntry)
}

// suggestForName is suggest for a name that was refused before its lookup.
func (s *ScopedPolicy) suggestForName(d *Decision, nameEntry string) (entries, advice string) {
	p, port := s.rules(), d.Addr.Port()
	known := slices.DeleteFunc(slices.Clone(localname.Addrs(d.Host)), func(addr netip.Addr) bool {
		return s.Decide("", netip.AddrPortFrom(addr, port)).Reason == ReasonDenyListed
	})
	switch {
	case p.NamesWithin == nil && p.Posture.Named == 0 && s.listsName(d.Host, port):
		return "", "listing a name opens nothing while Posture.Named is empty, so choose a posture or allow the addresses that it resolves to"
	case known != nil && len(known) == 0:
		return "", "Deny covers its addresses and always wins, so only removing or narrowing that entry can permit it"
	case len(known) > 0 && (nameEntry == "" || !isLocalhost(d.Host)) && d.Reason == ReasonNoAddress:
		return adviseAllow(netip.AddrPortFrom(known[0], port).String())
	case nameEntry != "" && p.nameReachesAny(d.Host, port):
		return adviseAllow(nameEntry)
	case nameEntry != "" && p.Posture.ListedNamesOnly:
		return "", fmt.Sprintf("to permit it, allow %q and the addresses that it resolves to", nameEntry)
	}
	return "", "to permit it, allow the addresses that it resolves to, and see that Deny does not cover them"
}

// suggestForAddress is suggest for a refused address.
func (s *ScopedPolicy) suggestForAddress(d *Decision, nameEntry string) (entries, advice string) {
	p, addr := s.rules(), d.Addr
	if inner, _, translated := p.translate(addr.Addr()); translated {
		addr = netip.AddrPortFrom(inner, addr.Port())
	}
	switch {
	case nameEntry != "" && p.nameReaches(d.Host, addr, d.Class):
		entries, advice = adviseAllow(nameEntry)
		if !p.Posture.ListedNamesOnly {
			advice += " or " + strconv.Quote(addr.String())
		}
		return entries, advice
	case nameEntry != "" && p.Posture.ListedNamesOnly:
		return adviseAllow(nameEntry, addr.String())
	}
	entries, advice = adviseAllow(addr.String())
	if fakeAddrs.Contains(addr.Addr()) {
		advice += fmt.Sprintf(", or %q if a DNS proxy answers with fake addresses from that range", fakeAddrs)
	}
	return entries, advice
}

func adviseAllow(entries ...string) (list, advice string) {
	list = strings.Join(entries, ",")
	return list, "to permit it, allow " + strconv.Quote(list)
}

// isValidEntry reports whether a list accepts "name:port". It refuses a few
// names that can be dialed, such as 10.0.0.x.
func isValidEntry(target string) bool {
	_, err := allowlist.Parse(target)
	return err == nil
}

// clusterAdvice says how Policy.Cluster bears on a refusal, or returns "" if it does not.
func (s *ScopedPolicy) clusterAdvice(d *Decision) string {
	return cmp.Or(s.domainAdvice(d), s.rangesAdvice(d))
}

// fakeAddrs is where DNS proxies, such as those of VPN clients, take their answers from.
var fakeAddrs = netip.MustParsePrefix("198.18.0.0/15")

// denyAdvice says what would lift a refusal by Deny.
func (p *Policy) denyAdvice(d *Decision) string {
	const advice = "Deny always wins, so only removing or narrowing that entry can permit it"
	switch e := d.Entry; {
	case e.Name() == "" || strings.EqualFold(e.Name(), d.Host):
		return advice
	case !e.Wildcard() && !strings.Contains(e.Name(), "."):
		return "that word refuses a class of addresses, unless it ends with a dot; " + advice
	}
	if _, direct := p.Deny.LookupClusterHost(d.Host, p.denyDomain(), d.Addr.Port()); !direct {
		return fmt.Sprintf("in a pod, the DNS search list completes the name to that Service; if you mean a name outside the cluster, allow %q, with the dot", d.Host+".")
	}
	return advice
}

// domainAdvice notices a Service that is listed under the other spelling of its name.
func (s *ScopedPolicy) domainAdvice(d *Decision) string {
	if d.Host == "" || s.rules().Cluster.Domain != "" || s.listsName(d.Host, d.Addr.Port()) {
		return ""
	}
	_, domain, _ := strings.Cut(d.Host, ".svc.")
	domain = cmp.Or(domain, defaultDomain)
	short, full, ok := host.ServiceNames(d.Host, domain)
	if !ok || !s.listsName(short, d.Addr.Port()) && !s.listsName(full, d.Addr.Port()) {
		return ""
	}
	return fmt.Sprintf("the Service is listed under its other spelling, which counts if you set cluster.domain to %q", domain)
}

// rangesAdvice notices an address that Cluster.Ranges made Private, and a
// Reserved one that would be permitted if it did.
func (s *ScopedPolicy) rangesAdvice(d *Decision) string {
	p, addr, port := s.rules(), d.Addr.Addr(), d.Addr.Port()
	if d.Class == Private && Classify(addr) != Private && p.Cluster.Ranges.MatchAddr(d.Addr) {
		return "the address is Private because it is in cluster.ranges, or in this pod's own network if that is not set"
	}
	_, underNAT64 := nat64.Match(p.NAT64, addr)
	if d.Class != Reserved || !addr.IsGlobalUnicast() || underNAT64 || checkNoAliasBlock(netipx.IPRangeFrom(addr, addr)) != nil {
		return ""
	}
	const advice = "if the address belongs to your cluster or service mesh, add its range to cluster.ranges"
	namesReachPrivate := d.Host != "" && p.NamesWithin == nil && p.Posture.Named&Private != 0
	switch {
	case namesReachPrivate && s.listsName(d.Host, port), p.unlistedClasses(port)&Private != 0:
		return advice + " instead"
	case namesReachPrivate:
		return advice + " and allow only the name"
	}
	return ""
}

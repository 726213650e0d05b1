package netutil

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
)

var (
	// ErrDenied matches every refusal by a policy, with errors.Is. The error is a *[DeniedError].
	ErrDenied = errors.New("destination not allowed")

	// ErrInvalidTarget matches a malformed host, port or URL, and a network other than TCP and UDP.
	ErrInvalidTarget = errors.New("invalid destination")
)

// A DeniedError is a refusal. Its text is for admins: it names the entry or
// class that decided and says what would permit the destination. It has only
// the host and port of a URL. Show tenants denycode.Describe instead.
type DeniedError struct {
	// Decision is the refusal; of several refused answers, the first.
	Decision Decision

	// Suggestion is the least that, added to Allow, would permit the
	// destination, in the list language. It is "" if no entry is known to.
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
		e.advice = "Deny always wins, so only removing or narrowing that entry can permit it"
	default:
		e.Suggestion, e.advice = s.suggest(&d, rooted)
	}
	return e
}

// suggest finds the narrowest entries that would permit d. It prefers the name,
// which outlives an address. The name keeps its trailing dot, or listing it
// would send its lookup through the search list.
func (s *ScopedPolicy) suggest(d *Decision, rooted bool) (entries, advice string) {
	p, port := s.rules(), d.Addr.Port()
	allow := func(entries ...string) (string, string) {
		list := strings.Join(entries, ",")
		return list, "to permit it, allow " + strconv.Quote(list)
	}
	_, listed := p.listedName(s.grant, d.Host, port)
	canList := d.Host != "" && !listed
	name := host.Target{Host: host.Host{Name: d.Host, Rooted: rooted}, Port: port}.String()
	if canList && !isEntry(name) {
		if p.Posture.ListedNamesOnly {
			return "", "a list takes this name for a mistyped address, so allow the address and dial that"
		}
		canList = false
	}

	if !d.Addr.IsValid() {
		switch {
		case listed && p.NamesWithin == nil && p.Posture.Named == 0:
			return "", "listing a name opens nothing while Posture.Named is empty, so choose a posture or allow the addresses that it resolves to"
		case canList && p.nameReachesAny(d.Host, port):
			return allow(name)
		case canList && p.Posture.ListedNamesOnly:
			return "", fmt.Sprintf("to permit it, allow %q and the addresses that it resolves to", name)
		}
		return "", "to permit it, allow the addresses that it resolves to, and see that Deny does not cover them"
	}

	addr := d.Addr
	if inner, _, ok := p.translate(addr.Addr(), Classify(addr.Addr())); ok {
		addr = netip.AddrPortFrom(inner, port)
	}
	switch {
	case canList && p.nameReaches(d.Host, addr, d.Class):
		entries, advice = allow(name)
		if !p.Posture.ListedNamesOnly {
			advice += " or " + strconv.Quote(addr.String())
		}
		return entries, advice
	case canList && p.Posture.ListedNamesOnly:
		return allow(name, addr.String())
	}
	return allow(addr.String())
}

// isEntry reports whether a list accepts "name:port". It refuses a few that can be dialed, such as 10.0.0.x:80.
func isEntry(target string) bool {
	_, err := allowlist.Parse(target)
	return err == nil
}

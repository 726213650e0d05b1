package netutil

import (
	"fmt"

	"github.com/dialfence/dialfence/internal/failure"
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

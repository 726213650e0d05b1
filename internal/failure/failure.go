// Package failure decides what a tenant may be told about an error.
//
// The dialing packages mark their errors with a [Kind]. [KindOf] reads the
// marks, for denycode.Describe and for the redacted errors of netutil alike.
package failure

import (
	"errors"
	"net"
	"slices"
	"sync/atomic"
)

// These errors are declared here so that KindOf can recognize them. netutil and
// wsdial export and document them.
var (
	ErrDenied        = errors.New("destination not allowed")
	ErrInvalidTarget = errors.New("invalid destination")
	ErrRedirect      = errors.New("redirect not followed")
	ErrCredentials   = errors.New("credentials unavailable")
	ErrUnreachable   = errors.New("unreachable")
)

// A Kind is as much as a tenant may learn about an error.
type Kind uint8

// The kinds. denycode documents the reason that stands for each.
const (
	ConnectionFailed Kind = iota
	InvalidDestination
	CredentialUnavailable
	DestinationNotAllowed
	Unreachable
	HandshakeRejected
)

var messages = [...]string{
	ConnectionFailed:      "The connection failed. The operator's log has the cause.",
	InvalidDestination:    "The destination is not a valid host and port.",
	CredentialUnavailable: "The credential is not available for this destination. The operator's log has the cause.",
	DestinationNotAllowed: "The destination is not allowed. Check its spelling, or ask the administrator to permit it.",
	Unreachable:           "The destination could not be reached.",
	HandshakeRejected:     "The destination rejected the handshake.",
}

// Message returns the fixed text that a tenant reads.
func (k Kind) Message() string { return messages[k] }

// If returns k if a tenant may learn how the destination behaves, and ConnectionFailed otherwise.
func (k Kind) If(disclosable bool) Kind {
	if disclosable {
		return k
	}
	return ConnectionFailed
}

// KindOf returns the kind of err, however it is wrapped. Of several marks the outermost counts.
func KindOf(err error) Kind {
	switch {
	case isMalformedTarget(err):
		return InvalidDestination
	case errors.Is(err, ErrCredentials):
		return CredentialUnavailable
	case errors.Is(err, ErrDenied):
		return DestinationNotAllowed
	}
	if m, ok := errors.AsType[marked](err); ok {
		return m.kind()
	}
	// wsdial marks every ErrUnreachable that it returns. This one has no mark, so a user
	// made it, as in a test, and it reveals nothing about the network.
	return Unreachable.If(errors.Is(err, ErrUnreachable))
}

// isMalformedTarget reports whether the tenant's own target is malformed. A
// target in a redirect does not count. Neither does ErrInvalidTarget from a
// Restrict or Credentials hook, inside the error that reports that hook's failure.
func isMalformedTarget(err error) bool {
	return !errors.Is(err, ErrRedirect) && wrapsInvalidTarget(err)
}

func wrapsInvalidTarget(err error) bool {
	if e, ok := err.(interface{ Is(error) bool }); ok && (e.Is(ErrDenied) || e.Is(ErrCredentials)) {
		return false
	}
	switch e := err.(type) { //nolint:errorlint // this is the walk down the tree
	case interface{ Unwrap() error }:
		return wrapsInvalidTarget(e.Unwrap())
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(e.Unwrap(), wrapsInvalidTarget)
	}
	return errors.Is(err, ErrInvalidTarget)
}

// marked is an error that knows its Kind.
type marked interface {
	error
	marker
}

type marker interface{ kind() Kind }

var _, _ marker = Rejection{}, Outage{}

// Mark returns an error of the given kind with the text of err.
func Mark(kind Kind, err error) error { return &markedError{kind, err} }

// markedError is a net.Error, as the errors of net.Dialer are.
type markedError struct {
	mark Kind
	err  error
}

func (e *markedError) kind() Kind      { return e.mark }
func (e *markedError) Error() string   { return e.err.Error() }
func (e *markedError) Unwrap() error   { return e.err }
func (e *markedError) Timeout() bool   { return isTimeout(e.err) }
func (e *markedError) Temporary() bool { return isTemporary(e.err) }

func isTimeout(err error) bool {
	var e interface{ Timeout() bool }
	return errors.As(err, &e) && e.Timeout()
}

func isTemporary(err error) bool {
	var e interface{ Temporary() bool }
	return errors.As(err, &e) && e.Temporary()
}

// A Rejection marks the error type that embeds it. The zero Rejection, as in an
// error that a user builds, is HandshakeRejected.
type Rejection struct{ undisclosed bool }

// NewRejection returns the mark for a real destination.
func NewRejection(disclosable bool) Rejection { return Rejection{!disclosable} }

func (r Rejection) kind() Kind { return HandshakeRejected.If(!r.undisclosed) }

// An Outage is like a Rejection, for the kind Unreachable.
type Outage struct{ undisclosed bool }

// NewOutage returns the mark for a real destination.
func NewOutage(disclosable bool) Outage { return Outage{!disclosable} }

func (o Outage) kind() Kind { return Unreachable.If(!o.undisclosed) }

// A CredentialsError is ErrCredentials with its cause.
type CredentialsError struct{ Err error }

func (e *CredentialsError) Error() string { return ErrCredentials.Error() + ": " + e.Err.Error() }
func (e *CredentialsError) Unwrap() error { return e.Err }

// Is reports whether target is ErrCredentials.
func (e *CredentialsError) Is(target error) bool { return target == ErrCredentials }

// Redact returns an error that wraps err, and whose text is only the message of its Kind.
func Redact(err error) error {
	if _, done := err.(*redactedError); done || err == nil { //nolint:errorlint // a wrapper adds text of its own
		return err
	}
	return &redactedError{mark: KindOf(err), err: err}
}

// FirstReport reports whether the cause in a redacted error is yet to be logged, and
// records that it has been. The end of a connection that was closed here never is.
func FirstReport(err error) bool {
	r, ok := errors.AsType[*redactedError](err)
	if !ok {
		return false
	}
	if _, nested := errors.AsType[*redactedError](r.err); nested {
		return FirstReport(r.err)
	}
	return !errors.Is(r.err, net.ErrClosed) && !r.reported.Swap(true)
}

// Unredact returns the error that was first redacted, or err if none was.
func Unredact(err error) error {
	if r, ok := errors.AsType[*redactedError](err); ok {
		return Unredact(r.err)
	}
	return err
}

// A redactedError of kind DestinationNotAllowed behaves like any other refusal,
// even if it is a failed lookup, so that a client retries both alike.
type redactedError struct {
	mark     Kind
	err      error
	reported atomic.Bool
}

func (e *redactedError) Error() string   { return e.mark.Message() }
func (e *redactedError) Unwrap() error   { return e.err }
func (e *redactedError) Timeout() bool   { return !e.refusal() && isTimeout(e.err) }
func (e *redactedError) Temporary() bool { return !e.refusal() && isTemporary(e.err) }
func (e *redactedError) refusal() bool   { return e.mark == DestinationNotAllowed }

func (e *redactedError) Is(target error) bool { return target == ErrDenied && e.refusal() }

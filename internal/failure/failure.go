// Package failure decides what a tenant may be told about an error.
//
// The dialing packages mark their errors with a [Kind]. [KindOf] reads the
// marks, for denycode.Describe and for the redacted errors of netutil alike.
package failure

import (
	"errors"
	"slices"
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

package denycode

import (
	"errors"
	"time"

	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/netutil"
)

// An Outcome is what a tenant may read about a failed connection, in a status
// condition or an Event. Each field could tell a tenant something about the
// network, so there is exactly one Outcome for each reason.
type Outcome struct {
	Reason     string        // CamelCase, stable
	Message    string        // fixed text: no address, rule, Secret name or remote text
	RetryAfter time.Duration // 0: only a change to the resource can help
}

// The reasons of an [Outcome], in the order in which [Describe] tries them.
const (
	// ReasonInvalidDestination is a malformed target. It is not retried.
	ReasonInvalidDestination = "InvalidDestination"
	// ReasonCredentialUnavailable is any credential failure. Retry in 5 minutes.
	ReasonCredentialUnavailable = "CredentialUnavailable"
	// ReasonDestinationNotAllowed is any refusal. It is also an unlisted name that
	// fails to resolve, unless the posture permits every class, since a tenant
	// could otherwise learn which Services exist. Retry in 5 minutes.
	ReasonDestinationNotAllowed = "DestinationNotAllowed"
	// ReasonUnreachable is no answer from a destination that is listed or public at
	// every address tried, or a listed name that fails to resolve. Retry in 1 minute.
	ReasonUnreachable = "Unreachable"
	// ReasonHandshakeRejected is such a destination declining. Retry in 5 minutes.
	ReasonHandshakeRejected = "HandshakeRejected"
	// ReasonConnectionFailed is every other failure, and any unknown error. Retry in 1 minute.
	ReasonConnectionFailed = "ConnectionFailed"
)

var (
	invalidDestination    = Outcome{ReasonInvalidDestination, "The destination is not a valid host and port.", 0}
	credentialUnavailable = Outcome{ReasonCredentialUnavailable, "The credential is not available for this destination. The operator's log has the cause.", 5 * time.Minute}
	destinationNotAllowed = Outcome{ReasonDestinationNotAllowed, "The destination is not allowed. Check its spelling, or ask the administrator to permit it.", 5 * time.Minute}
	unreachable           = Outcome{ReasonUnreachable, "The destination could not be reached.", time.Minute}
	handshakeRejected     = Outcome{ReasonHandshakeRejected, "The destination rejected the handshake.", 5 * time.Minute}
	connectionFailed      = Outcome{ReasonConnectionFailed, "The connection failed. The operator's log has the cause.", time.Minute}
)

// Describe returns what a tenant may be told about an error from netutil or
// wsdial, however it is wrapped. nil gives the zero Outcome. Log the error
// itself for the admin.
func Describe(err error) Outcome {
	var kind failure.Kind
	if f, ok := errors.AsType[*failure.Error](err); ok {
		kind = f.Kind
	}
	switch {
	case err == nil:
		return Outcome{}
	case malformed(err):
		return invalidDestination
	case errors.Is(err, failure.ErrCredentials):
		return credentialUnavailable
	case errors.Is(err, netutil.ErrDenied) || kind == failure.AsRefusal:
		return destinationNotAllowed
	case kind == failure.Unreachable:
		return unreachable
	case kind == failure.HandshakeRejected:
		return handshakeRejected
	}
	return connectionFailed
}

// malformed reports whether the tenant's own target is malformed, and not one
// that a server redirected to, or that the source of the credentials or a Restrict hook was given.
func malformed(err error) bool {
	return errors.Is(err, netutil.ErrInvalidTarget) && !errors.Is(err, netutil.ErrRedirect) &&
		!malformedWithin[*failure.CredentialsError](err) && !malformedWithin[*netutil.DeniedError](err)
}

// malformedWithin reports whether err has an E that wraps a hook's ErrInvalidTarget.
func malformedWithin[E error](err error) bool {
	wrapper, ok := errors.AsType[E](err)
	return ok && errors.Is(wrapper, netutil.ErrInvalidTarget)
}

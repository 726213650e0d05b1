package denycode

import (
	"time"

	"github.com/dialfence/dialfence/internal/failure"
)

// An Outcome is what a tenant may read about a failed connection, in a status
// condition or an Event. Each field could tell a tenant something about the
// network, so there is exactly one Outcome for each reason.
//
// Package netutil/condition turns an Outcome into a metav1.Condition.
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
	// ReasonDestinationNotAllowed is any refusal. It is also the reason when an
	// unlisted name fails to resolve, so that a tenant cannot learn which Services
	// exist, unless the posture permits unlisted private addresses. Retry in 5 minutes.
	ReasonDestinationNotAllowed = "DestinationNotAllowed"
	// ReasonUnreachable is no usable answer, or a failed TLS handshake, where every
	// address tried is listed or Public. It is also the reason when a listed name
	// fails to resolve. Retry in 1 minute.
	ReasonUnreachable = "Unreachable"
	// ReasonHandshakeRejected is a listed or Public destination that answered and
	// declined. Retry in 5 minutes.
	ReasonHandshakeRejected = "HandshakeRejected"
	// ReasonConnectionFailed is every other failure, and any unknown error. Retry in 1 minute.
	ReasonConnectionFailed = "ConnectionFailed"
)

var outcomeOfKind = [...]Outcome{
	failure.InvalidDestination:    {Reason: ReasonInvalidDestination},
	failure.CredentialUnavailable: {Reason: ReasonCredentialUnavailable, RetryAfter: 5 * time.Minute},
	failure.DestinationNotAllowed: {Reason: ReasonDestinationNotAllowed, RetryAfter: 5 * time.Minute},
	failure.Unreachable:           {Reason: ReasonUnreachable, RetryAfter: time.Minute},
	failure.HandshakeRejected:     {Reason: ReasonHandshakeRejected, RetryAfter: 5 * time.Minute},
	failure.ConnectionFailed:      {Reason: ReasonConnectionFailed, RetryAfter: time.Minute},
}

// Describe returns what a tenant may be told about an error from netutil or
// wsdial, however it is wrapped. nil gives the zero Outcome. Log the error
// itself for the admin.
//
// For a protocol of your own, mark its errors with netutil.MarkUnreachable and
// netutil.MarkRejected. A test can pass wsdial.ErrUnreachable, wsdial.ErrCredentials or a
// wsdial.HandshakeError that it builds; they are treated as errors of a listed
// destination.
func Describe(err error) Outcome {
	if err == nil {
		return Outcome{}
	}
	kind := failure.KindOf(err)
	outcome := outcomeOfKind[kind]
	outcome.Message = kind.Message()
	return outcome
}

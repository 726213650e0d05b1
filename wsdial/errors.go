package wsdial

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/text"
)

var (
	// ErrCredentials matches every failure of [Options.Credentials], and
	// credentials that cannot be used. There was no lookup and no connection.
	ErrCredentials = failure.ErrCredentials

	// ErrInvalidHeader matches an [Options.Header] or [Options.Subprotocols] that
	// HTTP cannot carry. There was no credential read, no lookup and no connection.
	ErrInvalidHeader = errors.New("invalid handshake header")

	// ErrUnreachable matches a failure that may be temporary, before any message was
	// sent: of the lookup, the connection or TLS, a timeout, or a [StatusError].
	ErrUnreachable = failure.ErrUnreachable

	// ErrMessageTooLarge matches both [ErrRequestTooLarge] and [ErrReplyTooLarge].
	ErrMessageTooLarge = errors.New("message too large")

	// ErrRequestTooLarge matches a request over [Options.MaxMessage]. It was not sent.
	ErrRequestTooLarge = fmt.Errorf("%w to send", ErrMessageTooLarge)

	// ErrReplyTooLarge matches a reply over [Options.MaxMessage]. The request did
	// arrive, so sending it again may make the server act twice.
	ErrReplyTooLarge = fmt.Errorf("%w to read", ErrMessageTooLarge)

	// ErrUnanswered matches a request that was sent, or may have been, and got no
	// reply. The server may have acted on it, so repeating it may act twice.
	ErrUnanswered = errors.New("sent but unanswered")
)

// A HandshakeError says that the server answered, and did not upgrade to WebSocket.
type HandshakeError struct {
	// StatusCode is the status of the response: 101 for a faulty upgrade, and 0
	// if the response was not HTTP.
	StatusCode int

	cause error
	rejection
}

// These marks tell denycode.Describe what a tenant may learn about an error.
type (
	rejection = failure.Rejection
	outage    = failure.Outage
)

// Error names the status. It has nothing of the response's body.
func (e *HandshakeError) Error() string {
	if e.cause != nil {
		return "handshake rejected: " + e.cause.Error()
	}
	return "handshake rejected: " + statusText(e.StatusCode)
}

// A StatusError says that the server answered the handshake with 408, 429 or a
// 5xx status, so a later attempt may succeed. It comes with [ErrUnreachable].
type StatusError struct {
	StatusCode int

	// RetryAfter is the wait that the Retry-After header asks for, or 0. The server
	// chose it, so cap it, and do not show it to a tenant.
	RetryAfter time.Duration

	outage
}

// Error names the status. It has nothing of the response's body.
func (e *StatusError) Error() string { return statusText(e.StatusCode) }

// Is reports whether target is [ErrUnreachable].
func (e *StatusError) Is(target error) bool { return target == ErrUnreachable }

func statusText(code int) string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s", code, http.StatusText(code)))
}

// remoteError makes the text of an error that may quote the server safe to log.
type remoteError struct{ err error }

func (e remoteError) Error() string { return text.Safe(e.err.Error(), 400) }
func (e remoteError) Unwrap() error { return e.err }

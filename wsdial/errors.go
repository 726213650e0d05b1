package wsdial

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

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

	// ErrUnreachable matches a failure that may pass, before any message was sent:
	// of the lookup, the connection or TLS, a timeout, or the status 5xx, 408 or 429.
	ErrUnreachable = errors.New("unreachable")

	// ErrMessageTooLarge matches a request or a reply over [Options.MaxMessage].
	// Such a request is not sent. Such a reply means that the request arrived.
	ErrMessageTooLarge = errors.New("message too large")

	// ErrUnanswered matches a request that was sent, or may have been, and got no
	// reply. The server may have acted on it, so repeating it may act twice.
	ErrUnanswered = errors.New("sent but unanswered")
)

// A HandshakeError says that the server answered, and did not upgrade to WebSocket.
type HandshakeError struct {
	// StatusCode is the status of the answer: 101 for a faulty upgrade, and 0
	// if the answer was not HTTP.
	StatusCode int

	cause error
}

// Error names the status. It has nothing of the answer's body.
func (e *HandshakeError) Error() string {
	if e.cause != nil {
		return "handshake rejected: " + e.cause.Error()
	}
	return "handshake rejected: " + statusText(e.StatusCode)
}

func statusText(code int) string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s", code, http.StatusText(code)))
}

// remoteError is an error whose text may quote the server.
type remoteError struct{ err error }

func (e remoteError) Error() string { return text.Safe(e.err.Error(), 400) }
func (e remoteError) Unwrap() error { return e.err }

// Package failure carries from the dialing packages to denycode how much a
// tenant may learn about an error.
package failure

import (
	"errors"
	"net"
)

// ErrCredentials marks every failure to obtain or use credentials.
var ErrCredentials = errors.New("credentials unavailable")

// A CredentialsError is ErrCredentials with its cause.
type CredentialsError struct{ Err error }

func (e *CredentialsError) Error() string   { return ErrCredentials.Error() + ": " + e.Err.Error() }
func (e *CredentialsError) Unwrap() []error { return []error{ErrCredentials, e.Err} }

// A Kind is what a tenant may be told.
type Kind uint8

const (
	// Opaque says only that the connection failed.
	Opaque Kind = iota
	// AsRefusal must look like a refusal, or it would show which names exist.
	AsRefusal
	// Unreachable says that the destination did not answer.
	Unreachable
	// HandshakeRejected says that the destination answered and declined.
	HandshakeRejected
)

// If returns k if the destination is one that a tenant may learn about, and Opaque otherwise.
func (k Kind) If(disclosable bool) Kind {
	if disclosable {
		return k
	}
	return Opaque
}

// An Error adds a Kind to an error, and keeps its text.
type Error struct {
	Kind Kind
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Timeout makes an Error a net.Error, as the errors of net.Dialer are.
func (e *Error) Timeout() bool {
	var timeout interface{ Timeout() bool }
	return errors.As(e.Err, &timeout) && timeout.Timeout()
}

// Temporary completes net.Error.
func (e *Error) Temporary() bool {
	var temporary interface{ Temporary() bool }
	return errors.As(e.Err, &temporary) && temporary.Temporary()
}

// A Mark is embedded in a connection to record whether every address tried for
// it was listed or public.
type Mark struct{ Disclosable bool }

func (m Mark) disclosable() bool { return m.Disclosable }

// Disclosable reports whether a tenant may learn how the peer of conn behaved.
func Disclosable(conn net.Conn) bool {
	m, ok := conn.(interface{ disclosable() bool })
	return ok && m.disclosable()
}

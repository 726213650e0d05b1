package failure

import "errors"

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

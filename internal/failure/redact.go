package failure

import "errors"

// Redact returns an error that wraps err, and whose text is only the message of its Kind.
func Redact(err error) error {
	if _, done := err.(*redactedError); done || err == nil { //nolint:errorlint // a wrapper adds text of its own
		return err
	}
	return &redactedError{KindOf(err), err}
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
	mark Kind
	err  error
}

func (e *redactedError) Error() string   { return e.mark.Message() }
func (e *redactedError) Unwrap() error   { return e.err }
func (e *redactedError) Timeout() bool   { return !e.refusal() && isTimeout(e.err) }
func (e *redactedError) Temporary() bool { return !e.refusal() && isTemporary(e.err) }
func (e *redactedError) refusal() bool   { return e.mark == DestinationNotAllowed }

func (e *redactedError) Is(target error) bool { return target == ErrDenied && e.refusal() }

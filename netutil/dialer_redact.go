package netutil

import "github.com/dialfence/dialfence/internal/failure"

// Redact applies [Options.RedactErrors] to an error of your own, such as that of
// a client library which used one of d's connections. Without that option, and
// for nil, it returns err itself.
func (d *Dialer) Redact(err error) error {
	if d.validate() != nil || !d.shared.opts.RedactErrors {
		return err
	}
	return failure.Redact(err)
}

// Unredact returns the cause inside an error that [Options.RedactErrors] has
// redacted, with its full text for the admin's log. The text of any wrappers
// around the redacted error is left out. It returns any other error unchanged.
func Unredact(err error) error { return failure.Unredact(err) }

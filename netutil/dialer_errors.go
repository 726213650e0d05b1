package netutil

import (
	"errors"
	"fmt"
	"net"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/text"
)

// Redact applies [Options.RedactErrors] to an error of your own, such as that of
// a client library which used one of d's connections. Without that option, and
// for nil, it returns err itself.
func (d *Dialer) Redact(err error) error {
	if d.validate() != nil || !d.shared.opts.RedactErrors {
		return err
	}
	redacted := failure.Redact(err)
	if report := d.shared.opts.OnRedact; report != nil && failure.FirstReport(redacted) {
		report(d.scope, Unredact(redacted))
	}
	return redacted
}

// Unredact returns the cause inside an error that [Options.RedactErrors] has
// redacted, with its full text for the admin's log. The text of any wrappers
// around the redacted error is left out. It returns any other error unchanged.
func Unredact(err error) error { return failure.Unredact(err) }

// MarkUnreachable tells denycode.Describe that err means that the peer of conn
// gave no usable answer, as after a timeout or a failed TLS handshake. Use it
// for a protocol that you speak yourself on a Dialer's connection.
//
// Describe reports Unreachable only if a tenant may know: every address that the
// dial tried must be listed or Public. Otherwise, and if conn is not from a
// Dialer, it reports ConnectionFailed. conn may be closed, and wrapped as for [Destinations].
//
// The result wraps err, and has its text unless the Dialer has
// [Options.RedactErrors]. For a nil err it is nil.
func MarkUnreachable(conn net.Conn, err error) error { return mark(conn, failure.Unreachable, err) }

// MarkRejected is [MarkUnreachable] for a peer that answered and declined, as
// for a wrong password. Describe then reports HandshakeRejected.
func MarkRejected(conn net.Conn, err error) error { return mark(conn, failure.HandshakeRejected, err) }

func mark(conn net.Conn, kind failure.Kind, err error) error {
	if err == nil {
		return nil
	}
	entry := conntrack.Find(conn)
	if entry == nil {
		return failure.Mark(failure.ConnectionFailed, err)
	}
	return entry.Redactor.Redact(failure.Mark(kind.If(entry.Disclosable), withRevocation(conn, err)))
}

// withRevocation adds the refusal to err if a change of policy has closed conn,
// which may be nil. Client libraries often report only a consequence of that.
func withRevocation(conn net.Conn, err error) error {
	if entry := conntrack.Find(conn); entry != nil && !errors.Is(err, ErrDenied) {
		if revoked := entry.RevokedError(); revoked != nil {
			return fmt.Errorf("%w: %w", err, revoked)
		}
	}
	return err
}

// SafeText makes text from a remote server safe for a log line or an Event: at
// most limit bytes of valid UTF-8 on one line. White space becomes a plain
// space, and each invalid, control or invisible character becomes U+FFFD. Text
// that was cut ends in "...".
//
// The result still says what the server said, so do not show it to tenants.
func SafeText(s string, limit int) string { return text.Safe(s, limit) }

package netutil

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/failure"
)

// A Destination is a host and the address that was checked for it. Its fields
// are the arguments of [Dialer.Decide] and [Dialer.CheckAddr].
type Destination struct {
	// Host is the name, in lower-case ASCII without a trailing dot, or "" for an address given literally.
	Host string
	// Addr has only the port if a proxy resolved the name.
	Addr netip.AddrPort
}

// Destinations returns what a Dialer checked when it opened conn. Unlike
// conn.RemoteAddr, that is the target even if the connection goes through a
// proxy. There is one Destination, except under [InsecureProxySendName], where
// the proxy may have picked any address of the name.
//
// conn may be inside a *tls.Conn, or any other wrapper with a NetConn method.
// For a connection that is not from a Dialer, the result is nil.
func Destinations(conn net.Conn) []Destination {
	entry := conntrack.Find(conn)
	if entry == nil {
		return nil
	}
	destinations := make([]Destination, len(entry.Destinations))
	for i, dest := range entry.Destinations {
		destinations[i] = Destination{Host: dest.Name, Addr: dest.Addr}
	}
	return destinations
}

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
	err = failure.Mark(kind.If(entry.Disclosable), withRevocation(conn, err))
	if entry.Redact {
		return failure.Redact(err)
	}
	return err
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

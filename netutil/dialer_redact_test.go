package netutil_test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
)

func redactErrors(o *netutil.Options) { o.RedactErrors = true }

// requireRedacted checks that err has only the message for reason, and keeps its cause.
func requireRedacted(t *testing.T, err error, reason string) {
	t.Helper()
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	outcome := denycode.Describe(err)
	require.Equal(t, reason, outcome.Reason, netutil.Unredact(err))
	require.EqualError(t, err, outcome.Message)
	require.Equal(t, reason == denycode.ReasonDestinationNotAllowed, errors.Is(err, netutil.ErrDenied))
	require.NotContains(t, netutil.Unredact(err).Error(), outcome.Message)
}

func TestRedactedErrorsOfChecksAndDials(t *testing.T) {
	s := newSite(t, policy(t, `posture: PublicOnly, allow: "a.test gone.test"`), redactErrors)
	s.dns.Fail("slow.test", &net.DNSError{Err: "i/o timeout", IsTimeout: true, IsTemporary: true})
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	for target, reason := range map[string]string{
		"127.1:1":        denycode.ReasonInvalidDestination,
		"10.0.0.1:1":     denycode.ReasonDestinationNotAllowed,
		"b.test:1":       denycode.ReasonDestinationNotAllowed,
		"missing.test:1": denycode.ReasonDestinationNotAllowed,
		"slow.test:1":    denycode.ReasonDestinationNotAllowed,
		"gone.test:1":    denycode.ReasonUnreachable,
		"a.test:1":       denycode.ReasonUnreachable,
	} {
		for _, err := range []error{
			dialErr(t, s.Dialer, target),
			errorOf(s.TLSDialFunc(nil)(t.Context(), "tcp", target)),
			errorOf(get(c, "http://"+target)),
			errorOf(get(clientOf(t, s.Transport(nil)), "https://"+strings.Replace(target, "127.1", "[::1%25lo]", 1))),
		} {
			requireRedacted(t, err, reason)
			var netErr net.Error
			require.ErrorAs(t, err, &netErr)
			require.False(t, netErr.Timeout(), target)
		}
	}

	ctx, private := t.Context(), addrPort("10.0.0.1:1")
	for _, err := range []error{
		s.Check(ctx, "10.0.0.1:1"), s.CheckURL(ctx, "http://10.0.0.1"), s.CheckAnyURL(ctx, "oci://10.0.0.1", nil), s.CheckAddr(ctx, "", private),
		errorOf(s.Resolve(ctx, "tcp", "b.test:1")), errorOf(s.Explain(ctx, "tcp", "b.test:1")), errorOf(s.DialAddrs(ctx, "tcp", "", []netip.AddrPort{private})),
	} {
		requireRedacted(t, err, denycode.ReasonDestinationNotAllowed)
		var denied *netutil.DeniedError
		require.ErrorAs(t, err, &denied)
		require.Contains(t, denied.Error(), "10.0.0.1")
	}
	var notFound *net.DNSError
	require.ErrorAs(t, dialErr(t, s.Dialer, "missing.test:1"), &notFound)
	requireRedacted(t, errorOf(s.Via("ftp://proxy", nil)), denycode.ReasonInvalidDestination)
	require.NoError(t, s.Check(ctx, "a.test:1"))
}

func TestRedactedErrorsOfAConnection(t *testing.T) {
	server := serveEcho(t, listen(t, "127.0.0.1:0"))
	d := newDialer(t, allowOnly(server.addr), &netutil.Options{RedactErrors: true})
	conn := mustDial(t, d, server.addr)

	require.NoError(t, conn.SetReadDeadline(time.Unix(1, 0)))
	_, err := conn.Read(make([]byte, 1))
	requireRedacted(t, err, denycode.ReasonConnectionFailed)
	require.True(t, os.IsTimeout(err))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	require.NoError(t, conn.SetReadDeadline(time.Time{}))
	require.NoError(t, conn.(interface{ CloseWrite() error }).CloseWrite())
	_, err = conn.Read(make([]byte, 1))
	require.Same(t, io.EOF, err)
	requireRedacted(t, netutil.MarkRejected(conn, errors.New("wrong password")), denycode.ReasonHandshakeRejected)

	require.NoError(t, d.SetPolicy(netutil.Policy{}))
	requireRedacted(t, ping(conn), denycode.ReasonDestinationNotAllowed)
	requireRedacted(t, conn.Close(), denycode.ReasonDestinationNotAllowed)
}

func TestRedactedErrorsOfAClient(t *testing.T) {
	s := newSite(t, allowOnly("*.test"), redactErrors)
	s.dns.Set("c.test", "10.0.0.1")
	c := s.client(t, s.Dialer, netutil.ClientOptions{MaxResponseBytes: 10})
	for url, reason := range map[string]string{
		"https://c.test":                   denycode.ReasonUnreachable,
		"https://a.test:80":                denycode.ReasonUnreachable,
		"http://a.test/hops/11":            denycode.ReasonConnectionFailed,
		"http://a.test/gzip/11":            denycode.ReasonConnectionFailed,
		"http://a.test/to?http://%zz":      denycode.ReasonConnectionFailed,
		"http://a.test/to?http://10.0.0.1": denycode.ReasonDestinationNotAllowed,
		"ftp://a.test":                     denycode.ReasonInvalidDestination,
	} {
		requireRedacted(t, errorOf(get(c, url)), reason)
	}
}

func TestRedactIsOffByDefault(t *testing.T) {
	err := errors.New("dial tcp 10.0.0.1:1")
	require.Same(t, err, newLab(t, netutil.Policy{}).Redact(err))
	require.Same(t, err, netutil.Unredact(err))
	require.Same(t, err, netutil.Unredact(newLab(t, netutil.Policy{}, redactErrors).Redact(err)))
}

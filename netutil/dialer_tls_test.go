package netutil_test

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestTLSDialFunc(t *testing.T) {
	s := newSite(t, allowOnly("a.test c.test"))
	s.dns.Set("c.test", "10.0.0.1")
	dial := s.TLSDialFunc(s.ca.ClientConfig())
	conn, err := dial(t.Context(), "tcp", "A.test.:443")
	require.NoError(t, err)
	require.Equal(t, "a.test", conn.(*tls.Conn).ConnectionState().ServerName)
	conn.Close()

	_, err = dial(t.Context(), "tcp", "b.test:443")
	require.ErrorIs(t, err, netutil.ErrDenied)
	var badCertificate *tls.CertificateVerificationError
	_, err = dial(t.Context(), "tcp", "c.test:443")
	require.ErrorAs(t, err, &badCertificate)
	_, err = s.TLSDialFunc(nil)(t.Context(), "tcp", "a.test:443")
	require.ErrorAs(t, err, &badCertificate)
	eventually(t, func() bool { return s.conns.Load() == 0 })
}

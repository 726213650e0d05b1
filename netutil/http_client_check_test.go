package netutil_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestHTTPSOnly(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{HTTPSOnly: true})
	for _, url := range []string{"http://a.test/?hunter2", "https://a.test/to?http://a.test/?hunter2"} {
		_, err := get(c, url)
		var denied *netutil.DeniedError
		require.ErrorAs(t, err, &denied)
		require.Contains(t, denied.Error(), "HTTPSOnly")
		require.NotContains(t, denied.Error(), "hunter2")
	}
	require.Equal(t, []string{"10.0.0.1:443"}, s.net.Attempts())
	require.Equal(t, []string{"restricted", "name_listed", "restricted"}, reasonsOf(s.observed()))
}

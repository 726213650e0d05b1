package netutil_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestExplainReportsWhatADialWould(t *testing.T) {
	l := newLab(t, allowOnly("gnb.svc gone.svc"), refusePort(25))
	l.dns.Set("gnb.svc", "169.254.169.254", "10.0.0.1")
	l.echo(t, "10.0.0.1:1")
	for target, want := range map[string][]string{
		"gnb.svc:1":   {"metadata", "name_listed"},
		"gnb.svc:25":  {"metadata", "restricted"},
		"other.svc:1": {"name_not_listed"},
		"gone.svc:1":  nil,
		"127.1:1":     nil,
	} {
		observed, attempts := len(l.observed()), len(l.net.Attempts())
		decisions, explainErr := l.Explain(t.Context(), "tcp", target)
		require.Equal(t, want, reasonsOf(decisions), target)
		require.Len(t, l.observed(), observed)
		require.Len(t, l.net.Attempts(), attempts)

		conn, err := l.DialContext(t.Context(), "tcp", target)
		if err == nil {
			conn.Close()
		}
		require.Equal(t, fmt.Sprint(err), fmt.Sprint(explainErr))
		require.Equal(t, want, reasonsOf(l.observed()[observed:]))
	}
}

func TestResolveIgnoresTheProxyMode(t *testing.T) {
	l := newLab(t, allowOnly("gnb.svc"), withProxy(netutil.Proxy{URL: proxyAddr, Mode: netutil.InsecureProxyResolves}))
	l.dns.Set("gnb.svc", "169.254.169.254", "10.0.0.1")
	addrs, err := l.Resolve(t.Context(), "tcp", "gnb.svc:1")
	require.NoError(t, err)
	require.Equal(t, []netip.AddrPort{addrPort("10.0.0.1:1")}, addrs)

	decisions, err := l.Explain(t.Context(), "tcp", "gnb.svc:1")
	require.NoError(t, err)
	require.Equal(t, []string{"unresolved"}, reasonsOf(decisions))
}

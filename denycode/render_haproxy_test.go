package denycode_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
)

// Real HAProxy runs the output in test/interop/proxies.
func TestHAProxyRefusesWhatItCannotExpress(t *testing.T) {
	for want, opts := range map[string]denycode.FilterOptions{
		"Forwarded header":   {TrustedHops: 1, UseForwarded: true},
		"Unix socket":        {TrustUnixSocket: true},
		"more than 10":       {TrustedHops: 11},
		"digits and hyphens": {TrustedProxies: useForwarded.TrustedProxies, ClientHeader: "a'#"},
	} {
		_, err := denycode.Rules{}.HAProxy("x", &opts)
		require.ErrorContains(t, err, want)
	}
	_, err := denycode.Rules{}.HAProxy("x if TRUE", nil)
	require.ErrorContains(t, err, `id "x if TRUE"`)
}

package netutil_test

import (
	"fmt"
	"log"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

func TestParseTarget(t *testing.T) {
	target, err := netutil.ParseTarget("Bücher.Example.:443")
	require.NoError(t, err)
	require.Equal(t, netutil.Target{Host: netutil.Host{Name: "xn--bcher-kva.example", Rooted: true}, Port: 443}, target)
	require.Equal(t, "xn--bcher-kva.example.:443", target.String())
	require.Equal(t, "xn--bcher-kva.example", target.Host.String())

	h, err := netutil.ParseHost("::ffff:10.0.0.1")
	require.NoError(t, err)
	require.Equal(t, netutil.Host{Addr: netip.MustParseAddr("10.0.0.1")}, h)

	for _, bad := range []string{"", "127.1", "127.1:80", "a.example:0", "user:hunter2@a.example:80"} {
		_, targetErr := netutil.ParseTarget(bad)
		_, hostErr := netutil.ParseHost(bad)
		for _, err := range []error{targetErr, hostErr} {
			require.ErrorIs(t, err, netutil.ErrInvalidTarget, bad)
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestParseURLTarget(t *testing.T) {
	opts := &netutil.URLOptions{AllowUserInfo: true, DefaultPorts: map[string]uint16{"gnb": 8001, "redis": 7000}}
	for url, want := range map[string]string{
		"oci://ghcr.io/org/chart:1.0":        "ghcr.io:443",
		"oci://ghcr.io/org/chart@sha256:abc": "ghcr.io:443",
		"ssh://git@GitHub.com/org/repo.git":  "github.com:22",
		"AMQPS://user:hunter2@mq.svc./vhost": "mq.svc.:5671",
		"nats://[::1]":                       "[::1]:4222",
		"other://a.example:9":                "a.example:9",
		"gnb://a.example":                    "a.example:8001",
		"redis://a.example/0":                "a.example:7000",
	} {
		target, err := netutil.ParseURLTarget(url, opts)
		require.NoError(t, err, url)
		require.Equal(t, want, target.String())
	}

	for url, want := range map[string]string{
		"other://a.example/?hunter2":           "no default port",
		"file:///etc/hunter2":                  "no host",
		"mailto:hunter2@a.example":             "no host",
		"//a.example:80/hunter2":               "no scheme",
		"a.example/hunter2":                    "no scheme",
		"git@github.com:org/hunter2":           "write ssh://",
		"nats://a.example:1,b.example:2":       "several hosts",
		"ssh://hunter2@a.example@b.example/":   "more than one @",
		"amqp://user:hunter2 x@a.example/":     "escaped",
		"amqp://user:hunter2/x@a.example/":     "port must be",
		"ssh://-oProxyCommand=hunter2/org/git": "character",
	} {
		_, err := netutil.ParseURLTarget(url, opts)
		require.ErrorIs(t, err, netutil.ErrInvalidTarget, url)
		require.ErrorContains(t, err, want, url)
		require.NotContains(t, err.Error(), "hunter2")
	}

	_, err := netutil.ParseURLTarget("ssh://git@github.com/org/repo", nil)
	require.ErrorContains(t, err, "user info")
}

func ExampleParseURLTarget() {
	policy := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("github.com:22")}

	target, err := netutil.ParseURLTarget("ssh://git@github.com/org/repo", &netutil.URLOptions{AllowUserInfo: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(target, policy.Check(target.String()))
	// Output: github.com:22 <nil>
}

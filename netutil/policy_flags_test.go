package netutil_test

import (
	"flag"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestBindFlags(t *testing.T) {
	fetch, push := netutil.Policy{Posture: netutil.PublicOnly(), Deny: list("built.in")}, netutil.Policy{}
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fetch.BindFlags(fs, "fetch")
	push.BindFlags(fs, "push-")
	pfs := pflag.NewFlagSet("", pflag.ContinueOnError)
	pfs.AddGoFlagSet(fs)
	require.NoError(t, pfs.Parse([]string{
		"--fetch-deny=a", "--fetch-unlisted-ports=80, 443", "--fetch-nat64=64:ff9b:1::/48", "--fetch-names-within=", "--fetch-scope=",
		"--push-posture=allowlist-only", "--push-allow=b", "--push-allow=c", "--push-names-within=10.0.0.0/8",
		"--push-scope=team=d,e", "--push-scope=team=f",
	}))
	require.Empty(t, cmp.Diff(policy(t, `posture: PublicOnly, deny: a built.in, unlistedPorts: [80, 443], nat64: "64:ff9b:1::/48"`), fetch, samePolicy))
	require.Empty(t, cmp.Diff(policy(t, `posture: AllowlistOnly, allow: b c, namesWithin: 10.0.0.0/8, scopes: {team: d e f}`), push, samePolicy))
	require.Equal(t, "PublicOnly", fs.Lookup("fetch-posture").DefValue)

	require.NoError(t, fs.Set("push-posture", `{"unlisted": "Private"}`))
	require.NoError(t, fs.Set("push-posture", fs.Lookup("push-posture").Value.String()))
	require.Equal(t, netutil.Posture{Unlisted: netutil.Private}, push.Posture)
}

func TestBadFlags(t *testing.T) {
	for arg, want := range map[string]string{
		"-posture=open":        "not a posture",
		"-posture=":            "not a posture",
		"-deny=10.0.0.1/8":     "host bits",
		"-names-within=a":      "addresses only",
		"-unlisted-ports=80,0": "1 to 65535",
		"-nat64=64:ff9b::":     "IPv6 prefix",
		"-deny=a # ours, b\n":  "into a comment",
		"-scope=a=b #c":        "into a comment",
		"-scope=gnb.svc":       "name=list",
	} {
		var p netutil.Policy
		fs := flag.NewFlagSet("", flag.ContinueOnError)
		fs.SetOutput(io.Discard)
		p.BindFlags(fs, "")
		require.ErrorContains(t, fs.Parse([]string{arg}), want)
		require.Zero(t, p)
	}
}

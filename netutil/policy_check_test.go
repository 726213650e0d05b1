package netutil_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestCheck(t *testing.T) {
	// Each case is "target reason", where "ok" is not ruled out.
	for doc, cases := range map[string][]string{
		`posture: {}`:                              {"a.example:80 name_not_listed", "8.8.8.8:80 class"},
		`posture: {}, allow: a.example`:            {"a.example:80 no_address"},
		`posture: {}, allow: localhost`:            {"localhost:80 ok"},
		`posture: {}, allow: "10.0.0.0/8:80"`:      {"a.example:80 ok", "a.example:81 name_not_listed"},
		`posture: PublicOnly, deny: a.example`:     {"A.example.:80 deny_listed", "b.example:80 ok", "10.0.0.1:80 class"},
		`posture: PublicOnly, unlistedPorts: 443`:  {"a.example:443 ok", "a.example:80 port"},
		`posture: PublicOnly`:                      {"localhost:9000 no_address", "a.LOCALHOST.:1 no_address", "ip6-localhost:1 no_address", "metadata.google.internal:80 no_address"},
		`posture: PublicOnly, allow: "[::1]:80"`:   {"localhost:80 ok", "localhost:81 no_address"},
		`posture: PublicOnly, deny: external`:      {"a.example:80 no_address"},
		`posture: Unrestricted, deny: loopback`:    {"localhost:80 no_address", "metadata.google.internal:80 ok"},
		`posture: AllowlistOnly, allow: 0.0.0.0/0`: {"a.example:80 name_not_listed", "10.0.0.1:80 ok"},

		`posture: AllowlistOnly, allow: a.example, namesWithin: "10.0.0.0/8:80"`:         {"a.example:80 ok", "a.example:81 no_address"},
		`posture: Unrestricted, deny: "0.0.0.0/0:25 [::/0]:25 0.0.0.0/0:26"`:             {"a.example:25 no_address", "a.example:26 ok"},
		`posture: {}, allow: 10.0.0.0/8, deny: "10.0.0.0/9 10.128.0.0-10.255.255.255:1"`: {"a.example:1 name_not_listed", "a.example:2 ok"},
	} {
		p := policy(t, doc)
		for _, c := range cases {
			target, want, _ := strings.Cut(c, " ")
			got := "ok"
			if err := p.Check(target); err != nil {
				denied, ok := errors.AsType[*netutil.DeniedError](err)
				require.True(t, ok, "%v", err)
				got = denied.Decision.Reason.String()
			}
			require.Equal(t, want, got, "%s under %s", target, doc)
		}
	}
}

func TestCheckURL(t *testing.T) {
	p := allowOnly("a.example:443")
	for url, want := range map[string]error{
		"https://a.example/?hunter2":      nil,
		"wss://A.example.":                nil,
		"http://a.example:443":            nil,
		"http://a.example/?hunter2":       netutil.ErrDenied,
		"ws://a.example":                  netutil.ErrDenied,
		"https://u:hunter2@a.example/":    netutil.ErrInvalidTarget,
		"https://a.example@b.example/":    netutil.ErrInvalidTarget,
		"ftp://a.example:443/?hunter2":    netutil.ErrInvalidTarget,
		"https://a.example/%zz?hunter2":   netutil.ErrInvalidTarget,
		"https://2130706433/?key=hunter2": netutil.ErrInvalidTarget,
	} {
		err := p.CheckURL(url)
		require.ErrorIs(t, err, want, url)
		if err != nil {
			require.NotContains(t, err.Error(), "hunter2")
		}
		// A URL given where host:port belongs is not quoted either.
		require.ErrorIs(t, p.Check(url), netutil.ErrInvalidTarget)
		require.NotContains(t, p.Check(url).Error(), "hunter2")
	}
}

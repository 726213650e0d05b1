package netutil_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

func policy(t *testing.T, yaml string) netutil.Policy {
	t.Helper()
	p, err := policyfile.Parse([]byte("{" + yaml + "}"))
	require.NoError(t, err)
	return p
}

func TestDecide(t *testing.T) {
	// Each case is "[name] address reason".
	for doc, cases := range map[string][]string{
		`posture: {}`: {"8.8.8.8:443 class", "a.example 8.8.8.8:443 class"},
		`posture: Unrestricted, allow: "0.0.0.0/0 ::/0"`: {
			"0.0.0.0:80 invalid", "[::]:80 invalid", "[::%lo]:80 invalid", "[::ffff:0.0.0.0]:80 invalid", "8.8.8.8:0 invalid",
			"127.1 8.8.8.8:80 invalid", "a/b 8.8.8.8:80 invalid", "169.254.169.254:80 posture",
		},
		`posture: PublicOnly, allow: "192.168.0.0/16 a.example 192.168.1.5", deny: "192.168.1.5 *.evil.example bücher.example 8.8.4.4:53"`: {
			"192.168.1.4:80 address_listed", "192.168.1.5:80 deny_listed", "[::ffff:192.168.1.5]:80 deny_listed",
			"a.example 192.168.1.5:80 deny_listed", "X.Evil.example. 192.168.1.4:80 deny_listed", "BÜCHER.example 8.8.8.8:80 deny_listed",
			"8.8.4.4:53 deny_listed", "8.8.4.4:443 posture", "[64:ff9b::808:404]:53 deny_listed",
		},
		`posture: PublicOnly, allow: "api.prod.svc:443"`: {
			"api.prod.svc 10.96.0.7:443 name_listed", "other.prod.svc 10.96.0.7:443 class", "10.96.0.7:443 class",
			"api.prod.svc 10.96.0.7:22 class", "api.prod.svc 127.0.0.1:443 class", "api.prod.svc 169.254.169.254:443 metadata",
			"a.example [64:ff9b::808:808]:443 posture", "a.example [64:ff9b::a00:1]:443 class", "a.example [64:ff9b::a9fe:a9fe]:80 metadata",
		},
		`posture: PublicOnly, allow: "100.64.0.0/10 198.18.0.0/15 168.0.0.0/8 169.254.0.0/16 169.254.170.2:80"`: {
			"node.ts.net 100.101.102.103:443 address_listed", "100.100.100.200:80 metadata", "168.63.129.16:80 metadata",
			"a.example 198.18.0.7:443 address_listed", "169.254.170.2:80 address_listed", "169.254.170.2:81 metadata",
		},
		`posture: PublicOnly, nat64: "64:ff9b:1::/48", allow: "10.0.0.1 64:ff9b:1::/48", deny: "10.0.0.3 127.0.0.1"`: {
			"[64:ff9b:1:808:8:800::]:443 posture", "[64:ff9b:1:a00:0:100::]:443 address_listed", "[64:ff9b:1:a00:0:200::]:443 class",
			"[64:ff9b:1:a00:0:300::]:443 deny_listed", "[64:ff9b:1:7f00:0:100::]:443 deny_listed", "[64:ff9b:1:a9fe:a9:fe00::]:80 metadata",
			"[64:ff9b::a00:1]:443 class",
		},
		// The suffix is not zero: a translator with a longer prefix would read another IPv4 address.
		`posture: PublicOnly, nat64: "64:ff9b:1::/48", allow: 10.0.0.1, deny: 8.8.4.4`: {
			"[64:ff9b:1:abcd::a9fe:a9fe]:80 class", "[64:ff9b:1:808:8:800:0:1]:80 class", "[64:ff9b:1:a00:0:100:0:1]:80 class",
			"[64:ff9b:1:a9fe:a9:fe00:0:1]:80 metadata", "[64:ff9b:1:808:4:400:0:1]:80 deny_listed",
		},
		`posture: AllowlistOnly, allow: "gnb.svc:8001 localhost *.localhost 127.0.0.2"`: {
			"gnb.svc 10.0.0.1:8001 name_listed", "gnb.svc 10.0.0.1:8002 name_not_listed", "gnb.svc 127.0.0.1:8001 class",
			"gnb.svc 127.0.0.2:8001 address_listed", "other.svc 127.0.0.2:8001 name_not_listed", "127.0.0.2 127.0.0.2:1 address_listed",
			"127.0.0.2 127.0.0.3:1 class", "LOCALHOST. [::1]:1 name_listed", "a.localhost [::1]:1 class", "127.0.0.1:1 class",
		},
		`posture: AllowlistOnly, allow: gnb.svc, namesWithin: "10.20.0.0/16:8001 127.0.0.1 169.254.169.254"`: {
			"gnb.svc 10.20.0.1:8001 name_listed", "gnb.svc 10.20.0.1:22 outside_names_within", "gnb.svc 8.8.8.8:8001 outside_names_within",
			"gnb.svc 127.0.0.1:1 name_listed", "gnb.svc 169.254.169.254:80 metadata", "10.20.0.1:8001 class",
		},
		`posture: AllowlistOnly, allow: gnb.svc, namesWithin: []`: {"gnb.svc 10.0.0.1:1 outside_names_within"},
		`posture: PublicOnly, allow: a.example, unlistedPorts: [443]`: {
			"8.8.8.8:443 posture", "8.8.8.8:25 port", "a.example 8.8.8.8:25 name_listed",
		},
	} {
		p := policy(t, doc)
		for _, c := range cases {
			fields := append([]string{""}, strings.Fields(c)...)
			fields = fields[len(fields)-3:]
			d := p.Decide(fields[0], addrPort(fields[1]))
			listed := fields[2] == "address_listed" || fields[2] == "name_listed"
			require.Equal(t, fields[2], d.Reason.String(), "%s under %s", c, doc)
			require.Equal(t, listed, d.Listed, c)
			require.Equal(t, listed || fields[2] == "posture", d.Allowed, c)
			require.Equal(t, listed || fields[2] == "deny_listed", !d.Entry.IsZero(), c)
		}
	}
}

func TestDecideWithoutAnAddress(t *testing.T) {
	p := netutil.Policy{Posture: netutil.Unrestricted()}
	require.False(t, p.Decide("", netip.AddrPortFrom(netip.Addr{}, 80)).Allowed)
}

// The addresses are the examples of RFC 6052, section 2.4.
func TestNAT64Layouts(t *testing.T) {
	for prefix, addr := range map[string]string{
		"2001:db8::/32":         "2001:db8:c000:221::",
		"2001:db8:100::/40":     "2001:db8:1c0:2:21::",
		"2001:db8:122::/48":     "2001:db8:122:c000:2:2100::",
		"2001:db8:122:300::/56": "2001:db8:122:3c0:0:221::",
		"2001:db8:122:344::/64": "2001:db8:122:344:c0:2:2100:0",
		"2001:db8:122:344::/96": "2001:db8:122:344::192.0.2.33",
	} {
		p := netutil.Policy{Posture: netutil.Unrestricted(), NAT64: prefixes(prefix), Deny: list("192.0.2.33")}
		require.Equal(t, netutil.ReasonDenyListed, p.Decide("", addrPort("["+addr+"]:80")).Reason, prefix)
	}

	unvalidated := netutil.Policy{Posture: netutil.PublicOnly(), NAT64: prefixes("2a00:1::/50", "2a00:2::/128")}
	require.False(t, unvalidated.Decide("", addrPort("[2a00:1::1]:80")).Allowed)
	require.False(t, unvalidated.Decide("", addrPort("[2a00:2::]:80")).Allowed)
}

func TestDecideDoesNotAllocate(t *testing.T) {
	p := policy(t, `posture: PublicOnly, allow: "*.svc 10.1.0.0/16:80", deny: "evil.example 10.1.1.1", nat64: "64:ff9b:1::/48", scopes: {a: 10.2.0.0/16},
		cluster: {domain: cluster.local, ranges: 8.8.0.0/16}`)
	var addrs []netip.AddrPort
	for _, s := range []string{"8.8.8.8:80", "10.1.1.1:80", "10.2.0.1:80", "169.254.169.254:80", "[fe80::1%eth0]:80", "[64:ff9b:1:808:8:800::]:80"} {
		addrs = append(addrs, addrPort(s))
	}
	require.Zero(t, testing.AllocsPerRun(100, func() {
		for _, name := range []string{"", "GNB.svc.", "gnb.a-rather-long-namespace.svc.Cluster.local", "Evil.example", "10.0.0.1"} {
			for _, addr := range addrs {
				p.Decide(name, addr)
				p.Scope("a").Decide(name, addr)
			}
		}
	}))
}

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

package denycode_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// requireStatuses checks the status of each address.
func requireStatuses(t *testing.T, rules denycode.Rules, want map[string]int) {
	t.Helper()
	got := map[string]int{}
	for client := range want {
		got[client] = rules.Status(netip.MustParseAddr(client))
	}
	require.Equal(t, want, got, "rules:\n%s", rules)
}

func TestStatus(t *testing.T) {
	rules := denycode.MustParseRules(`
		allow 192.168.1.7;
		deny  192.168.1.0/24 code=511;
		allow 192.168.0.0/16;
		deny  192.168.2.0/24 code=404; # too late
		deny  10.0.0.0/8;
		deny  fe80::/10 code=444;`)
	requireStatuses(t, rules, map[string]int{
		"192.168.1.7":        0,
		"192.168.1.8":        511,
		"::ffff:192.168.1.8": 511,
		"192.168.2.1":        0,
		"10.255.255.255":     403,
		"11.0.0.0":           0,
		"fe80::1%eth0":       444,
		"2001:db8::1":        0,
	})
}

func TestAFamilyMatchesOnlyItself(t *testing.T) {
	requireStatuses(t, denycode.MustParseRules("allow ::/0; deny all;"),
		map[string]int{"2001:db8::1": 0, "192.0.2.1": 403, "::ffff:192.0.2.1": 403})
	requireStatuses(t, denycode.MustParseRules("allow 0.0.0.0/0; deny all;"),
		map[string]int{"2001:db8::1": 403, "::192.0.2.1": 403, "::ffff:192.0.2.1": 0})
}

func TestZeroValuesRefuse(t *testing.T) {
	var zero denycode.Rules
	requireStatuses(t, zero, map[string]int{"127.0.0.1": 403, "::1": 403})
	require.Equal(t, "deny all;", zero.String())

	for _, text := range []string{"allow all;", "deny 10.0.0.1;", "deny all code=511;"} {
		require.Equal(t, 403, denycode.MustParseRules(text).Status(netip.Addr{}), text)
	}
}

func TestLookup(t *testing.T) {
	rules := denycode.MustParseRules("# office\nallow 10.1.2.3/8;\n\ndeny 192.0.2.1/32 code=511;")

	rule, ok := rules.Lookup(netip.MustParseAddr("192.0.2.1"))
	require.True(t, ok)
	require.Equal(t, "deny 192.0.2.1 code=511;", rule.String())
	require.Equal(t, "line 4", rule.Origin())

	rule, ok = rules.Lookup(netip.MustParseAddr("192.0.2.2"))
	require.False(t, ok)
	require.Empty(t, rule.String()+rule.Origin())
}

func TestRulesInJSON(t *testing.T) {
	var config struct{ Rules denycode.Rules }
	require.NoError(t, json.Unmarshal([]byte(`{"Rules": "deny 10.0.0.1/8 code=429; allow all;"}`), &config))
	out, err := json.Marshal(config)
	require.NoError(t, err)
	require.JSONEq(t, `{"Rules": "deny 10.0.0.0/8 code=429;\nallow all;"}`, string(out))

	require.ErrorContains(t, json.Unmarshal([]byte(`{"Rules": "allow all"}`), &config), "missing")
	require.Zero(t, config.Rules)
}

// slowRules is a simple reference implementation of Rules: a scan for the first match.
type slowRules []slowRule

type slowRule struct {
	prefix netip.Prefix // unset for all
	status int
}

func (rules slowRules) match(client netip.Addr) (line, status int) {
	for i, r := range rules {
		if !r.prefix.IsValid() || r.prefix.Contains(client.Unmap()) {
			return i + 1, r.status
		}
	}
	return 0, 0
}

func (rules slowRules) String() string {
	var b strings.Builder
	for _, r := range rules {
		clients := "all"
		if r.prefix.IsValid() {
			clients = r.prefix.String()
		}
		if r.status == 0 {
			fmt.Fprintf(&b, "allow %s;\n", clients)
		} else {
			fmt.Fprintf(&b, "deny %s code=%d;\n", clients, r.status)
		}
	}
	return b.String()
}

// randomRules cluster around a few addresses, so that they nest and touch.
func randomRules(rng *rand.Rand, count int) slowRules {
	centres := []string{"0.0.0.0", "10.1.2.3", "192.0.2.128", "255.255.255.255", "::", "2001:db8::8000:0:0:0", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"}
	rules := make(slowRules, count)
	for i := range rules {
		if rng.IntN(2) == 0 {
			rules[i].status = 400 + rng.IntN(200)
		}
		if rng.IntN(3*count) == 0 {
			continue
		}
		b := netip.MustParseAddr(centres[rng.IntN(len(centres))]).AsSlice()
		b[len(b)-1-rng.IntN(3)] ^= byte(rng.Uint32())
		addr, _ := netip.AddrFromSlice(b)
		bits := addr.BitLen() - rng.IntN(12)
		if rng.IntN(count) == 0 {
			bits = rng.IntN(addr.BitLen() + 1)
		}
		rules[i].prefix = netip.PrefixFrom(addr, bits)
	}
	if last := rules[count-1]; last.status == 0 || last.prefix.Bits() == 0 {
		rules = append(rules, slowRule{}) // otherwise ParseRules would refuse the rest
	}
	return rules
}

// edges returns the addresses on both sides of each rule's bounds.
func (rules slowRules) edges() []netip.Addr {
	addrs := []netip.Addr{netip.MustParseAddr("203.0.113.1"), netip.MustParseAddr("3fff::1")}
	for _, r := range rules {
		first, last := r.prefix.Masked().Addr(), netipx.PrefixLastIP(r.prefix.Masked())
		for _, addr := range []netip.Addr{first.Prev(), first, last, last.Next()} {
			if addr.IsValid() {
				addrs = append(addrs, addr, netip.AddrFrom16(addr.As16()))
			}
		}
	}
	return addrs
}

func TestPropertyStatusAgreesWithAScan(t *testing.T) {
	testenv.SkipUnderRace(t)
	rng := rand.New(rand.NewPCG(5, 11))
	for range 500 {
		slow := randomRules(rng, 1+rng.IntN(1<<rng.IntN(9)))
		rules := denycode.MustParseRules(slow.String())
		for _, client := range slow.edges() {
			line, status := slow.match(client)
			rule, ok := rules.Lookup(client)
			if rules.Status(client) != status || ok != (line > 0) || ok && rule.Origin() != fmt.Sprint("line ", line) {
				t.Fatalf("%v: got %d by %q, want %d by line %d of\n%s", client, rules.Status(client), rule.Origin(), status, line, slow)
			}
		}
	}
}

func TestStatusDoesNotAllocate(t *testing.T) {
	slow := randomRules(rand.New(rand.NewPCG(1, 2)), 1000)
	rules, clients := denycode.MustParseRules(slow.String()), slow.edges()
	require.Zero(t, testing.AllocsPerRun(5, func() {
		for _, client := range clients {
			rules.Status(client)
		}
	}))
}

func TestLinksNothingFromKubernetes(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(deps), "net/netip")
	require.NotContains(t, string(deps), "k8s.io")
}

func TestRefusesUnlisted(t *testing.T) {
	for text, want := range map[string]bool{
		"allow 10.0.0.0/8; deny all;":                         true,
		"allow 10.0.0.0/8; deny 0.0.0.0/0; deny ::/0;":        true,
		"allow 0.0.0.0/1; allow 128.0.0.0/1; deny all;":       true,
		"allow 10.0.0.0/8; deny all code=444; allow all;":     true,
		"allow 10.0.0.0/8;":                                   true,
		"allow 10.0.0.0/8; allow all;":                        false,
		"deny 10.0.0.0/8;":                                    false,
		"allow all; deny all;":                                false,
		"allow 0.0.0.0/0; deny all;":                          false,
		"allow 10.0.0.0/8; allow ::/0; deny all;":             false,
		"allow 10.0.0.0/8; deny 0.0.0.0/0; deny 2001:db8::1;": false,
	} {
		require.Equal(t, want, denycode.MustParseRules(text).RefusesUnlisted(), text)
	}
	require.True(t, denycode.Rules{}.RefusesUnlisted())
}

func TestRulesWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"allow 10.0.0.0/8; allow ::1;":                   "match none of them are refused",
		"deny 10.1.0.0/16;\nallow 10.0.0.0/8;":           "match none of them are refused",
		"allow 10.0.0.0/8; deny 0.0.0.0/0;":              "match none of them are refused",
		"deny 0.0.0.0/0; deny ::1;":                      "unlisted IPv6 clients are permitted",
		"allow 10.0.0.0/8;\ndeny 10.1.0.0/16; deny all;": `"deny 10.1.0.0/16;" (line 2) never applies, because "allow 10.0.0.0/8;" (line 1) matches first`,
		"allow all;\ndeny all;":                          `"deny all;" (line 2) never applies`,
	} {
		warnings := denycode.MustParseRules(text).Warnings()
		require.Len(t, warnings, 1, text)
		require.Contains(t, warnings[0], want)
	}
	require.Len(t, denycode.MustParseRules("allow all;"+strings.Repeat("deny ::1;", 100)).Warnings(), 20)
}

func TestNoWarningForSoundRules(t *testing.T) {
	for _, text := range []string{
		"allow all;", "deny all;", "deny 10.0.0.0/8;", "allow 10.1.0.0/16; deny 10.0.0.0/8;",
		"allow 10.0.0.0/8; allow 10.1.0.0/16; deny all;", "deny 0.0.0.0/0; allow all;", "allow 10.0.0.0/8; allow all;",
	} {
		require.Empty(t, denycode.MustParseRules(text).Warnings(), text)
	}
	require.Empty(t, denycode.Rules{}.Warnings())
}

func TestBuilderKeepsTheOrderOfCalls(t *testing.T) {
	var b denycode.Builder
	b.Allow(allowlist.MustParse("10.0.0.6"))
	b.Deny(allowlist.MustParse("10.0.0.5-10.0.0.9"), 511)
	b.Allow(allowlist.List{})
	b.Deny(allowlist.MustParse("fd00::/8"), 0)

	closed, err := b.DenyRest(404)
	require.NoError(t, err)
	open, err := b.AllowRest()
	require.NoError(t, err)
	b.Deny(allowlist.MustParse("10.0.0.4"), 0) // changes neither

	want := map[string]int{"10.0.0.4": 404, "10.0.0.5": 511, "10.0.0.6": 0, "10.0.0.9": 511, "fd00::1": 403}
	requireStatuses(t, closed, want)
	requireRoundTrip(t, closed)
	want["10.0.0.4"] = 0
	requireStatuses(t, open, want)
}

func TestBuilderKeepsAnIPv6RangeOutOfIPv4(t *testing.T) {
	var b denycode.Builder
	b.Allow(allowlist.MustParse("::-::1:0:0:5"))
	rules, err := b.DenyRest(0)
	require.NoError(t, err)
	requireStatuses(t, denycode.MustParseRules(rules.String()), map[string]int{"::1:0:0:5": 0, "192.0.2.1": 403})
}

func TestBuilderReportsEveryError(t *testing.T) {
	var b denycode.Builder
	b.Allow(allowlist.MustParse("10.0.0.1, office.example.com"))
	b.Deny(allowlist.MustParse("10.0.0.2:443"), 0)
	b.Deny(allowlist.MustParse("10.0.0.3"), 200)

	rules, err := b.AllowRest()
	require.Zero(t, rules)
	for _, want := range []string{"office.example.com", "10.0.0.2:443", "code 200"} {
		require.ErrorContains(t, err, want)
	}

	rules, err = new(denycode.Builder).DenyRest(65536 + 511)
	require.Zero(t, rules)
	require.ErrorContains(t, err, "400 to 599")
}

func TestAnAllowRuleThatChangesNothingGetsAWarning(t *testing.T) {
	for text, warnings := range map[string]int{
		"allow 10.0.0.0/8; deny 192.0.2.1;":            1,
		"allow 10.0.0.0/8; deny ::/0;":                 1,
		"allow 10.0.0.0/8; deny 192.0.2.1; allow all;": 0,
		"allow 10.0.0.1; deny 10.0.0.0/8;":             0,
	} {
		require.Len(t, denycode.MustParseRules(text).Warnings(), warnings, text)
	}
}

package denycode_test

import (
	"net/netip"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

func TestParseRulesAsPeopleWriteThem(t *testing.T) {
	const want = "deny 192.168.1.0/24 code=511;\nallow 2001:db8::/32;\ndeny all;"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(want, ""), "\x00") + "\x00"
	for name, text := range map[string]string{
		"one line":          "deny 192.168.1.0/24 code=511;allow 2001:db8::/32;deny all;",
		"CRLF":              "# rules\r\n" + strings.ReplaceAll(want, "\n", "\r\n") + "\r\n",
		"CR":                strings.ReplaceAll(want, "\n", "\r"),
		"byte-order mark":   "\ufeff" + want,
		"UTF-16":            utf16,
		"no-break spaces":   strings.ReplaceAll(want, " ", "\u00a0"),
		"tabs":              strings.ReplaceAll(want, " ", "\t\t"),
		"a word per line":   strings.ReplaceAll(want, " ", "\n"),
		"space before ;":    strings.ReplaceAll(want, ";", " ;"),
		"comments":          "#allow all;\ndeny # it's; \"odd\n 192.168.1.0/24 code=511;#x\nallow 2001:db8::/32; deny all; # end",
		"CR in a comment":   "# one\r# two\r\n" + want,
		"quotes":            `"deny" '192.168.1.0/24' "code=511"; allow "2001:db8::/32"; deny 'all';`,
		"host bits":         "deny 192.168.1.77/24 code=511; allow 2001:DB8:0::1/32; deny all;",
		"zero in a length":  "deny 192.168.1.0/024 code=511; allow 2001:db8::/32; deny all;",
		"IPv4-mapped block": "deny ::ffff:192.168.1.0/120 code=511; allow 2001:db8::/32; deny all code=403;",
	} {
		t.Run(name, func(t *testing.T) {
			rules, err := denycode.ParseRules(text)
			require.NoError(t, err)
			require.Equal(t, want, rules.String())
		})
	}
}

func TestAnAllowlistRefusesTheRest(t *testing.T) {
	for text, added := range map[string]string{
		"allow 10.0.0.0/8;":                            " deny all;",
		"allow 0.0.0.0/0;":                             " deny all;",
		"deny 10.1.0.0/16 code=511; allow 10.0.0.0/8;": " deny all;",
		"allow 10.0.0.0/8; deny 0.0.0.0/0 code=404;":   " deny all code=404;",
		"allow 10.0.0.0/8; allow all;":                 "",
		"allow 0.0.0.0/0; allow ::/0;":                 "",
		"allow 10.1.0.0/16; deny 10.0.0.0/8;":          "",
	} {
		rules := denycode.MustParseRules(text)
		require.Equal(t, text+added, strings.ReplaceAll(rules.String(), "\n", " "))
		require.Equal(t, added != "", rules.Status(netip.MustParseAddr("2001:db8::1")) != 0, text)
	}
}

var badRules = []struct{ text, want string }{
	{"", "no rule"},
	{" \n# allow all;\n", "no rule"},
	{"allow all", `line 1: "all": the ";" after it is missing`},
	{"\nallow 10.0.0.0/8\ndeny all;", `line 2: "10.0.0.0/8": the ";" after it is missing`},
	{"deny 10.0.0.1 code=511\nallow all;", `line 1: "code=511": the ";" after it is missing`},
	{"allow all;\n;", `line 2: a ";" has no rule`},
	{"deny;", `"deny": an address`},
	{"Allow all;", "lower case"},
	{"location / { deny all; }", `"location": a rule starts with`},
	{"allow 10.0.0.1 10.0.0.2;", `"10.0.0.2": a rule takes one`},
	{"allow 10.0.0.1, 10.0.0.2;", "a rule for each"},
	{"allow 10.0.0.1# x\n;", "a comment starts only"},
	{"allow 10.0.0.1 code=511;", "only a deny rule"},
	{"deny code=511 10.0.0.1;", "not an IP address"},
	{"deny all 511;", "code=NNN"},
	{"deny all code = 511;", "code=NNN"},
	{"deny all code=511 code=404;", `"code=404"`},
	{"deny all\n\ncode=399;", `line 3: "code=399": a code is a number from 400 to 599`},
	{"deny all code=600;", "400 to 599"},
	{"deny all code=0;", "400 to 599"},
	{"deny all code=;", "400 to 599"},
	{"deny all code=+511;", "400 to 599"},
	{"deny all code=0511;", "400 to 599"},
	{"deny all code=66047;", "400 to 599"}, // 511 modulo 65536
	{"allow example.com;", "not an IP address"},
	{"allow 10.1;", "not an IP address"},
	{"allow 010.0.0.1;", "leading zeros"},
	{"allow 10.0.0.*;", "no wildcards"},
	{"allow 10.0.0.1-10.0.0.9;", "CIDR blocks"},
	{"allow 10.0.0.1:80;", "without port"},
	{"allow [::1];", "brackets"},
	{"allow fe80::1%eth0;", "zone"},
	{"allow 10.0.0.0/33;", "0 to 32"},
	{"allow 10.0.0.0/;", "0 to 32"},
	{"allow 10.0.0.0/255.0.0.0;", "0 to 32"},
	{"allow ::/129;", "0 to 128"},
	{"allow unix:;", "always refused"},
	{"allow “10.0.0.1”;", "remove the quotes"},
	{"allow 10.0.0.1\u200b;", `\u200b`},
	{`allow "";`, "not an IP address"},
	{"allow all;\ndeny \"10.0.0.1;\ndeny \"all\";", "line 2: a quote is not closed"},
	{`deny "10.0.0.1"code=511;`, "must follow the quoted"},
	{"allow 10.0.0.0/8;\r# the rest\rdeny all;\r", "carriage return"},
}

func TestParseRulesNamesTheCause(t *testing.T) {
	for _, tt := range badRules {
		rules, err := denycode.ParseRules(tt.text)
		require.ErrorContains(t, err, tt.want, tt.text)
		require.Zero(t, rules, tt.text)
	}
	require.Panics(t, func() { denycode.MustParseRules("allow") })
}

func TestParseRulesReportsTheFirstErrors(t *testing.T) {
	_, err := denycode.ParseRules(strings.Repeat("allow all;\ndeny "+strings.Repeat("x", 1000)+";\n", 100))
	require.ErrorContains(t, err, "line 2: ")
	require.ErrorContains(t, err, "line 40: ")
	require.NotContains(t, err.Error(), "line 42: ")
	require.Less(t, len(err.Error()), 20*250)
}

// allocated returns the bytes that f allocates.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestPropertyOversizedRulesAreRefusedCheaply(t *testing.T) {
	testenv.SkipUnderRace(t)
	const million = 1_000_000
	_, err := denycode.ParseRules(strings.Repeat("deny all;", million) + "# a comment; with; semicolons;")
	require.NoError(t, err)

	for text, want := range map[string]string{
		strings.Repeat("deny all;", million+1):    "more than 1000000 rules",
		strings.Repeat(" ", 64<<20) + "deny all;": "more than 64 MiB",
		strings.Repeat(";", 4*million):            "has no rule",
		strings.Repeat("deny ", million):          "not an IP address",
		"deny " + strings.Repeat(":", 4*million):  "not an IP address",
	} {
		used := allocated(func() { _, err = denycode.ParseRules(text) })
		require.ErrorContains(t, err, want)
		require.Less(t, used, uint64(1<<20), want)
	}
}

func FuzzParseRules(f *testing.F) {
	f.Add("deny 192.168.1.9/24 code=511; # x\r\nallow '::ffff:10.0.0.1/104'; deny all;")
	for _, tt := range badRules {
		f.Add(tt.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := denycode.ParseRules(text)
		if err != nil {
			require.Zero(t, rules)
			require.Less(t, len(err.Error()), 20_000)
			return
		}
		requireRoundTrip(t, rules)
	})
}

// requireRoundTrip checks that the text of rules reads back as the same rules.
func requireRoundTrip(t *testing.T, rules denycode.Rules) {
	t.Helper()
	again, err := denycode.ParseRules(rules.String())
	require.NoError(t, err)
	require.Equal(t, rules.String(), again.String())

	// Equal configurations also show that no text of the input reaches nginx.
	config, err := rules.Nginx("x", nil)
	require.NoError(t, err)
	configAgain, err := again.Nginx("x", nil)
	require.NoError(t, err)
	require.Equal(t, config, configAgain)
}

package proxies

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/nginxtest"
)

var codes = regexp.MustCompile(`\s+code=\d+`)

// randomRules writes rules around 127.0.0.0/26 and 2001:db8::/122, with host
// bits, quotes, comments and odd spacing.
func randomRules(rng *rand.Rand) string {
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	var b strings.Builder
	for left := rng.IntN(14); left >= 0; left-- {
		var clients string
		switch n := rng.IntN(40); {
		case n == 0 || left == 0 && n < 15:
			clients = "all"
		case n == 1:
			clients = pick("0.0.0.0/0", "::/0", "127.9.9.9/8", "2001:db8::/32")
		case n < 8:
			clients = fmt.Sprintf("127.0.0.%d", rng.IntN(64))
		case n < 28:
			clients = fmt.Sprintf("127.0.0.%d/%d", rng.IntN(64), 27+rng.IntN(6))
		default:
			clients = fmt.Sprintf("2001:DB8::%x/%d", rng.IntN(64), 123+rng.IntN(6))
		}
		quote, space := pick("", "", `"`, "'"), pick(" ", " ", "\t", "\r\n", " # deny all;\n")
		action, code := "allow", ""
		if rng.IntN(2) == 0 {
			action, code = "deny", pick("", " code=511", " code=444", fmt.Sprint(" code=", 400+rng.IntN(200)))
		}
		b.WriteString(action + space + quote + clients + quote + code + ";" + pick("\n", "\r\n", "", "\r", "#allow all;\n"))
	}
	return b.String()
}

var endsAsAllowlist = regexp.MustCompile(`(allow\s+\S+|deny\s+["']?0\.0\.0\.0/0["']?(\s+code=\d+)?);\s*$`)

// closingRule returns what nginx needs after text to read it as ParseRules does.
func closingRule(text string) string {
	if endsAsAllowlist.MatchString(regexp.MustCompile(`#.*`).ReplaceAllString(text, "")) {
		return "deny all;"
	}
	return ""
}

func TestRandomRulesAgreeWithNginx(t *testing.T) {
	nginxtest.EachVersion(t, testRandomRulesAgreeWithNginx)
}

func testRandomRulesAgreeWithNginx(t *testing.T) {
	needLoopbackRange(t)
	const (
		sets  = 250
		proxy = "127.0.1.1" // forwards for the IPv6 clients, since loopback has only ::1
	)
	rng := rand.New(rand.NewPCG(2, 5))
	nginx := nginxtest.New(t)
	addr := nginx.Listen("127.0.0.1")

	texts, config := make([]string, sets), "variables_hash_max_size 4096; server_names_hash_max_size 4096;\n"
	for i := range texts {
		texts[i] = randomRules(rng)
		opts := &denycode.FilterOptions{TrustedProxies: allowlist.MustParse(proxy)}
		config += site(t, addr, fmt.Sprint("ours", i), denycode.MustParseRules(texts[i]), opts, page)
		config += fmt.Sprintf("server { listen %s; server_name theirs%d; set_real_ip_from %s; real_ip_header X-Forwarded-For;\n%s%s}\n",
			addr, i, proxy, codes.ReplaceAllString(texts[i]+closingRule(texts[i]), ""), page)
	}
	nginx.Start(config)

	seen := map[int]int{}
	for i, text := range texts {
		rules := denycode.MustParseRules(text)
		check := func(client, from string, headers ...string) {
			status := rules.Status(netip.MustParseAddr(client))
			seen[status]++
			plainStatus := permitted
			if status != 0 {
				plainStatus = 403
			}
			require.Equal(t, plainStatus, get(t, from, addr, fmt.Sprint("theirs", i), "/", headers...).status, "allow and deny for %s:\n%s", client, text)
			require.Equal(t, cmp.Or(status, permitted), get(t, from, addr, fmt.Sprint("ours", i), "/", headers...).status, "rendered, for %s:\n%s", client, text)
		}
		for range 16 {
			client := fmt.Sprintf("127.0.0.%d", 1+rng.IntN(66))
			check(client, client)
		}
		for range 6 {
			client := fmt.Sprintf("2001:db8::%x", rng.IntN(66))
			check(client, proxy, "X-Forwarded-For: "+client)
		}
		// nginx tries IPv6 rules on an IPv4-mapped client if there is no IPv4 rule at all.
		if client := fmt.Sprintf("::ffff:127.0.0.%d", rng.IntN(64)); strings.Contains(text, "127.") {
			check(client, proxy, "X-Forwarded-For: "+client)
		}
	}
	for _, status := range []int{0, 403, 444, 511} {
		require.Greater(t, seen[status], 100, "the sample has too few of status %d", status)
	}
	require.NotContains(t, nginx.Log(), "duplicate")
}

func TestSyntaxAgreesWithNginx(t *testing.T) {
	t.Parallel()
	nginx := nginxtest.New(t)
	accepts := func(text string) (ours, theirs bool) {
		_, err := denycode.ParseRules(text)
		return err == nil, nginx.Check("include "+nginx.WriteFile("rules", []byte(text))+";") == nil
	}
	for _, text := range []string{
		"allow all;", "allow all", "allow all;;", "allow;", "ALLOW all;", "allow ALL;", "allow all all;",
		"allow all;#", "allow all#\n;", "allow #\nall;", "allow all #;\n", "allow\rall\r;", "allow all; #\rjunk",
		`"allow" 'all';`, `allow "all';`, `allow "all"x;`, `allow "";`, `allow " all";`, `allow a\ll;`, "allow all; }", "allow all {}",
		"deny 10.0.0.1/8;", "deny 10.0.0.0/08;", "deny 10.0.0.0/0000008;", "deny 10.0.0.0/0;", "deny 10.0.0.0/33;",
		"deny 10.0.0.0/;", "deny 10.0.0.0/+8;", "deny 10.0.0.0/8/8;", "deny 10.0.0.0/255.0.0.0;",
		"deny 10.1;", "deny 10.0.0.256;", "deny 10.0.0.1.;", "deny 10.0.0.1:80;", "deny 10.0.0.1-10.0.0.9;", "deny localhost;",
		"deny ::;", "deny ::1/128;", "deny ::/129;", "deny [::1];", "deny fe80::1%lo;", "deny 1::2::3;",
		"deny ::ffff:10.0.0.1;", "deny 64:ff9b::10.0.0.0/104;", "deny 2001:0DB8::;",
	} {
		ours, theirs := accepts(text)
		require.Equal(t, theirs, ours, "%q", text)
	}

	// The differences that ParseRules documents.
	for text, want := range map[string]bool{
		"": false, "allow unix:;": false, "allow 010.0.0.1;": false, "allow ::1; #\rdeny all;": false,
		"\ufeffallow all;": true, "allow\u00a0all;": true, "deny all code=511;": true,
	} {
		ours, theirs := accepts(text)
		require.Equal(t, want, ours, "%q", text)
		require.Equal(t, !want, theirs, "%q", text)
	}
}

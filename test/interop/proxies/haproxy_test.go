package proxies

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

func haproxyRules(t *testing.T, rules denycode.Rules, opts *denycode.FilterOptions) string {
	t.Helper()
	config, err := rules.HAProxy("site", opts)
	require.NoError(t, err)
	return config
}

func TestRandomRulesInHAProxy(t *testing.T) {
	t.Parallel()
	needLoopbackRange(t)
	rng := rand.New(rand.NewPCG(4, 7))
	sets, backends := make([]denycode.Rules, 100), map[string]string{}
	for i := range sets {
		sets[i] = denycode.MustParseRules(randomRules(rng))
		backends[fmt.Sprint("direct", i)] = haproxyRules(t, sets[i], nil)
		backends[fmt.Sprint("behind", i)] = haproxyRules(t, sets[i], &denycode.FilterOptions{TrustedProxies: allowlist.MustParse(loadBalancer)})
	}
	app := startApp(t)
	c := checker{app: app, addr: startHAProxy(t, app, backends), proxyStatus: true}
	for i, rules := range sets {
		c.check(t, fmt.Sprint("direct", i), rules, directProbes(rng))
		c.check(t, fmt.Sprint("behind", i), rules, append(directProbes(rng), forwardedProbes(rng)...))
	}
	c.requireSeen(t, 0, 403, 444, 511)
}

func TestHAProxyRespondsAsTheFilterDoes(t *testing.T) {
	t.Parallel()
	requireEveryCode(t, func(rules denycode.Rules, opts *denycode.FilterOptions) string {
		opts.Link += "$HOME"
		return startHAProxy(t, startApp(t), map[string]string{"a": haproxyRules(t, rules, opts)})
	})
}

func TestHAProxyFindsTheClientAsTheFilterDoes(t *testing.T) {
	t.Parallel()
	needLoopbackRange(t)
	text := "deny 127.0.1.1 code=402; deny 10.0.0.5 code=405; deny 10.0.0.6 code=406; deny 203.0.113.9 code=409; deny 2001:db8::1 code=410;"
	for i := range 200 { // more than one acl line holds
		text += fmt.Sprintf("allow 192.0.%d.1;", i)
	}
	rules := denycode.MustParseRules(text + "deny 0.0.0.0/0 code=404; deny all code=511;")
	trusted := allowlist.MustParse(loadBalancer + ", 10.0.0.5-10.0.0.6")
	options := map[string]*denycode.FilterOptions{
		"chain":    {TrustedProxies: trusted},
		"ipv6":     {TrustedProxies: allowlist.MustParse(loadBalancer + ", ::/0")},
		"single":   {TrustedProxies: trusted, ClientHeader: "X-Real-IP"},
		"hops":     {TrustedProxies: trusted, TrustedHops: 2},
		"any-peer": {TrustedHops: 2},
	}
	backends := map[string]string{}
	for host, opts := range options {
		backends[host] = haproxyRules(t, rules, opts)
	}
	addr := startHAProxy(t, startApp(t), backends)

	for host, opts := range options {
		filter := filtered(t, rules, opts)
		for _, value := range []string{
			"192.0.2.1", "192.0.199.1", "203.0.113.9:17085", "[2001:db8::1]:443", "[2001:db8::1]", "2001:db8::1:443", "::ffff:203.0.113.9",
			"192.0.2.1, 203.0.113.9", "192.0.2.1, 203.0.113.9\n10.0.0.5", "10.0.0.6, 10.0.0.5", "junk, 203.0.113.9, 10.0.0.5",
			"", "unknown", "192.0.2.1,", ",10.0.0.5", "192.0.2.1,,10.0.0.5", "192.0.2.1x", "192.0.2.1:x", "192.0.2", "192.0.2.1.5", "192.0.2.257", "2001:DB8::1", "[192.0.2.1]", "192.0.2.1 10.0.0.5",
			// HAProxy on its own takes these for 192.0.2.1 and 10.0.0.5.
			"2002:c000:201::", "::192.0.2.1", "192.0.2.1, 2002:a00:5::", "192.0.2.1, ::10.0.0.5",
		} {
			headers := []string{}
			for line := range strings.SplitSeq(value, "\n") {
				headers = append(headers, "X-Forwarded-For: "+line, "X-Real-IP: "+line)
			}
			for _, from := range []string{loadBalancer, "127.0.0.2"} {
				if host == "hops" || host == "any-peer" {
					headers = append(headers, "X-Forwarded-For: 198.51.100.1")
				}
				require.Equal(t, get(t, from, filter, host, "/", headers...).status, get(t, from, addr, host, "/", headers...).status, "%s from %s: %q", host, from, headers)
			}
		}
		require.Equal(t, get(t, loadBalancer, filter, host, "/").status, get(t, loadBalancer, addr, host, "/").status, "%s without a header", host)
	}

	// The differences that the manual gives. No hop that the client wrote is believed.
	for _, tt := range []struct{ host, value string }{
		{"chain", "192.0.2.1" + strings.Repeat(", 10.0.0.5", 10)},
		{"chain", `192.0.2.1:", 203.0.113.9`},
		{"hops", `192.0.2.1, ", 203.0.113.9, 198.51.100.1`},
	} {
		require.Equal(t, 403, get(t, loadBalancer, addr, tt.host, "/", "X-Forwarded-For: "+tt.value).status, tt)
	}
	require.Equal(t, permitted, get(t, loadBalancer, addr, "chain", "/", "X-Forwarded-For: 192.0.2.1"+strings.Repeat(", 10.0.0.5", 9)).status)
}

func TestHAProxyExemptPaths(t *testing.T) {
	app := startApp(t)
	rules := haproxyRules(t, denycode.MustParseRules("deny all code=511;"), &denycode.FilterOptions{ExemptPaths: exemptPaths})
	requireOnlyExemptPaths(t, app, startHAProxy(t, app, map[string]string{"a": rules}), "a")
}

package policydiff_test

import (
	"fmt"
	"log"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policydiff"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

func compare(t *testing.T, oldYAML, newYAML string) *policydiff.Result {
	t.Helper()
	was, err := policyfile.Parse([]byte("{" + oldYAML + "}"))
	require.NoError(t, err)
	now, err := policyfile.Parse([]byte("{" + newYAML + "}"))
	require.NoError(t, err)
	result, err := policydiff.Compare(was, now)
	require.NoError(t, err)
	requireTrueExamples(t, &was, &now, result)
	return result
}

func requireTrueExamples(t testing.TB, was, now *netutil.Policy, result *policydiff.Result) {
	t.Helper()
	for wantNow, differences := range map[bool][]policydiff.Difference{true: result.Widened, false: result.Narrowed} {
		for _, d := range differences {
			if now.Scope(d.Scope).Decide(d.Host, d.Address).Allowed != wantNow || was.Scope(d.Scope).Decide(d.Host, d.Address).Allowed == wantNow {
				t.Fatalf("not true: %s\nold: %+v\nnew: %+v", d, *was, *now)
			}
		}
	}
}

func lines(differences []policydiff.Difference) (texts []string) {
	for _, d := range differences {
		texts = append(texts, d.String())
	}
	return texts
}

func TestEachChangeThatWidens(t *testing.T) {
	const push, fetch = "posture: AllowlistOnly, ", "posture: PublicOnly, "
	for _, c := range []struct{ was, now, want string }{
		{push, push + `allow: "a.example:443 *.b.example 10.1.0.0/16:8000-8100"`, `
			allow: "a.example:443" is added; for example a.example:443 at 10.0.0.1
			allow: "*.b.example" is added; for example other.b.example:443 at 10.0.0.1
			allow: "10.1.0.0/16:8000-8100" is added; for example 10.1.0.0:8080`},
		{push + `allow: "10.1.0.0/24:80"`, push + `allow: "10.1.0.0/24:80-81"`, `allow: "10.1.0.0/24:80-81" is added; for example 10.1.0.0:81`},
		{push + `allow: 169.254.0.0/16`, push + `allow: 169.254.0.0/16 169.254.169.254`, `allow: "169.254.169.254" is added; for example 169.254.169.254:443`},
		{fetch + `deny: 8.8.8.8 10.0.0.0/8`, fetch, `deny: "8.8.8.8" is removed; for example 8.8.8.8:443`},
		{push + `deny: 10.0.0.0/8, scopes: {a: 10.2.0.1}`, push + `scopes: {a: 10.2.0.1}`, `deny: "10.0.0.0/8" is removed; for example 10.2.0.1:443 for scope "a"`},
		{push + `scopes: {a: x:1}`, push + `scopes: {a: x:1, b: x:1, c: x:1}`, `
			scope "b": "x:1" is added; for example x:1 at 10.0.0.1 for scope "b"
			scope "c": "x:1" is added; for example x:1 at 10.0.0.1 for scope "c"`},
		{`posture: Unrestricted, deny: "private:22"`, `posture: Unrestricted, deny: "private.:22"`, `deny: "private:22" is removed; for example 10.0.0.1:22`},
		{push + `allow: vault.infra, deny: "*.infra.svc"`, push + `allow: vault.infra`, `deny: "*.infra.svc" is removed; for example vault.infra:443 at 10.0.0.1`},
		{push + `allow: a.shop, deny: a.shop.svc`, push + `allow: a.shop., deny: a.shop.svc`, `allow: "a.shop." is added; for example a.shop:443 at 10.0.0.1`},
		{push + `allow: "a.shop:1 a.shop:2", deny: "a.shop.svc:2"`, push + `allow: "a.shop.:1 a.shop:2", deny: "a.shop.svc:2"`, `the entries for this destination have changed; for example a.shop:2 at 10.0.0.1`},
		{push, push + `allow: "sts.*.amazonaws.com:443"`, `allow: "sts.*.amazonaws.com:443" is added; for example sts.other.amazonaws.com:443 at 10.0.0.1`},
		{push + `allow: sts.*.amazonaws.com, deny: "*.eu.amazonaws.com"`, push + `allow: sts.*.amazonaws.com`, `deny: "*.eu.amazonaws.com" is removed; for example sts.eu.amazonaws.com:443 at 10.0.0.1`},
		{push + `allow: a.b.*.x.test, deny: a.*.c.x.test`, push + `allow: a.b.*.x.test`, `deny: "a.*.c.x.test" is removed; for example a.b.c.x.test:443 at 10.0.0.1`},
		{push, fetch, `
			posture: unlisted destinations now reach Public addresses; for example 1.1.1.1:443
			posture: a name no longer has to be listed; for example example.com:443 at 1.1.1.1`},
		{`posture: {named: Public}, allow: a`, `posture: {named: Public Metadata}, allow: a`, `posture: listed names now reach Metadata addresses; for example a:443 at 169.254.169.254`},
		{fetch + `unlistedPorts: 443`, fetch + `unlistedPorts: 443 25`, `unlistedPorts: 25 is added; for example 1.1.1.1:25`},
		{fetch + `unlistedPorts: 443`, fetch, `unlistedPorts: unlisted destinations are no longer limited to some ports; for example 1.1.1.1:80`},
		{push + `allow: a, namesWithin: []`, push + `allow: a, namesWithin: 127.0.0.1`, `namesWithin: "127.0.0.1" is added; for example a:443 at 127.0.0.1`},
		{push + `allow: a, namesWithin: 10.0.0.0/8`, push + `allow: a`, `namesWithin: it no longer decides which addresses listed names reach; for example a:443 at 1.1.1.1`},
		{fetch, fetch + `nat64: "64:ff9b:1::/96"`, `nat64: 64:ff9b:1::/96 is added; for example [64:ff9b:1::100:0]:443`},
		{push + `allow: a`, push + `allow: a, cluster: {ranges: 240.240.0.0/16}`, `cluster.ranges: "240.240.0.0/16" is added; for example a:443 at 240.240.0.0`},
		{push + `allow: a.ns.svc`, push + `allow: a.ns.svc, cluster: {domain: k.local}`, `cluster.domain: it changes from "" to "k.local"; for example a.ns.svc.k.local:443 at 10.0.0.1`},
	} {
		var want []string
		for line := range strings.Lines(strings.TrimSpace(c.want)) {
			want = append(want, strings.TrimSpace(line))
		}
		result := compare(t, c.was, c.now)
		require.Equal(t, want, lines(result.Widened))
		require.Empty(t, result.Narrowed)
		require.True(t, result.Opens())

		reverse := compare(t, c.now, c.was)
		require.Len(t, reverse.Narrowed, len(want))
		require.Empty(t, reverse.Widened)
	}
}

// Under a prefix shorter than /96, some differences exist only for well-formed addresses, or only for the others.
func TestNAT64WithASuffix(t *testing.T) {
	const nat64 = `nat64: "2a00:1::/48", `
	for _, c := range []struct{ common, was, now, want string }{
		{`posture: {unlisted: Reserved}`, `8.8.8.8`, ``, "2a00:1:0:808:8:800:0:1"},
		{`allow: "2a00:1:0:a00:100::/72"`, `10.0.0.0-10.0.0.9`, `10.0.0.0-10.0.0.4`, "2a00:1:0:a00:100:500::"},
		{`posture: PublicOnly`, `2a00:1:0:808:8:800:0:1-2a00:1:0:808:8:900::`, ``, "2a00:1:0:808:8:900::"},
		{`posture: PublicOnly`, `2a00:1:0:808:100::-2a00:1:0:809::`, ``, "2a00:1:0:809::"},
	} {
		result := compare(t, nat64+c.common+`, deny: "`+c.was+`"`, nat64+c.common+`, deny: "`+c.now+`"`)
		require.Len(t, result.Widened, 1, c)
		require.Equal(t, c.want, result.Widened[0].Address.Addr().String())
	}
}

func TestRewritesAreNoDifference(t *testing.T) {
	for _, c := range [][2]string{
		{`allow: 10.0.0.0/8`, `allow: "10.0.0.0/9 10.128.0.0/9:1-79 10.128.0.0/9:80-65535"`},
		{`posture: PublicOnly`, `posture: PublicOnly, allow: 8.8.8.8, deny: 10.0.0.0/8, scopes: {a: 8.8.4.4}`},
		{`posture: Unrestricted`, `posture: Unrestricted, allow: a.example 10.0.0.1`},
		{`posture: AllowlistOnly, allow: "*.example"`, `posture: AllowlistOnly, allow: "*.example. a.example *.b.example"`},
		{`posture: AllowlistOnly, deny: "*.example"`, `posture: AllowlistOnly, deny: "*.example", allow: a.example`},
		{`posture: AllowlistOnly, allow: a.ns.svc, cluster: {domain: k}`, `posture: AllowlistOnly, allow: a.ns.svc.k, cluster: {domain: k}`},
		{`allow: 168.63.129.0/24`, `allow: 168.63.129.0-168.63.129.15 168.63.129.17-168.63.129.255`},
	} {
		require.Equal(t, &policydiff.Result{Widened: []policydiff.Difference{}, Narrowed: []policydiff.Difference{}, Lookups: []string{}}, compare(t, c[0], c[1]), c)
	}
}

func TestLookups(t *testing.T) {
	for _, c := range []struct{ was, now, want string }{
		{`allow: a.example. *.b.example. c.example.`, `allow: a.example *.b.example c.example.`, "*.b.example a.example"},
		{`scopes: {s: "a.example.:80"}`, `scopes: {s: "a.example:80"}`, "a.example"},
		{`allow: a.ns.svc, cluster: {domain: k.local}`, `allow: a.ns.svc`, "a.ns.svc"},
		{`allow: a.ns.svc., cluster: {domain: k.local}`, `allow: a.ns.svc, cluster: {domain: k.local}`, ""},
		{`allow: sts.*.amazonaws.com.`, `allow: sts.*.amazonaws.com`, "sts.*.amazonaws.com"},
		{`allow: a.example`, `allow: a.example.`, ""},
		{`allow: a.example.`, `allow: []`, ""},
	} {
		result := compare(t, "posture: AllowlistOnly, "+c.was, "posture: AllowlistOnly, "+c.now)
		require.Equal(t, c.want, strings.Join(result.Lookups, " "), c)
		require.Equal(t, c.want != "", result.Opens())
	}
}

func TestManyScopesThatShareAList(t *testing.T) {
	var entries strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&entries, "h%d.example ", i)
	}
	was := netutil.Policy{Posture: netutil.AllowlistOnly()}
	now := netutil.Policy{Posture: netutil.AllowlistOnly(), Scopes: map[string]allowlist.List{}}
	shared := allowlist.MustParse(entries.String())
	for i := range 2000 {
		now.Scopes[fmt.Sprint("s", i)] = shared
	}
	result, err := policydiff.Compare(was, now)
	require.NoError(t, err)
	require.Len(t, result.Widened, 101*1000+1899)
	require.Equal(t, `scope "s999": its grant changes as that of scope "s0" does`, result.Widened[len(result.Widened)-1].Change)
	requireTrueExamples(t, &was, &now, result)
}

func TestTooManyOverlapsAreAnError(t *testing.T) {
	var entries strings.Builder
	for i := range 1001 {
		fmt.Fprintf(&entries, "s%d.*.a.test *.r%d.a.test ", i, i)
	}
	_, err := policydiff.Compare(netutil.Policy{}, netutil.Policy{Allow: allowlist.MustParse(entries.String())})
	require.ErrorContains(t, err, "more than 1,000,000 names")
}

func TestAnInvalidPolicyIsAnError(t *testing.T) {
	invalid := netutil.Policy{NAT64: []netip.Prefix{netip.MustParsePrefix("2001:db8::/50")}}
	_, err := policydiff.Compare(invalid, netutil.Policy{})
	require.ErrorContains(t, err, "the old policy")
	_, err = policydiff.Compare(netutil.Policy{}, invalid)
	require.ErrorContains(t, err, "the new policy")
}

func ExampleCompare() {
	was := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("gnb.ran.svc:8001, 10.1.0.0/24")}
	now := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("*.ran.svc:8001, 10.1.0.0/25")}

	result, err := policydiff.Compare(was, now)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("widened:", result.Widened)
	fmt.Println("narrowed:", result.Narrowed)
	// Output:
	// widened: [allow: "*.ran.svc:8001" is added; for example other.ran.svc:8001 at 10.0.0.1]
	// narrowed: [allow: "10.1.0.0/24" is removed; for example 10.1.0.128:443]
}

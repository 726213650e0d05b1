package netutil_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

func TestWarnings(t *testing.T) {
	for doc, want := range map[string]string{
		`posture: PublicOnly, allow: "Link-Local"`:                      `write 169.254.0.0/16`,
		`posture: PublicOnly, allow: 10.0.0.0/8, deny: private`:         `permits nothing, because deny always wins and covers all of it, starting with "private"`,
		`posture: AllowlistOnly, allow: sts.*.a.test, deny: "*.a.test"`: `"sts.*.a.test" permits nothing`,
		`posture: PublicOnly, allow: private_ranges`:                    `allow: "private_ranges" is read as a host name`,
		`posture: PublicOnly, allow: "any:443"`:                         `0.0.0.0/0`,
		`posture: PublicOnly, scopes: {a: default}`:                     `scope "a": "default" is read as a host name`,
		`posture: PublicOnly, scopes: {team-*: a.example}`:              `scope "team-*": a scope is matched by its exact name`,
		`posture: PublicOnly, scopes: {"a, b": a.example}`:              `exact name`,

		`allow: a.example b.example localhost`:                                  `listing "a.example" and 1 more names opens nothing`,
		`allow: a.example 10.0.0.1`:                                             `set posture to AllowlistOnly`,
		`posture: {listedNamesOnly: true}, scopes: {a: "*.svc:80 10.0.0.1:81"}`: `scope "a": listing "*.svc:80" opens nothing`,
		`posture: AllowlistOnly, allow: a.example, namesWithin: []`:             `namesWithin has no address`,
		`posture: AllowlistOnly, allow: "a:80 b:81", namesWithin: "[::1]:81"`:   `listing "a:80" opens nothing`,

		`posture: AllowlistOnly, allow: "*.localhost"`:    `"*.localhost" does not reach loopback`,
		`posture: AllowlistOnly, allow: "a.localhost:80"`: `allow 127.0.0.1 and ::1`,

		`posture: PublicOnly, allow: 10.1.0.0/16, deny: 10.0.0.0/8`:                                     `"10.1.0.0/16" permits nothing, because deny always wins and covers all of it, starting with "10.0.0.0/8"`,
		`posture: PublicOnly, allow: "10.0.0.0/8:1-9", deny: "10.0.0.0/9 10.128.0.0/9:1 0.0.0.0/0:2-9"`: `permits nothing`,
		`posture: PublicOnly, allow: a.b.example, deny: "*.example:1-65535"`:                            `permits nothing`,
		`posture: PublicOnly, scopes: {a: "*.ns.svc"}, deny: "*.k.local", cluster: {domain: k.local}`:   `scope "a": "*.ns.svc" permits nothing`,
		`posture: PublicOnly, namesWithin: 10.0.0.1, deny: 10.0.0.1`:                                    `namesWithin: "10.0.0.1" permits nothing`,

		`posture: PublicOnly, allow: 0.0.0.0`:                       `write 0.0.0.0/0`,
		`posture: PublicOnly, allow: "64:ff9b::808:808"`:            `write 8.8.8.8 instead`,
		`posture: PublicOnly, namesWithin: 169.254.169.254`:         `never opens`,
		`posture: PublicOnly, cluster: {domain: svc.cluster.local}`: `you probably mean "cluster.local"`,
	} {
		p := policy(t, doc)
		warnings := p.Warnings()
		require.Len(t, warnings, 1, doc)
		require.Contains(t, warnings[0], want)
	}
}

func TestSoundPoliciesHaveNoWarnings(t *testing.T) {
	for _, doc := range []string{
		`posture: {}`,
		`posture: Unrestricted, allow: 10.0.0.0/7, deny: private loopback`,
		`allow: localhost 10.0.0.0/8`,
		`posture: PublicOnly, allow: "metadata:8080 private.example *.internal redis", deny: "default. 0.0.0.0 localhost *.localhost"`,
		`posture: PublicOnly, scopes: {default: a, ns/name: a, tests: a, cluster: a}`,
		`posture: AllowlistOnly, allow: "*.localhost:80 127.0.0.1:80"`,
		`posture: {unlisted: Private}, allow: a.svc`,
		`posture: {listedNamesOnly: true}, allow: "a.svc:80 b.svc:81 10.0.0.0/8:80", scopes: {a: "10.0.0.1:81 c.svc"}`,
		`posture: PublicOnly, allow: "10.0.0.0/8 *.example a.test", deny: "10.0.0.0/9 10.128.0.0/9:1-80 _.example *.a.example example a.test:1-65534"`,
	} {
		p := policy(t, doc)
		require.Empty(t, p.Warnings(), doc)
	}
}

func TestWarningsAreLimited(t *testing.T) {
	var entries strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&entries, "h%d.example ", i)
	}
	shared := list(entries.String())
	p := netutil.Policy{Posture: netutil.PublicOnly(), Deny: list("*.example"), Scopes: map[string]allowlist.List{"a": shared, "b": shared}}
	warnings := p.Warnings()
	require.Len(t, warnings, 101)
	require.Equal(t, "and 900 more warnings", warnings[100])
}

func ExamplePolicy_Warnings() {
	policy := netutil.Policy{Allow: allowlist.MustParse("gnb.ran.svc:8001")}
	for _, warning := range policy.Warnings() {
		fmt.Println(warning)
	}
	// Output:
	// allow: listing "gnb.ran.svc:8001" opens nothing, because the posture lets a listed name reach no address; set posture to AllowlistOnly or PublicOnly
}

package policytable

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/stretchr/testify/require"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/internal/policytable"
	"github.com/dialfence/dialfence/netutil"
)

// These hosts are only passed to Check. Nothing here opens a connection.
var (
	nameEntries = strings.Fields(`a.test *.test *.b.test localhost *.localhost *.internal a.ns a.ns. *.ns a.ns.svc *.ns.svc *.svc
		a.ns.svc.k.local *.svc.k.local *.local *.ns.svc.cluster.local private loopback link-local external
		a.*.b.test a.c.*.b.test a.*.d.b.test *.c.b.test a.b.test.*.b.test a.*.svc.k.local a.ns.*.k.local a.*.svc.cluster.local a.*.ns.svc`)
	addrEntries = strings.Fields(`0.0.0.0/0 10.0.0.0/8 10.0.0.1 10.0.0.1-10.0.0.2 8.8.8.0/24 127.0.0.1 169.254.0.0/16 169.254.169.254
		255.255.255.255 ::/0 ::1 64:ff9b::a00:1 2a00:1::/48`)
	probeNames = strings.Fields(`a.test z.test b.test z.b.test z z.z localhost z.localhost ip6-loopback metadata.google.internal z.internal private
		a.ns z.ns a.ns.svc z.ns.svc z.z.svc a.ns.svc.k.local z.ns.svc.k.local z.z.svc.k.local z.local a.ns.svc.cluster.local z.ns.svc.cluster.local
		a.b.test a.z.b.test a.c.b.test z.c.b.test a.c.d.b.test a.c.z.b.test a.z.d.b.test a.z a.z.svc a.z.svc.k.local a.ns.z.k.local a.z.ns a.z.ns.svc`)
	probeAddrs = strings.Fields(`0.0.0.0 10.0.0.1 10.0.0.2 10.0.0.3 8.8.8.8 9.9.9.9 127.0.0.1 169.254.1.1 169.254.169.254 240.0.0.1 255.255.255.255
		:: ::1 fd00::1 fd20:ce::254 2b00::1`)
	prefixes = []netip.Prefix{nat64.WellKnown, netip.MustParsePrefix("2a00:1::/48"), netip.MustParsePrefix("2a00:2::/96")}
)

func pick[T any](r *rand.Rand, pool ...T) T { return pool[r.IntN(len(pool))] }

func randomList(r *rand.Rand, pools ...[]string) allowlist.List {
	var entries []string
	for range r.IntN(6) {
		entry, ports := pick(r, pick(r, pools...)...), pick(r, "", "", ":80", ":80-81", ":81-443")
		if ports != "" && strings.Contains(entry, ":") {
			entry = "[" + entry + "]"
		}
		entries = append(entries, entry+ports)
	}
	return allowlist.MustParse(strings.Join(entries, ","))
}

func randomPolicy(r *rand.Rand) *netutil.Policy {
	anyPosture := netutil.Posture{Unlisted: netutil.Class(r.IntN(64) & r.IntN(64)), Named: netutil.Class(r.IntN(64)), ListedNamesOnly: r.IntN(2) == 0}
	return &netutil.Policy{
		Posture:       pick(r, netutil.PublicOnly(), netutil.AllowlistOnly(), netutil.Unrestricted(), anyPosture, anyPosture),
		Allow:         randomList(r, nameEntries, nameEntries, addrEntries),
		Deny:          randomList(r, nameEntries, nameEntries, addrEntries),
		NamesWithin:   pick(r, nil, nil, new(randomList(r, addrEntries))),
		UnlistedPorts: pick(r, nil, nil, []uint16{80, 444}),
		NAT64:         prefixes[r.IntN(len(prefixes)+1):],
		Scopes:        map[string]allowlist.List{"s": randomList(r, nameEntries, addrEntries), "t": randomList(r, addrEntries)},
		Cluster:       netutil.Cluster{Domain: pick(r, "", "k.local"), Ranges: allowlist.MustParse(pick(r, "", "8.8.8.0/24 240.0.0.0/4"))},
	}
}

func TestPropertyTheLookupAgreesWithCheck(t *testing.T) {
	env, err := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).NewExpressionsEnv().Extend(
		cel.Variable("host", cel.StringType), cel.Variable("port", cel.IntType),
		cel.Variable("request", cel.MapType(cel.StringType, cel.StringType)), cel.Variable("table", cel.DynType))
	require.NoError(t, err)
	compile := func(expr string) cel.Program {
		ast, issues := env.Compile(expr)
		require.NoError(t, issues.Err())
		program, err := env.Program(ast)
		require.NoError(t, err)
		return program
	}

	seen := map[bool]int{}
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 21))
		policy := randomPolicy(r)
		table, err := policytable.New(policy)
		require.NoError(t, err)
		literal, _, err := compile(table.Literal()).Eval(cel.NoVars())
		require.NoError(t, err)
		permits := compile(table.Permits("table"))

		hosts := append([]string{"a." + strings.Repeat("z.", 122) + "b.test"}, probeNames...)
		for _, text := range probeAddrs {
			hosts = append(hosts, text)
			if addr := netip.MustParseAddr(text); addr.Is4() {
				hosts = append(hosts, nat64.Embed(pick(r, prefixes...), addr).String())
			}
		}
		for _, host := range hosts {
			for _, port := range []int{79, 80, 81, 444} {
				scope := pick(r, "", "s", "t")
				got, details, err := permits.Eval(map[string]any{"host": host, "port": port, "table": literal, "request": map[string]any{"namespace": scope}})
				require.NoError(t, err)
				want := policy.Scope(scope).Check(net.JoinHostPort(host, strconv.Itoa(port))) == nil
				if got.Value() != want {
					t.Fatalf("seed %d: CEL says %v for %s on %d in %q\n%+v\n%s", seed, got, host, port, scope, *policy, table.Literal())
				}
				require.Less(t, int(*details.ActualCost()), table.Cost())
				seen[want]++
			}
		}
	}
	require.Greater(t, min(seen[true], seen[false]), 5000)
}

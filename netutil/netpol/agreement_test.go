package netpol_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

// A firewall evaluates the blocks of a NetworkPolicy as Kubernetes specifies them.
type firewall []firewallRule

type firewallRule struct {
	block  netip.Prefix
	except []netip.Prefix
	ports  []networkingv1.NetworkPolicyPort
}

// newFirewall fails the test on a block that the API server would reject, or a rule that would open everything.
func newFirewall(t *testing.T, np *networkingv1.NetworkPolicy) (f firewall) {
	t.Helper()
	parse := func(s string) netip.Prefix {
		p := netip.MustParsePrefix(s)
		require.True(t, p == p.Masked() && !p.Addr().Is4In6(), s)
		return p
	}
	for _, rule := range np.Spec.Egress {
		require.NotEmpty(t, rule.To)
		require.NotEmpty(t, rule.Ports)
		for _, peer := range rule.To {
			r := firewallRule{block: parse(peer.IPBlock.CIDR), ports: rule.Ports}
			for _, s := range peer.IPBlock.Except {
				except := parse(s)
				require.True(t, r.block.Contains(except.Addr()) && except.Bits() > r.block.Bits(), "%s in %s", s, r.block)
				r.except = append(r.except, except)
			}
			f = append(f, r)
		}
	}
	return f
}

func (f firewall) permits(protocol corev1.Protocol, to netip.AddrPort) bool {
	port := int32(to.Port())
	return slices.ContainsFunc(f, func(r firewallRule) bool {
		return r.block.Contains(to.Addr()) &&
			!slices.ContainsFunc(r.except, func(p netip.Prefix) bool { return p.Contains(to.Addr()) }) &&
			slices.ContainsFunc(r.ports, func(p networkingv1.NetworkPolicyPort) bool {
				return *p.Protocol == protocol &&
					(p.Port == nil || p.Port.IntVal == port || p.EndPort != nil && p.Port.IntVal < port && port <= *p.EndPort)
			})
	})
}

// These addresses are only passed to Decide. Nothing here opens a connection.
var (
	notableAddrs = strings.Fields(`
		10.0.0.5 10.255.255.255 172.16.0.1 100.100.100.200 169.254.169.254 169.254.20.10 168.63.129.16
		8.8.8.8 34.118.224.1 100.96.0.96 240.240.0.1 192.0.2.1 192.0.0.192 127.0.0.1 224.0.0.1 255.255.255.255
		fd00:ec2::254 fd00:100::100:200 2a00:1::1 fd12::1 fe80::a9fe:a9fe 2600::1 2001:db8::1 2002:808:808:: ::fffe:ffff:ffff ff02::1`)
	nat64Prefixes = strings.Fields(`
		64:ff9b::/96 64:ff9b::/32 64:ff9b:1::/48 64:ff9b:1::/96 2600::/32 2600:0:100::/40 2001:db8:0:100::/56
		fd00:ec2::/96 fd00:ec2::/64 fd12::/64`)
	probePorts = []uint16{1, 52, 53, 80, 442, 443, 444, 7999, 8000, 8001, 8002, 8100, 8101, 65535}
	probeNames = strings.Fields("a.test b.x.test p.x.test p.y.test c.y.test d.y.test s.ns.svc t.ns.svc s.ns.svc.k8s.test t.ns.svc.k8s.test q.k8s.test s.ns p.e.x.test p.z.x.test")
	proxyAddr  = netip.MustParseAddrPort("10.0.0.5:8001")
)

// A generator makes policies whose entries lie near notableAddrs and their NAT64
// forms, and remembers the addresses at which they start and end.
type generator struct {
	*rand.Rand
	nat64 []netip.Prefix
	edges []netip.Addr
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// octetsOf returns where a prefix keeps the four octets of an IPv4 address (RFC 6052, section 2.2).
func octetsOf(p netip.Prefix) [4]int {
	return map[int][4]int{
		32: {4, 5, 6, 7}, 40: {5, 6, 7, 9}, 48: {6, 7, 9, 10}, 56: {7, 9, 10, 11}, 64: {9, 10, 11, 12}, 96: {12, 13, 14, 15},
	}[p.Bits()]
}

func embed(p netip.Prefix, v4 netip.Addr) netip.Addr {
	b := p.Addr().As16()
	for i, at := range octetsOf(p) {
		b[at] = v4.As4()[i]
	}
	return netip.AddrFrom16(b)
}

func (g *generator) addressEntry() string {
	addr := netip.MustParseAddr(pick(g, notableAddrs...))
	if addr.Is4() && g.IntN(4) == 0 {
		addr = embed(pick(g, g.nat64...), addr)
	}
	prefix, _ := addr.Prefix(addr.BitLen() - pick(g, 0, 0, 1, 3, 8, 16, g.IntN(addr.BitLen()+1)))
	r := netipx.RangeOfPrefix(prefix)
	if prefix.Bits() < addr.BitLen()-2 && g.IntN(4) == 0 && !r.To().Is4In6() {
		r = netipx.IPRangeFrom(r.From().Next(), r.To().Prev())
	}
	g.edges = append(g.edges, r.From().Prev(), r.From(), r.To(), r.To().Next())

	text := r.String()
	if p, ok := r.Prefix(); ok {
		text = p.String()
	}
	ports := g.ports()
	if ports != "" && addr.Is6() {
		text = "[" + text + "]"
	}
	return text + ports
}

func (g *generator) ports() string {
	return pick(g, "", "", "", ":443", ":8001", ":8000-8100", ":1-443", ":8001-65535")
}

func (g *generator) list(addresses int, names ...string) allowlist.List {
	var entries []string
	for range g.IntN(addresses + 1) {
		entries = append(entries, g.addressEntry())
	}
	for _, name := range names {
		if g.IntN(5) == 0 {
			entries = append(entries, name+g.ports())
		}
	}
	return allowlist.MustParse(strings.Join(entries, ","))
}

func (g *generator) egress() netpol.Egress {
	anyPosture := netutil.Posture{Unlisted: netutil.Class(g.IntN(64)), Named: netutil.Class(g.IntN(64)), ListedNamesOnly: g.IntN(2) == 0}
	p := netutil.Policy{
		Posture:       pick(g, netutil.PublicOnly(), netutil.AllowlistOnly(), netutil.AllowlistOnly(), netutil.Unrestricted(), anyPosture, anyPosture),
		UnlistedPorts: pick(g, nil, nil, []uint16{443}, []uint16{8001, 80, 8000, 80}),
	}
	for range pick(g, 0, 1, 1, 3) {
		p.NAT64 = append(p.NAT64, netip.MustParsePrefix(pick(g, nat64Prefixes...)))
	}
	g.nat64 = append(g.nat64, p.NAT64...)

	p.Cluster.Domain = pick(g, "", "k8s.test")
	p.Cluster.Ranges = allowlist.MustParse(pick(g, "", "", "240.240.0.0/16, 2a00:1::/64", "8.8.8.0/24, 168.63.0.0/16, 192.0.2.1, 224.0.0.0/3"))

	p.Allow = g.list(5, "a.test", pick(g, "*.x.test", "p.*.x.test"), pick(g, "s.ns.svc", "s.ns.svc.k8s.test", "*.ns.svc", "s.ns", "s.ns."))
	p.Deny = g.list(3, "a.test", "*.x.test", pick(g, "c.y.test", "*.e.x.test", "p.*.x.test"), pick(g, "b.x.test", "*.test"), pick(g, "s.ns.svc", "*.svc", "*.k8s.test", "*.ns.svc.cluster.local"),
		pick(g, "private", "link-local", "external", "reserved", "metadata", "private."))
	if g.IntN(2) == 0 {
		p.Scopes = map[string]allowlist.List{"one": g.list(2, "b.x.test"), "two": g.list(2, "*.y.test")}
	}
	if g.IntN(4) > 0 {
		p.NamesWithin = new(g.list(4))
	}

	e := netpol.Egress{Policy: p, UDP: g.IntN(4) == 0}
	if g.IntN(4) == 0 {
		e.Proxy = &netutil.Proxy{URL: "http://" + proxyAddr.String(), NoProxy: pick(g, "", "*", "A.test, .x.test", "*.test:443", "y.test,10.0.0.0/8", "d.y.test:8001", ".e.x.test", ".svc", "s.ns.svc.k8s.test", "8.8.8.8:443, 2600::/16, 172.16.0.1/12")}
	}
	return e
}

// probes returns notableAddrs, the edges of the entries and of some blocks of
// the result, and NAT64 forms of them.
func (g *generator) probes(f firewall) []netip.Addr {
	addrs := slices.Clone(g.edges)
	for _, s := range notableAddrs {
		addr := netip.MustParseAddr(s)
		addrs = append(addrs, addr.Prev(), addr, addr.Next())
	}
	for range min(len(f), 20) {
		r := pick(g, f...)
		p := pick(g, append([]netip.Prefix{r.block}, r.except...)...)
		addrs = append(addrs, p.Addr().Prev(), p.Addr(), netipx.PrefixLastIP(p), netipx.PrefixLastIP(p).Next())
	}
	for _, addr := range addrs {
		if addr.Is4() {
			prefix := pick(g, g.nat64...)
			b := embed(prefix, addr).As16()
			if prefix.Bits() < 96 {
				b[8], b[15] = pick[byte](g, 0, 0, 0, 1), pick[byte](g, 0, 7)
			}
			addrs = append(addrs, netip.AddrFrom16(b))
		}
	}
	// No packet leaves a pod for these.
	return slices.DeleteFunc(addrs, func(a netip.Addr) bool { return !a.IsValid() || a.IsLoopback() || a.IsUnspecified() || a.Is4In6() })
}

// An oracle says what one Egress permits, by calling Decide.
type oracle struct {
	netpol.Egress
	direct func(scope, name string, to netip.AddrPort) bool // whether a Dialer would bypass the proxy
}

func newOracle(t *testing.T, e netpol.Egress) oracle {
	t.Helper()
	var dialed string
	dialer, err := netutil.NewDialer(e.Policy, &netutil.Options{
		Proxy: e.Proxy,
		Connect: func(_ context.Context, _, address string) (net.Conn, error) {
			dialed = address
			return nil, errors.New("only recording")
		},
	})
	require.NoError(t, err)
	return oracle{e, func(scope, name string, to netip.AddrPort) bool {
		_, err := dialer.Scope(scope).DialAddrs(t.Context(), "tcp", name, []netip.AddrPort{to})
		require.ErrorContains(t, err, "only recording")
		return dialed != proxyAddr.String()
	}}
}

// permit describes a decision that permits the destination under some name and scope, or returns "".
func (o *oracle) permit(protocol corev1.Protocol, to netip.AddrPort) (kind string) {
	switch {
	case protocol == corev1.ProtocolUDP && !o.UDP:
		return ""
	case protocol == corev1.ProtocolTCP && o.Proxy != nil && to == proxyAddr:
		return "proxy"
	}
	for _, scope := range []string{"", "one", "two"} {
		for _, name := range append([]string{""}, probeNames...) {
			d := o.Policy.Scope(scope).Decide(name, to)
			if d.Allowed && (name == "" || o.Proxy == nil || o.UDP || o.direct(scope, name, to)) {
				return fmt.Sprint(d.Reason, " ", d.Class, map[bool]string{true: " scoped"}[scope != ""])
			}
		}
	}
	return ""
}

// malformed returns the IPv4 address inside a NAT64 address whose reserved byte or suffix is not zero.
func (o *oracle) malformed(addr netip.Addr) (inner netip.Addr, ok bool) {
	var longest netip.Prefix
	for _, p := range o.Policy.NAT64 {
		if p.Contains(addr) && p.Bits() > longest.Bits() {
			longest = p
		}
	}
	b, at := addr.As16(), octetsOf(longest)
	inner = netip.AddrFrom4([4]byte{b[at[0]], b[at[1]], b[at[2]], b[at[3]]})
	return inner, longest.IsValid() && embed(longest, inner) != addr
}

func TestPropertyAgreesWithDecide(t *testing.T) {
	testenv.SkipUnderRace(t)
	seen := map[string]int{}
	for seed := range uint64(500) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 6)), nat64: []netip.Prefix{netip.MustParsePrefix("64:ff9b::/96")}}
		egress := []netpol.Egress{g.egress()}
		if g.IntN(5) == 0 {
			egress = append(egress, g.egress())
		}
		np, err := netpol.Compile(baseOptions(), egress...)
		if missing, ok := errors.AsType[*netpol.BackendError](err); ok {
			require.True(t, slices.ContainsFunc(egress, func(e netpol.Egress) bool { return e.Policy.NamesWithin == nil }), "seed %d", seed)
			require.NotEmpty(t, missing.Entries[0].Name())
			continue
		}
		require.NoError(t, err, "seed %d", seed)
		seen["compiled"]++

		f := newFirewall(t, np)
		var oracles []oracle
		for _, e := range egress {
			oracles = append(oracles, newOracle(t, e))
		}
		for _, addr := range g.probes(f) {
			for range 3 {
				to := netip.AddrPortFrom(addr, pick(g, probePorts...))
				protocol := pick(g, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP)
				must, may := false, false
				for _, o := range oracles {
					kind := o.permit(protocol, to)
					seen[kind]++
					may = may || kind != ""
					if inner, ok := o.malformed(addr); !ok {
						must = must || kind != ""
					} else if o.permit(protocol, netip.AddrPortFrom(inner, to.Port())) != "" {
						may = true // a block cannot leave these out, as the manual says
					}
				}
				if got := f.permits(protocol, to); got && !may || !got && must {
					t.Fatalf("seed %d: %s %s: the NetworkPolicy says %t\n%+v\n%s", seed, protocol, to, got, egress, strings.Join(summary(np), "\n"))
				}
			}
		}
	}

	// The sample must reach every way to be permitted.
	require.Greater(t, seen["compiled"], 400)
	for _, kind := range []string{
		"", "proxy",
		fmt.Sprint(netutil.ReasonPosture, " Public"), fmt.Sprint(netutil.ReasonPosture, " Reserved"),
		fmt.Sprint(netutil.ReasonAddressListed, " Metadata"), fmt.Sprint(netutil.ReasonAddressListed, " Private scoped"),
		fmt.Sprint(netutil.ReasonNameListed, " Private"), fmt.Sprint(netutil.ReasonNameListed, " Public scoped"),
	} {
		require.Greater(t, seen[kind], 10, "%q", kind)
	}
	t.Log(seen)
}

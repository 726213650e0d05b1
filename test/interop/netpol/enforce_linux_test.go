package netpol

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

// essentials are DNS and the API server, through their ClusterIPs.
const essentials = "10.96.0.10:53/udp 10.96.0.10:53 10.96.0.1:443 "

var scenarios = []struct {
	name          string
	egress        []netpol.Egress
	open, blocked string
}{
	{
		name:    "nothing permitted",
		blocked: "10.244.1.53:443 172.18.0.2:443 172.18.0.2:6443/udp 10.20.1.1:53 10.20.1.1:53/udp 10.96.0.7:8001 [2a00::1]:443",
	},
	{
		name:    "a Service by name",
		egress:  []netpol.Egress{{Policy: allowlistOnly("gnb.ran.svc:8001", "")}},
		open:    "10.96.0.7:8001 [fd00:96::7]:8001 10.244.1.5:9001",
		blocked: "10.244.1.5:8001 10.244.1.6:9001 10.244.1.7:9001 10.96.0.8:8001 10.96.0.7:8001/udp",
	},
	{
		name:    "a Service by ClusterIP",
		egress:  []netpol.Egress{{Policy: allowlistOnly("10.96.0.7:8001", "")}},
		open:    "10.96.0.7:8001",
		blocked: "10.96.0.8:8001",
	},
	{
		name:    "ranges, ports and Deny",
		egress:  []netpol.Egress{{Policy: allowlistOnly("10.20.0.0/16:8000-8100, [fd00:20::/64]:8001", "10.20.9.0/24, 10.20.1.1:8001, fd00:20::9")}},
		open:    "10.20.1.1:8000 10.20.1.1:8100 [fd00:20::1]:8001",
		blocked: "10.20.1.1:8001 10.20.1.1:8101 10.20.9.1:8000 10.30.0.1:8000 10.20.1.1:8000/udp [fd00:20::1]:8000 [fd00:20::9]:8001",
	},
	{
		name: "two Dialers in one pod",
		egress: []netpol.Egress{
			{Policy: netutil.Policy{Posture: netutil.PublicOnly(), UnlistedPorts: []uint16{443}, Deny: allowlist.MustParse("11.0.0.9")}},
			{Policy: allowlistOnly("10.30.0.1", ""), UDP: true},
		},
		open:    "11.0.0.1:443 [2a00::1]:443 [64:ff9b::b00:1]:443 10.30.0.1:8101 10.30.0.1:8101/udp",
		blocked: "11.0.0.1:8000 11.0.0.1:443/udp 11.0.0.9:443 [64:ff9b::b00:9]:443 10.20.1.1:443 [fd00:20::1]:443 10.244.1.6:443",
	},
	{
		name: "a scope's name within addresses",
		egress: []netpol.Egress{{Policy: netutil.Policy{
			Posture:     netutil.AllowlistOnly(),
			Scopes:      map[string]allowlist.List{"ran": allowlist.MustParse("gnb.example.com:8001")},
			NamesWithin: new(allowlist.MustParse("10.20.1.0/24")),
		}}},
		open:    "10.20.1.1:8001",
		blocked: "10.20.1.1:8000 10.20.9.1:8001",
	},
	{
		name:    "a proxy",
		egress:  []netpol.Egress{{Policy: allowlistOnly("api.example.com:443", ""), Proxy: &netutil.Proxy{URL: "http://10.30.0.1:3128"}}},
		open:    "10.30.0.1:3128",
		blocked: "10.30.0.1:443 11.0.0.1:443",
	},
}

func TestEnforcement(t *testing.T) {
	if !isolated(t, "ip", "iptables", "ip6tables") {
		return
	}
	c := startCluster(t)

	// Without a policy everything answers, so below only the policy can block.
	for _, s := range scenarios {
		c.expect(t, s.open+" "+s.blocked, "")
	}

	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			c.enforce(t, compile(t, options(gnbService()), s.egress...))
			c.expect(t, s.open, s.blocked)
		})
	}

	t.Run("what the Dialer permits gets through", func(t *testing.T) {
		policy := allowlistOnly("gnb.ran.svc:8001", "")
		c.enforce(t, compile(t, options(gnbService()), netpol.Egress{Policy: policy}))
		dialer, err := netutil.NewDialer(policy, &netutil.Options{Connect: c.connect})
		require.NoError(t, err)
		conn, err := dialer.DialAddrs(t.Context(), "tcp", "gnb.ran.svc", []netip.AddrPort{netip.MustParseAddrPort("10.96.0.7:8001")})
		require.NoError(t, err)
		conn.Close()
	})

	t.Run("a rule for a ClusterIP would never match", func(t *testing.T) {
		unaware := options()
		unaware.ServiceCIDRs = nil
		np := compile(t, unaware, netpol.Egress{Policy: allowlistOnly("10.96.0.7", "")})
		require.Equal(t, &networkingv1.IPBlock{CIDR: "10.96.0.7/32"}, np.Spec.Egress[2].To[0].IPBlock)
		c.enforce(t, np)
		c.expect(t, "", "10.96.0.7:8001")
	})
}

// expect checks that the essentials and open answer, and that blocked do not.
func (c *cluster) expect(t *testing.T, open, blocked string) {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var attempts sync.WaitGroup
	defer attempts.Wait()
	defer stop()

	for target := range strings.FieldsSeq(blocked) {
		attempts.Go(func() {
			assert.Error(t, c.reach(ctx, target), "%s answered", target)
			assert.Error(t, ctx.Err(), "%s was not dropped", target)
		})
	}
	if blocked != "" {
		time.Sleep(500 * time.Millisecond)
	}
	// These packets queue behind the blocked ones, so their answers show that
	// the enforcer is alive and has evaluated those.
	for target := range strings.FieldsSeq(essentials + open) {
		require.NoError(t, c.reach(ctx, target), target)
	}
}

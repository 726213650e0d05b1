package netutil_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
)

func interfaceAddrs(t *testing.T, cidrs ...string) (addrs []net.Addr) {
	for _, cidr := range cidrs {
		ip, network, err := net.ParseCIDR(cidr)
		require.NoError(t, err)
		addrs = append(addrs, &net.IPNet{IP: ip, Mask: network.Mask})
	}
	return addrs
}

func TestAPodsOwnNetworksArePrivate(t *testing.T) {
	given := policy(t, `posture: PublicOnly`)
	l := newLab(t, given)
	l.InPod("35.0.0.1", interfaceAddrs(t, "127.0.0.1/8", "::1/128", "11.0.1.7/24", "2600:1f18:abc:12::7/128", "2002:a00::1/64"), "")
	class := func(addr string) netutil.Class { return l.Decide("", addrPort(addr)).Class }
	for addr, want := range map[string]netutil.Class{
		"35.0.0.1:443": netutil.Private, "11.0.1.200:1": netutil.Private, "[2600:1f18:abc:ff::9]:1": netutil.Private,
		"35.0.0.2:443": netutil.Public, "11.0.2.1:1": netutil.Public, "[2600:1f18:abc:100::9]:1": netutil.Public,
		"[::2]:1": netutil.Reserved, "[2002:a00::2]:1": netutil.Reserved,
	} {
		require.Equal(t, want, class(addr), addr)
	}
	require.ErrorContains(t, dialErr(t, l.Dialer, "11.0.1.200:1"), "this pod's own network")
	require.True(t, given.Equal(l.Policy()))

	require.NoError(t, l.SetPolicy(policy(t, `posture: PublicOnly, cluster: {ranges: 12.0.0.0/8}`)))
	require.Equal(t, netutil.Public, class("11.0.1.200:1"), "the admin's ranges replace the guess")
}

func TestAPodIsKnownByItsEnvironment(t *testing.T) {
	for apiServer, allowed := range map[string]bool{"": true, "35.0.0.1": false} {
		t.Setenv("KUBERNETES_SERVICE_HOST", apiServer)
		require.Equal(t, allowed, newLab(t, policy(t, `posture: PublicOnly`)).Decide("", addrPort("35.0.0.1:443")).Allowed)
	}
}

func TestTheSearchListDoesNotLeadToADeniedName(t *testing.T) {
	for _, c := range []struct{ deny, target, lookup string }{
		{"vault.infra.svc", "vault:1", "vault."},
		{"vault.infra.svc", "db:1", "db"},
		{"*.svc", "db.shop:1", "db.shop."},
		{"*.svc", "localhost:1", "localhost"},
		{"wiki.corp.example", "wiki:1", "wiki."},
	} {
		l := newLab(t, netutil.Policy{Posture: netutil.Unrestricted(), Deny: list(c.deny)})
		l.InPod("10.96.0.1", nil, "nameserver 10.96.0.10\nsearch infra.svc.cluster.local svc.cluster.local corp.example\n")
		require.Error(t, dialErr(t, l.Dialer, c.target))
		require.Equal(t, []string{c.lookup}, l.dns.Lookups())
	}
}

func TestAMissingNameLooksLikeAServiceThatExists(t *testing.T) {
	for _, doc := range []string{
		`posture: PublicOnly`,
		`posture: Unrestricted`,
		`posture: {unlisted: Private}`,
		`posture: Unrestricted, deny: private`,
		`posture: Unrestricted, deny: 172.20.0.0/16`,
		`posture: Unrestricted, deny: 172.20.0.1`,
	} {
		l := newLab(t, policy(t, doc))
		l.InPod("172.20.0.1", nil, "")
		l.dns.Set("db.shop.svc", "172.20.7.7")
		require.Equal(t, denycode.Describe(dialErr(t, l.Dialer, "db.shop.svc:1")), denycode.Describe(dialErr(t, l.Dialer, "none.shop.svc:1")), doc)
	}
}

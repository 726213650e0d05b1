package netutil_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

const clusterRanges = "240.0.0.0/4 224.0.0.0/8 34.0.0.0/8 168.0.0.0/7 127.0.0.0/8 2600:1f18:abc::/56 fe80::/9 ff02::/16"

func TestClusterRanges(t *testing.T) {
	p := netutil.Policy{NAT64: prefixes("2a00:1::/96"), Cluster: netutil.Cluster{Ranges: list(clusterRanges)}}
	require.NoError(t, p.Validate())
	for want, addrs := range map[netutil.Class]string{
		netutil.Private:   "240.240.0.1 ::ffff:240.240.0.1 34.1.1.1 2600:1f18:abc::1 64:ff9b::34.1.1.1 2a00:1::34.1.1.1 2a00:1::240.240.0.1",
		netutil.Public:    "35.0.0.0 2600:1f18:abc:100:: 64:ff9b::8.8.8.8",
		netutil.Reserved:  "224.0.0.1 255.255.255.255 ff02::1 198.18.0.1 64:ff9b::240.240.0.1",
		netutil.Metadata:  "168.63.129.16 169.254.169.254 64:ff9b::168.63.129.16",
		netutil.Loopback:  "127.0.0.1",
		netutil.LinkLocal: "169.254.0.1 fe80::1%eth0",
	} {
		for text := range strings.FieldsSeq(addrs) {
			addr := netip.MustParseAddr(text)
			require.Equal(t, want, p.Classify(addr), text)
			require.Equal(t, want, p.Decide("", netip.AddrPortFrom(addr, 80)).Class, text)
		}
	}
}

func TestClassPrefixesAgreeWithClassify(t *testing.T) {
	p := netutil.Policy{Cluster: netutil.Cluster{Ranges: list(clusterRanges)}}
	r := rand.New(rand.NewPCG(1, 1))
	for class := netutil.Public; class <= netutil.Reserved; class <<= 1 {
		require.Equal(t, class.Prefixes(), new(netutil.Policy).ClassPrefixes(class))
		for _, prefix := range p.ClassPrefixes(class) {
			for _, addr := range samples(r, prefix) {
				require.True(t, wellKnown.Contains(addr) || p.Classify(addr) == class, "%s is not %s", addr, class)
			}
		}
	}
	require.Contains(t, p.ClassPrefixes(netutil.Private), netip.MustParsePrefix("34.0.0.0/8"))
}

func TestClusterAgreesWithTheSlowVersion(t *testing.T) {
	entries := strings.Fields("a.ns.svc a.ns.svc.k.local *.ns.svc:80 *.svc.k.local:81 *.local *.svc a.ns a.ns. svc.k.local 34.1.0.0/16 private private. external:80 link-local everything:81")
	names := append(strings.Fields("a.ns.svc a.ns.svc.k.local b.x.svc b.x.svc.k.local a.ns svc svc.k.local a.ns.svc.other"), "")
	addrs := strings.Fields("34.1.1.1 34.2.1.1 240.240.0.1 8.8.8.8 10.0.0.1 64:ff9b::34.2.1.1 64:ff9b::240.240.0.1 168.63.129.16 169.254.169.254 64:ff9b::10.0.0.1")
	r := rand.New(rand.NewPCG(2, 2))
	for range 1000 {
		p := netutil.Policy{
			Posture: netutil.Posture{Unlisted: netutil.Class(r.IntN(64)), Named: netutil.Class(r.IntN(64)), ListedNamesOnly: r.IntN(2) == 0},
			Allow:   list(pick(r, entries) + " " + pick(r, entries)),
			Deny:    list(pick(r, entries)),
			Scopes:  map[string]allowlist.List{"s": list(pick(r, entries))},
			NAT64:   []netip.Prefix{wellKnown}[:r.IntN(2)],
			Cluster: netutil.Cluster{Ranges: list(clusterRanges), Domain: "k.local"},
		}
		for _, name := range names {
			addr := netip.AddrPortFrom(netip.MustParseAddr(pick(r, addrs)), 80+uint16(r.IntN(2)))
			allowed, listed := slowDecide(&p, "s", name, addr)
			d := p.Scope("s").Decide(name, addr)
			require.Equal(t, [2]bool{allowed, listed}, [2]bool{d.Allowed, d.Listed}, "%s under %+v", d, p)
			if allowed && name != "" {
				require.NoError(t, p.Scope("s").Check(fmt.Sprint(name, ":", addr.Port())))
			}
		}
	}
}

func TestCheckKnowsTheCluster(t *testing.T) {
	p := policy(t, `posture: AllowlistOnly, allow: "*.mesh.svc a.b.svc.cluster.local.", deny: "*.x.mesh.svc.cluster.local", cluster: {domain: Cluster.Local.}`)
	for _, target := range []string{"tracing.mesh.svc.cluster.local:80", "Tracing.mesh.svc.cluster.local.:80", "bücher.mesh.svc.cluster.local:80", "a.b.svc:80"} {
		require.NoError(t, p.Check(target))
	}
	for _, target := range []string{"a.x.mesh.svc:80", "tracing.mesh:80", "tracing.mesh.svc.other.local:80"} {
		require.ErrorIs(t, p.Check(target), netutil.ErrDenied)
	}

	// The full spelling of this name is too long for DNS, and Deny still sees it.
	long := strings.Repeat("a.", 124) + "svc"
	p = policy(t, `posture: Unrestricted, deny: "*.cluster.local", cluster: {domain: cluster.local}`)
	require.ErrorIs(t, p.Check(long+":80"), netutil.ErrDenied)

	// Only the cluster's ranges are left of Private.
	p = netutil.Policy{Posture: netutil.Posture{Unlisted: netutil.Private}}
	p.Deny = list("0.0.0.0-239.255.255.255 ::/0")
	require.Error(t, p.Check("a.example:80"))
	p.Cluster.Ranges = list("240.240.0.0/16")
	require.NoError(t, p.Check("a.example:80"))
}

func TestRefusalsPointToTheCluster(t *testing.T) {
	for _, c := range []struct{ policy, target, answer, want string }{
		{`posture: AllowlistOnly, allow: a.example`, "a.example:80", "240.240.0.1", "add its range to cluster.ranges instead"},
		{`posture: PublicOnly`, "a.example:80", "240.240.0.1", "add its range to cluster.ranges and allow only the name"},
		{`posture: {unlisted: Private}`, "240.240.0.1:80", "", "cluster.ranges instead"},
		{`posture: PublicOnly, cluster: {ranges: 34.0.0.0/8}`, "34.1.1.1:80", "", "Private because it is in cluster.ranges"},
		{`posture: AllowlistOnly, allow: "*.mesh.svc"`, "a.mesh.svc.k.local:80", "", `set cluster.domain to "k.local"`},
		{`posture: AllowlistOnly, allow: a.b.svc.cluster.local`, "a.b.svc:80", "", `set cluster.domain to "cluster.local"`},

		// The setting would not help with these.
		{`posture: PublicOnly`, "240.240.0.1:80", "", ""},
		{`posture: AllowlistOnly, allow: a.example`, "a.example:80", "224.0.0.1", ""},
		{`posture: AllowlistOnly, allow: a.example`, "a.example:80", "2002:7f00:1::1", ""},
		{`posture: AllowlistOnly, allow: a.example, namesWithin: 10.0.0.0/8`, "a.example:80", "240.240.0.1", ""},
		{`posture: AllowlistOnly`, "a.b.svc:80", "", ""},
	} {
		l := newLab(t, policy(t, c.policy))
		name, _, _ := strings.Cut(c.target, ":")
		l.dns.Set(name, strings.Fields(c.answer)...)
		err := dialErr(t, l.Dialer, c.target)
		require.ErrorIs(t, err, netutil.ErrDenied)
		require.ErrorContains(t, err, c.want)
		require.Equal(t, c.want != "", strings.Contains(err.Error(), "cluster."), err)
	}
}

func TestInvalidClusters(t *testing.T) {
	for want, cluster := range map[string]netutil.Cluster{
		"addresses only":         {Ranges: list("cluster.local")},
		"no ports":               {Ranges: list("10.0.0.0/8:1-65535")},
		"overlaps 0.0.0.0/8":     {Ranges: list("0.0.0.0/0")},
		"overlaps 64:ff9b::/96":  {Ranges: list("64:ff9b::a00:0/104")},
		"for local use":          {Ranges: list("64:ff9b:1::/64")},
		"6to4":                   {Ranges: list("2002:a00::/24")},
		"Teredo":                 {Ranges: list("2001::/16")},
		"prefix of this policy":  {Ranges: list("2a00::/16")},
		"remove the extra dot":   {Domain: ".cluster.local"},
		"this is an address":     {Domain: "10.0.0.1"},
		"as xn--bcher-kva.local": {Domain: "bücher.local"},
		"what follows .svc":      {Domain: "ns.svc"},
	} {
		p := netutil.Policy{NAT64: prefixes("2a00:1::/96"), Cluster: cluster}
		require.ErrorContains(t, p.Validate(), want)
	}
}

func TestClusterInJSONAndFlags(t *testing.T) {
	const doc = `{"posture": "PublicOnly", "cluster": {"domain": "cluster.local", "ranges": ["34.0.0.0/8", "240.240.0.0/16"]}}`
	var fromJSON netutil.Policy
	require.NoError(t, json.Unmarshal([]byte(doc), &fromJSON))
	data, err := json.Marshal(fromJSON)
	require.NoError(t, err)
	require.JSONEq(t, doc, string(data))
	require.ErrorContains(t, json.Unmarshal([]byte(`{"cluster": {"range": "10.0.0.0/8"}}`), &fromJSON), "the keys are ranges, domain")

	p := netutil.Policy{Posture: netutil.PublicOnly()}
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	p.BindFlags(fs, "fetch")
	require.Nil(t, fs.Lookup("fetch-cluster-domain"))
	p.Cluster.BindFlags(fs, "fetch")
	require.NoError(t, fs.Parse([]string{
		"--fetch-cluster-domain= Cluster.local.", "--fetch-cluster-ranges=240.240.0.0/16", "--fetch-cluster-ranges=", "--fetch-cluster-ranges=34.0.0.0/8",
	}))
	require.ErrorContains(t, fs.Set("fetch-cluster-ranges", "10.0.0.0/8:80"), "no ports")
	require.ErrorContains(t, fs.Set("fetch-cluster-domain", "*.local"), "such as cluster.local")
	require.Equal(t, fromJSON, p)
}

func ExampleCluster() {
	policy := netutil.Policy{
		Posture: netutil.PublicOnly(),
		Allow:   allowlist.MustParse("*.mesh.svc"),
		Cluster: netutil.Cluster{
			Domain: "cluster.local",
			Ranges: allowlist.MustParse("240.240.0.0/16, 2600:1f18:abc::/56"),
		},
	}
	fmt.Println(policy.Decide("tracing.mesh.svc.cluster.local", netip.MustParseAddrPort("240.240.0.1:4317")))
	fmt.Println(policy.Decide("", netip.MustParseAddrPort("[2600:1f18:abc::7]:8080")))
	// Output:
	// permitted tracing.mesh.svc.cluster.local:4317 at 240.240.0.1: it matches the allow entry "*.mesh.svc"
	// refused [2600:1f18:abc::7]:8080: the address is Private and not listed on this port
}

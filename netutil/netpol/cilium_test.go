package netpol_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

type ciliumRule struct {
	ToEndpoints []metav1.LabelSelector `json:"toEndpoints"`
	ToEntities  []string               `json:"toEntities"`
	ToCIDRSet   []struct {
		CIDR   string   `json:"cidr"`
		Except []string `json:"except"`
	} `json:"toCIDRSet"`
	ToFQDNs []map[string]string `json:"toFQDNs"`
	ToPorts []struct {
		Ports []struct {
			Port     string `json:"port"`
			EndPort  int    `json:"endPort"`
			Protocol string `json:"protocol"`
		} `json:"ports"`
		Rules map[string][]map[string]string `json:"rules"`
	} `json:"toPorts"`
}

// String writes a rule as summary does, with "~" before a pattern and "+dns" for rules.dns.
func (r ciliumRule) String() string {
	words := r.ToEntities
	for _, selector := range r.ToEndpoints {
		words = append(words, strings.Replace(fmt.Sprint(selector.MatchLabels), "k8s:io.kubernetes.pod.namespace", "ns", 1)[3:])
	}
	for _, block := range r.ToCIDRSet {
		words = append(words, strings.Join(append([]string{block.CIDR}, block.Except...), "!"))
	}
	for _, name := range r.ToFQDNs {
		words = append(words, strings.TrimSuffix(name["matchName"]+"~"+name["matchPattern"], "~"))
	}
	for _, ports := range r.ToPorts {
		words = append(words, "on")
		for _, port := range ports.Ports {
			words = append(words, strings.TrimSuffix(fmt.Sprintf("%s/%s-%d", port.Protocol, port.Port, port.EndPort), "-0"))
		}
		if len(ports.Rules["dns"]) > 0 {
			words = append(words, "+dns")
		}
	}
	return strings.Join(words, " ")
}

func (r ciliumRule) hasPort(port int) bool {
	for _, ports := range r.ToPorts {
		for _, p := range ports.Ports {
			if first, _ := strconv.Atoi(p.Port); first == 0 || first <= port && port <= max(first, p.EndPort) {
				return true
			}
		}
	}
	return len(r.ToPorts) == 0
}

type ciliumResult struct {
	Egress, EgressDeny []ciliumRule
	warnings           []string
}

func compileCilium(t *testing.T, opts netpol.Options, egress ...netpol.Egress) ciliumResult {
	t.Helper()
	policy, warnings, err := netpol.CompileCilium(opts, egress...)
	require.NoError(t, err)
	var spec struct {
		Egress     []ciliumRule `json:"egress"`
		EgressDeny []ciliumRule `json:"egressDeny"`
	}
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(policy.Object["spec"].(map[string]any), &spec))
	return ciliumResult{spec.Egress, spec.EgressDeny, warnings}
}

func (r ciliumResult) rules() (lines []string) {
	for _, rule := range r.Egress {
		lines = append(lines, rule.String())
	}
	return lines
}

// denies reports whether egressDeny has addr on the port of the tests' proxies.
func (r ciliumResult) denies(addr string) bool { return r.deniesOn(addr, 3128) }

func (r ciliumResult) deniesOn(addr string, port int) bool {
	contains := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(netip.MustParseAddr(addr)) }
	for _, rule := range r.EgressDeny {
		for _, block := range rule.ToCIDRSet {
			denied := rule.hasPort(port) && contains(block.CIDR)
			for _, except := range block.Except {
				denied = denied && !contains(except)
			}
			if denied {
				return true
			}
		}
	}
	return false
}

// ciliumOptions returns the Options of a small cluster with DNS, and an API server at 172.18.0.2.
func ciliumOptions() netpol.Options {
	opts := clusterOptions()
	opts.NoDNS, opts.NoAPIServer, opts.APIServer = false, false, []netip.AddrPort{netip.MustParseAddrPort("172.18.0.2:6443")}
	return opts
}

func TestCiliumRules(t *testing.T) {
	policy := allowlistOnly("a.test:443, index.svc.b.test.:443, *.c.test, gone.test, gnb.ran.svc:8001, *.ran.svc:9090, 192.0.2.0/24:80-81", "192.0.2.7, gone.test", "")
	result := compileCilium(t, ciliumOptions(), netpol.Egress{Policy: policy})
	require.Equal(t, []string{
		"[k8s-app:kube-dns ns:kube-system] on TCP/53 UDP/53 +dns",
		"kube-apiserver on TCP/6443",
		"192.0.2.0/24!192.0.2.7/32 on TCP/80-81",
		"a.test index.svc.b.test on TCP/443",
		"~**.c.test on TCP/0",
		"[app:gnb ns:ran] on TCP/9090 TCP/control",
	}, result.rules())
}

func TestCiliumWithoutNamesNeedsNoDeny(t *testing.T) {
	result := compileCilium(t, ciliumOptions(), netpol.Egress{Policy: allowlistOnly("gnb.ran.svc:9090, 192.0.2.1:443", "192.0.2.7", "")})
	require.Equal(t, "[k8s-app:kube-dns ns:kube-system] on TCP/53 UDP/53 +dns", result.rules()[0])
	require.Empty(t, result.EgressDeny)
	require.Empty(t, result.warnings)
}

func TestCiliumDeniesEverythingWithOneEmptyRule(t *testing.T) {
	require.Equal(t, []ciliumRule{{}}, compileCilium(t, baseOptions()).Egress)
}

func TestCiliumRulesHaveOneKindOfPeerAndFortyPorts(t *testing.T) {
	opts := baseOptions()
	opts.Backends = []netpol.Backend{{ClusterIPs: addrs("10.96.0.7"), Port: 80, Target: netpol.Target{Namespace: "a", Selector: labels{"app": "a"}, Endpoints: addrs("192.0.2.9")}}}
	result := compileCilium(t, opts, netpol.Egress{Policy: allowlistOnly("10.96.0.7,"+numbered(41, "192.0.2.1:PORT"), "", "")})
	require.Len(t, result.Egress[0].ToPorts[0].Ports, 40)
	require.Len(t, result.Egress[0].ToPorts[1].Ports, 1)
	require.Equal(t, []string{"[app:a ns:a] on TCP/80", "192.0.2.9/32 on TCP/80"}, result.rules()[1:])
}

func TestCiliumEgressDenyHoldsOnlyWhatNothingNeeds(t *testing.T) {
	names := netpol.Egress{Policy: allowlistOnly("a.test:443", "10.9.0.0/16, 172.16.0.0/12, 8.8.8.8, 10.7.0.1:443, 169.254.20.10", "")}
	opts := ciliumOptions()
	opts.DNS = []netpol.Target{{Endpoints: addrs("169.254.20.10")}}

	result := compileCilium(t, opts, names)
	for addr, want := range map[string]bool{
		"169.254.169.254": true, "64:ff9b::a9fe:a9fe": true, "10.9.0.1": true, "8.8.8.8": true, "64:ff9b::808:808": true,
		"169.254.20.10": false, // DNS
		"172.18.0.2":    false, // the API server
		"172.18.0.3":    false, // where it may move
		"10.7.0.1":      false, // denied on one port only
		"10.8.0.1":      false,
	} {
		require.Equal(t, want, result.denies(addr), addr)
	}
	require.Contains(t, result.warnings, "egressDeny cannot safely hold these entries of deny, so a listed name that resolves to one is opened: 169.254.20.10, 172.16.0.0/12")
	require.True(t, result.deniesOn("10.7.0.1", 443))
	require.True(t, compileCilium(t, opts, names, netpol.Egress{Proxy: &netutil.Proxy{URL: "proxy.test:3128"}}).deniesOn("10.9.0.3", 443))
	require.False(t, compileCilium(t, opts, names, netpol.Egress{Policy: allowlistOnly("10.7.0.0/24:443", "", "")}).deniesOn("10.7.0.1", 443))
	require.True(t, compileCilium(t, opts, netpol.Egress{Policy: allowlistOnly("a.test", "link-local", "")}).denies("169.254.1.1"))

	for addr, other := range map[string]netpol.Egress{
		"169.254.169.254": {Policy: allowlistOnly("169.254.169.254:80", "", "")},
		"8.8.8.8":         {Policy: netutil.Policy{Posture: netutil.PublicOnly()}},
		"10.9.0.1":        {Policy: allowlistOnly("b.test", "", "10.9.0.0/24")},
		"10.9.0.2":        {Proxy: &netutil.Proxy{URL: "10.9.0.2:3128"}},
		"10.9.0.3":        {Proxy: &netutil.Proxy{URL: "proxy.test:3128"}},
	} {
		require.False(t, compileCilium(t, opts, names, other).denies(addr), "another Dialer needs %s", addr)
	}

	opts.APIServer = nil
	result = compileCilium(t, opts, names)
	require.False(t, result.denies("10.9.0.1"), "the API server may be there")
	require.True(t, result.denies("8.8.8.8"))
}

func TestCiliumKeepsNamesFromLeadingElsewhere(t *testing.T) {
	names := netpol.Egress{Policy: allowlistOnly("a.test:443, a.test:6443, 10.5.0.0/16:22", "", "8.8.8.0/24")}
	opts := ciliumOptions()
	result := compileCilium(t, opts, names)
	require.False(t, result.deniesOn("8.8.8.8", 443))
	require.True(t, result.deniesOn("9.9.9.9", 443))
	require.True(t, result.deniesOn("10.5.0.1", 443))
	require.False(t, result.deniesOn("10.5.0.1", 22))
	require.False(t, result.deniesOn("9.9.9.9", 80), "another network policy may open a port that no name has")
	require.True(t, result.deniesOn("9.9.9.9", 6443))
	require.False(t, result.deniesOn("172.18.0.3", 6443), "the API server may move there")

	result = compileCilium(t, opts, names, netpol.Egress{Proxy: &netutil.Proxy{URL: "proxy.test:443"}})
	require.False(t, result.deniesOn("9.9.9.9", 443), "the proxy may be there")
	require.Contains(t, strings.Join(result.warnings, "\n"), "a.test:443; they share a port with a proxy")

	byClass := compileCilium(t, opts, netpol.Egress{Policy: allowlistOnly("a.test:443", "", "")})
	require.True(t, byClass.deniesOn("169.254.1.1", 443))
	require.Less(t, len(byClass.EgressDeny[1].ToCIDRSet), 60, "someone has to review it")

	opts.APIServer = nil
	require.False(t, compileCilium(t, opts, names).deniesOn("9.9.9.9", 443), "the API server may be there")

	opts.APIServerRanges = allowlist.MustParse("10.96.0.0/30:443")
	require.False(t, compileCilium(t, opts, names).deniesOn("9.9.9.9", 443), "ClusterIPs do not say where it is")

	opts.APIServerRanges = allowlist.MustParse("172.18.0.0/28:6443")
	result = compileCilium(t, opts, names)
	require.False(t, result.deniesOn("172.18.0.3", 6443))
	require.True(t, result.deniesOn("172.18.1.3", 6443))
	require.NotContains(t, strings.Join(result.warnings, "\n"), "toFQDNs opens")
}

// Cilium would read ::/0 as every IPv4 address too, in a cluster without IPv6.
func TestCiliumGetsNoBlockOfAWholeFamily(t *testing.T) {
	result := compileCilium(t, baseOptions(), netpol.Egress{Policy: allowlistOnly("0.0.0.0/0:80, [::/0]:80", "", "")})
	for _, block := range result.Egress[0].ToCIDRSet {
		require.NotZero(t, netip.MustParsePrefix(block.CIDR).Bits())
	}
	opened := ciliumResult{EgressDeny: result.Egress}
	for addr, want := range map[string]bool{"8.8.8.8": true, "200.0.0.1": true, "2600::1": true, "fd00::1": true, "169.254.169.254": false, "fd00:ec2::254": false} {
		require.Equal(t, want, opened.deniesOn(addr, 80), addr)
	}
}

func TestPropertyEgressDenyAgreesWithDecide(t *testing.T) {
	testenv.SkipUnderRace(t)
	opts := baseOptions()
	opts.NoDNS = false
	seen := map[bool]int{}
	for seed := range uint64(150) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 7)), nat64: []netip.Prefix{netip.MustParsePrefix("64:ff9b::/96")}}
		o := oracle{Egress: netpol.Egress{Policy: g.egress().Policy}}
		o.Policy.Allow = g.list(3, "*.x.test")
		require.NoError(t, o.Policy.Allow.Set("a.test"+g.ports()))
		result := compileCilium(t, opts, o.Egress)
		holdsDeny := !strings.Contains(strings.Join(result.warnings, "\n"), "cannot safely hold")
		for _, addr := range g.probes(nil) {
			to := netip.AddrPortFrom(addr, pick(g, probePorts...))
			if _, ok := o.malformed(addr); ok {
				continue
			}
			permitted, denied := o.permit(corev1.ProtocolTCP, to) != "", result.deniesOn(addr.String(), int(to.Port()))
			opensName := slices.ContainsFunc(result.Egress, func(r ciliumRule) bool { return len(r.ToFQDNs) > 0 && r.hasPort(int(to.Port())) })
			if permitted && denied || opensName && holdsDeny && !permitted && !denied {
				t.Fatalf("seed %d: %s: permitted %t, denied %t\n%+v\n%s", seed, to, permitted, denied, o.Policy, result.EgressDeny)
			}
			if opensName {
				seen[denied]++
			}
		}
	}
	require.Greater(t, min(seen[true], seen[false]), 500)
}

func TestCiliumWarnsOfWhatItCannotHold(t *testing.T) {
	warnings := func(opts netpol.Options, allow, deny, within string) []string {
		return compileCilium(t, opts, netpol.Egress{Policy: allowlistOnly(allow, deny, within)}).warnings
	}
	opts := ciliumOptions()
	requireWarnings(t, warnings(opts, "a.test", "", ""))
	requireWarnings(t, warnings(opts, "a.test, b.test:443", "", "192.0.2.0/24"), "even outside namesWithin: a.test; they share a port with the API server")
	requireWarnings(t, warnings(opts, "a.test:443", "", numbered(15_000, "ADDR")), "even outside namesWithin: a.test:443; egressDeny would be too large")
	requireWarnings(t, warnings(opts, numbered(1000, "a.test:PORT"), "", numbered(1000, "ADDR")), "egressDeny would be too large")
	requireWarnings(t, warnings(opts, "*.a.test:443", "x.a.test, *.y.a.test, z.a.test:80, b.test", ""),
		"needs Cilium 1.19", "also opens these entries of deny: x.a.test, *.y.a.test")
	requireWarnings(t, warnings(opts, "10.244.0.0/16", "", ""), "neither pods nor nodes")
	requireWarnings(t, warnings(opts, "a.test", numbered(15_000, "ADDR"), ""), "and 14980 more")

	outside := allowlistOnly("10.20.0.0/16", "", "")
	outside.Cluster.Ranges = allowlist.MustParse("10.244.0.0/16")
	requireWarnings(t, compileCilium(t, opts, netpol.Egress{Policy: outside}).warnings)

	opts.APIServer = nil
	opts.Backends = []netpol.Backend{{Names: []string{"db-0.data.svc"}, Port: 80, Target: netpol.Target{Namespace: "data", Selector: labels{"statefulset.kubernetes.io/pod-name": "db-0"}}}}
	requireWarnings(t, warnings(opts, "db-0.data.svc", "", ""), "ignores the label statefulset.kubernetes.io/pod-name", "opened on 443 and 6443")
}

func TestCiliumAndAProxy(t *testing.T) {
	e := netpol.Egress{Policy: allowlistOnly("a.test:443, b.test:443", "", ""), Proxy: &netutil.Proxy{URL: "proxy.test:3128", NoProxy: "b.test"}}
	require.Equal(t, []string{"proxy.test on TCP/3128", "b.test on TCP/443"}, compileCilium(t, ciliumOptions(), e).rules()[2:])
}

func TestCiliumErrors(t *testing.T) {
	for _, allow := range []string{"cu.ran.svc:8001", "*.core.svc", "cu.ran.svc.cluster.local", "cu"} {
		_, _, err := netpol.CompileCilium(ciliumOptions(), netpol.Egress{Policy: allowlistOnly(allow, "", "10.0.0.0/8")})
		require.ErrorAs(t, err, new(*netpol.BackendError))
		require.ErrorContains(t, err, allow+": toFQDNs does not apply")
	}

	_, _, err := netpol.CompileCilium(baseOptions(), netpol.Egress{Policy: allowlistOnly("a.test", "", "")})
	require.ErrorContains(t, err, "NoDNS")

	opts := baseOptions()
	opts.PodSelector = labels{"app.kubernetes.io/name": "operator", "pod-template-hash": "abc"}
	_, _, err = netpol.CompileCilium(opts)
	require.ErrorContains(t, err, "ignores the label pod-template-hash")
}

// answers reports whether the DNS rule lets a query through, reading its patterns as Cilium's manual says.
func (r ciliumResult) answers(name string) bool {
	rules := r.Egress[0].ToPorts[0].Rules["dns"]
	return len(rules) == 0 || slices.ContainsFunc(rules, func(rule map[string]string) bool {
		pattern := strings.NewReplacer("**.", `([^.]+\.)+`, "*", "[^.]*", ".", `\.`).Replace(rule["matchPattern"])
		return rule["matchName"] == name || rule["matchPattern"] == "*" || regexp.MustCompile("^"+pattern+"$").MatchString(name)
	})
}

func TestCiliumAnswersOnlyForTheNamesThatThePodNeeds(t *testing.T) {
	opts := ciliumOptions()
	opts.Namespace = "ops"
	e := netpol.Egress{
		Policy: allowlistOnly("a.test:443, *.b.test:443, c.test.:443, gone.test, gnb.ran.svc:9090", "gone.test", ""),
		Proxy:  &netutil.Proxy{URL: "proxy.test:3128"},
	}
	e.Policy.Scopes = map[string]allowlist.List{"team": allowlist.MustParse("d.test:443")}
	result := compileCilium(t, opts, e)
	for name := range strings.FieldsSeq(`a.test a.test.ops.svc.cluster.local a.test.svc.cluster.local a.test.cluster.local x.y.b.test x.b.test.cluster.local
		c.test d.test proxy.test gnb.ran.svc.cluster.local kubernetes.default.svc.cluster.local`) {
		require.True(t, result.answers(name), name)
	}
	for name := range strings.FieldsSeq("secret.evil.test secret.a.test b.test gone.test c.test.cluster.local a.test.other.svc.cluster.local db.data.svc.cluster.local") {
		require.False(t, result.answers(name), name)
	}

	opts.Namespace, e.Policy.Cluster.Domain = "", "k8s.test"
	result = compileCilium(t, opts, e)
	require.True(t, result.answers("a.test.any.svc.k8s.test"), "kubectl may fill in the namespace")
	require.True(t, result.answers("gnb.ran.svc.k8s.test"))

	require.False(t, compileCilium(t, opts, netpol.Egress{Policy: allowlistOnly("192.0.2.1", "", "")}).answers("evil.test"))
	require.True(t, compileCilium(t, opts, e, netpol.Egress{Policy: netutil.Policy{Posture: netutil.PublicOnly()}}).answers("any.test"))

	e.Policy.Allow = allowlist.MustParse(numbered(4000, "nNUM.test:443"))
	result = compileCilium(t, opts, e)
	require.Less(t, len(result.Egress[0].ToPorts[0].Rules["dns"]), 4010, "one pattern stands for all search-list forms")
	require.True(t, result.answers("n7.test.svc.k8s.test") && !result.answers("evil.test"))

	e.Policy.Allow = allowlist.MustParse(numbered(10_001, "nNUM.test:443"))
	_, _, err := netpol.CompileCilium(opts, e)
	require.ErrorContains(t, err, "more than 10000 names")
}

func TestCiliumGetsTheNumberOfANamedPort(t *testing.T) {
	opts, e := objectOptions(), netpol.Egress{Policy: allowlistOnly("web.shop.svc:80", "", "")}
	opts.Objects.Services = append(opts.Objects.Services, *service("shop", "web", "10.96.0.9", corev1.ServicePort{Name: "www", Port: 80, TargetPort: intstr.FromString("http")}))
	result := compileCilium(t, opts, e)
	require.Equal(t, "[app:web ns:shop] on TCP/http", result.rules()[1])
	requireWarnings(t, result.warnings, "the number of the port http in shop is not known")

	for _, slice := range []struct {
		namespace, port string
		number          int32
	}{{"shop", "www", 8080}, {"shop", "www", 8082}, {"shop", "admin", 9000}, {"other", "www", 22}} {
		opts.Objects.EndpointSlices = append(opts.Objects.EndpointSlices, discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Namespace: slice.namespace, Labels: labels{discoveryv1.LabelServiceName: "web"}},
			Ports:      []discoveryv1.EndpointPort{{Name: &slice.port, Port: &slice.number}},
		})
	}
	result = compileCilium(t, opts, e)
	require.Equal(t, "[app:web ns:shop] on TCP/8080 TCP/8082", result.rules()[1])
	require.Empty(t, result.warnings)
}

func TestCiliumNeverTakesAServicesShortNameForAnFQDN(t *testing.T) {
	opts := objectOptions()
	opts.NoDNS = false
	for _, allow := range []string{"alias.ran", "manual.ran:443", "cache.ops:80", "new.ran", "*.ran", "pod-0.alias.ran"} {
		_, _, err := netpol.CompileCilium(opts, netpol.Egress{Policy: allowlistOnly(allow, "", "")})
		require.ErrorAs(t, err, new(*netpol.BackendError), allow)
	}
	require.Equal(t, "alias.ran api.github.com on TCP/443", compileCilium(t, opts, netpol.Egress{Policy: allowlistOnly("alias.ran.:443, api.github.com:443", "", "")}).rules()[2])

	opts.Objects = netpol.Objects{EndpointSlices: opts.Objects.EndpointSlices}
	requireWarnings(t, compileCilium(t, opts, netpol.Egress{Policy: allowlistOnly("gnb.shop, example.com.", "", "")}).warnings, "or a trailing dot: gnb.shop")
}

func TestCiliumAndAStarInsideAName(t *testing.T) {
	result := compileCilium(t, ciliumOptions(), netpol.Egress{Policy: allowlistOnly("sts.*.amazonaws.com:443", "*.eu.amazonaws.com, *.s3.us.amazonaws.com", "")})
	require.Equal(t, "~sts.*.amazonaws.com on TCP/443", result.rules()[2])
	require.True(t, result.answers("sts.us.amazonaws.com") && result.answers("sts.us.amazonaws.com.cluster.local"))
	require.False(t, result.answers("sts.a.b.amazonaws.com") || result.answers("evil.s3.amazonaws.com"))
	requireWarnings(t, result.warnings, "also opens these entries of deny: *.eu.amazonaws.com")
	require.NotContains(t, result.warnings[0], "s3")
}

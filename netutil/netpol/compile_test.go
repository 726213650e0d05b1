package netpol_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

type labels = map[string]string

// baseOptions returns Options that open neither DNS nor the API server.
func baseOptions() netpol.Options {
	return netpol.Options{Name: "egress", PodSelector: labels{"app": "operator"}, NoDNS: true, NoAPIServer: true}
}

func addrs(text string) (list []netip.Addr) {
	for s := range strings.FieldsSeq(text) {
		list = append(list, netip.MustParseAddr(s))
	}
	return list
}

// allowlistOnly returns an AllowlistOnly policy. An empty within leaves NamesWithin unset.
func allowlistOnly(allow, deny, within string) netutil.Policy {
	p := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(allow), Deny: allowlist.MustParse(deny)}
	if within != "" {
		p.NamesWithin = new(allowlist.MustParse(within))
	}
	return p
}

// summary has a line for each rule: "10.0.0.0/8!10.0.0.1/32 ns/app=x on TCP/80-81".
func summary(np *networkingv1.NetworkPolicy) (lines []string) {
	for _, rule := range np.Spec.Egress {
		var words []string
		for _, peer := range rule.To {
			if peer.IPBlock != nil {
				words = append(words, strings.Join(append([]string{peer.IPBlock.CIDR}, peer.IPBlock.Except...), "!"))
			} else {
				words = append(words, peer.NamespaceSelector.MatchLabels["kubernetes.io/metadata.name"]+"/"+metav1.FormatLabelSelector(peer.PodSelector))
			}
		}
		words = append(words, "on")
		for _, port := range rule.Ports {
			word := string(*port.Protocol)
			if port.Port != nil {
				word += "/" + port.Port.String()
			}
			if port.EndPort != nil {
				word += fmt.Sprint("-", *port.EndPort)
			}
			words = append(words, word)
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

// compileSummary returns the summary with " | " between rules, or the entries that lack a Backend.
func compileSummary(t *testing.T, opts netpol.Options, egress ...netpol.Egress) string {
	t.Helper()
	np, err := netpol.Compile(opts, egress...)
	if missing, ok := errors.AsType[*netpol.BackendError](err); ok {
		require.Nil(t, np)
		for _, e := range missing.Entries {
			require.ErrorContains(t, err, e.String()+": ")
		}
		return fmt.Sprint("lacks ", missing.Entries)
	}
	require.NoError(t, err)
	return strings.Join(summary(np), " | ")
}

func TestNothingPermittedIsDefaultDeny(t *testing.T) {
	for _, p := range []netutil.Policy{
		{},
		allowlistOnly("127.0.0.1:8001, ::1, localhost:8001, 0.0.0.0", "", "10.0.0.0/8"),
		allowlistOnly("10.0.0.1, gnb.ran.svc", "10.0.0.0/8, *.svc", ""),
		allowlistOnly("169.254.169.254-169.254.169.255", "169.254.169.255", ""),
	} {
		np, err := netpol.Compile(baseOptions(), netpol.Egress{Policy: p})
		require.NoError(t, err)
		require.Nil(t, np.Spec.Egress, summary(np))
		require.Equal(t, []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}, np.Spec.PolicyTypes)
	}
}

func TestAddresses(t *testing.T) {
	unrestricted := func(deny string) netutil.Policy {
		return netutil.Policy{Posture: netutil.Unrestricted(), Deny: allowlist.MustParse(deny)}
	}
	withNAT64 := allowlistOnly("10.0.0.5:80", "", "")
	withNAT64.NAT64 = []netip.Prefix{netip.MustParsePrefix("2001:db8:100::/40"), netip.MustParsePrefix("3fff:1::/32")}

	for want, p := range map[string]netutil.Policy{
		"0.0.0.0/0 ::/0 on TCP": unrestricted(""),
		"0.0.0.0/0!10.0.0.0/8 ::/0!64:ff9b::a00:0/104!fd00::/8 on TCP": unrestricted("10.0.0.0/8, fd00::/8, a.test"),

		"10.0.0.5/32 10.0.0.6/31 fd00::1/128 on TCP/80":                          allowlistOnly("10.0.0.5-10.0.0.7:80, [fd00::1]:80", "", ""),
		"10.0.0.1/32 on TCP/80-81 TCP/443":                                       allowlistOnly("10.0.0.1:80, 10.0.0.1:81, 10.0.0.1:443", "", ""),
		"100.64.0.0/10!100.80.80.80/32!100.96.0.96/32!100.100.100.200/32 on TCP": allowlistOnly("100.64.0.0/10", "", ""),
		"100.100.100.200/32 64:ff9b::6464:64c8/128 on TCP/80":                    allowlistOnly("100.100.100.200:80", "", ""),
		"10.0.0.5/32 2001:db8:10a:0:5::/80 3fff:1:a00:5::/72 on TCP/80":          withNAT64,
		"10.0.0.0/8 on TCP/1-21 TCP/23-65535 | 10.0.0.0/9 on TCP/22":             allowlistOnly("10.0.0.0/8", "10.128.0.0/9:22", ""),
	} {
		require.Equal(t, want, compileSummary(t, baseOptions(), netpol.Egress{Policy: p}))
	}
}

func TestEachEgressKeepsItsOwnDenyAndProtocols(t *testing.T) {
	require.Equal(t, "10.0.0.0/8!10.0.0.1/32 on TCP/80 | 10.0.0.1/32 on TCP/514 UDP/514", compileSummary(t, baseOptions(),
		netpol.Egress{Policy: allowlistOnly("10.0.0.0/8:80", "10.0.0.1", "")},
		netpol.Egress{Policy: allowlistOnly("10.0.0.1:514", "", ""), UDP: true}))
}

func TestTheSameInputGivesTheSameOutput(t *testing.T) {
	p := netutil.Policy{Posture: netutil.PublicOnly(), Scopes: map[string]allowlist.List{}}
	for i := range 20 {
		p.Scopes[fmt.Sprint(i)] = allowlist.MustParse(fmt.Sprintf("10.0.%d.1:%d", i, 1000+i))
	}
	want := compileSummary(t, baseOptions(), netpol.Egress{Policy: p})
	require.Contains(t, want, "10.0.19.1/32 on TCP/1019")
	for range 5 {
		require.Equal(t, want, compileSummary(t, baseOptions(), netpol.Egress{Policy: p}))
	}
}

// scattered returns entries that cannot be merged.
func scattered(count int, suffix func(i int) string) string {
	var b strings.Builder
	for i := range count {
		fmt.Fprintf(&b, "10.%d.%d.%d%s,", i>>13, i>>5&255, i&31<<3, suffix(i))
	}
	return b.String()
}

func TestLimits(t *testing.T) {
	anyPort := func(int) string { return "" }
	ownPort := func(i int) string { return fmt.Sprint(":", 1+i%60_000) }

	np, err := netpol.Compile(baseOptions(), netpol.Egress{Policy: allowlistOnly(scattered(9_999, anyPort), "", "")})
	require.NoError(t, err)
	require.Len(t, np.Spec.Egress[0].To, 9_999)

	for _, tt := range []struct{ allow, deny, want string }{
		{scattered(10_000, anyPort), "", "more than 10000"},
		{scattered(50_000, ownPort), "", "more than 10000"},
		{"10.0.0.0/8", scattered(20_000, ownPort), "more than 10000"},
		{scattered(100_001, anyPort), "", "the limit is 100000"},
	} {
		_, err := netpol.Compile(baseOptions(), netpol.Egress{Policy: allowlistOnly(tt.allow, tt.deny, "")})
		require.ErrorContains(t, err, tt.want)
	}
}

func TestAnInvalidPolicyIsAnError(t *testing.T) {
	_, err := netpol.Compile(baseOptions(), netpol.Egress{Policy: allowlistOnly("a.test", "", "b.test")})
	require.ErrorContains(t, err, "NamesWithin")
}

// requireWarnings checks that each warning contains the text at its position.
func requireWarnings(t *testing.T, warnings []string, texts ...string) {
	t.Helper()
	require.Len(t, warnings, len(texts), "%q", warnings)
	for i, text := range texts {
		require.Contains(t, warnings[i], text)
	}
}

func TestWarnings(t *testing.T) {
	warnings := func(opts netpol.Options, p netutil.Policy) []string {
		return netpol.Warnings(opts, netpol.Egress{Policy: p}, netpol.Egress{Policy: p})
	}
	requireWarnings(t, warnings(baseOptions(), netutil.Policy{Posture: netutil.PublicOnly()}))
	requireWarnings(t, warnings(clusterOptions(), allowlistOnly("gnb.ran.svc, 10.20.0.0/16", "10.20.9.0/24", "")))

	requireWarnings(t, warnings(baseOptions(), allowlistOnly("10.96.0.7", "", "")), "--service-cidr")
	requireWarnings(t, warnings(clusterOptions(), allowlistOnly("a.test", "", "10.1.0.0/16")), "namesWithin")
	requireWarnings(t, warnings(clusterOptions(), allowlistOnly("10.1.0.0/16", "a.test, *.b.test", "")), "cannot deny a name, so these stay reachable if they resolve to an opened address or pod: a.test, *.b.test")
	requireWarnings(t, warnings(clusterOptions(), allowlistOnly("*.du.ran.svc", "du-1.du.ran.svc", "")), "cannot deny a name")
	requireWarnings(t, warnings(clusterOptions(), netutil.Policy{Scopes: map[string]allowlist.List{"a": allowlist.MustParse("10.1.0.1")}}), "every scope")
}

func TestTheWarningSaysWhyABackendHasNoEffect(t *testing.T) {
	for _, c := range []struct{ backend, allow, deny, want string }{
		{"a.test:443=10.1.0.7", "b.test:443", "", "write its host and port as the policy lists them"},
		{"a.test:443=240.240.0.1", "a.test:443", "", "Reserved"},
		{"a.test:443=10.1.0.7", "*.test", "10.1.0.0/24", "10.1.0.0/24"},
		{"a.test:443=ops/app=a", "*.test", "a.test", "would not connect: destination not allowed: a.test:443"},
		{"10.96.0.7:443=ops/app=a", "10.96.0.7", "10.96.0.0/24", "10.96.0.0/24"},
		{"10.96.0.7:443=169.254.169.254", "10.96.0.7", "", "is a Metadata address"},
	} {
		opts, err := parseFlags("--no-api-server", "--service-cidr=10.96.0.0/12", "--backend="+c.backend, "--backend=b.test:443=ops/app=b")
		require.NoError(t, err)
		warnings := netpol.Warnings(opts, netpol.Egress{Policy: allowlistOnly(c.allow+",b.test:443", c.deny, "")})
		requireWarnings(t, warnings, c.want)
		require.Contains(t, warnings[0], "--backend "+c.backend+" has no effect")
	}
}

// $KUBERNETES_SERVICE_HOST is the address that people find first.
func TestAnAPIServerThatLooksLikeItsClusterIP(t *testing.T) {
	for args, want := range map[string][]string{
		"--api-server=10.96.0.1:443":                            {"10.96.0.1:443 looks like its ClusterIP"},
		"--api-server=[fd00:96::1]:443,10.96.0.1:443":           {"[fd00:96::1]:443 looks like its ClusterIP"},
		"--api-server=10.96.0.1:443,172.18.0.2:6443":            nil,
		"--api-server=10.96.0.1:443,10.0.0.0/28:443":            nil,
		"--api-server=10.0.0.1:443 --service-cidr=10.96.0.0/12": nil,
		"--api-server=10.0.0.1:6443":                            nil,
		"--api-server=10.0.0.4:443":                             nil,
	} {
		opts, err := parseFlags(strings.Fields(args)...)
		require.NoError(t, err)
		requireWarnings(t, netpol.Warnings(opts), want...)
		_, warnings, err := netpol.CompileCilium(opts)
		require.NoError(t, err)
		requireWarnings(t, warnings, want...)
	}
}

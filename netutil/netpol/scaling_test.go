package netpol_test

import (
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

// numbered joins n copies of pattern. In the ith copy, ADDR and PORT are an
// address in 10.0.0.0/16 and a port that do not touch any other copy's, and NUM is i.
func numbered(n int, pattern string) string {
	var b strings.Builder
	for i := range n {
		replacer := strings.NewReplacer("ADDR", fmt.Sprintf("10.0.%d.%d", i/128, i%128*2), "PORT", fmt.Sprint(1+2*i), "NUM", fmt.Sprint(i))
		b.WriteString(replacer.Replace(pattern) + ",")
	}
	return b.String()
}

// largeInputs are inputs of size n in which two lists could multiply each other's cost.
var largeInputs = map[string]struct{ allow, deny, within, noProxy, services string }{
	"a wildcard over Services, on many ports": {allow: "*.ns.svc:PORT", within: "172.16.0.1", services: "ADDR"},
	"a range of Services on many ports":       {allow: "10.0.0.0/16:PORT", deny: "10.0.0.0/16", services: "ADDR"},
	"ports and an unrelated Deny":             {allow: "172.16.0.1:PORT", deny: "ADDR"},
	"one range on many ports":                 {allow: "10.0.0.0/8:PORT", deny: "ADDR"},
	"an address for each port":                {allow: "ADDR:PORT", deny: "[fd00::NUM]"},
	"ports in both lists":                     {allow: "10.0.0.0/8:PORT", deny: "ADDR:PORT"},
	"port ranges in an unrelated Deny":        {allow: "172.16.0.0/12", deny: "ADDR:1-PORT"},
	"one address denied on many ports":        {allow: "ADDR", deny: "10.0.0.0:PORT"},
	"Deny cancels every entry":                {allow: "ADDR:PORT", deny: "ADDR"},
	"one name on many ports":                  {allow: "a.test:PORT", deny: "a.test:1PORT", within: "ADDR"},
	"names and NO_PROXY":                      {allow: "nNUM.test:443", within: "10.0.0.0/8", noProxy: "nNUM.test, ADDR"},
	"Services by address":                     {allow: "ADDR:80", deny: "[fd00::NUM]:PORT", services: "ADDR"},
	"Services by name, within a ClusterIP":    {allow: "sNUM.ns.svc:80, nNUM.test:80", within: "ADDR", services: "ADDR"},
}

func largeInput(name string, n int) (netpol.Options, netpol.Egress) {
	patterns := largeInputs[name]
	list := func(pattern string) string { return strings.Trim(numbered(n, pattern), ",") }
	opts, egress := baseOptions(), netpol.Egress{Policy: allowlistOnly(list(patterns.allow), list(patterns.deny), list(patterns.within))}
	if patterns.noProxy != "" {
		egress.Proxy = &netutil.Proxy{URL: "172.16.0.1:3128", NoProxy: list(patterns.noProxy)}
	}
	if patterns.services != "" {
		opts.ServiceCIDRs = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/16")}
		for i, addr := range strings.Split(list(patterns.services), ",") {
			opts.Objects.Services = append(opts.Objects.Services, *service("ns", fmt.Sprint("s", i), addr, corev1.ServicePort{Port: 80}))
		}
	}
	return opts, egress
}

// Every set operation allocates its result, so allocated bytes measure the work
// without depending on the machine's load. A quadratic cost would grow 100 times.
func TestTenTimesTheInputCostsAboutTenTimesAsMuch(t *testing.T) {
	for name := range largeInputs {
		t.Run(name, func(t *testing.T) {
			cost := func(n int) uint64 {
				opts, egress := largeInput(name, n)
				bytes, err := allocatedByCompile(opts, egress)
				require.NoError(t, err)
				return bytes
			}
			require.Less(t, cost(2000), 20*cost(200))
		})
	}
}

func TestWorkStopsAtTheSizeLimit(t *testing.T) {
	cost := func(n int) uint64 {
		policy := allowlistOnly(numbered(n, "10.0.0.0/8:PORT, [fd00::NUM]:PORT"), numbered(n, "ADDR"), "")
		bytes, err := allocatedByCompile(baseOptions(), netpol.Egress{Policy: policy})
		require.ErrorContains(t, err, "more than 10000")
		return bytes
	}
	require.Less(t, cost(2000), 10*cost(200))
}

func allocatedByCompile(opts netpol.Options, egress netpol.Egress) (bytes uint64, err error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = netpol.Compile(opts, egress)
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc, err
}

func BenchmarkCompile(b *testing.B) {
	for name := range largeInputs {
		for _, n := range []int{200, 2000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				opts, egress := largeInput(name, n)
				for b.Loop() {
					_, err := netpol.Compile(opts, egress)
					require.NoError(b, err)
				}
			})
		}
	}
}

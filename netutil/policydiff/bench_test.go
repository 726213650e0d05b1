package policydiff_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policydiff"
)

// largeList returns n entries: names, wildcards, addresses and prefixes, half of them with a port.
func largeList(r *rand.Rand, n int) allowlist.List {
	var b strings.Builder
	for range n {
		addr := netip.AddrFrom4([4]byte{byte(1 + r.IntN(220)), byte(r.Uint32()), byte(r.Uint32()), byte(r.Uint32())})
		b.WriteString(pick(r, []string{
			fmt.Sprintf("h%d.ns%d.svc", r.Uint32(), r.IntN(1000)),
			fmt.Sprintf("*.d%d.example.com", r.Uint32()),
			addr.String(),
			netip.PrefixFrom(addr, 24).Masked().String(),
		}))
		if r.IntN(2) == 0 {
			fmt.Fprintf(&b, ":%d", 1+r.IntN(65535))
		}
		b.WriteByte('\n')
	}
	return allowlist.MustParse(b.String())
}

// largePolicy has 100,000 entries, of which each of 1,000 scopes has 10.
func largePolicy(seed uint64) netutil.Policy {
	r := rand.New(rand.NewPCG(seed, 0))
	p := netutil.Policy{Posture: netutil.PublicOnly(), Allow: largeList(r, 70_000), Deny: largeList(r, 20_000), Scopes: map[string]allowlist.List{}}
	for i := range 1000 {
		p.Scopes[fmt.Sprint("team-", i)] = largeList(r, 10)
	}
	return p
}

// BenchmarkCompare also reports the memory that the process has taken from the
// system, which includes the policies and is never less than its peak use.
func BenchmarkCompare(b *testing.B) {
	was := largePolicy(1)
	oneEntry := largePolicy(1)
	require.NoError(b, oneEntry.Allow.Set("new.example.com:443"))

	for _, c := range []struct {
		name string
		now  netutil.Policy
	}{{"one entry differs", oneEntry}, {"every entry differs", largePolicy(2)}} {
		b.Run(c.name, func(b *testing.B) {
			var result *policydiff.Result
			for b.Loop() {
				result, _ = policydiff.Compare(was, c.now)
			}
			require.NotEmpty(b, result.Widened)
			requireTrueExamples(b, &was, &c.now, result)
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			b.ReportMetric(float64(stats.Sys>>20), "MiB")
		})
	}
}

package denycode_test

import (
	"math/rand/v2"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// Real nginx runs this output in test/interop/proxies. This test covers the
// addresses that no test client can have.
func TestPropertyGeoByLongestPrefixAgreesWithFirstMatch(t *testing.T) {
	testenv.SkipUnderRace(t)
	rng := rand.New(rand.NewPCG(9, 4))
	for range 1000 {
		slow := randomRules(rng, 1+rng.IntN(40))
		config, err := denycode.MustParseRules(slow.String()).Nginx("x", nil)
		require.NoError(t, err)

		geo := map[netip.Prefix]int{}
		for line := range strings.Lines(config.HTTP) {
			fields := strings.Fields(line)
			if len(fields) != 2 {
				continue
			}
			status, err := strconv.Atoi(strings.TrimSuffix(fields[1], ";"))
			require.NoError(t, err)
			require.Equal(t, status != 0, strings.Contains(config.Server, "= "+strconv.Itoa(status)+")"))
			for entry := range allowlist.MustParse(strings.Replace(fields[0], "default", "0.0.0.0/0 ::/0", 1)).All() {
				require.NotContains(t, geo, entry.Prefixes()[0], "nginx warns of a duplicate")
				geo[entry.Prefixes()[0]] = status
			}
		}
		require.LessOrEqual(t, len(geo), len(slow)+2)

		for _, client := range slow.edges() {
			got, longest := -1, -1
			for p, status := range geo {
				if p.Contains(client.Unmap()) && p.Bits() > longest {
					got, longest = status, p.Bits()
				}
			}
			if _, want := slow.match(client); got != want {
				t.Fatalf("%v: got %d, want %d\n%s\n%s", client, got, want, slow, config.HTTP)
			}
		}
	}
}

func TestNginxRefusesTextThatItWouldRead(t *testing.T) {
	for _, id := range []string{"", "A", "a-b", "a b", "a;", "a\n", strings.Repeat("a", 33)} {
		_, err := denycode.Rules{}.Nginx(id, nil)
		require.ErrorContains(t, err, "id ", id)
	}
	_, err := denycode.Rules{}.Nginx("x", &denycode.FilterOptions{TrustedProxies: allowlist.MustParse("::1"), ClientHeader: "#'"})
	require.ErrorContains(t, err, "client header")
}

func TestNginxPointsToForwardAuth(t *testing.T) {
	for _, opts := range []denycode.FilterOptions{{TrustedHops: 2}, {TrustUnixSocket: true, UseForwarded: true}} {
		_, err := denycode.Rules{}.Nginx("x", &opts)
		require.ErrorContains(t, err, "forward-auth")
	}
}

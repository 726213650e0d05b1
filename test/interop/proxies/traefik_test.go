package proxies

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

func TestRandomRulesInTraefik(t *testing.T) {
	t.Parallel()
	needLoopbackRange(t)
	rng := rand.New(rand.NewPCG(6, 7))
	options := map[string]*denycode.FilterOptions{
		"direct": nil,
		"behind": {TrustedProxies: allowlist.MustParse(loadBalancer)},
		"hops":   {TrustedHops: 1},
	}
	var sets []denycode.Rules
	middlewares, routers := "http:\n  middlewares:\n", map[string]string{}
	for len(sets) < 80 {
		text := randomRules(rng)
		if len(sets)%2 == 0 { // few sets have a single status by chance
			text = codes.ReplaceAllString(text, "")
		}
		rules := denycode.MustParseRules(text)
		if _, err := rules.Traefik(nil); err != nil {
			require.ErrorContains(t, err, "forward-auth")
			continue
		}
		for name, opts := range options {
			list, err := rules.Traefik(opts)
			require.NoError(t, err)
			config, err := json.Marshal(list)
			require.NoError(t, err)
			host := fmt.Sprint(name, len(sets))
			middlewares += fmt.Sprintf("    %s:\n      ipAllowList: %s\n", host, config)
			routers[host] = host
		}
		sets = append(sets, rules)
	}

	app := startApp(t)
	c := checker{app: app, addr: startTraefik(t, app, loadBalancer, middlewares, routers)}
	for i, rules := range sets {
		c.check(t, fmt.Sprint("direct", i), rules, directProbes(rng))
		for _, host := range []string{fmt.Sprint("behind", i), fmt.Sprint("hops", i)} {
			c.check(t, host, rules, forwardedProbes(rng))

			// With an ipStrategy, a client that connects directly is refused, whatever it claims.
			direct := directProbes(rng)[0]
			require.GreaterOrEqual(t, get(t, direct.from, c.addr, host, "/", direct.headers...).status, 400)
			require.Empty(t, app.takeRequests())
		}
	}
	c.requireSeen(t, 0, 403, 511)
}

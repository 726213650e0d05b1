package proxies

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/httpserver"
	"github.com/dialfence/dialfence/internal/testutil/nginxtest"
)

// A forwardAuthProxy runs one of the manual's recipes.
type forwardAuthProxy struct {
	heading     string
	start       func(t *testing.T, app *application, recipe, trusted string) (addr string)
	substitute  func(status int) int
	proxyStatus bool
}

func forbiddenFor444(status int) int {
	if status == denycode.StatusDrop {
		return http.StatusForbidden
	}
	return status
}

func TestForwardAuthWithTraefik(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, app *application, recipe, trusted string) string {
		return startTraefik(t, app, trusted, recipe, map[string]string{"a": "source-rules"})
	}
	forwardAuthProxy{"Traefik", start, forbiddenFor444, true}.test(t)
}

func TestForwardAuthWithCaddy(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, app *application, recipe, _ string) string { return startCaddy(t, app, recipe) }
	forwardAuthProxy{"Caddy", start, forbiddenFor444, true}.test(t)
}

func TestForwardAuthWithNginx(t *testing.T) {
	start := func(t *testing.T, app *application, recipe, _ string) string {
		nginx := nginxtest.New(t)
		addr := nginx.Listen("127.0.0.1")
		nginx.Start(fmt.Sprintf("server { listen %s;\n%slocation / { proxy_pass http://%s; } }", addr, recipe, app.addr))
		return addr
	}
	nginxtest.EachVersion(t, forwardAuthProxy{"nginx", start, func(int) int { return http.StatusForbidden }, false}.test)
}

func (p forwardAuthProxy) test(t *testing.T) {
	needLoopbackRange(t)
	t.Run("without a load balancer", func(t *testing.T) {
		filter, c := p.setUp(t, "127.0.9.9") // no request comes from there
		rng := rand.New(rand.NewPCG(1, 7))
		for range 100 {
			rules := denycode.MustParseRules(randomRules(rng))
			filter.SetRules(rules)
			c.check(t, "a", rules, append(directProbes(rng), probe{loadBalancer, loadBalancer, []string{"X-Forwarded-For: " + randomIPv4(rng)}}))
		}
		c.requireSeen(t, 0, 403, 444, 511)
	})

	filter, c := p.setUp(t, loadBalancer)
	t.Run("behind a load balancer", func(t *testing.T) {
		rng := rand.New(rand.NewPCG(2, 7))
		for range 60 {
			rules := denycode.MustParseRules(randomRules(rng))
			filter.SetRules(rules)
			c.check(t, "a", rules, append(directProbes(rng), forwardedProbes(rng)...))
		}
		c.requireSeen(t, 0, 403, 444, 511)
	})
	t.Run("every code", func(t *testing.T) {
		for code := 400; code <= 599; code++ {
			rules := denycode.MustParseRules(fmt.Sprintf("deny all code=%d;", code))
			filter.SetRules(rules)
			c.check(t, "a", rules, []probe{{client: "127.0.0.2", from: "127.0.0.2"}})
		}
	})
	t.Run("exempt paths", func(t *testing.T) {
		filter.SetRules(denycode.MustParseRules("deny all code=511;"))
		requireOnlyExemptPaths(t, c.app, c.addr, "a")
	})
}

// setUp starts an application, a forward-auth server and the proxy, which trusts one address.
func (p forwardAuthProxy) setUp(t *testing.T, trusted string) (*denycode.Filter, *checker) {
	filter, err := denycode.NewFilter(denycode.Rules{}, &denycode.FilterOptions{
		TrustedProxies: allowlist.MustParse("127.0.0.1," + trusted),
		ExemptPaths:    exemptPaths,
	})
	require.NoError(t, err)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	handler := filter.ForwardAuth()
	auth := &httpserver.Server{ // the command's server
		Handle:   func(c *httpserver.Conn, r *http.Request) bool { return c.Respond(r, handler) },
		MaxConns: 100, HeaderTimeout: time.Minute, IdleTimeout: time.Hour, Logger: slog.Default(),
	}
	go func() { _ = auth.Serve(ln) }()
	t.Cleanup(auth.Close)

	config := recipe(t, p.heading)
	require.Contains(t, config, "127.0.0.1:9180")
	config = strings.NewReplacer("127.0.0.1:9180", ln.Addr().String(), "10.0.0.0/24", trusted+"/32").Replace(config)
	app := startApp(t)
	return filter, &checker{app: app, addr: p.start(t, app, config, trusted), substitute: p.substitute, proxyStatus: p.proxyStatus}
}

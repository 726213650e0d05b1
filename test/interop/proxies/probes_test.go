package proxies

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
)

// loadBalancer is the address from which a test plays a proxy in front of the one under test.
const loadBalancer = "127.0.1.1"

// A probe is one request, and the client that it should be attributed to.
type probe struct {
	client, from string
	headers      []string
}

// directProbes come from the clients that randomRules is about, and claim to be others.
func directProbes(rng *rand.Rand) (probes []probe) {
	for range 8 {
		client := randomIPv4(rng)
		probes = append(probes, probe{client, client, []string{"X-Forwarded-For: " + randomIPv4(rng), "X-Real-IP: " + randomIPv4(rng)}})
	}
	return probes
}

// forwardedProbes come through loadBalancer, which added the client to a forged header.
func forwardedProbes(rng *rand.Rand) (probes []probe) {
	for range 4 {
		for _, client := range []string{randomIPv4(rng), fmt.Sprintf("2001:db8::%x", rng.IntN(66))} {
			probes = append(probes, probe{client, loadBalancer, []string{"X-Forwarded-For: " + randomIPv4(rng) + ", " + client}})
		}
	}
	return probes
}

func randomIPv4(rng *rand.Rand) string { return fmt.Sprintf("127.0.0.%d", 2+rng.IntN(65)) }

// A checker compares the responses of a proxy with Rules.Status.
type checker struct {
	app  *application
	addr string
	// substitute returns the status that the proxy is documented to send for a rule's. It may be nil.
	substitute  func(status int) int
	proxyStatus bool // whether refusals carry Proxy-Status
	seen        map[int]int
}

func (c *checker) check(t *testing.T, host string, rules denycode.Rules, probes []probe) {
	t.Helper()
	if c.seen == nil {
		c.seen = map[int]int{}
	}
	for _, p := range probes {
		want := rules.Status(netip.MustParseAddr(p.client))
		c.seen[want]++
		if want != 0 && c.substitute != nil {
			want = c.substitute(want)
		}
		got := get(t, p.from, c.addr, host, "/", p.headers...)
		require.Equal(t, cmp.Or(want, permitted), got.status, "%+v under\n%s", p, rules)
		require.Equal(t, want == 0, len(c.app.takeRequests()) > 0, "whether the application saw %+v", p)
		require.Equal(t, c.proxyStatus && want != 0 && want != denycode.StatusDrop, got.refusedBy() == "dialfence")
	}
}

// requireSeen fails if the random rules gave one of statuses too rarely.
func (c *checker) requireSeen(t *testing.T, statuses ...int) {
	t.Helper()
	for _, status := range statuses {
		require.Greater(t, c.seen[status], 10, "the sample has too few of status %d", status)
	}
}

const acme = "/.well-known/acme-challenge/"

var exemptPaths = []string{"/healthz", acme}

// requireOnlyExemptPaths checks what a refused client can reach through a proxy that has exemptPaths.
func requireOnlyExemptPaths(t *testing.T, app *application, addr, host string) {
	t.Helper()
	needLoopbackRange(t)
	for _, from := range []string{"127.0.0.2", loadBalancer} {
		request := func(path string, headers ...string) []string {
			get(t, from, addr, host, path, append(headers, "X-Forwarded-For: 203.0.113.9")...)
			return app.takeRequests()
		}
		for _, path := range []string{"/healthz", "/healthz?full=1", acme + "LoqXcYV8q5ONbJ-_", acme + "a/b.txt"} {
			require.Equal(t, []string{path}, request(path))
		}
		for _, path := range []string{
			"/", "/healthz/", "/healthzx", "/x/healthz", "/HEALTHZ", "/healthz;x", "/healthz%3fx", "/healthz%0a", "/healthz#/../admin",
			"/healthz/../admin", "/admin?/healthz", "/admin#/../healthz", "/admin/../healthz", "/admin/%2e%2e/healthz", "//healthz", "/health%7a",
			"/xwell-known/acme-challenge/x", acme + "..", acme + "../../admin", acme + "%2e%2e/%2e%2e/admin", acme + "%252e%252e/admin",
			acme + "..%2f..%2fadmin", acme + "..;/..;/admin", acme + `x\..\..\..\admin`, acme + "/admin", acme + ".htaccess",
		} {
			// A proxy may clean a path, as long as the application gets the path that was checked.
			require.Subset(t, []string{"/healthz", acme + "admin"}, request(path), path)
		}
		for _, forged := range [][]string{
			{"X-Forwarded-Uri: /healthz"},
			{"X-Original-URI: /healthz"},
			{"X-Forwarded-Uri: /healthz", "X-Original-URI: /healthz"},
			{"X-Original-URI: /healthz", "Connection: X-Forwarded-Uri"},
			{"X-Forwarded-Uri: /healthz", "Connection: X-Original-URI"},
		} {
			require.Empty(t, request("/admin", forged...), "%q from %s", forged, from)
		}
	}
}

// recipe returns the first block of code after a heading of the manual.
func recipe(t *testing.T, heading string) string {
	t.Helper()
	text, err := os.ReadFile("../../../docs/source-rules.md")
	require.NoError(t, err)
	_, section, found := strings.Cut(string(text), "# "+heading+"\n")
	require.True(t, found, heading)
	return regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindStringSubmatch(section)[1]
}

package proxies

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// An application is the server behind a proxy. It records what reaches it.
type application struct {
	addr     string
	mu       sync.Mutex
	requests []string
}

func startApp(t *testing.T) *application {
	app := &application{}
	server := httptest.NewServer(app)
	t.Cleanup(server.Close)
	app.addr = server.Listener.Addr().String()
	return app
}

func (a *application) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = append(a.requests, r.RequestURI)
	w.WriteHeader(permitted)
}

// takeRequests returns the paths that were requested since the last call.
func (a *application) takeRequests() (requests []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	requests, a.requests = a.requests, nil
	return requests
}

// startServer runs a command in a folder that holds files, until the test ends. The
// command inherits a loopback socket as descriptor 3, so nothing can take its port first.
func startServer(t *testing.T, files map[string]string, command ...string) (addr string) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	socket, err := listener.File()
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })

	var log strings.Builder
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &log, &log, []*os.File{socket}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the end of the test has killed it
		if t.Failed() {
			t.Logf("the server's log:\n%s", &log)
		}
	})
	return listener.Addr().String()
}

// startHAProxy runs HAProxy with a backend for each host, which has the given rules.
func startHAProxy(t *testing.T, app *application, rulesByHost map[string]string, bindOptions ...string) (addr string) {
	t.Helper()
	config := `global
	maxconn 100
defaults
	mode http
	timeout connect 1m
	timeout client 1m
	timeout server 1m
frontend web
	bind fd@3 ` + strings.Join(bindOptions, " ") + `
	use_backend %[req.hdr(host)]
`
	for host, rules := range rulesByHost {
		config += fmt.Sprintf("backend %s\n%sserver app %s\n", host, rules, app.addr)
	}
	// -dW makes any warning about the configuration an error.
	return startServer(t, map[string]string{"haproxy.cfg": config}, testenv.Path(t, "DIALFENCE_HAPROXY"), "-db", "-dW", "-f", "haproxy.cfg")
}

// startCaddy runs Caddy with the directives before a reverse_proxy to app.
func startCaddy(t *testing.T, app *application, directives string, serverOptions ...string) (addr string) {
	t.Helper()
	config := fmt.Sprintf(`{
	admin off
	auto_https off
	persist_config off
	servers {
		protocols h1
		%s
	}
}
http:// {
	bind fd/3
	%s
	reverse_proxy %s
}
`, strings.Join(serverOptions, "\n"), directives, app.addr)
	return startServer(t, map[string]string{"Caddyfile": config}, testenv.Path(t, "DIALFENCE_CADDY"), "run", "--config", "Caddyfile")
}

// startTraefik runs Traefik with a router for each host, which has the given middleware.
// middlewares is a file for the file provider that defines them.
func startTraefik(t *testing.T, app *application, trustedIPs, middlewares string, middlewareByHost map[string]string, flags ...string) (addr string) {
	t.Helper()
	routers := fmt.Sprintf("http:\n  services:\n    app: {loadBalancer: {servers: [{url: 'http://%s'}]}}\n  routers:\n", app.addr)
	routers += "    ready: {rule: 'Host(`ready`)', service: app}\n"
	for host, middleware := range middlewareByHost {
		routers += fmt.Sprintf("    %s: {rule: 'Host(`%[1]s`)', service: app, middlewares: [%s]}\n", host, middleware)
	}
	addr = startServer(t, map[string]string{"routers.yaml": routers, "middlewares.yaml": middlewares}, append([]string{
		// Traefik takes its socket as systemd passes one.
		"sh", "-c", `LISTEN_PID=$$ LISTEN_FDS=1 LISTEN_FDNAMES=web exec "$0" "$@"`, testenv.Path(t, "DIALFENCE_TRAEFIK"),
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.web.address=127.0.0.1:0", "--entryPoints.web.forwardedHeaders.trustedIPs=" + trustedIPs,
		"--providers.file.directory=.", "--providers.file.watch=false",
	}, flags...)...)

	// Traefik responds with 404 until it has loaded the routers.
	for deadline := time.Now().Add(time.Minute); get(t, "127.0.0.1", addr, "ready", "/").status != permitted; {
		require.True(t, time.Now().Before(deadline), "Traefik did not load its routers")
		time.Sleep(20 * time.Millisecond)
	}
	app.takeRequests()
	return addr
}

// permitted is the status of every page that these tests guard.
const permitted = http.StatusNoContent

// page answers in the content phase. A plain return would run before allow and deny.
const page = "location / { try_files /none =204; }\n"

// A reply has the status denycode.StatusDrop, and no header, if the connection closed without a byte.
type reply struct {
	status int
	header http.Header
	body   string
}

// get sends one request from a loopback address. Headers are whole lines.
func get(t *testing.T, from, server, host, path string, headers ...string) reply {
	t.Helper()
	return send(t, from, server, "GET "+path, append(headers, "Host: "+host)...)
}

// send is get for any method. The request is a method and a path, such as "TRACE /".
func send(t *testing.T, from, server, request string, headers ...string) reply {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	conn, err := dialer.DialContext(t.Context(), "tcp", server)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n", request, strings.Join(headers, "\r\n"))
	require.NoError(t, err)

	r := bufio.NewReader(conn)
	if _, err := r.Peek(1); errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return reply{status: denycode.StatusDrop}
	}
	resp, err := http.ReadResponse(r, nil)
	require.NoError(t, err)
	defer resp.Body.Close()
	require.NotEqual(t, denycode.StatusDrop, resp.StatusCode, "444 is never sent")
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return reply{resp.StatusCode, resp.Header, string(body)}
}

func (r reply) refusedBy() string {
	name, _ := denycode.RefusedBy(&http.Response{StatusCode: r.status, Header: r.header})
	return name
}

// site returns the part of an http block that serves host under rules.
func site(t *testing.T, addr, host string, rules denycode.Rules, opts *denycode.FilterOptions, rest string) string {
	t.Helper()
	config, err := rules.Nginx(host, opts)
	require.NoError(t, err)
	return fmt.Sprintf("%sserver {\nlisten %s;\nserver_name %s;\n%s%s}\n", config.HTTP, addr, host, config.Server, rest)
}

// needLoopbackRange skips on systems, such as macOS, whose loopback is one address.
func needLoopbackRange(t *testing.T) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		testenv.Missing(t, "clients cannot bind 127.0.0.2: "+err.Error())
	}
	listener.Close()
}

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

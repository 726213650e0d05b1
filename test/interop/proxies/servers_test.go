package proxies

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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

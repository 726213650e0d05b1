package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// An authServer is a running "dialfence forward-auth".
type authServer struct{ log, network, address string }

func startForwardAuth(t *testing.T, args ...string) *authServer {
	t.Helper()
	s := &authServer{log: writeFile(t, "log", ""), network: "tcp"}
	log, err := os.Create(s.log)
	require.NoError(t, err)
	status := make(chan int, 1)
	go func() {
		defer log.Close()
		status <- run(t.Context(), append([]string{"forward-auth", "--listen=127.0.0.1:0"}, args...), strings.NewReader(""), io.Discard, log)
	}()
	t.Cleanup(func() { require.Equal(t, exitOK, <-status) })
	s.address = s.waitForLog(t, `listening address=(\S+)`)[1]
	return s
}

func (s *authServer) waitForLog(t *testing.T, pattern string) (match []string) {
	t.Helper()
	require.Eventually(t, func() bool {
		log, _ := os.ReadFile(s.log)
		match = regexp.MustCompile(pattern).FindStringSubmatch(string(log))
		return match != nil
	}, time.Minute, 10*time.Millisecond, pattern)
	return match
}

// ask returns the status for a request with the given headers.
func (s *authServer) ask(t *testing.T, header http.Header) int {
	t.Helper()
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial(s.network, s.address)
	}}
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://auth.test/", nil)
	require.NoError(t, err)
	r.Header = header
	resp, err := transport.RoundTrip(r)
	require.NoError(t, err)
	resp.Body.Close()
	return resp.StatusCode
}

func forwardedFor(client string) http.Header { return http.Header{"X-Forwarded-For": {client}} }

func TestForwardAuth(t *testing.T) {
	rules := writeFile(t, "rules", "allow 192.0.2.0/24;\ndeny all code=511;")
	s := startForwardAuth(t, "--rules", rules, "--trusted-proxies=127.0.0.1", "--exempt-path=/healthz")
	require.Equal(t, 200, s.ask(t, forwardedFor("192.0.2.1")))
	require.Equal(t, 511, s.ask(t, forwardedFor("203.0.113.9")))
	require.Equal(t, 200, s.ask(t, http.Header{"X-Forwarded-For": {"203.0.113.9"}, "X-Forwarded-Uri": {"/healthz"}}))
	require.Equal(t, 403, s.ask(t, http.Header{}))
	s.waitForLog(t, `status=511 client=203.0.113.9 rule="deny all code=511;" origin="line 2"`)

	untrusting := startForwardAuth(t, "--rules", rules, "--trusted-proxies=10.0.0.1")
	require.Equal(t, 403, untrusting.ask(t, forwardedFor("192.0.2.1")))
	untrusting.waitForLog(t, "not a trusted proxy")
}

func TestForwardAuthOnAUnixSocket(t *testing.T) {
	t.Chdir(t.TempDir()) // the path of a socket must be short
	s := startForwardAuth(t, "--rules", writeFile(t, "rules", "deny 203.0.113.9 code=404;"), "--listen=unix:auth.sock", "--client-header=forwarded")
	s.network = "unix"
	require.Equal(t, 200, s.ask(t, http.Header{"Forwarded": {"for=192.0.2.1"}}))
	require.Equal(t, 404, s.ask(t, http.Header{"Forwarded": {"for=203.0.113.9"}}))
}

func TestForwardAuthReplacesOnlyAStaleSocket(t *testing.T) {
	t.Chdir(t.TempDir())
	rules := writeFile(t, "rules", "allow all;")
	previous, err := net.ListenUnix("unix", &net.UnixAddr{Name: "auth.sock"})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile("notes", nil, 0o600))
	for _, inUse := range []string{"auth.sock", "notes"} {
		got := runCommand(t, "", "forward-auth", "--rules", rules, "--listen=unix:"+inUse)
		require.Contains(t, got.stderr, "address already in use")
		require.FileExists(t, inUse)
	}

	previous.SetUnlinkOnClose(false) // as when a server is killed
	require.NoError(t, previous.Close())
	s := startForwardAuth(t, "--rules", rules, "--listen=unix:auth.sock")
	s.network = "unix"
	require.Equal(t, 200, s.ask(t, forwardedFor("192.0.2.1")))
}

func TestForwardAuthReloads(t *testing.T) {
	rules := writeFile(t, "rules", "deny all code=404;")
	s := startForwardAuth(t, "--rules", rules, "--trusted-proxies=127.0.0.1")
	self, err := os.FindProcess(os.Getpid())
	require.NoError(t, err)
	for _, step := range []struct {
		text, log string
		hangup    bool
		want      int
	}{
		{"deny all", `keeping the last good rules.*is missing`, true, 404},
		{"allow 192.0.2.2; deny all; allow 192.0.2.1;", `(?s)may not do what was meant.*Reloaded the rules`, false, 403},
		{"allow 192.0.2.1; deny all;", `(?s)Reloaded the rules.*Reloaded the rules`, true, 200},
	} {
		require.NoError(t, os.Rename(writeFile(t, "new", step.text), rules))
		if step.hangup {
			require.NoError(t, self.Signal(syscall.SIGHUP))
		}
		s.waitForLog(t, step.log)
		require.Equal(t, step.want, s.ask(t, forwardedFor("192.0.2.1")))
	}
}

func TestForwardAuthBadInput(t *testing.T) {
	rules := "--rules=" + writeFile(t, "rules", "deny all;")
	for want, args := range map[string][]string{
		`"rules" not set`:        {"--trusted-proxies=127.0.0.1"},
		"--trusted-proxies must": {rules},
		"PROXY protocol":         {rules, "--trusted-proxies=127.0.0.1", "--client-header=proxy_protocol"},
		"missing port":           {rules, "--trusted-proxies=127.0.0.1", "--listen=127.0.0.1"},
		"there is no rule":       {"--rules=-", "--trusted-proxies=127.0.0.1"},
		"absent: no such file":   {"--rules=absent", "--trusted-proxies=127.0.0.1"},
	} {
		runCommand(t, "", append([]string{"forward-auth"}, args...)...).requireBadInput(t, want)
	}
}

func TestForwardAuthDoesNotWaitForAStranger(t *testing.T) {
	s := startForwardAuth(t, "--rules", writeFile(t, "rules", "allow all;"), "--trusted-proxies=10.0.0.1")
	for request, want := range map[string]string{
		"GET / HTTP/1.1\r\nHost: x\r\n\r\n":                        "HTTP/1.1 403",
		"OPTIONS * HTTP/1.1\r\nHost: x\r\n\r\n":                    "HTTP/1.1 403",
		"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\n\r\n": "HTTP/1.1 403",
		"GET / HTTP/1.1\r\n" + strings.Repeat("X:\r\n", 10_500):    "HTTP/1.1 431",
	} {
		conn, err := net.Dial(s.network, s.address)
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(conn, request)
		require.NoError(t, err)
		response, err := io.ReadAll(conn)
		conn.Close()
		require.NoError(t, err)
		require.Contains(t, string(response), want)
	}
}

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
)

// A proxy is a running sourcefilter in front of an application that answers 403.
type proxy struct {
	url, log string
	reload   chan os.Signal
}

func startProxy(t *testing.T, args ...string) *proxy {
	t.Helper()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "app saw ", r.Header["X-Forwarded-For"], r.Header["X-Real-Ip"], r.Header["X-Forwarded-Proto"], r.Header["Cf-Connecting-Ip"])
	}))
	t.Cleanup(app.Close)

	p := &proxy{log: writeTemp(t, ""), reload: make(chan os.Signal)}
	log, err := os.Create(p.log)
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.Background())
	status := make(chan int, 1)
	go func() {
		defer log.Close()
		status <- run(ctx, append(args, "--listen=127.0.0.1:0", "--upstream="+app.URL), p.reload, io.Discard, log)
	}()
	t.Cleanup(func() {
		stop()
		require.Zero(t, <-status)
	})
	p.url = "http://" + p.waitForLog(t, `serving address=(\S+)`)[1]
	return p
}

func (p *proxy) waitForLog(t *testing.T, pattern string) (match []string) {
	t.Helper()
	require.Eventually(t, func() bool {
		log, _ := os.ReadFile(p.log)
		match = regexp.MustCompile(pattern).FindStringSubmatch(string(log))
		return match != nil
	}, time.Minute, 5*time.Millisecond, pattern)
	return match
}

// get returns the status, and who refused or else the application's body.
func (p *proxy) get(t *testing.T, client string) string {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.url, nil)
	require.NoError(t, err)
	r.Header.Set("X-Forwarded-For", client)
	r.Header.Set("X-Real-IP", client)
	r.Header.Set("CF-Connecting-IP", client)
	r.Header.Set("X-Forwarded-Proto", "https")
	resp, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	defer resp.Body.Close()
	if name, refused := denycode.RefusedBy(resp); refused {
		return fmt.Sprint(resp.StatusCode, " from ", name)
	}
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

func TestServeAnIngress(t *testing.T) {
	p := startProxy(t, "--ingress=testdata/ingress.yaml", "--trusted-proxies=127.0.0.1")
	require.Equal(t, "403 app saw [10.1.1.1, 127.0.0.1] [10.1.1.1] [https] [10.1.1.1]", p.get(t, "10.1.1.1"))
	require.Equal(t, "403 from sourcefilter", p.get(t, "10.9.1.1"))
	require.Equal(t, "511 from sourcefilter", p.get(t, "203.0.113.9"))
	require.Equal(t, "403 from sourcefilter", p.get(t, "unknown"))
	p.waitForLog(t, `status=511 client=203.0.113.9 header=X-Forwarded-For rule="deny all code=511;" origin=\S+/whitelist-source-range`)
}

func TestAnUntrustedPeersHeadersDoNotReachTheUpstream(t *testing.T) {
	p := startProxy(t, "--rules=testdata/office.rules", "--trusted-proxies=10.0.0.1", "--client-header=CF-Connecting-IP")
	require.Equal(t, "403 app saw [127.0.0.1] [] [http] []", p.get(t, "192.168.1.1"))
}

func TestTrustedHopsAndExemptPaths(t *testing.T) {
	p := startProxy(t, "--rules=testdata/office.rules", "--trusted-hops=2", "--exempt-path=/healthz")
	require.Contains(t, p.get(t, "192.168.2.1, 198.51.100.1"), "app saw [192.168.2.1, 198.51.100.1, 127.0.0.1]")
	require.Equal(t, "403 from sourcefilter", p.get(t, "192.168.2.1"))
	p.url += "/healthz"
	require.Contains(t, p.get(t, "203.0.113.9, 198.51.100.1"), "app saw")
}

func TestReload(t *testing.T) {
	rules := writeTemp(t, "deny all code=404;")
	p := startProxy(t, "--rules", rules)
	for _, step := range []struct{ text, log, want string }{
		{"", "the old rules stay.*no rule", "404 from sourcefilter"},
		{"deny all code=511;", "reloaded", "511 from sourcefilter"},
	} {
		require.NoError(t, os.WriteFile(rules, []byte(step.text), 0o600))
		p.reload <- syscall.SIGHUP
		p.waitForLog(t, step.log)
		require.Equal(t, step.want, p.get(t, "10.0.0.1"))
	}
}

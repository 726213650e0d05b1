package main

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

// A proxyRun is "dialfence proxy" running in this process.
type proxyRun struct {
	address, admin string
	stop           context.CancelFunc

	mu  sync.Mutex
	log strings.Builder
}

func (p *proxyRun) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(line)
}

// awaitLog waits for a line with this message, and returns the address in it.
func (p *proxyRun) awaitLog(t *testing.T, message string) (address string) {
	t.Helper()
	require.Eventually(t, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		for line := range strings.Lines(p.log.String()) {
			var entry struct{ Msg, Address string }
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == message {
				address = entry.Address
				return true
			}
		}
		return false
	}, time.Minute, 10*time.Millisecond, message)
	return address
}

func startProxyCommand(t *testing.T, args ...string) *proxyRun {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	p, status := &proxyRun{stop: stop}, make(chan int)
	go func() {
		status <- run(ctx, append(args, "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"), nil, io.Discard, p)
	}()
	t.Cleanup(func() { require.Equal(t, exitOK, <-status, &p.log) })
	p.admin, p.address = "http://"+p.awaitLog(t, "Serving metrics and health checks"), p.awaitLog(t, "Listening")
	return p
}

// fetchVia gets a URL through a proxy, or directly if proxy is nil.
func fetchVia(t *testing.T, proxy *url.URL, config *tls.Config, target string) (status int, body string) {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: config, DisableKeepAlives: true}}
	resp, err := client.Get(target)
	require.NoError(t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(data)
}

// startWebServer returns a server that answers "hello", and its count of requests.
func startWebServer(t *testing.T) (*httptest.Server, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, "hello")
	}))
	t.Cleanup(server.Close)
	return server, &requests
}

func TestProxyReloadsAndReports(t *testing.T) {
	server, _ := startWebServer(t)
	policy := writeFile(t, "policy.yaml", "scopes: {team-a: 127.0.0.1}")
	p := startProxyCommand(t, "proxy", "--policy", policy, "--candidate-policy", writeFile(t, "candidate.yaml", "posture: PublicOnly"),
		"--credentials", writeFile(t, "credentials", "team-a:one\nteam-b:two\n"))
	statusOf := func(user, password, target string) int {
		status, _ := fetchVia(t, &url.URL{Scheme: "http", User: url.UserPassword(user, password), Host: p.address}, nil, target)
		return status
	}
	require.Equal(t, http.StatusOK, statusOf("team-a", "one", server.URL))
	require.Equal(t, http.StatusForbidden, statusOf("team-b", "two", server.URL))
	require.Equal(t, http.StatusProxyAuthRequired, statusOf("team-a", "two", server.URL))
	require.Equal(t, http.StatusForbidden, statusOf("team-a", "one", p.admin+"/metrics"))

	require.NoError(t, os.WriteFile(policy, []byte("scopes: {team-b: 127.0.0.1}"), 0o600))
	p.awaitLog(t, "Reloaded the egress policy")
	require.Equal(t, http.StatusForbidden, statusOf("team-a", "one", server.URL))
	require.Equal(t, http.StatusOK, statusOf("team-b", "two", server.URL))

	_, metrics := fetchVia(t, nil, nil, p.admin+"/metrics")
	for _, want := range []string{
		`requests_total{result="allowed"} 2`, `requests_total{result="denied"} 3`, `requests_total{result="unauthenticated"} 1`,
		`decisions_total{reason="address_listed",verdict="allowed"} 2`, `candidate_disagreements_total{reason="class",verdict="denied"} 2`,
		`revoked_connections_total 1`, `policy_file_loaded{file="policy"} 1`, `policy_file_loaded{file="candidate"} 1`, `open_connections `,
	} {
		require.Contains(t, metrics, "\ndialfence_proxy_"+want)
	}
}

func TestProxyCountsAScopeThatIsNotUTF8(t *testing.T) {
	server, _ := startWebServer(t)
	p := startProxyCommand(t, "proxy", "--policy", writeFile(t, "policy.yaml", "allow: 127.0.0.1"), "--credentials", writeFile(t, "credentials", "caf\xe9:one"))
	status, _ := fetchVia(t, &url.URL{Scheme: "http", User: url.UserPassword("caf\xe9", "one"), Host: p.address}, nil, server.URL)
	require.Equal(t, http.StatusOK, status)
}

func TestProxyFinishesRequestsBeforeItStops(t *testing.T) {
	var p *proxyRun
	started := make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-started
		p.stop()
		p.awaitLog(t, "Shutting down")
		ready, _ := fetchVia(t, nil, nil, p.admin+"/readyz")
		healthy, _ := fetchVia(t, nil, nil, p.admin+"/healthz")
		_, _ = io.WriteString(w, http.StatusText(ready)+", "+http.StatusText(healthy))
	}))
	defer slow.Close()
	p = startProxyCommand(t, "proxy", "--policy", writeFile(t, "policy.yaml", "allow: 127.0.0.1"))
	close(started)

	ready, _ := fetchVia(t, nil, nil, p.admin+"/readyz")
	require.Equal(t, http.StatusOK, ready)
	_, body := fetchVia(t, &url.URL{Scheme: "http", Host: p.address}, nil, slow.URL)
	require.Equal(t, "Service Unavailable, OK", body)
}

func TestProxyWithClientCertificates(t *testing.T) {
	server, _ := startWebServer(t)
	ca := testcert.NewCA(t)
	cert := ca.Issue(t, "127.0.0.1")
	p := startProxyCommand(t, "proxy", "--policy", writeFile(t, "policy.yaml", "scopes: {team-a: 127.0.0.1}"),
		"--tls-cert", writeFile(t, "tls.crt", string(cert.CertPEM)), "--tls-key", writeFile(t, "tls.key", string(cert.KeyPEM)),
		"--client-ca", writeFile(t, "ca.crt", string(ca.PEM)), "--source-rules", writeFile(t, "rules", "allow 127.0.0.1; deny all;"))
	for scope, want := range map[string]int{"team-a": http.StatusOK, "team-b": http.StatusForbidden, "": http.StatusProxyAuthRequired} {
		config := ca.ClientConfig()
		if scope != "" {
			config.Certificates = []tls.Certificate{ca.Issue(t, scope).TLS}
		}
		status, _ := fetchVia(t, &url.URL{Scheme: "https", Host: p.address}, config, server.URL)
		require.Equal(t, want, status, scope)
	}
}

func TestProxyBadInput(t *testing.T) {
	policy := "--policy=" + writeFile(t, "policy.yaml", "posture: AllowlistOnly")
	for want, args := range map[string][]string{
		"--policy is required":   nil,
		"missing.yaml":           {"--policy=missing.yaml"},
		"--listen is blank":      {policy, "--listen="},
		"--listen: ":             {policy, "--listen=3128"},
		"not on loopback":        {policy, "--listen=:0"},
		`end in "deny all;"`:     {policy, "--listen=:0", "--source-rules", writeFile(t, "rules", "allow 10.0.0.0/8; allow all;")},
		"--credentials is blank": {policy, "--credentials="},
		"has no credential":      {policy, "--credentials", writeFile(t, "credentials", "# none yet\n")},
		"credentials: line 2":    {policy, "--credentials", writeFile(t, "credentials", "a:b\nhunter2\n")},
		"credentials: line 1":    {policy, "--credentials", writeFile(t, "credentials", "a:hunter2 # the old one\n")},
		"needs both":             {policy, "--client-ca=ca.crt"},
		"needs --credentials":    {policy, "--all-scopes=operator"},
		"not both":               {policy, "--audit", "--candidate-policy=candidate.yaml"},
		"greater than 0":         {policy, "--max-conns=0"},
		"scheme must be":         {policy, "--upstream-proxy=ftp://a:hunter2@proxy.test"},
	} {
		r := runCommand(t, "", append([]string{"proxy"}, args...)...)
		r.requireBadInput(t, want)
		require.NotContains(t, r.stderr, "hunter2")
	}
}

func TestProxyCredentialsAsPeopleSaveThem(t *testing.T) {
	for _, content := range []string{"a:b:c", "\ufeffa:b:c\r\n", "# team a\ra:b:c\r", "# team a\n\n  a : b:c \n", "\xff\xfea\x00:\x00b\x00:\x00c\x00"} {
		got, err := parseCredentials([]byte(content))
		require.NoError(t, err)
		require.Equal(t, []egressproxy.Credential{{User: "a", Password: "b:c", Scope: "a"}}, got, "%q", content)
	}
}

func TestProxyReloadsWhoMayUseIt(t *testing.T) {
	server, _ := startWebServer(t)
	oldCA, newCA := testcert.NewCA(t), testcert.NewCA(t)
	oldCert, newCert := oldCA.Issue(t, "127.0.0.1"), newCA.Issue(t, "127.0.0.1")
	credentials, rules := writeFile(t, "credentials", "a:old"), writeFile(t, "rules", "allow all;")
	cert, key := writeFile(t, "tls.crt", string(oldCert.CertPEM)), writeFile(t, "tls.key", string(oldCert.KeyPEM))
	p := startProxyCommand(t, "proxy", "--policy", writeFile(t, "policy.yaml", "allow: 127.0.0.1"),
		"--credentials", credentials, "--source-rules", rules, "--tls-cert", cert, "--tls-key", key)
	replace := func(path, content string) { require.NoError(t, os.Rename(writeFile(t, "new", content), path)) }
	awaitReload := func(message string) {
		self, err := os.FindProcess(os.Getpid())
		require.NoError(t, err)
		require.NoError(t, self.Signal(syscall.SIGHUP))
		p.awaitLog(t, message)
	}
	statusWith := func(password string) int {
		status, _ := fetchVia(t, &url.URL{Scheme: "https", User: url.UserPassword("a", password), Host: p.address}, newCA.ClientConfig(), server.URL)
		return status
	}

	replace(cert, string(newCert.CertPEM))
	awaitReload("Not reloaded; keeping the last good certificate")
	_, metrics := fetchVia(t, nil, nil, p.admin+"/metrics")
	require.Contains(t, metrics, `policy_file_loaded{file="certificate"} 0`)
	replace(key, string(newCert.KeyPEM))
	awaitReload("Reloaded the certificate")
	require.Equal(t, http.StatusOK, statusWith("old"))

	replace(credentials, "a:new")
	awaitReload("Reloaded the credentials")
	require.Equal(t, []int{http.StatusProxyAuthRequired, http.StatusOK}, []int{statusWith("old"), statusWith("new")})

	replace(credentials, "# a:new")
	awaitReload("The credentials file is empty, so every password is refused")
	replace(rules, "deny 10.0.0.1; allow all;") // applied after the credentials, since one reload runs at a time
	awaitReload("Reloaded the source-rules")
	require.Equal(t, http.StatusProxyAuthRequired, statusWith("new"))

	replace(rules, "deny all code=404;")
	require.Eventually(t, func() bool { return statusWith("new") == http.StatusNotFound }, time.Minute, 100*time.Millisecond)
}

func TestProxyWorksWhileNobodyReadsItsLog(t *testing.T) {
	server, _ := startWebServer(t)
	policy := writeFile(t, "policy.yaml", "allow: 127.0.0.1")
	p := startProxyCommand(t, "proxy", "--policy", policy)
	p.mu.Lock() // blocks Write
	defer p.mu.Unlock()
	status := func() int {
		status, _ := fetchVia(t, &url.URL{Scheme: "http", Host: p.address}, nil, server.URL)
		return status
	}
	require.Equal(t, http.StatusOK, status())
	require.NoError(t, os.WriteFile(policy, []byte("allow: 127.0.0.2"), 0o600))
	require.Eventually(t, func() bool { return status() == http.StatusForbidden }, time.Minute, 50*time.Millisecond)
}

func TestProxyAuditAndAllScopes(t *testing.T) {
	server, _ := startWebServer(t)
	const policy = "scopes: {team-a: 127.0.0.1, team-b: b.example}"
	args := []string{
		"proxy", "--policy", writeFile(t, "policy.yaml", policy), "--all-scopes=operator",
		"--credentials", writeFile(t, "credentials", "operator:1\nteam-b:1"),
	}
	for mode, refusal := range map[string]int{"enforce": http.StatusForbidden, "audit": http.StatusOK} {
		p := startProxyCommand(t, append(args, "--audit="+strconv.FormatBool(mode == "audit"))...)
		for user, want := range map[string]int{"operator": http.StatusOK, "team-b": refusal} {
			status, _ := fetchVia(t, &url.URL{Scheme: "http", User: url.UserPassword(user, "1"), Host: p.address}, nil, server.URL)
			require.Equal(t, want, status, "%s, %s", mode, user)
		}
		_, metrics := fetchVia(t, nil, nil, p.admin+"/metrics")
		for _, want := range []string{
			fmt.Sprintf(`policy_info{hash="%x",mode=%q} 1`, sha256.Sum256([]byte(policy)), mode), `dropped_log_lines_total 0`,
			`scope_requests_total{result="allowed",scope="operator"} 1`, `decisions_total{reason="class",verdict="denied"} 1`,
		} {
			require.Contains(t, metrics, "\ndialfence_proxy_"+want)
		}
		p.stop()
		p.awaitLog(t, "Shutting down")
		p.mu.Lock()
		log := p.log.String()
		p.mu.Unlock()
		require.Regexp(t, `"level":"WARN".*"decision":\{"allowed":false,"reason":"class","addr":"127.0.0.1".*"scope":"team-b"`, log)
		require.Equal(t, mode == "audit", strings.Contains(log, `"audit":true`))
	}
}

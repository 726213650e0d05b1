package netutil_test

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

// A site is a lab with web servers. Every name of it is at 10.0.0.1, which has
// HTTP on ports 80 and 8080 and HTTPS on 443.
type site struct {
	*lab
	ca    *testcert.CA
	conns atomic.Int64 // open on the servers' side
}

func newSite(t *testing.T, p netutil.Policy, configure ...func(*netutil.Options)) *site {
	s := &site{lab: newLab(t, p, configure...), ca: testcert.NewCA(t)}
	names := []string{"a.test", "sub.a.test", "b.test"}
	for _, name := range names {
		s.dns.Set(name, "10.0.0.1")
	}
	for _, port := range []string{"80", "8080", "443"} {
		server := &http.Server{Handler: siteHandler(), TLSConfig: s.ca.ServerConfig(t, names...), ErrorLog: log.New(io.Discard, "", 0)}
		server.TLSConfig.ClientAuth = tls.RequestClientCert
		server.ConnState = func(_ net.Conn, state http.ConnState) {
			s.conns.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1, http.StateHijacked: -1}[state])
		}
		ln := s.net.Listen("10.0.0.1:" + port)
		go func() {
			if port == "443" {
				_ = server.ServeTLS(ln, "", "")
			} else {
				_ = server.Serve(ln)
			}
		}()
		t.Cleanup(func() { server.Close() })
	}
	return s
}

func siteHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) })
	mux.HandleFunc("/peer", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
	mux.HandleFunc("/certificates", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto, " ", len(r.TLS.PeerCertificates)) })
	mux.HandleFunc("/huge-header", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X", strings.Repeat("x", 2<<20)) })
	mux.HandleFunc("/headers", func(w http.ResponseWriter, r *http.Request) { _ = r.Header.Write(w) })
	mux.HandleFunc("/stall", func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	mux.HandleFunc("/to", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", r.URL.RawQuery)
		w.WriteHeader(http.StatusFound)
	})
	mux.HandleFunc("/hops/{n}", func(w http.ResponseWriter, r *http.Request) {
		if n, _ := strconv.Atoi(r.PathValue("n")); n > 0 {
			http.Redirect(w, r, strconv.Itoa(n-1), http.StatusFound)
		}
	})
	mux.HandleFunc("/gzip/{n}", func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.PathValue("n"))
		w.Header().Set("Content-Encoding", "gzip")
		zw := gzip.NewWriter(w)
		defer zw.Close()
		_, _ = zw.Write(make([]byte, n))
	})
	mux.HandleFunc("/unasked-upgrade", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n", strings.Repeat("x", 5000))
	})
	mux.HandleFunc("/ws", func(w http.ResponseWriter, r *http.Request) {
		if ws, err := websocket.Accept(w, r, nil); err == nil {
			conn := websocket.NetConn(r.Context(), ws, websocket.MessageBinary)
			defer ws.CloseNow()
			_, _ = io.Copy(conn, conn)
		}
	})
	return mux
}

// client returns a client of d that trusts the site.
func (s *site) client(t *testing.T, d *netutil.Dialer, opts netutil.ClientOptions) *http.Client {
	opts.Transport = &http.Transport{TLSClientConfig: s.ca.ClientConfig()}
	c := d.Client(&opts)
	t.Cleanup(c.CloseIdleConnections)
	return c
}

func get(c *http.Client, url string, headers ...string) (string, error) {
	req, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	resp, err := c.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func mustGet(t *testing.T, c *http.Client, url string, headers ...string) string {
	t.Helper()
	body, err := get(c, url, headers...)
	require.NoError(t, err)
	return body
}

var protocols = map[string]string{"http://a.test": "HTTP/1.1", "https://a.test": "HTTP/2.0"}

func TestClientChecksEveryHop(t *testing.T) {
	s := newSite(t, allowOnly("a.test:80 a.test:443 rebound.test"))
	s.dns.Set("rebound.test", "169.254.169.254")
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	for url, proto := range protocols {
		require.Equal(t, proto, mustGet(t, c, url))
	}
	for url, want := range map[string]error{
		"http://b.test/":           netutil.ErrDenied,
		"http://a.test:8080/":      netutil.ErrDenied,
		"http://10.0.0.1/":         netutil.ErrDenied,
		"https://rebound.test/":    netutil.ErrDenied,
		"http://127.1/":            netutil.ErrInvalidTarget,
		"http://１０.０.０.１/":         netutil.ErrInvalidTarget,
		"ws://a.test/":             netutil.ErrInvalidTarget,
		"file:///etc/passwd":       netutil.ErrInvalidTarget,
		"http://[fe80::1%25eth0]/": netutil.ErrInvalidTarget,
	} {
		for _, first := range []string{url, "http://a.test/to?" + url} {
			_, err := get(c, first)
			require.ErrorIs(t, err, want, first)
		}
	}
	require.ElementsMatch(t, []string{"10.0.0.1:80", "10.0.0.1:443"}, s.net.Attempts())
}

func TestClientTimeout(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	require.Equal(t, 30*time.Second, s.Client(nil).Timeout)
	_, err := get(s.client(t, s.Dialer, netutil.ClientOptions{Timeout: 50 * time.Millisecond}), "http://a.test/stall")
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestSetPolicyReachesPooledAndBusyConnections(t *testing.T) {
	s := newSite(t, allowOnly("a.test b.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	ws, _, err := websocket.Dial(t.Context(), "wss://a.test/ws", &websocket.DialOptions{HTTPClient: c}) //nolint:bodyclose // ws owns the body
	require.NoError(t, err)
	defer ws.CloseNow()
	stream := websocket.NetConn(t.Context(), ws, websocket.MessageBinary)
	require.NoError(t, ping(stream))
	var busy []io.Reader
	for url := range protocols {
		resp, err := c.Get(url + "/stall")
		require.NoError(t, err)
		defer resp.Body.Close()
		busy = append(busy, resp.Body)
		mustGet(t, c, url)
		mustGet(t, c, strings.Replace(url, "a.test", "b.test", 1))
	}
	attempts := len(s.net.Attempts())

	require.NoError(t, s.SetPolicy(allowOnly("b.test")))
	require.Error(t, ping(stream))
	for _, body := range busy {
		_, err := io.ReadAll(body)
		require.ErrorIs(t, err, net.ErrClosed)
	}
	for url := range protocols {
		_, err := get(c, url)
		require.ErrorIs(t, err, netutil.ErrDenied)
		mustGet(t, c, strings.Replace(url, "a.test", "b.test", 1))
	}
	require.Len(t, s.net.Attempts(), attempts, "the connections to b.test are still in use")
	eventually(t, func() bool { return s.conns.Load() == 2 })
}

func TestClientLimitsTheHeader(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	_, err := get(s.client(t, s.Dialer, netutil.ClientOptions{}), "http://a.test/huge-header")
	require.ErrorContains(t, err, "headers exceeded")
}

func TestHTTPSOnly(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{HTTPSOnly: true})
	for _, url := range []string{"http://a.test/?hunter2", "https://a.test/to?http://a.test/?hunter2"} {
		_, err := get(c, url)
		var denied *netutil.DeniedError
		require.ErrorAs(t, err, &denied)
		require.Contains(t, denied.Error(), "HTTPSOnly")
		require.NotContains(t, denied.Error(), "hunter2")
	}
	require.Equal(t, []string{"10.0.0.1:443"}, s.net.Attempts())
	require.Equal(t, []string{"restricted", "name_listed", "restricted"}, reasonsOf(s.observed()))
}

func TestURLPrefixes(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	urls, err := allowlist.ParseURLs("https://a.test/org/, https://a.test/to, https://b.test/")
	require.NoError(t, err)
	c := s.client(t, s.Dialer, netutil.ClientOptions{URLs: &urls})
	urls = allowlist.URLs{} // the client has its own copy

	for _, url := range []string{"https://a.test/org-evil", "https://a.test/org/../x", "https://a.test/org/%2e%2e/x", "http://a.test/org/x", "https://b.test/"} {
		require.ErrorIs(t, errorOf(get(c, url)), netutil.ErrDenied, url)
	}
	req, err := http.NewRequest(http.MethodGet, "https://a.test/org/x", nil)
	require.NoError(t, err)
	req.Host = "b.test"
	require.ErrorIs(t, errorOf(c.Do(req)), netutil.ErrDenied) //nolint:bodyclose // there is no response
	require.ErrorIs(t, errorOf(get(s.client(t, s.Dialer, netutil.ClientOptions{URLs: &urls}), "https://a.test/org/x")), netutil.ErrDenied)
	require.Empty(t, s.net.Attempts())

	mustGet(t, c, "https://a.test/org/x")
	mustGet(t, c, "https://a.test/to?/org/x")
	const query = "?q='a'&to=a@b.example,c@d.example" // a validated field refuses this; net/http takes no host from it
	mustGet(t, c, "https://a.test/org/x"+query)
	mustGet(t, c, "https://a.test/to?/org/x"+query)
	require.ErrorIs(t, errorOf(get(c, "https://a.test/to?/other")), netutil.ErrDenied, "a pooled connection makes no difference")
}

func TestClientRedirectRules(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	require.Equal(t, "HTTP/2.0", mustGet(t, c, "http://a.test/to?https://a.test/"))
	mustGet(t, c, "http://a.test/hops/10")
	_, err := get(c, "http://a.test/hops/11")
	require.ErrorIs(t, err, netutil.ErrRedirect)

	c.CheckRedirect = func(*http.Request, []*http.Request) error { return nil }
	_, err = get(c, "https://a.test/to?http://a.test/")
	require.ErrorIs(t, err, netutil.ErrRedirect, "the rule outlives a caller's own CheckRedirect")

	_, err = get(s.client(t, s.Dialer, netutil.ClientOptions{MaxRedirects: 1}), "http://a.test/hops/2")
	require.ErrorIs(t, err, netutil.ErrRedirect)
	require.Contains(t, mustGet(t, s.client(t, s.Dialer, netutil.ClientOptions{MaxRedirects: -1}), "http://a.test/hops/2"), "Found")
}

func TestCredentialsStayWithTheirHostAndPort(t *testing.T) {
	s := newSite(t, allowOnly("*.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	headers := []string{"Authorization: secret", "Cookie: a=secret", "X-Api-Key: secret", "Accept: text/kept"}
	for location, secrets := range map[string]int{
		"/headers":                               3,
		"http://a.test:80/headers":               3,
		"http://b.test/headers":                  0,
		"http://sub.a.test/headers":              0,
		"http://a.test:8080/headers":             0,
		"http://b.test/to?http://a.test/headers": 0,
		"http://b.test/to?/headers":              0,
		"/to?http://b.test/headers":              0,
	} {
		got := mustGet(t, c, "http://a.test/to?"+location, headers...)
		require.Equal(t, secrets, strings.Count(got, "secret"), "%s got\n%s", location, got)
		require.Contains(t, got, "text/kept")
		require.Equal(t, secrets > 0, strings.Contains(got, "Referer"), "a Referer has the first URL's query")
	}
	require.Contains(t, mustGet(t, c, "http://u:p@a.test/to?/headers"), "Authorization")
	require.NotContains(t, mustGet(t, c, "http://u:p@a.test/to?//a.test:8080/headers"), "Authorization")
}

func TestAClientCertificateStaysWithItsHost(t *testing.T) {
	s := newSite(t, allowOnly("*.test"))
	cert := s.ca.Issue(t, "operator").TLS
	fixed, hooked := s.ca.ClientConfig(), s.ca.ClientConfig()
	fixed.Certificates, fixed.ClientSessionCache = []tls.Certificate{cert}, tls.NewLRUClientSessionCache(0)
	hooked.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }
	for _, config := range []*tls.Config{fixed, hooked} {
		c := s.Client(&netutil.ClientOptions{Transport: &http.Transport{TLSClientConfig: config}})
		// The first request leaves a pooled connection and a session, each with the certificate.
		require.Equal(t, "HTTP/2.0 1", mustGet(t, c, "https://b.test/certificates"))
		require.Equal(t, "HTTP/2.0 0", mustGet(t, c, "https://a.test/to?https://b.test/certificates"))
		require.Equal(t, "HTTP/2.0 1", mustGet(t, c, "https://a.test/to?/certificates"))
		c.CloseIdleConnections()
		eventually(t, func() bool { return s.conns.Load() == 0 })
	}
}

func TestCredentialsFollowAnUpgradeToHTTPS(t *testing.T) {
	s := newSite(t, allowOnly("*.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	for url, kept := range map[string]bool{
		"http://a.test/to?https://a.test/headers":                  true,
		"http://a.test:80/to?https://a.test:443/to?/headers":       true,
		"http://a.test:8080/to?https://a.test/headers":             false,
		"http://a.test/to?https://b.test/headers":                  false,
		"http://a.test/to?http://b.test/to?https://b.test/headers": false,
	} {
		got := mustGet(t, c, url, "Authorization: secret", "X-Api-Key: secret")
		require.Equal(t, map[bool]int{true: 2}[kept], strings.Count(got, "secret"), url)
	}
}

func TestAClientsTimeoutIsRedacted(t *testing.T) {
	for name, url := range map[string]string{
		"a silent address": "http://10.0.0.2",
		"a stalled body":   "http://a.test/stall",
		"slow redirects":   "http://10.0.0.3",
		"a silent upgrade": "http://10.0.0.4",
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t, netutil.Policy{Posture: netutil.Unrestricted()}, redactErrors)
			s.silent(t, "10.0.0.2:80")
			slow := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				select {
				case <-time.After(300 * time.Millisecond):
					http.Redirect(w, r, "/", http.StatusFound)
				case <-r.Context().Done():
				}
			})}
			ln := s.net.Listen("10.0.0.3:80")
			go func() { _ = slow.Serve(ln) }()
			defer slow.Close()
			s.proxy(t, "10.0.0.4:80", "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n")

			start := time.Now()
			_, err := get(s.client(t, s.Dialer, netutil.ClientOptions{Timeout: time.Second}), url, "Upgrade", "x")
			require.Equal(t, time.Second, time.Since(start), name)
			require.ErrorIs(t, err, context.DeadlineExceeded, name)
			requireRedacted(t, err, denycode.ReasonConnectionFailed)
		})
	}
}

func TestARedactingClientTakesTheLongestTimeout(t *testing.T) {
	s := newSite(t, allowOnly("a.test"), redactErrors)
	mustGet(t, s.client(t, s.Dialer, netutil.ClientOptions{Timeout: math.MaxInt64}), "http://a.test/hops/2")
}

func TestAWebSocketOutlivesARedactingClientsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, allowOnly("a.test"), redactErrors)
		opts := &websocket.DialOptions{HTTPClient: s.client(t, s.Dialer, netutil.ClientOptions{})}
		ws, _, err := websocket.Dial(t.Context(), "ws://a.test/ws", opts) //nolint:bodyclose // websocket.Dial owns the body
		require.NoError(t, err)
		defer ws.CloseNow()
		time.Sleep(time.Hour)
		require.NoError(t, ping(websocket.NetConn(t.Context(), ws, websocket.MessageBinary)))
	})
}

func TestClientLimitsTheBody(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{MaxResponseBytes: 4096})
	for url := range protocols {
		require.Len(t, mustGet(t, c, url+"/gzip/4096"), 4096)
		for _, size := range []string{"4097", "1000000"} {
			body, err := get(c, url+"/gzip/"+size)
			require.ErrorIs(t, err, netutil.ErrResponseTooLarge)
			require.Len(t, body, 4096)
		}
	}
	_, err := get(c, "http://a.test/unasked-upgrade")
	require.ErrorIs(t, err, netutil.ErrResponseTooLarge)

	// Without a timeout, since 16 MiB can take long under the race detector on a busy machine.
	const overDefault = "http://a.test/gzip/16777217"
	_, err = get(s.client(t, s.Dialer, netutil.ClientOptions{Timeout: -1}), overDefault)
	require.ErrorIs(t, err, netutil.ErrResponseTooLarge)
	mustGet(t, s.client(t, s.Dialer, netutil.ClientOptions{Timeout: -1, MaxResponseBytes: -1}), overDefault)
}

func TestASilentUpgradeEndsWithItsRequest(t *testing.T) {
	for name, c := range map[string]struct {
		timeout, deadline time.Duration
		upgrade           string
	}{
		"the client's timeout":              {time.Second, time.Hour, ""},
		"the context":                       {-1, time.Second, ""},
		"the timeout of an upgrade request": {time.Second, time.Hour, "x"},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLab(t, allowOnly("10.0.0.1"))
			l.proxy(t, "10.0.0.1:80", "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n")
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://10.0.0.1", nil)
			require.NoError(t, err)
			req.Header.Set("Upgrade", c.upgrade)

			start := time.Now()
			resp, err := l.Client(&netutil.ClientOptions{Timeout: c.timeout, MaxResponseBytes: -1}).Do(req)
			require.NoError(t, err)
			defer resp.Body.Close()
			_, err = io.ReadAll(resp.Body)
			require.ErrorIs(t, err, context.DeadlineExceeded, name)
			require.Equal(t, time.Second, time.Since(start), name)
		})
	}
}

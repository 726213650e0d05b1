package netutil_test

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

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

package netutil_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

// These tests watch what a proxy is asked. test/interop has real ones.

const proxyAddr = "10.9.9.9:3128"

func withProxy(p netutil.Proxy) func(*netutil.Options) {
	return func(o *netutil.Options) { o.Proxy = &p }
}

// proxy gives every request at address the same answer and then echoes. It
// returns a function that lists the requests, each with its credentials.
func (l *lab) proxy(t *testing.T, address, answer string) func() []string {
	var mu sync.Mutex
	var asked []string
	serve(t, l.net.Listen(address), func(conn net.Conn) {
		req, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		mu.Lock()
		asked = append(asked, strings.TrimSpace(req.Method+" "+req.RequestURI+" "+req.Header.Get("Proxy-Authorization")))
		mu.Unlock()
		fmt.Fprint(conn, answer)
		_, _ = io.Copy(conn, conn)
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(asked)
	}
}

const (
	established = "HTTP/1.1 200 OK\r\n\r\n"
	forwarded   = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok"
)

func TestTheEnvironmentCountsOnlyIfAsked(t *testing.T) {
	t.Setenv("HTTP_PROXY", "10.9.9.8:80")
	t.Setenv("HTTPS_PROXY", "http://"+proxyAddr)
	t.Setenv("NO_PROXY", "b.test, .internal")

	s := newSite(t, allowOnly("a.test"))
	for url := range protocols {
		mustGet(t, s.client(t, s.Dialer, netutil.ClientOptions{}), url)
	}
	require.ElementsMatch(t, []string{"10.0.0.1:80", "10.0.0.1:443"}, s.net.Attempts())

	fromEnv := netutil.Proxy{FromEnvironment: true, NoProxy: "sub.a.test"}
	addrs, err := fromEnv.Addresses()
	require.NoError(t, err)
	require.Equal(t, []string{proxyAddr, "10.9.9.8:80"}, addrs)
	s = newSite(t, allowOnly("*.test db.internal"), withProxy(fromEnv))
	s.dns.Set("db.internal", "127.0.0.1")
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	for _, url := range []string{"http://a.test", "https://a.test", "http://b.test.", "https://sub.a.test"} {
		_, _ = get(c, url) // no proxy listens; the attempts show the routes
	}
	_, err = get(c, "http://db.internal")
	require.ErrorIs(t, err, netutil.ErrDenied, "a host of NO_PROXY gets the full check")
	require.Equal(t, []string{"10.9.9.8:80", proxyAddr, "10.0.0.1:80", "10.0.0.1:443"}, s.net.Attempts())
}

func TestBadProxySettings(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://u:hunter2%@proxy")
	for want, p := range map[string]netutil.Proxy{
		"exactly one":    {},
		"exactly one of": {URL: "proxy", FromEnvironment: true},
		"not a mode":     {URL: "proxy", Mode: 9},
		"the scheme":     {URL: "ftp://u:hunter2@proxy"},
		"escaped":        {URL: "http://u:1/hunter2@proxy"},
		"1 to 65535":     {URL: "http://u:hunter2@proxy:0"},
		"HTTPS_PROXY":    {FromEnvironment: true},
	} {
		_, err := netutil.NewDialer(netutil.Policy{}, &netutil.Options{Proxy: &p})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestHTTPProxyIsRefusedUnderCGI(t *testing.T) {
	t.Setenv("REQUEST_METHOD", "GET")
	t.Setenv("HTTPS_PROXY", proxyAddr)
	t.Setenv("NO_PROXY", "other.test")
	for _, header := range []string{"10.6.6.6:80", "http://%"} {
		t.Setenv("HTTP_PROXY", header)
		proxy := netutil.Proxy{FromEnvironment: true}
		s := newSite(t, allowOnly("a.test"), withProxy(proxy))
		require.ErrorContains(t, errorOf(get(s.Client(nil), "http://a.test")), "CGI")
		require.Error(t, errorOf(get(s.Client(nil), "https://a.test")), "no proxy listens")
		require.Equal(t, []string{proxyAddr}, s.net.Attempts())
		addrs, err := proxy.Addresses()
		require.NoError(t, err)
		require.Equal(t, []string{proxyAddr}, addrs)
	}
}

package egressproxy_test

import (
	"bufio"
	"encoding/base64"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

// patience is how long a test waits for something that should happen at once.
const patience = time.Minute

var discard = slog.New(slog.DiscardHandler)

// allow returns a policy under which only the listed names and addresses are
// permitted, and a listed name may lead to loopback.
func allow(entries string) netutil.Policy {
	return netutil.Policy{Posture: netutil.Posture{Named: netutil.Loopback}, Allow: allowlist.MustParse(entries)}
}

// newDialer returns a Dialer for which listed.test and decoy.test are 127.0.0.1.
func newDialer(t testing.TB, policy netutil.Policy, opts netutil.Options) *netutil.Dialer {
	t.Helper()
	if opts.Resolver == nil {
		var dns netutiltest.Resolver
		dns.Set("listed.test", "127.0.0.1")
		dns.Set("decoy.test", "127.0.0.1")
		opts.Resolver = &dns
	}
	dialer, err := netutil.NewDialer(policy, &opts)
	require.NoError(t, err)
	return dialer
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { ln.Close() })
	return ln
}

// named returns "name:port" with the port of ln.
func named(name string, ln net.Listener) string {
	return name + ":" + strconv.Itoa(ln.Addr().(*net.TCPAddr).Port)
}

// A proxy is a running Server that records its events.
type proxy struct {
	*egressproxy.Server
	ln net.Listener

	mu     sync.Mutex
	events []egressproxy.Event
}

func startProxy(t testing.TB, dialer *netutil.Dialer, opts egressproxy.Options) *proxy {
	t.Helper()
	p := &proxy{ln: listen(t)}
	if opts.Logger == nil {
		opts.Logger = discard
	}
	opts.Observe = func(e egressproxy.Event) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.events = append(p.events, e)
	}
	var err error
	p.Server, err = egressproxy.New(dialer, &opts)
	require.NoError(t, err)
	served := make(chan error, 1)
	go func() { served <- p.Serve(p.ln) }()
	t.Cleanup(func() {
		p.Close()
		require.ErrorIs(t, <-served, http.ErrServerClosed)
	})
	return p
}

func (p *proxy) recorded() []egressproxy.Event {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.events)
}

func (p *proxy) lastEvent() egressproxy.Event {
	events := p.recorded()
	return events[len(events)-1]
}

func (p *proxy) awaitConns(t *testing.T, n int) {
	t.Helper()
	require.Eventually(t, func() bool { return p.Conns() == n }, patience, time.Millisecond)
}

// client returns a Go client that uses the proxy. user may be nil.
func (p *proxy) client(t *testing.T, user *url.Userinfo) *http.Client {
	transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", User: user, Host: p.ln.Addr().String()})}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: patience}
}

// A rawClient writes to the proxy byte for byte.
type rawClient struct {
	*net.TCPConn
	reader *bufio.Reader
}

func (p *proxy) send(t testing.TB, text string) *rawClient {
	t.Helper()
	conn, err := net.Dial("tcp", p.ln.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return &rawClient{conn.(*net.TCPConn), bufio.NewReader(conn)}
}

// A reply is a response that has been read to its end.
type reply struct {
	Status int
	Header http.Header
	Body   string
}

func readReply(t testing.TB, resp *http.Response) reply {
	t.Helper()
	defer resp.Body.Close()
	var body []byte
	if resp.Status != "200 Connection established" {
		var err error
		body, err = io.ReadAll(resp.Body)
		require.NoError(t, err)
	}
	resp.Header.Del("Date")
	return reply{resp.StatusCode, resp.Header, string(body)}
}

func (c *rawClient) reply(t testing.TB) reply {
	t.Helper()
	resp, err := http.ReadResponse(c.reader, nil)
	require.NoError(t, err)
	if resp.Status == "200 Connection established" {
		resp.Body = http.NoBody // the rest is the tunnel
	}
	return readReply(t, resp)
}

func get(t *testing.T, client *http.Client, url string) reply {
	t.Helper()
	resp, err := client.Get(url)
	require.NoError(t, err)
	return readReply(t, resp)
}

// tunnel opens a tunnel to target.
func (p *proxy) tunnel(t *testing.T, target string) *rawClient {
	t.Helper()
	c := p.send(t, connect(target, ""))
	require.Equal(t, http.StatusOK, c.reply(t).Status)
	return c
}

// requireEcho checks that the tunnel to an echo server works.
func (c *rawClient) requireEcho(t *testing.T) {
	t.Helper()
	_, err := io.WriteString(c, "ping\n")
	require.NoError(t, err)
	line, err := c.reader.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "ping\n", line)
}

// requireClosed waits for the proxy to close the connection.
func (c *rawClient) requireClosed(t *testing.T) {
	t.Helper()
	_, err := io.Copy(io.Discard, c.reader)
	if netErr, ok := err.(net.Error); ok { //nolint:errorlint // comes straight from the connection
		require.False(t, netErr.Timeout(), "the connection is still open")
	}
}

// connect and forward return the two kinds of request. Each of headers ends in CRLF.
func connect(target, headers string) string {
	return "CONNECT " + target + " HTTP/1.1\r\nHost: x\r\n" + headers + "\r\n"
}

func forward(target, headers string) string {
	return "GET http://" + target + "/ HTTP/1.1\r\nHost: x\r\n" + headers + "\r\n"
}

var requestKinds = map[string]func(target, headers string) string{"connect": connect, "forward": forward}

func basic(userAndPassword string) string {
	return "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(userAndPassword)) + "\r\n"
}

// serveTCP calls handle for each connection, and then closes it.
func serveTCP(t testing.TB, handle func(*net.TCPConn)) net.Listener {
	ln := listen(t)
	go func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
	return ln
}

// echo hides conn's type from io.Copy, whose pooled pipes would look like leaked descriptors.
func echo(conn *net.TCPConn) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 4096))
}

// An origin is an HTTP server that counts its connections.
type origin struct {
	*httptest.Server
	conns atomic.Int32
}

func startOrigin(t testing.TB, handler http.HandlerFunc) *origin {
	o := &origin{Server: httptest.NewUnstartedServer(handler)}
	o.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			o.conns.Add(1)
		}
	}
	o.Start()
	t.Cleanup(o.Close)
	return o
}

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

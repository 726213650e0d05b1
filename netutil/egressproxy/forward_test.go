package egressproxy_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

// startRawOrigin answers one request on each connection with response, and delivers the requests.
func startRawOrigin(t *testing.T, response string) (target string, requests <-chan *http.Request) {
	seen := make(chan *http.Request, 10)
	ln := serveTCP(t, func(conn *net.TCPConn) {
		if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			seen <- r
			_, _ = io.WriteString(conn, response)
		}
	})
	return named("listed.test", ln), seen
}

func TestOnlyEndToEndHeadersAreForwarded(t *testing.T) {
	const hopByHop = "Connection: X-Hop, Upgrade\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\nUpgrade: h2c\r\nProxy-Connection: keep-alive\r\n"
	target, requests := startRawOrigin(t, "HTTP/1.1 200 OK\r\n"+hopByHop+"Proxy-Authenticate: Basic\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nContent-Length: 6\r\n\r\n<html>")
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{
		Credentials: []egressproxy.Credential{{User: "a", Password: "b"}},
	})
	const path = "/a%2Fb/../c?x=1;y=%zz"
	got := p.send(t, "GET http://"+target+path+" HTTP/1.1\r\nHost: decoy.test\r\n"+basic("a:b")+hopByHop+"TE: trailers\r\nAuthorization: Bearer t\r\n\r\n").reply(t)
	require.Equal(t, reply{http.StatusOK, http.Header{"Set-Cookie": {"a", "b"}, "Content-Length": {"6"}}, "<html>"}, got)

	r := <-requests
	require.Equal(t, http.Header{"Authorization": {"Bearer t"}}, r.Header)
	require.Equal(t, target, r.Host, "the URL decides, not the Host header")
	require.Equal(t, path, r.RequestURI)
}

func TestBodiesAndTrailersAreForwarded(t *testing.T) {
	origin := startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Trailer", "Checksum")
		_, _ = w.Write(body)
		w.Header().Set("Checksum", r.Trailer.Get("Checksum"))
	})
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	body := strings.Repeat("0123456789", 100_000)
	req, err := http.NewRequest(http.MethodPost, "http://"+named("listed.test", origin.Listener), io.MultiReader(strings.NewReader(body)))
	require.NoError(t, err)
	req.Header.Set("Expect", "100-continue")
	req.Trailer = http.Header{"Checksum": {"42"}}
	resp, err := p.client(t, nil).Do(req)
	require.NoError(t, err)
	require.True(t, body == readReply(t, resp).Body)
	require.Equal(t, "42", resp.Trailer.Get("Checksum"))
}

// git's http-backend, for one, sends its header before it reads the request.
func TestAnUploadGoesOnAfterTheResponseHasStarted(t *testing.T) {
	origin := startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		controller := http.NewResponseController(w)
		if controller.EnableFullDuplex() == nil && controller.Flush() == nil {
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
		}
	})
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	for _, upload := range []struct{ header, start, rest string }{
		{"Transfer-Encoding: chunked\r\n", "3\r\nabc\r\n", "3\r\ndef\r\n0\r\n\r\n"},
		{"Content-Length: 6\r\n", "abc", "def"},
	} {
		c := p.send(t, forward(named("listed.test", origin.Listener), upload.header)+upload.start)
		resp, err := http.ReadResponse(c.reader, nil)
		require.NoError(t, err)
		_, err = io.WriteString(c, upload.rest)
		require.NoError(t, err)
		require.Equal(t, "abcdef", readReply(t, resp).Body)
	}
}

func TestAnEarlyAnswerOutlivesTheUpload(t *testing.T) {
	target := named("listed.test", serveTCP(t, func(conn *net.TCPConn) {
		_, _ = io.CopyN(io.Discard, conn, 500_000)
		_, _ = io.WriteString(conn, "HTTP/1.1 413 Content Too Large\r\nConnection: close\r\nContent-Length: 2\r\n\r\nno")
	}))
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	body := make([]byte, 4<<20)
	for range 30 { // the target's answer races with the reset that its close causes
		c := p.send(t, forward(target, "Content-Length: 4194304\r\n"))
		go func() { _, _ = c.Write(body) }()
		require.Equal(t, http.StatusRequestEntityTooLarge, c.reply(t).Status, "%v", p.lastEvent().Err)
		c.Close()
	}
}

func TestAFinishedUploadKeepsItsConnection(t *testing.T) {
	origin := startOrigin(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) })
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	target := named("listed.test", origin.Listener)
	c := p.send(t, forward(target, "Content-Length: 3\r\n")+"abc"+
		forward(target, "Transfer-Encoding: chunked\r\n")+"3\r\nabc\r\n0\r\n\r\n"+forward(target, ""))
	for range 3 {
		require.Equal(t, http.StatusOK, c.reply(t).Status)
	}
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	for _, headers := range []string{"Content-Length: 10\r\nExpect: 100-continue\r\n", "Content-Length: 10\r\n", "Transfer-Encoding: chunked\r\n"} {
		require.Equal(t, http.StatusForbidden, p.send(t, forward("decoy.test", headers)).reply(t).Status, headers)
	}
}

func TestADialEndsWhenItsClientLeaves(t *testing.T) {
	started, ended := make(chan struct{}), make(chan error)
	hang := func(ctx context.Context, _, _ string) (net.Conn, error) {
		close(started)
		<-ctx.Done()
		ended <- ctx.Err()
		return nil, ctx.Err()
	}
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{Connect: hang}), egressproxy.Options{})
	c := p.send(t, forward("listed.test", ""))
	<-started
	c.Close()
	require.ErrorIs(t, <-ended, context.Canceled, "otherwise MaxConns would not limit the dials")
}

func TestResponsesWithoutABody(t *testing.T) {
	origin := startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			w.WriteHeader(http.StatusNoContent)
		} else {
			hello(w, r)
		}
	})
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	c := p.send(t, "")
	for method, status := range map[string]int{http.MethodHead: http.StatusOK, http.MethodDelete: http.StatusNoContent} {
		req, err := http.NewRequest(method, "http://"+named("listed.test", origin.Listener), nil)
		require.NoError(t, err)
		require.NoError(t, req.WriteProxy(c))
		resp, err := http.ReadResponse(c.reader, req)
		require.NoError(t, err)
		require.Equal(t, status, readReply(t, resp).Status)
	}
}

func TestAStreamIsNotHeldBackAndEndsWithAReload(t *testing.T) {
	origin := startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "first\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	dialer := newDialer(t, allow("listed.test"), netutil.Options{})
	p := startProxy(t, dialer, egressproxy.Options{})
	resp, err := p.client(t, nil).Get("http://" + named("listed.test", origin.Listener))
	require.NoError(t, err)
	defer resp.Body.Close()
	body := bufio.NewReader(resp.Body)
	line, err := body.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "first\n", line)

	require.NoError(t, dialer.SetPolicy(netutil.Policy{}))
	_, err = io.ReadAll(body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF, "a cut body must not look complete")
	require.Equal(t, egressproxy.ResultRevoked, p.lastEvent().Result)
}

func TestScopesShareNoConnection(t *testing.T) {
	origin := startOrigin(t, hello)
	policy := allow("")
	policy.Scopes = map[string]allowlist.List{"a": allowlist.MustParse("listed.test"), "b": allowlist.MustParse("listed.test")}
	p := startProxy(t, newDialer(t, policy, netutil.Options{}), egressproxy.Options{Credentials: []egressproxy.Credential{
		{User: "a", Password: "1", Scope: "a"}, {User: "b", Password: "2", Scope: "b"}, {User: "c", Password: "3", Scope: "c"},
	}})
	target := named("listed.test", origin.Listener)

	// One connection to the proxy carries requests of all three scopes.
	c := p.send(t, "")
	for _, step := range []struct {
		credential string
		status     int
		conns      int32
	}{{"a:1", 200, 1}, {"a:1", 200, 1}, {"c:3", 403, 1}, {"b:2", 200, 2}, {"b:1", 407, 2}} {
		_, err := io.WriteString(c, forward(target, basic(step.credential)))
		require.NoError(t, err)
		require.Equal(t, step.status, c.reply(t).Status, step.credential)
		require.Equal(t, step.conns, origin.conns.Load(), step.credential)
	}
	require.Equal(t, "hello", get(t, p.client(t, url.UserPassword("a", "1")), "http://"+target).Body)
}

func TestATargetCannotPoseAsTheProxy(t *testing.T) {
	target, _ := startRawOrigin(t, "HTTP/1.1 403 Forbidden\r\nProxy-Status: dialfence-proxy; error=http_request_denied\r\nContent-Length: 0\r\n\r\n")
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	viaProxy := newDialer(t, allow("listed.test"), netutil.Options{Proxy: &netutil.Proxy{URL: p.ln.Addr().String(), Mode: netutil.InsecureProxyResolves}})
	require.Equal(t, http.StatusForbidden, get(t, viaProxy.Client(nil), "http://"+target).Status, "a response, not a ProxyError")
}

func TestABadResponseIsABadGateway(t *testing.T) {
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	for _, response := range []string{
		"SSH-2.0-secret\r\n",
		"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: secret\r\n\r\n",
		"HTTP/1.1 200 OK\r\nX: " + strings.Repeat("secret", 20_000) + "\r\n\r\n",
	} {
		target, _ := startRawOrigin(t, response)
		got := p.send(t, forward(target, "")).reply(t)
		require.Equal(t, http.StatusBadGateway, got.Status)
		require.NotContains(t, got.Body, "secret")
	}
}

func TestThePathIsForwardedAsWritten(t *testing.T) {
	target, requests := startRawOrigin(t, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	chained := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{
		Proxy: &netutil.Proxy{URL: p.ln.Addr().String(), Mode: netutil.InsecureProxyResolves},
	}), egressproxy.Options{})
	for path, want := range map[string]string{
		"/a%2Fb/c|d": "", "/a|b?c|d": "", "/%41/%7e/{x}/\"y\"/é": "", "/a?": "", "//a/./b": "", "/a%20b": "", "": "/",
		"//a%2Fb|c": "http://" + target + "//a%2Fb|c",
	} {
		if want == "" {
			want = path
		}
		for _, via := range []*proxy{p, chained} {
			require.Equal(t, http.StatusNoContent, via.send(t, "GET http://"+target+path+" HTTP/1.1\r\nHost: x\r\n\r\n").reply(t).Status)
			require.Equal(t, want, (<-requests).RequestURI)
		}
	}
}

func TestInterimResponsesAreForwarded(t *testing.T) {
	target, _ := startRawOrigin(t, "HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\nKeep-Alive: 5\r\n\r\n"+
		"HTTP/1.1 200 OK\r\nConnection: close, X-Hop, Content-Length\r\nX-Hop: 1\r\nContent-Length: 2\r\n\r\nok")
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	final := reply{http.StatusOK, http.Header{"Content-Length": {"2"}}, "ok"}
	c := p.send(t, forward(target, ""))
	require.Equal(t, reply{http.StatusEarlyHints, http.Header{"Link": {"</a.css>"}}, ""}, c.reply(t))
	require.Equal(t, final, c.reply(t))
	require.Equal(t, final, p.send(t, "GET http://"+target+"/ HTTP/1.0\r\n\r\n").reply(t), "HTTP/1.0 has no interim responses")
}

func TestAClientMayHalfCloseAfterItsRequest(t *testing.T) {
	release := make(chan struct{})
	origin := startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		<-release
		hello(w, r)
	})
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	c := p.send(t, forward(named("listed.test", origin.Listener), ""))
	require.NoError(t, c.CloseWrite())
	_, err := c.reader.Peek(2) // the proxy has seen the end of the input
	close(release)
	require.NoError(t, err)
	require.Equal(t, "hello", c.reply(t).Body)
	c.requireClosed(t)
}

func TestASlowResponseKeepsItsConnection(t *testing.T) {
	origin := startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(150 * time.Millisecond) // long enough for the proxy to watch the client
		hello(w, r)
	})
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	request := forward(named("listed.test", origin.Listener), "")
	c := p.send(t, "")
	for _, requests := range []int{1, 2} {
		_, err := io.WriteString(c, strings.Repeat(request, requests))
		require.NoError(t, err)
		for range requests {
			require.Equal(t, "hello", c.reply(t).Body)
		}
	}
}

func TestTheHeaderDoesNotWaitForTheBody(t *testing.T) {
	origin := startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "5")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	status, err := p.send(t, forward(named("listed.test", origin.Listener), "")).reader.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "HTTP/1.1 200 OK\r\n", status)
}

func TestACutBodyDoesNotLookCompleteOverHTTP10(t *testing.T) {
	target, _ := startRawOrigin(t, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n")
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	_, err := io.ReadAll(p.send(t, "GET http://"+target+"/ HTTP/1.0\r\n\r\n").reader)
	require.ErrorIs(t, err, syscall.ECONNRESET)
}

func TestAWebSocketIsForwardedUntilThePolicyRefusesIt(t *testing.T) {
	ln := listen(t)
	origin := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ws, err := websocket.Accept(w, r, nil); err == nil {
			conn := websocket.NetConn(r.Context(), ws, websocket.MessageText)
			defer ws.CloseNow()
			_, _ = io.Copy(conn, conn)
		}
	})}
	go func() { _ = origin.Serve(ln) }()
	defer origin.Close()
	dialer := newDialer(t, allow("listed.test"), netutil.Options{})
	p := startProxy(t, dialer, egressproxy.Options{})

	ws, _, err := websocket.Dial(t.Context(), "ws://"+named("listed.test", ln), &websocket.DialOptions{HTTPClient: p.client(t, nil)}) //nolint:bodyclose // ws owns it
	require.NoError(t, err)
	defer ws.CloseNow()
	for _, message := range []string{"one", "two\r\n\r\n"} {
		require.NoError(t, ws.Write(t.Context(), websocket.MessageText, []byte(message)))
		_, echo, err := ws.Read(t.Context())
		require.NoError(t, err)
		require.Equal(t, message, string(echo))
	}

	require.NoError(t, dialer.SetPolicy(netutil.Policy{}))
	_, _, err = ws.Read(t.Context())
	require.Error(t, err)
	p.awaitConns(t, 0)
}

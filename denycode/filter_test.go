package denycode_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

func newFilter(tb testing.TB, rules string, opts *denycode.FilterOptions) *denycode.Filter {
	tb.Helper()
	f, err := denycode.NewFilter(denycode.MustParseRules(rules), opts)
	require.NoError(tb, err)
	return f
}

// serve sends one request from peer through handler.
func serve(handler http.Handler, peer string, header http.Header) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, &http.Request{RemoteAddr: peer, Header: header})
	return w
}

func TestOnlyPermittedRequestsReachTheApplication(t *testing.T) {
	calls := 0
	handler := newFilter(t, "allow 10.0.0.0/8; deny 192.168.1.0/24 code=511; deny all;", nil).Handler(
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls++ }))

	for peer, want := range map[string]int{
		"10.0.0.1:1": 200, "[::ffff:10.0.0.1]:1": 200, "[::ffff:192.168.1.1]:1": 511, "[::1]:1": 403, "@": 403,
	} {
		require.Equal(t, want, serve(handler, peer, nil).Code, peer)
	}
	require.Equal(t, 2, calls)
}

func TestTheApplicationsOwn403PassesUntouched(t *testing.T) {
	app := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "wrong password", http.StatusForbidden) })
	filtered := serve(newFilter(t, "allow 10.0.0.1; deny all code=511;", nil).Handler(app), "10.0.0.1:1", nil)
	require.Equal(t, serve(app, "10.0.0.1:1", nil), filtered)
}

func TestZeroRulesAndZeroFilterRefuse(t *testing.T) {
	f, err := denycode.NewFilter(denycode.Rules{}, nil)
	require.NoError(t, err)
	require.Equal(t, 403, serve(f.Handler(nothing), "127.0.0.1:1", nil).Code)
	require.Equal(t, 403, serve(new(denycode.Filter).Handler(nothing), "127.0.0.1:1", nil).Code)
}

func TestObserve(t *testing.T) {
	var got denycode.Verdict
	handler := newFilter(t, "allow 10.0.0.0/8;\ndeny 203.0.113.0/24 code=511;", &denycode.FilterOptions{
		TrustedProxies: allowlist.MustParse("10.0.0.1"),
		Observe:        func(_ *http.Request, v denycode.Verdict) { got = v },
	}).Handler(nothing)

	serve(handler, "10.0.0.1:1", http.Header{xff: {"203.0.113.9"}})
	require.Equal(t, denycode.Verdict{Status: 511, Client: netip.MustParseAddr("203.0.113.9"), Header: xff, Rule: got.Rule}, got)
	require.Equal(t, "line 2: deny 203.0.113.0/24 code=511;", got.Rule.Origin()+": "+got.Rule.String())

	serve(handler, "192.0.2.1:1", nil)
	require.Equal(t, denycode.Verdict{Client: netip.MustParseAddr("192.0.2.1")}, got)

	serve(handler, "10.0.0.1:1", http.Header{xff: {"unknown"}})
	require.Equal(t, denycode.Verdict{Status: 403, Header: xff, Err: got.Err}, got)
	require.ErrorContains(t, got.Err, `"unknown"`)
}

func TestBadFilterOptions(t *testing.T) {
	trusted := allowlist.MustParse("10.0.0.1")
	for want, opts := range map[string]denycode.FilterOptions{
		`"lb.example.com"`:     {TrustedProxies: allowlist.MustParse("lb.example.com")},
		`"10.0.0.1:443"`:       {TrustedProxies: allowlist.MustParse("10.0.0.1:443")},
		"no proxy is trusted":  {ClientHeader: "X-Real-IP"},
		"not the name":         {TrustedProxies: trusted, ClientHeader: "X-Real-IP:"},
		"not supported":        {TrustedProxies: trusted, ClientHeader: "forwarded"},
		"PROXY protocol is":    {TrustedProxies: trusted, ClientHeader: "proxy_protocol"},
		"not an HTTP header":   {TrustedProxies: trusted, ClientHeader: "Proxy-Protocol"},
		"in the listener":      {TrustedProxies: trusted, ClientHeader: "$proxy_protocol_addr"},
		"an nginx variable":    {TrustedProxies: trusted, ClientHeader: "$http_x_real_ip"},
		"only one of":          {TrustedProxies: trusted, ClientHeader: "X-Real-IP", UseForwarded: true},
		"would never be read":  {UseForwarded: true},
		"-1 is negative":       {TrustedHops: -1},
		"no trusted hops":      {TrustedHops: 2, ClientHeader: "X-Real-IP"},
		`name "my proxy"`:      {Name: "my proxy"},
		`name "$host"`:         {Name: "$host"},
		"link: ":               {Link: "/login"},
		"percent-encoded http": {Link: `https://example.com/"; return 200 "`},
	} {
		_, err := denycode.NewFilter(denycode.Rules{}, &opts)
		require.ErrorContains(t, err, want)
		_, err = denycode.Rules{}.Nginx("x", &opts)
		require.ErrorContains(t, err, want)
	}
}

func TestSetRulesWhileServing(t *testing.T) {
	sets := []denycode.Rules{denycode.MustParseRules("deny all code=404;"), denycode.MustParseRules("deny ::1; deny all code=511;")}
	f := newFilter(t, "deny all code=404;", &denycode.FilterOptions{Observe: func(_ *http.Request, v denycode.Verdict) {
		assert.Equal(t, v.Status == 404, v.Rule.String() == "deny all code=404;", "status and rule come from the same rules")
	}})
	handler := f.Handler(nothing)

	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for i := range 1000 {
				f.SetRules(sets[i%2])
				assert.Contains(t, []int{404, 511}, serve(handler, "10.0.0.1:1", nil).Code)
			}
		})
	}
	clients.Wait()

	f.SetRules(denycode.MustParseRules("allow all;"))
	require.Equal(t, 200, serve(handler, "10.0.0.1:1", nil).Code)
	f.SetRules(denycode.Rules{})
	require.Equal(t, 403, serve(handler, "10.0.0.1:1", nil).Code)
}

func TestAPermittedRequestDoesNotAllocate(t *testing.T) {
	observed := 0
	for _, header := range []string{"", "X-Real-IP"} {
		handler := newFilter(t, "deny 192.0.2.0/24; allow all;", &denycode.FilterOptions{
			TrustedProxies: allowlist.MustParse(proxies),
			ClientHeader:   header,
			Observe:        func(*http.Request, denycode.Verdict) { observed++ },
		}).Handler(nothing)
		for _, tt := range forwardedCases {
			if tt.client == "" || tt.client == "192.0.2.1" {
				continue
			}
			r := &http.Request{RemoteAddr: tt.peer, Header: http.Header{xff: tt.lines, "X-Real-Ip": {"[2001:db8::1]:1"}}}
			// The nil ResponseWriter would panic at a refusal.
			require.Zero(t, testing.AllocsPerRun(10, func() { handler.ServeHTTP(nil, r) }), tt.name)
		}
	}
	require.NotZero(t, observed)
}

// recovering is the kind of middleware that turns any panic into a reply.
func recovering(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if recover() != nil {
				http.Error(w, "recovered", http.StatusInternalServerError)
			}
		}()
		next.ServeHTTP(w, r)
	})
}

// opaque is the kind of middleware that hides the connection.
func opaque(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(struct{ http.ResponseWriter }{w}, r)
	})
}

func TestDrop(t *testing.T) {
	for name, outer := range map[string]func(http.Handler) http.Handler{
		"alone": func(h http.Handler) http.Handler { return h }, "recovering": recovering, "opaque": opaque,
	} {
		for proto, major := range map[string]int{"HTTP1": 1, "HTTP2": 2} {
			t.Run(name+"/"+proto, func(t *testing.T) {
				var dropped atomic.Int32
				f := newFilter(t, "deny 203.0.113.9 code=444; allow all;", &denycode.FilterOptions{
					TrustedProxies: allowlist.MustParse("127.0.0.1, ::1"),
					Observe: func(r *http.Request, v denycode.Verdict) {
						if v.Status == denycode.StatusDrop && r.ProtoMajor == major {
							dropped.Add(1)
						}
					},
				})
				server := httptest.NewUnstartedServer(outer(f.Handler(nothing)))
				server.EnableHTTP2 = major == 2
				server.StartTLS()
				defer server.Close()
				server.Client().Timeout = time.Minute // a connection that is left open is not a drop
				get := func(client string) error {
					r, err := http.NewRequest(http.MethodGet, server.URL, nil)
					require.NoError(t, err)
					r.Header.Set(xff, client)
					resp, err := server.Client().Do(r)
					if err == nil {
						resp.Body.Close()
					}
					return err
				}

				if err := get("203.0.113.9"); major == 1 {
					require.ErrorIs(t, err, io.EOF)
				} else {
					require.ErrorContains(t, err, "stream error")
				}
				require.EqualValues(t, 1, dropped.Load())
				require.NoError(t, get("203.0.113.10"))
			})
		}
	}
}

func TestDropEndsAnHTTP2Connection(t *testing.T) {
	server := httptest.NewUnstartedServer(newFilter(t, "deny all code=444;", nil).Handler(nothing))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	config := server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	config.NextProtos = []string{"h2"}
	conn, err := tls.Dial("tcp", server.Listener.Addr().String(), config)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))

	var request strings.Builder
	encoder := hpack.NewEncoder(&request)
	for name, value := range map[string]string{":method": "GET", ":scheme": "https", ":authority": "a.test", ":path": "/"} {
		require.NoError(t, encoder.WriteField(hpack.HeaderField{Name: name, Value: value}))
	}
	_, err = io.WriteString(conn, http2.ClientPreface)
	require.NoError(t, err)
	framer := http2.NewFramer(conn, conn)
	require.NoError(t, framer.WriteSettings())
	require.NoError(t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: []byte(request.String()), EndStream: true, EndHeaders: true}))

	// This client never hangs up, so the end of the connection is the server's doing.
	seen := map[http2.FrameType]bool{}
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			require.ErrorIs(t, err, io.EOF)
			break
		}
		seen[frame.Header().Type] = true
	}
	require.True(t, seen[http2.FrameRSTStream])
	require.False(t, seen[http2.FrameHeaders] || seen[http2.FrameData], "there is no reply")
}

func TestDropKeepsAProxysHTTP2Connection(t *testing.T) {
	f := newFilter(t, "deny 203.0.113.9 code=444;", &denycode.FilterOptions{TrustedProxies: allowlist.MustParse("127.0.0.1, ::1")})
	var conns atomic.Int32
	server := httptest.NewUnstartedServer(f.Handler(nothing))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			conns.Add(1)
		}
	}
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	require.NoError(t, err)
	r.Header.Set(xff, "203.0.113.9")
	for range 5 {
		resp, err := server.Client().Do(r)
		if err == nil {
			resp.Body.Close()
		}
		require.ErrorContains(t, err, "stream error")
	}
	require.EqualValues(t, 1, conns.Load())
}

// Real proxies call this handler in test/interop/proxies.
func TestForwardAuth(t *testing.T) {
	const proxy, permitted, guest, dropped = "10.0.0.1:1", "192.0.2.1", "203.0.113.9", "203.0.113.44"
	const forwardedURI, originalURI = "X-Forwarded-Uri", "X-Original-Uri"
	var verdict denycode.Verdict
	handler := newFilter(t, "deny "+guest+" code=511; deny "+dropped+" code=444; allow all;", &denycode.FilterOptions{
		TrustedProxies: allowlist.MustParse(proxies),
		ExemptPaths:    []string{"/healthz"},
		Observe:        func(_ *http.Request, v denycode.Verdict) { verdict = v },
	}).ForwardAuth()

	for name, tt := range map[string]struct {
		peer   string
		header http.Header
		status int
		err    string
	}{
		"permitted":              {proxy, http.Header{xff: {permitted}}, 200, ""},
		"refused":                {proxy, http.Header{xff: {permitted + ", " + guest}}, 511, ""},
		"444 cannot be passed":   {proxy, http.Header{xff: {dropped}}, 403, ""},
		"nginx passes only 403":  {proxy, http.Header{xff: {guest}, originalURI: {"/"}}, 403, ""},
		"an untrusted peer":      {"192.0.2.1:1", http.Header{xff: {permitted}, forwardedURI: {"/healthz"}}, 403, "not a trusted proxy"},
		"no client":              {proxy, http.Header{forwardedURI: {"/healthz"}}, 403, "no X-Forwarded-For"},
		"an unreadable client":   {proxy, http.Header{xff: {"unknown"}, forwardedURI: {"/healthz"}}, 403, "not an IP address"},
		"exempt for Traefik":     {proxy, http.Header{xff: {dropped}, forwardedURI: {"/healthz?a"}}, 200, ""},
		"exempt for nginx":       {proxy, http.Header{xff: {guest}, originalURI: {"/healthz"}}, 200, ""},
		"forged through nginx":   {proxy, http.Header{xff: {guest}, originalURI: {"/admin"}, forwardedURI: {"/healthz"}}, 403, ""},
		"forged through Traefik": {proxy, http.Header{xff: {guest}, originalURI: {"/healthz"}, forwardedURI: {"/admin"}}, 403, ""},
		"a repeated path":        {proxy, http.Header{xff: {guest}, forwardedURI: {"/healthz", "/admin"}}, 511, ""},
	} {
		w := serve(handler, tt.peer, tt.header)
		require.Equal(t, tt.status, w.Code, name)
		require.Equal(t, "no-store", w.Header().Get("Cache-Control"), name)
		require.Equal(t, tt.status != 200, w.Header().Get("Proxy-Status") != "", name)
		require.Equal(t, tt.status == 200, verdict.Status == 0, name)
		if tt.err == "" {
			require.NoError(t, verdict.Err, name)
		} else {
			require.ErrorContains(t, verdict.Err, tt.err, name)
		}
	}
}

func TestForwardAuthWithoutATrustedProxyRefusesEveryone(t *testing.T) {
	require.Equal(t, 403, serve(newFilter(t, "allow all;", nil).ForwardAuth(), "127.0.0.1:1", http.Header{xff: {"127.0.0.1"}}).Code)
}

const acme = "/.well-known/acme-challenge/"

var exemptTargets = map[string]bool{
	"/healthz":                true,
	"/healthz?verbose=/../x":  true,
	acme:                      true,
	acme + "LoqXcYV8q5ONbJ-_": true,
	acme + "a/b.txt":          true,

	"/":                           false,
	"/healthz/":                   false,
	"/healthz/x":                  false,
	"/healthzx":                   false,
	"/HEALTHZ":                    false,
	"//healthz":                   false,
	"/health%7a":                  false,
	"/healthz;x":                  false,
	"/healthz#x":                  false,
	"/healthz%3fx":                false,
	"/healthz%00":                 false,
	"/healthz/../admin":           false,
	"/admin/../healthz":           false,
	"/admin?/healthz":             false,
	"/.well-known/acme-challenge": false,
	acme + "..":                   false,
	acme + "../../admin":          false,
	acme + "x/../../../admin":     false,
	acme + "%2e%2e/%2E%2E/admin":  false,
	acme + "%252e%252e/admin":     false,
	acme + "..%2f..%2fadmin":      false,
	acme + "..;/..;/admin":        false,
	acme + `x\..\..\..\admin`:     false,
	acme + "%c0%ae%c0%ae/admin":   false,
	acme + "．．/admin":             false,
	acme + "/admin":               false,
	acme + ".htaccess":            false,
}

// exemptEverywhere reports whether a refused client may request target, and checks
// that the middleware and forward-auth agree.
func exemptEverywhere(t *testing.T, target string) bool {
	t.Helper()
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\nHost: a\r\n\r\n")))
	if err != nil || r.RequestURI != target || !strings.HasPrefix(target, "/") {
		return false
	}
	f := newFilter(t, "deny all code=511;", &denycode.FilterOptions{TrustedProxies: allowlist.MustParse(proxies), ExemptPaths: []string{"/healthz", acme}})
	r.RemoteAddr = "203.0.113.9:1"
	w := httptest.NewRecorder()
	f.Handler(nothing).ServeHTTP(w, r)
	require.Contains(t, []int{200, 511}, w.Code)
	require.Equal(t, w.Code, serve(f.ForwardAuth(), "10.0.0.1:1", http.Header{xff: {"203.0.113.9"}, "X-Forwarded-Uri": {target}}).Code, target)
	return w.Code == 200
}

func TestExemptPaths(t *testing.T) {
	for target, want := range exemptTargets {
		require.Equal(t, want, exemptEverywhere(t, target), target)
	}
}

func FuzzExemptPaths(f *testing.F) {
	for target := range exemptTargets {
		f.Add(target)
	}
	f.Fuzz(func(t *testing.T, target string) {
		if !exemptEverywhere(t, target) {
			return
		}
		// No decoding or cleaning by a server changes an exempt path.
		sent, _, _ := strings.Cut(target, "?")
		require.True(t, sent == "/healthz" || strings.HasPrefix(sent, acme))
		require.Equal(t, strings.TrimSuffix(sent, "/"), path.Clean(sent))
		for segment := range strings.SplitSeq(sent, "/") {
			require.Equal(t, segment, url.QueryEscape(segment))
		}
	})
}

func TestAnExemptPathNeedsNoClient(t *testing.T) {
	var got denycode.Verdict
	handler := newFilter(t, "deny all code=444;", &denycode.FilterOptions{
		TrustedHops: 2,
		ExemptPaths: []string{"/healthz"},
		Observe:     func(_ *http.Request, v denycode.Verdict) { got = v },
	}).Handler(nothing)
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/healthz", nil))
	require.Equal(t, 200, w.Code)
	require.Equal(t, denycode.Verdict{Header: xff, Err: got.Err, Exempt: true}, got)
	require.ErrorContains(t, got.Err, "0 hops")
}

func TestBadExemptPaths(t *testing.T) {
	for path, want := range map[string]string{
		"/":                             "whole site",
		"":                              `start it with "/"`,
		"healthz":                       `start it with "/"`,
		"/acme/*":                       "no wildcards",
		"/a/../b":                       `no "." or ".."`,
		"/a//":                          "single slashes",
		"/a?b":                          "only letters",
		"/a%20b":                        "only letters",
		`/a") { return 200; }`:          "only letters",
		"/" + strings.Repeat("a", 1000): "255 bytes",
	} {
		_, err := denycode.NewFilter(denycode.Rules{}, &denycode.FilterOptions{ExemptPaths: []string{"/healthz", path}})
		require.ErrorContains(t, err, want, path)
	}
}

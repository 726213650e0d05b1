package proxies

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/nginxtest"
)

// filtered starts the Filter that a rendered configuration should behave like.
func filtered(t *testing.T, rules denycode.Rules, opts *denycode.FilterOptions) string {
	t.Helper()
	filter, err := denycode.NewFilter(rules, opts)
	require.NoError(t, err)
	server := httptest.NewServer(filter.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(permitted)
	})))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// nginx gives some codes, such as 408, 497 and 499, a meaning of its own.
func TestNginxRespondsAsTheFilterDoes(t *testing.T) {
	requireEveryCode(t, func(rules denycode.Rules, opts *denycode.FilterOptions) string {
		nginx := nginxtest.New(t)
		addr := nginx.Listen("127.0.0.1")
		nginx.Start(site(t, addr, "a", rules, opts, page))
		return addr
	})
}

// requireEveryCode compares the responses of a proxy and a Filter for each code from 400 to 599.
func requireEveryCode(t *testing.T, start func(denycode.Rules, *denycode.FilterOptions) (addr string)) {
	needLoopbackRange(t)
	client := func(code int) string { return fmt.Sprintf("127.0.0.%d", code-399) }
	text := ""
	for code := 400; code <= 599; code++ {
		text += fmt.Sprintf("deny %s code=%d;", client(code), code)
	}
	rules := denycode.MustParseRules(text)
	opts := &denycode.FilterOptions{Name: "edge.example:1/a", Link: "https://example.com/it's;a?b=(1)&c%20#d"}
	addr, filter := start(rules, opts), filtered(t, rules, opts)

	for code := 400; code <= 599; code++ {
		got, want := get(t, client(code), addr, "a", "/page.html"), get(t, client(code), filter, "a", "/page.html")
		require.Equal(t, code, got.status)
		for _, name := range []string{"Date", "Server", "Connection", "Vary"} {
			got.header.Del(name)
			want.header.Del(name)
		}
		require.Equal(t, want, got)
		if code != denycode.StatusDrop {
			require.Equal(t, opts.Name, got.refusedBy())
		}
	}
}

func TestTheSiteIsLeftAlone(t *testing.T) {
	needLoopbackRange(t)
	const insider, outsider = "127.0.0.2", "127.0.0.3"
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "wrong password", http.StatusForbidden)
	}))
	defer upstream.Close()

	nginx := nginxtest.New(t)
	addr := nginx.Listen("127.0.0.1")
	rules := denycode.MustParseRules("allow " + insider + "; deny all code=511;")
	nginx.Start("add_header X-Site inherited always;\n" + site(t, addr, "a", rules, nil, page+`
		error_page 511 =200 /;
		client_max_body_size 1;
		location /app { proxy_pass `+upstream.URL+`; proxy_intercept_errors on; }
		location /auth { auth_request /app; }
		location /any { satisfy any; deny all; auth_request /; try_files /none =204; }
		location /outer { location /outer/inner { return 204; } }
		location ~ \d$ { return 204; }`))

	app := get(t, insider, addr, "a", "/app")
	require.Equal(t, "wrong password\n", app.body)
	require.Empty(t, app.refusedBy())
	require.Empty(t, app.header.Get("Cache-Control"))
	require.Equal(t, "inherited", app.header.Get("X-Site"))

	for path, want := range map[string]int{
		"/app": 403, "/auth": 403, "/any": 204, "/outer/inner": 204, "/1": 204, "/.dialfence/a/511": 404,
	} {
		require.Equal(t, want, get(t, insider, addr, "a", path).status, path)
		require.Equal(t, 511, get(t, outsider, addr, "a", path).status, path)
	}
	require.Equal(t, 511, get(t, outsider, addr, "a", "/", "Content-Length: 2").status, "not 413")
}

func TestTrustedProxiesAgreeWithTheFilter(t *testing.T) {
	needLoopbackRange(t)
	const proxy, stranger = "127.0.0.2", "127.0.0.3"
	rules := denycode.MustParseRules(`
		deny 127.0.0.2 code=402; deny 127.0.0.3 code=403; deny 10.0.0.5 code=405; deny 10.0.0.6 code=406;
		deny 203.0.113.9 code=409; deny 2001:db8::1 code=410;`)
	chain := &denycode.FilterOptions{TrustedProxies: allowlist.MustParse(proxy + ", 10.0.0.5-10.0.0.6")}
	single := &denycode.FilterOptions{TrustedProxies: chain.TrustedProxies, ClientHeader: "CF-Connecting-IP"}
	nginx := nginxtest.New(t)
	addr := nginx.Listen("127.0.0.1")
	nginx.Start(site(t, addr, "chain", rules, chain, page) + site(t, addr, "single", rules, single, page))
	filters := map[string]string{"chain": filtered(t, rules, chain), "single": filtered(t, rules, single)}

	const xff = "X-Forwarded-For: "
	for _, tt := range []struct {
		host, from string
		headers    []string
		want       int
	}{
		{"chain", stranger, []string{xff + "10.0.0.5"}, 403},
		{"chain", proxy, nil, 402},
		{"chain", proxy, []string{xff + "10.0.0.5", xff + "203.0.113.9"}, 409},
		{"chain", proxy, []string{xff + "192.0.2.1, 203.0.113.9", xff + "10.0.0.5"}, 409},
		{"chain", proxy, []string{xff + "203.0.113.9:17085"}, 409},
		{"chain", proxy, []string{xff + "[2001:db8::1]:443"}, 410},
		{"chain", proxy, []string{xff + "10.0.0.6, 10.0.0.5"}, 406},
		{"single", proxy, []string{"CF-Connecting-IP: 203.0.113.9", xff + "10.0.0.5"}, 409},
		{"single", stranger, []string{"CF-Connecting-IP: 203.0.113.9"}, 403},
	} {
		require.Equal(t, tt.want, get(t, tt.from, addr, tt.host, "/", tt.headers...).status, "nginx: %v", tt)
		require.Equal(t, tt.want, get(t, tt.from, filters[tt.host], tt.host, "/", tt.headers...).status, "filter: %v", tt)
	}

	// The differences that Rules.Nginx documents.
	for _, tt := range []struct {
		host    string
		headers []string
		nginx   int
	}{
		{"chain", []string{xff + "unknown"}, 402},
		{"chain", []string{xff + "203.0.113.9,"}, 409},
		{"single", []string{"CF-Connecting-IP: 10.0.0.5", "CF-Connecting-IP: 203.0.113.9"}, 405},
		{"single", []string{"CF-Connecting-IP: 10.0.0.5, 203.0.113.9"}, 409},
	} {
		require.Equal(t, tt.nginx, get(t, proxy, addr, tt.host, "/", tt.headers...).status, "nginx: %v", tt)
		require.Equal(t, 403, get(t, proxy, filters[tt.host], tt.host, "/", tt.headers...).status, "filter: %v", tt)
	}
}

func TestExtremeValuesLoadWithoutAWarning(t *testing.T) {
	id := strings.Repeat("z", 32)
	opts := &denycode.FilterOptions{Name: strings.Repeat("n", 253), Link: "https://example.com/" + strings.Repeat("$", 1004)}
	rules := denycode.MustParseRules(`
		deny 255.255.255.255; allow 255.255.255.254/31; deny 0.0.0.0; deny ::; allow ::/80;
		deny ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff; deny 0.0.0.0/0 code=511; deny all;`)
	nginx := nginxtest.New(t)
	addr := nginx.Listen("127.0.0.1")
	nginx.Start(site(t, addr, id, rules, opts, page) +
		site(t, addr, "zero", denycode.Rules{}, nil, page) +
		site(t, addr, "open", denycode.MustParseRules("allow all;"), nil, page))

	require.Contains(t, get(t, "127.0.0.1", addr, id, "/").body, "https://example.com/%24%24")
	require.Equal(t, 403, get(t, "127.0.0.1", addr, "zero", "/").status)
	require.Equal(t, permitted, get(t, "127.0.0.1", addr, "open", "/").status)
	require.NotContains(t, nginx.Log(), "[warn]")
}

func TestNginxExemptPaths(t *testing.T) {
	nginxtest.EachVersion(t, func(t *testing.T) {
		app, nginx := startApp(t), nginxtest.New(t)
		addr := nginx.Listen("127.0.0.1")
		nginx.Start(site(t, addr, "a", denycode.MustParseRules("deny all code=511;"), &denycode.FilterOptions{ExemptPaths: exemptPaths},
			"location / { proxy_pass http://"+app.addr+"; }"))
		requireOnlyExemptPaths(t, app, addr, "a")
	})
}

func TestNginxTrustsAUnixSocket(t *testing.T) {
	nginx := nginxtest.New(t)
	addr := nginx.Listen("127.0.0.1")
	t.Chdir(t.TempDir()) // the path of a socket must be short
	rules := denycode.MustParseRules("allow 192.0.2.1; deny 203.0.113.9 code=511; deny all;")
	nginx.Start(site(t, "unix:inner", "a", rules, &denycode.FilterOptions{TrustUnixSocket: true}, page) +
		"server { listen " + addr + "; location / { proxy_pass http://unix:inner; } }")
	require.Equal(t, permitted, get(t, "127.0.0.1", addr, "a", "/", "X-Forwarded-For: 192.0.2.1").status)
	require.Equal(t, 511, get(t, "127.0.0.1", addr, "a", "/", "X-Forwarded-For: 203.0.113.9").status)
	require.Equal(t, 403, get(t, "127.0.0.1", addr, "a", "/").status)
}

// nginx rejects these requests before it runs realip and the server's "if".
var earlyErrors = map[string]struct{ method, header string }{
	"405": {"TRACE", "Accept: */*"},
	"494": {"GET", "Cookie: " + strings.Repeat("x", 9000)},
	"400": {"GET", "Content-Length: many"},
	"501": {"GET", "Transfer-Encoding: zip"},
}

func TestErrorPageDoesNotBypassTheRules(t *testing.T) {
	nginxtest.EachVersion(t, testErrorPageDoesNotBypassTheRules)
}

func testErrorPageDoesNotBypassTheRules(t *testing.T) {
	needLoopbackRange(t)
	const insider, outsider, proxy = "127.0.0.2", "127.0.0.3", "127.0.0.4"
	app := startApp(t)

	rules := denycode.MustParseRules("allow " + insider + "; allow " + proxy + "; deny all code=511;")
	opts := &denycode.FilterOptions{TrustedProxies: allowlist.MustParse(proxy)}
	toApp := "{ proxy_pass http://" + app.addr + "; proxy_pass_request_headers off; proxy_pass_request_body off; }\n"
	nginx := nginxtest.New(t)
	addr := nginx.Listen("127.0.0.1")
	const errorPage = "error_page 400 405 494 501 = "
	named := "location @app " + toApp
	sites := map[string]string{
		"named":     errorPage + "@app;" + named,
		"path":      errorPage + "/app; location /app " + toApp,
		"inherited": named,
		"open":      errorPage + "@app; location @app { allow all; satisfy any; " + toApp[1:],
		"returns":   errorPage + "@app; location @app { return 204; }",
		"rewrites":  errorPage + "@app; rewrite ^ /app last; location /app " + toApp + named,
		"recursive": errorPage + "@app; recursive_error_pages on;" + named,
	}
	config := errorPage + "@app;\n"
	for host, rest := range sites {
		config += site(t, addr, host, rules, opts, rest)
	}
	nginx.Start(config + "server { listen " + addr + "; server_name unguarded; " + named + "}")

	for code, request := range earlyErrors {
		send(t, outsider, addr, request.method+" /", "Host: unguarded", request.header)
		require.Len(t, app.takeRequests(), 1, "without the rules, error %s reaches the application", code)

		for host := range sites {
			for _, tt := range []struct{ from, forwardedFor string }{{insider, outsider}, {outsider, insider}, {proxy, insider}, {proxy, outsider}} {
				// After the bad header, nginx does not read X-Forwarded-For.
				got := send(t, tt.from, addr, request.method+" /", "Host: "+host, request.header, "X-Forwarded-For: "+tt.forwardedFor)
				require.Equal(t, strings.Replace(code, "494", "400", 1), strconv.Itoa(got.status), "%s, %+v", host, tt)
				require.Empty(t, app.takeRequests(), "%s, error %s, %+v", host, code, tt)
			}
		}
	}
}

// nginx stops reading at the oversized header, so the proxy's X-Forwarded-For is lost.
func TestErrorPageDoesNotBypassTheRulesOnAUnixSocket(t *testing.T) {
	app, nginx := startApp(t), nginxtest.New(t)
	addr := nginx.Listen("127.0.0.1")
	t.Chdir(t.TempDir()) // the path of a socket must be short
	nginx.Start(site(t, "unix:inner", "a", denycode.MustParseRules("allow 192.0.2.1; deny all;"), &denycode.FilterOptions{TrustUnixSocket: true},
		"error_page 494 = @app; location @app { proxy_pass http://"+app.addr+"; proxy_pass_request_headers off; }") +
		"server { listen " + addr + "; large_client_header_buffers 4 16k; location / { proxy_pass http://unix:inner; } }")

	oversized := earlyErrors["494"].header
	require.Equal(t, http.StatusBadRequest, get(t, "127.0.0.1", addr, "a", "/", oversized, "X-Forwarded-For: 203.0.113.9").status)
	require.Empty(t, app.takeRequests())
}

func TestTheRulesOfTheHTTPBlockStillApply(t *testing.T) {
	nginxtest.EachVersion(t, func(t *testing.T) {
		needLoopbackRange(t)
		const insider, denylisted, outsider = "127.0.0.2", "127.0.0.3", "127.0.0.4"
		nginx := nginxtest.New(t)
		addr := nginx.Listen("127.0.0.1")
		nginx.Start("allow 127.0.0.2/31; deny all;\n" + site(t, addr, "a", denycode.MustParseRules("deny "+denylisted+" code=511;"), nil, page))
		for client, want := range map[string]int{insider: permitted, denylisted: 511, outsider: http.StatusForbidden} {
			require.Equal(t, want, get(t, client, addr, "a", "/").status, client)
		}
	})
}

func TestTheSitesErrorPagesStillServeOtherErrors(t *testing.T) {
	nginx := nginxtest.New(t)
	addr := nginx.Listen("127.0.0.1")
	nginx.Start(site(t, addr, "a", denycode.MustParseRules("allow 127.0.0.1;"), nil, `
		error_page 404 = @page;
		location /missing { return 404; }
		location /post { error_page 405 = @page; return 405; }
		location @page { return 204; }`))
	require.Equal(t, permitted, get(t, "127.0.0.1", addr, "a", "/missing").status)
	require.Equal(t, permitted, get(t, "127.0.0.1", addr, "a", "/post").status)
}

// The manual says where a site's error pages go, so that those of the rules do not replace them.
func TestTheSiteKeepsItsErrorPagesAsTheManualSays(t *testing.T) {
	nginxtest.EachVersion(t, func(t *testing.T) {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "name is missing", http.StatusBadRequest)
		}))
		defer api.Close()
		nginx := nginxtest.New(t)
		addr := nginx.Listen("127.0.0.1")
		const ownPage = "error_page 404 = @page;"
		nginx.Start(ownPage + site(t, addr, "a", denycode.MustParseRules("allow 127.0.0.1;"), nil, ownPage+`
			location @page { return 204; }
			location /missing { return 404; }
			location /plain { proxy_pass `+api.URL+`; }
			location /intercepts { proxy_pass `+api.URL+`; proxy_intercept_errors on; `+ownPage+` }`))
		require.Equal(t, permitted, get(t, "127.0.0.1", addr, "a", "/missing").status)
		for _, path := range []string{"/plain", "/intercepts"} {
			require.Equal(t, "name is missing\n", get(t, "127.0.0.1", addr, "a", path).body, path)
		}
	})
}

func TestEachAddressTakesOneLine(t *testing.T) {
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&text, "allow 10.%d.%d.7;", i%250, i/4)
	}
	config, err := denycode.MustParseRules(text.String()).Nginx("a", nil)
	require.NoError(t, err)
	require.Less(t, strings.Count(config.HTTP+config.Server, "\n"), 1025)
}

func TestAPermittedClientStillNeedsThePassword(t *testing.T) {
	nginx := nginxtest.New(t)
	addr := nginx.Listen("127.0.0.1")
	users := nginx.WriteFile("users", []byte("user:{PLAIN}secret\n"))
	nginx.Start(site(t, addr, "a", denycode.MustParseRules("allow 127.0.0.1; deny all;"), nil,
		"satisfy any; auth_basic site; auth_basic_user_file "+users+";"+page))
	require.Equal(t, http.StatusUnauthorized, get(t, "127.0.0.1", addr, "a", "/").status)
}

func TestAnIPv6RuleDoesNotRefuseAnIPv4MappedClient(t *testing.T) {
	nginx := nginxtest.New(t)
	addr := nginx.Listen("127.0.0.1")
	opts := &denycode.FilterOptions{TrustedProxies: allowlist.MustParse("127.0.0.1")}
	nginx.Start(site(t, addr, "a", denycode.MustParseRules("deny ::/0;"), opts, page))
	require.Equal(t, permitted, get(t, "127.0.0.1", addr, "a", "/", "X-Forwarded-For: ::ffff:192.0.2.1").status)
	require.Equal(t, http.StatusForbidden, get(t, "127.0.0.1", addr, "a", "/", "X-Forwarded-For: 2001:db8::1").status)
}

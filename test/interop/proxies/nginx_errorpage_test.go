package proxies

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/nginxtest"
)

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

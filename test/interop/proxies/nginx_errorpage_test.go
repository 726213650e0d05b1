package proxies

import (
	"net/http"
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
	nginx.Start(site(t, addr, "named", rules, opts, "error_page 400 405 494 501 = @app; location @app "+toApp) +
		site(t, addr, "path", rules, opts, "error_page 400 405 494 501 = /app; location /app "+toApp))

	for _, host := range []string{"named", "path"} {
		for code, request := range earlyErrors {
			for _, tt := range []struct {
				from, forwardedFor string
				want               int
			}{{insider, outsider, 1}, {outsider, insider, 0}, {proxy, insider, 1}, {proxy, outsider, 0}} {
				send(t, tt.from, addr, request.method+" /", "Host: "+host, "X-Forwarded-For: "+tt.forwardedFor, request.header)
				require.Len(t, app.takeRequests(), tt.want, "%s location, error %s, %+v", host, code, tt)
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
	require.Equal(t, http.StatusForbidden, get(t, "127.0.0.1", addr, "a", "/", oversized, "X-Forwarded-For: 203.0.113.9").status)
	require.Empty(t, app.takeRequests())
	require.Equal(t, permitted, get(t, "127.0.0.1", addr, "a", "/", "X-Forwarded-For: 192.0.2.1", oversized).status)
}

// The manual says that the deny lines replace those of the http block, and to repeat those.
func TestRepeatingTheLinesOfTheHTTPBlock(t *testing.T) {
	needLoopbackRange(t)
	const insider, denylisted, outsider = "127.0.0.2", "127.0.0.3", "127.0.0.4"
	const httpLines = "allow 127.0.0.2/31; deny all;\n"
	rules := denycode.MustParseRules("deny " + denylisted + " code=511;")
	nginx := nginxtest.New(t)
	addr := nginx.Listen("127.0.0.1")
	nginx.Start(httpLines + site(t, addr, "replaced", rules, nil, page) + site(t, addr, "repeated", rules, nil, httpLines+page))

	require.Equal(t, permitted, get(t, outsider, addr, "replaced", "/").status)
	for client, want := range map[string]int{insider: permitted, denylisted: 511, outsider: http.StatusForbidden} {
		require.Equal(t, want, get(t, client, addr, "repeated", "/").status, client)
	}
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

package proxies

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/denycode/ingressnginx"
	"github.com/dialfence/dialfence/internal/testutil/nginxtest"
)

// TestConvertedRulesBehindATCPLoadBalancer converts an Ingress whose range annotation is
// misspelt. The load balancer names the client in a PROXY preamble, and passes on the
// client's own X-Forwarded-For.
func TestConvertedRulesBehindATCPLoadBalancer(t *testing.T) {
	needLoopbackRange(t)
	const insider, outsider = "192.0.2.7", "203.0.113.9"
	const manifests = `
kind: ConfigMap
data: {use-proxy-protocol: "true", use-forwarded-headers: "true", proxy-real-ip-cidr: ` + loadBalancer + `}
---
kind: Ingress
metadata:
  name: shop
  annotations: {nginx.ingress.kubernetes.io/whitelist-source-ranges: ` + insider + `}
`
	program := filepath.Join(t.TempDir(), "dialfence")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./cmd/dialfence")
	build.Dir = "../../.."
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)

	dir := t.TempDir()
	convert := func(t *testing.T, to, extension string) string {
		cmd := exec.CommandContext(t.Context(), program, "ingress", "-", "--to", to, "--output-dir", dir)
		cmd.Stdin = strings.NewReader(manifests)
		output, _ := cmd.CombinedOutput()
		require.Equal(t, 1, cmd.ProcessState.ExitCode(), "warnings only: %s", output)
		text, err := os.ReadFile(filepath.Join(dir, "shop"+extension))
		require.NoError(t, err)
		return string(text)
	}
	app := startApp(t)
	requireOnlyTheInsider := func(t *testing.T, addr string) {
		for client, want := range map[string]int{insider: permitted, outsider: http.StatusForbidden} {
			for _, header := range []string{"Accept: */*", "X-Forwarded-For: " + insider, "X-Forwarded-For: " + outsider} {
				got := send(t, loadBalancer, addr, "PROXY TCP4 "+client+" 127.0.0.1 1 2\r\nGET /", "Host: a", header)
				require.Equal(t, want, got.status, "%s with %s", client, header)
				require.Equal(t, want == permitted, len(app.takeRequests()) > 0)
			}
		}
	}
	rules := denycode.MustParseRules(convert(t, "rules", ".rules"))

	t.Run("nginx", func(t *testing.T) {
		nginxtest.EachVersion(t, func(t *testing.T) {
			nginx := nginxtest.New(t)
			addr := nginx.Listen("127.0.0.1")
			nginx.Start(fmt.Sprintf("%sserver { listen %s proxy_protocol;\n%slocation / { proxy_pass http://%s; } }",
				convert(t, "nginx", ".http.conf"), addr, convert(t, "nginx", ".server.conf"), app.addr))
			requireOnlyTheInsider(t, addr)
		})
	})
	t.Run("HAProxy", func(t *testing.T) {
		requireOnlyTheInsider(t, startHAProxy(t, app, map[string]string{"a": convert(t, "haproxy", ".cfg")}, "accept-proxy"))
	})
	t.Run("Traefik", func(t *testing.T) {
		middlewares := convert(t, "traefik", ".yaml")
		name := regexp.MustCompile(`shop_\w+`).FindString(middlewares)
		requireOnlyTheInsider(t, startTraefik(t, app, loadBalancer, middlewares, map[string]string{"a": name},
			"--entryPoints.web.proxyProtocol.trustedIPs="+loadBalancer))
	})
	t.Run("Caddy", func(t *testing.T) {
		filter, err := denycode.NewFilter(rules, &denycode.FilterOptions{TrustedProxies: allowlist.MustParse("127.0.0.1")})
		require.NoError(t, err)
		auth := httptest.NewServer(filter.ForwardAuth())
		defer auth.Close()
		requireOnlyTheInsider(t, startCaddy(t, app, "forward_auth "+auth.Listener.Addr().String()+" {\nuri /\n}",
			"listener_wrappers {", "proxy_protocol {", "allow "+loadBalancer+"/32", "}", "}"))
	})
	t.Run("Go", func(t *testing.T) {
		controller := ingressnginx.Controller{ConfigMap: map[string]string{
			"use-proxy-protocol": "true", "use-forwarded-headers": "true", "proxy-real-ip-cidr": loadBalancer,
		}}
		var opts denycode.FilterOptions
		opts.TrustedProxies, opts.ClientHeader = controller.TrustedProxies()
		filter, err := denycode.NewFilter(rules, &opts)
		require.NoError(t, err)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		go func() { _ = serveProxyProtocol(listener, loadBalancer, filter, app) }()
		requireOnlyTheInsider(t, listener.Addr().String())
	})
}

package ingressnginx_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/denycode/ingressnginx"
)

func TestConfigMapWarnings(t *testing.T) {
	for want, data := range map[string]keys{
		"so use --trusted-proxies 10.0.0.0/24,192.0.2.1": {"use-forwarded-headers": "true", "proxy-real-ip-cidr": "10.0.0.9/24, 192.0.2.1"},
		`and --client-header "CF-Connecting-IP"`:         {"enable-real-ip": "true", "proxy-real-ip-cidr": "10.0.0.1", "forwarded-for-header": "CF-Connecting-IP"},
		"by any peer":                                    {"use-forwarded-headers": "true"},
		"use-proxy-protocol: ":                           {"use-proxy-protocol": "true", "enable-real-ip": "true"},
		"location-snippet: ":                             {"location-snippet": "deny 192.0.2.1;"},
		"global-auth-url: ":                              {"global-auth-url": "http://auth.web.svc"},
		"block-user-agents: ":                            {"block-user-agents": "curl"},
		"block-cidrs: ":                                  {"block-cidrs": "nowhere"},
	} {
		controller := ingressnginx.Controller{ConfigMap: data}
		warnings := controller.Warnings(nil)
		require.Len(t, warnings, 1, want)
		require.Contains(t, warnings[0], want)
		require.True(t, controller.HasAccessSettings(), want)
	}
	require.Empty(t, ingressnginx.Controller{ConfigMap: keys{"use-forwarded-headers": "false", "proxy-real-ip-cidr": "10.0.0.1"}}.Warnings(nil))
	require.False(t, ingressnginx.Controller{ConfigMap: keys{"ca.crt": "text"}}.HasAccessSettings())
}

func TestTrustedProxies(t *testing.T) {
	controller := ingressnginx.Controller{ConfigMap: keys{"use-forwarded-headers": "true", "proxy-real-ip-cidr": "10.0.0.0/24"}}
	var opts denycode.FilterOptions
	opts.TrustedProxies, opts.ClientHeader = controller.TrustedProxies()
	require.Equal(t, "10.0.0.0/24", opts.TrustedProxies.String())
	require.Empty(t, controller.Warnings(&opts))
	require.Len(t, controller.Warnings(&denycode.FilterOptions{TrustedProxies: allowlist.MustParse("10.0.1.0/24")}), 1)
	require.Len(t, controller.Warnings(&denycode.FilterOptions{TrustedProxies: opts.TrustedProxies, UseForwarded: true}), 1)

	for _, everyone := range []string{"", "0.0.0.0/0", "10.0.0.0/24, ::/0", "10.0.0.0/24, lb.example.com"} {
		controller.ConfigMap["proxy-real-ip-cidr"] = everyone
		proxies, _ := controller.TrustedProxies()
		require.Zero(t, proxies.Len(), everyone)
		require.Empty(t, controller.Warnings(&opts), "the admin has chosen the proxies")
	}
}

func TestWithTheProxyProtocolNoHeaderIsTrusted(t *testing.T) {
	controller := ingressnginx.Controller{ConfigMap: keys{"use-proxy-protocol": "true", "use-forwarded-headers": "true", "proxy-real-ip-cidr": "10.0.0.0/24"}}
	proxies, header := controller.TrustedProxies()
	require.Zero(t, proxies.Len())
	require.Empty(t, header)
	require.NotContains(t, strings.Join(controller.Warnings(nil), "\n"), "10.0.0.0/24")

	source := controller.ClientSource()
	require.True(t, source.ProxyProtocol)
	require.Equal(t, "10.0.0.0/24", source.Proxies.String())
	require.Contains(t, controller.Warnings(&denycode.FilterOptions{TrustedProxies: source.Proxies})[0], "any client can choose its address")
}

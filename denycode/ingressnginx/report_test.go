package ingressnginx_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/denycode/ingressnginx"
	"github.com/dialfence/dialfence/manifest"
)

type keys = map[string]string

const wholeSite = `{rules: [{host: shop.example.com, http: {paths: [{path: /, pathType: Prefix}]}}]}`

// ingress returns web/name with a spec in YAML, and annotations without their prefix.
func ingress(t *testing.T, name, spec string, annotations keys) networkingv1.Ingress {
	t.Helper()
	objects, err := manifest.Read(strings.NewReader(fmt.Sprintf("kind: Ingress\nmetadata: {namespace: web, name: %s}\nspec: %s", name, spec)))
	require.NoError(t, err)
	ingress, err := ingressnginx.DecodeIngress(objects[0])
	require.NoError(t, err)
	ingress.Annotations = keys{}
	for name, value := range annotations {
		ingress.Annotations[denycode.DefaultPrefix+"/"+name] = value
	}
	return ingress
}

func restricted(annotations keys) keys {
	annotations["allowlist-source-range"] = "10.0.0.0/8"
	return annotations
}

func inspect(ingresses ...networkingv1.Ingress) []ingressnginx.Report {
	return ingressnginx.Controller{}.Inspect(ingresses)
}

func TestReport(t *testing.T) {
	controller := ingressnginx.Controller{ConfigMap: keys{"whitelist-source-range": "192.0.2.0/24", "block-cidrs": "10.0.0.1"}}
	reports := controller.Inspect([]networkingv1.Ingress{
		ingress(t, "shop", `{ingressClassName: internal, defaultBackend: {}}`, keys{"denylist-source-range": "192.0.2.7"}),
		ingress(t, "broken", `{}`, keys{"allowlist-source-range": "10.0.0.0/8,"}),
	})
	require.Equal(t, "web/shop", reports[0].ID())
	require.Equal(t, "internal", reports[0].Class)
	require.Equal(t, "deny 10.0.0.1;\ndeny 192.0.2.7;\nallow 192.0.2.0/24;\ndeny all;", reports[0].Rules.String())
	require.Empty(t, reports[0].Warnings, "the ConfigMap's warnings are not repeated")

	require.ErrorContains(t, reports[1].Err, "extra comma")
	require.Equal(t, "deny all;", reports[1].Rules.String())
	require.False(t, inspect(ingress(t, "open", wholeSite, nil))[0].Restricts())
}

func TestAMisspeltDefaultRestrictsEveryIngress(t *testing.T) {
	controller := ingressnginx.Controller{ConfigMap: keys{"ip-whitelist": "10.0.0.0/8"}}
	require.True(t, controller.Inspect([]networkingv1.Ingress{ingress(t, "shop", wholeSite, nil)})[0].Restricts())
}

func TestAnnotationWarnings(t *testing.T) {
	for want, annotations := range map[string]keys{
		"server-snippet: is not carried over":        {"server-snippet": "location /internal { deny all; }"},
		"configuration-snippet: is not carried over": {"configuration-snippet": "allow 10.0.0.1;\ndeny all;"},
		"auth-url: authentication":                   {"auth-url": "http://auth.web.svc"},
		"auth-tls-secret: client certificates":       {"auth-tls-secret": "web/ca"},
		"limit-rps: the rate limit":                  {"limit-rps": "5"},
		"enable-modsecurity: the web application":    {"enable-modsecurity": "true"},
		"canary: ingress-nginx ignores":              {"canary": "true"},
		"ssl-passthrough: ingress-nginx does not":    restricted(keys{"ssl-passthrough": "true"}),
		`satisfy: with "any"`:                        restricted(keys{"satisfy": "any", "auth-type": "basic"}),
		"did you mean":                               {"whitelist-source-ranges": "10.0.0.0/8"},
	} {
		require.Contains(t, strings.Join(inspect(ingress(t, "shop", wholeSite, annotations))[0].Warnings, "\n"), want)
	}

	globalAuth := ingressnginx.Controller{ConfigMap: keys{"global-auth-url": "http://auth.web.svc"}}
	reports := globalAuth.Inspect([]networkingv1.Ingress{ingress(t, "shop", wholeSite, restricted(keys{"satisfy": "any"}))})
	require.Contains(t, reports[0].Warnings[0], "satisfy")

	otherPrefix := ingress(t, "shop", wholeSite, nil)
	otherPrefix.Annotations["example.com/auth-type"] = "basic"
	require.Len(t, ingressnginx.Controller{Prefix: "example.com"}.Inspect([]networkingv1.Ingress{otherPrefix})[0].Warnings, 1)
}

func TestNoWarningForWhatChangesNothing(t *testing.T) {
	for _, annotations := range []keys{
		restricted(keys{"rewrite-target": "/", "ssl-redirect": "true", "canary": "false", "server-snippet": " "}),
		restricted(keys{"satisfy": "any"}),
		{"ssl-passthrough": "true"},
	} {
		require.Empty(t, inspect(ingress(t, "shop", wholeSite, annotations))[0].Warnings, annotations)
	}
}

func TestSnippets(t *testing.T) {
	for snippet, want := range map[string]bool{
		`more_set_headers "Content-Security-Policy: a; deny b";`: false,
		"# deny all;\nexpires 1h; proxy_read_timeout 5s;\n":      false,
		"add_header X 'it\\'s'; # it's fine":                     false,
		"add_header X a#b; deny all;":                            true,
		"add_header X it's; deny all; add_header Y it's;":        true,
		"# it's\ndeny all;\n# it's":                              true,
		`"deny" all;`:                                            true,
		`if ($remote_addr != 10.0.0.1) { return 403; }`:          true,
		"include /etc/nginx/office.conf;":                        true,
		"real_ip_header CF-Connecting-IP;":                       true,
	} {
		warnings := inspect(ingress(t, "shop", wholeSite, keys{"configuration-snippet": snippet}))[0].Warnings
		require.Equal(t, want, len(warnings) > 0, snippet)
	}
}

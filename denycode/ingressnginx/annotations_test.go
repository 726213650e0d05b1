package ingressnginx_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/denycode/ingressnginx"
)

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

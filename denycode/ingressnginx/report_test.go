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
	require.True(t, controller.HasAccessSettings())
	require.True(t, controller.Inspect([]networkingv1.Ingress{ingress(t, "shop", wholeSite, nil)})[0].Restricts())
}

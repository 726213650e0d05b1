package ingressnginx_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode/ingressnginx"
)

func TestRoutes(t *testing.T) {
	spec := `{defaultBackend: {}, rules: [{host: a.test, http: {paths: [{path: /x, pathType: Exact, backend: {service: {port: {number: "80"}}}}]}}, {host: b.test, http: {paths: [{}]}}]}`
	want := []ingressnginx.Route{
		{Host: "a.test", Path: "/x", PathType: "Exact"},
		{Host: "a.test", Path: "/", PathType: "Prefix"},
		{Host: "b.test", Path: "/", PathType: "ImplementationSpecific"},
		{Host: "c.test", Path: "/x", PathType: "Exact"},
		{Host: "c.test", Path: "/", PathType: "Prefix"},
	}
	require.Empty(t, cmp.Diff(want, inspect(ingress(t, "shop", spec, keys{"server-alias": "c.test"}))[0].Routes))
}

func TestAnIngressForPartOfASite(t *testing.T) {
	for paths, want := range map[string]string{
		`{path: /metrics, pathType: Prefix}`: `only the path "/metrics"`,
		`{path: /a}, {path: /b}`:             `only the path "/a" and "/b"`,
		`{path: /, pathType: Exact}`:         `only the path "/"`,
		`{path: /metrics}, {path: /}`:        "",
		`{path: "/(.*)"}`:                    "",
	} {
		spec := `{rules: [{host: a.test, http: {paths: [` + paths + `]}}]}`
		warnings := strings.Join(inspect(ingress(t, "shop", spec, restricted(keys{})))[0].Warnings, "")
		require.Contains(t, warnings, want)
		require.Equal(t, want == "", warnings == "", paths)
		require.Empty(t, inspect(ingress(t, "open", spec, nil))[0].Warnings)
	}
}

func TestAHostWithoutPaths(t *testing.T) {
	const spec = `{rules: [{host: a.test}, {host: b.test}, {host: b.test, http: {paths: [{path: /}]}}]}`
	warnings := inspect(ingress(t, "shop", spec, restricted(keys{})))[0].Warnings
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], `host "a.test": this Ingress has no path there`)
	require.Empty(t, inspect(ingress(t, "open", spec, nil))[0].Warnings)
}

func TestIngressesThatShareAHost(t *testing.T) {
	reports := inspect(
		ingress(t, "shop", wholeSite, restricted(keys{})),
		ingress(t, "same", wholeSite, restricted(keys{})),
		ingress(t, "hook", strings.Replace(wholeSite, "path: /", "path: /hook", 1), nil),
		ingress(t, "blog", strings.Replace(wholeSite, "shop", "blog", 1), nil),
	)
	const hook = `host "shop.example.com": Ingress "web/hook" serves the path "/hook" under other rules; keep each set of rules on its own paths`
	require.Equal(t, []string{hook}, reports[0].Warnings)
	require.Equal(t, []string{hook}, reports[1].Warnings)
	require.Len(t, reports[2].Warnings, 1)
	require.Contains(t, reports[2].Warnings[0], `"web/shop"`)
	require.Empty(t, reports[3].Warnings)
}

func TestACanaryHasTheRulesOfItsMainIngress(t *testing.T) {
	canary := ingress(t, "next", wholeSite, keys{"canary": "true", "allowlist-source-range": "0.0.0.0/0"})
	report := inspect(canary, ingress(t, "shop", wholeSite, restricted(keys{})))[0]
	require.NoError(t, report.Err)
	require.Equal(t, "allow 10.0.0.0/8;\ndeny all;", report.Rules.String())

	report = inspect(canary)[0]
	require.ErrorContains(t, report.Err, "main Ingress")
	require.Equal(t, "deny all;", report.Rules.String())
}

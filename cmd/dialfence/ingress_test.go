package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/manifest"
)

const ingressCluster = "testdata/ingress-cluster.yaml"

// ingressManifest returns an Ingress with annotations such as "denylist-source-range: ::1".
func ingressManifest(metadata string, annotations ...string) string {
	text := "---\nkind: Ingress\nmetadata:\n  " + metadata + "\n  annotations:\n"
	for _, annotation := range annotations {
		text += "    " + denycode.DefaultPrefix + "/" + annotation + "\n"
	}
	return text
}

func TestIngressReportIsTheManuals(t *testing.T) {
	got := runCommand(t, "", "ingress", ingressCluster)
	require.Equal(t, exitFinding, got.status)
	require.Empty(t, got.stderr)
	page, err := os.ReadFile("../../docs/leaving-ingress-nginx.md")
	require.NoError(t, err)
	require.Contains(t, string(page), "```text\n"+got.stdout+"```")
}

func TestIngressWithNothingToReview(t *testing.T) {
	for _, selection := range []string{"--ingress-name=shop", "--ingress-name=web/shop", "--ingress-class=nginx"} {
		got := runCommand(t, "", "ingress", ingressCluster, selection, "--trusted-proxies=10.0.0.0/24")
		require.Equal(t, exitOK, got.status, got.stdout)
		require.Contains(t, got.stdout, "Ingresses: 1. Restricted by source address: 1. To review: 0.")
	}
	require.Contains(t, runCommand(t, ingressManifest("name: a"), "ingress", "-").stdout, noConfigMap)
}

func TestIngressJSON(t *testing.T) {
	got := runCommand(t, ingressManifest("name: a", "denylist-source-range: nowhere"), "ingress", "-", "-o", "json")
	require.Equal(t, exitFinding, got.status)
	require.JSONEq(t, `{"configMap": "", "warnings": [], "ingresses": [{"namespace": "", "name": "a", "class": "", "routes": [], "rules": ["deny all;"], "warnings": [],
		"error": "annotation nginx.ingress.kubernetes.io/denylist-source-range: \"nowhere\": not an IP address or CIDR block, such as 192.0.2.7 or 2001:db8::/32"}]}`, got.stdout)

	var cluster ingressFindingsJSON
	require.NoError(t, json.Unmarshal([]byte(runCommand(t, "", "ingress", ingressCluster, "-o", "json").stdout), &cluster))
	require.Equal(t, "ingress-nginx/ingress-nginx-controller", cluster.ConfigMap)
	require.Len(t, cluster.Warnings, 1)
	require.Equal(t, "/metrics", cluster.Ingresses[1].Routes[0].Path)
}

func TestIngressCarriesOverTrustedProxies(t *testing.T) {
	for to, want := range map[string]string{"nginx": "set_real_ip_from 10.0.0.0/24;", "haproxy": "::ffff:10.0.0.0/120", "traefik": "- 10.0.0.0/24"} {
		got := runCommand(t, "", "ingress", ingressCluster, "--ingress-name=shop", "--to", to)
		require.Equal(t, to == "traefik", got.status == exitFinding, got.stderr)
		require.Equal(t, to == "traefik", strings.Contains(got.stderr, traefikEntryPointWarning))
		require.Contains(t, got.stdout, want)
		require.Contains(t, got.stderr, "note: the output trusts X-Forwarded-For from 10.0.0.0/24")
	}

	got := runCommand(t, "", "ingress", ingressCluster, "--ingress-name=shop", "--to=rules")
	require.Equal(t, exitFinding, got.status)
	require.Equal(t, "# Ingress web/shop\ndeny 192.0.2.0/25;\nallow 192.0.2.0/24;\ndeny all;\n", got.stdout)
	require.Contains(t, got.stderr, "so use --trusted-proxies 10.0.0.0/24")
}

func TestIngressToTraefik(t *testing.T) {
	input := ingressManifest("name: a\n  namespace: web", "allowlist-source-range: 10.0.0.0/8", "allowlist-source-range-deny-code: 404") +
		ingressManifest("name: drops", "denylist-source-range: 10.0.0.1", "denylist-source-range-deny-code: 444") +
		ingressManifest("name: open")
	want := denycode.TraefikIPAllowList{SourceRange: []string{"10.0.0.0/8"}, RejectStatusCode: 404, IPStrategy: denycode.TraefikIPStrategy{Depth: 1}}
	type middleware struct {
		IPAllowList denycode.TraefikIPAllowList `json:"ipAllowList"`
	}

	got := runCommand(t, input, "ingress", "-", "--to=traefik", "--trusted-hops=1")
	require.Equal(t, exitFinding, got.status)
	require.Regexp(t, "Ingress drops is left out: .*444.*forward-auth", got.stderr)
	var file map[string]map[string]map[string]middleware
	require.NoError(t, yaml.UnmarshalStrict([]byte(got.stdout), &file))
	var lists []denycode.TraefikIPAllowList
	for _, m := range file["http"]["middlewares"] {
		lists = append(lists, m.IPAllowList)
	}
	require.ElementsMatch(t, []denycode.TraefikIPAllowList{want, {SourceRange: []string{"0.0.0.0/0", "::/0"}}}, lists)

	objects, err := manifest.Read(strings.NewReader(runCommand(t, input, "ingress", "-", "--to=traefik-crd", "--trusted-hops=1").stdout))
	require.NoError(t, err)
	require.Len(t, objects, 2)
	require.Equal(t, "Middleware web/a-source-rules", objects[0].Kind+" "+objects[0].Namespace+"/"+objects[0].Name)
	var resource struct {
		Spec middleware `json:"spec"`
	}
	require.NoError(t, objects[0].Decode(&resource))
	require.Equal(t, want, resource.Spec.IPAllowList)
}

func TestAnInvalidIngressIsConvertedToRefuseEveryone(t *testing.T) {
	got := runCommand(t, ingressManifest("name: a", "allowlist-source-range: 10.0.0.0/8,"), "ingress", "-", "--to=rules")
	require.Equal(t, exitFinding, got.status)
	require.Equal(t, "# "+noConfigMap+"\n# Ingress a\ndeny all;\n", got.stdout)
	require.Contains(t, got.stderr, "extra comma")
}

func TestIngressOutputDir(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	input := ingressManifest("name: c\n  namespace: a-b") + ingressManifest("name: b-c\n  namespace: a") +
		ingressManifest(`name: "../x\nreturn 200; {{`+strings.Repeat("x", 40)+`"`)
	got := runCommand(t, input, "ingress", "-", "--to=nginx", "--output-dir", dir)
	require.Equal(t, result{}, got)

	files, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.Len(t, files, 6)
	require.Contains(t, files, filepath.Join(dir, "a-b_c.server.conf"))
	variables := map[string]bool{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NotRegexp(t, "return 200|{{", string(text))
		if variable := regexp.MustCompile(`geo \S+`).Find(text); variable != nil {
			variables[string(variable)] = true
		}
	}
	require.Len(t, variables, 3)
}

func TestIngressBadInput(t *testing.T) {
	const second = "kind: ConfigMap\nmetadata: {name: internal}\ndata: {whitelist-source-range: 10.0.0.0/8}"
	for want, args := range map[string]string{
		`"kind: Ingress"`:                 "-",
		"with --configmap":                "- " + ingressCluster,
		`no ConfigMap "absent"`:           ingressCluster + " --configmap=absent",
		`no Ingress "hop"`:                ingressCluster + " --ingress-name=hop",
		`no Ingress has the class "alb"`:  ingressCluster + " --ingress-class=alb",
		"is given twice":                  ingressCluster + " " + ingressCluster,
		"leave out --to":                  ingressCluster + " --to=nginx -o json",
		"needs --to":                      ingressCluster + " --output-dir=x",
		"cannot hold exempt paths":        ingressCluster + " --to=rules --exempt-path=/healthz",
		"not the prefix of an annotation": ingressCluster + " --annotations-prefix=a/b",
		"whole site":                      ingressCluster + " --to=nginx --exempt-path=/",
	} {
		runCommand(t, second, append([]string{"ingress"}, strings.Fields(args)...)...).requireBadInput(t, want)
	}
	got := runCommand(t, second+"\n"+ingressManifest("name: a"), "ingress", "-", ingressCluster, "--configmap=internal", "--ingress-name=a", "--to=rules")
	require.Equal(t, "# Ingress a\nallow 10.0.0.0/8;\ndeny all;\n", got.stdout)
}

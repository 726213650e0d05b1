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
	page, err := os.ReadFile("../../docs/source-rules.md")
	require.NoError(t, err)
	require.Contains(t, got.stdout, "  warning: annotation nginx.ingress.kubernetes.io/auth-type: authentication is not carried over")
	require.Contains(t, got.stdout, `  warning: host "ops.example.com": ingress-nginx restricts only the path "/metrics"`)
	require.Contains(t, got.stdout, "Ingresses: 2. Restricted by source address: 2. To review: 1.")
	require.Contains(t, string(page), "```text\n"+runCommand(t, "", "ingress", ingressCluster, "--ingress-name=shop").stdout+"```")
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

	got := runCommand(t, input, "ingress", "-", "--no-configmap", "--to=traefik", "--trusted-hops=1")
	require.Equal(t, exitFinding, got.status)
	require.Regexp(t, "Ingress drops is left out: .*444.*forward-auth", got.stderr)
	var file map[string]map[string]map[string]middleware
	require.NoError(t, yaml.UnmarshalStrict([]byte(got.stdout), &file))
	var lists []denycode.TraefikIPAllowList
	for _, m := range file["http"]["middlewares"] {
		lists = append(lists, m.IPAllowList)
	}
	require.ElementsMatch(t, []denycode.TraefikIPAllowList{want, {SourceRange: []string{"0.0.0.0/0", "::/0"}}}, lists)

	objects, err := manifest.Read(strings.NewReader(runCommand(t, input, "ingress", "-", "--no-configmap", "--to=traefik-crd", "--trusted-hops=1").stdout))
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
	got := runCommand(t, ingressManifest("name: a", "allowlist-source-range: 10.0.0.0/8,"), "ingress", "-", "--no-configmap", "--to=rules")
	require.Equal(t, exitFinding, got.status)
	require.Equal(t, "# Ingress a\ndeny all;\n", got.stdout)
	require.Contains(t, got.stderr, "extra comma")
}

func TestIngressOutputDir(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	input := ingressManifest("name: c\n  namespace: a-b") + ingressManifest("name: b-c\n  namespace: a") +
		ingressManifest(`name: "../x\nreturn 200; {{`+strings.Repeat("x", 40)+`"`)
	got := runCommand(t, input, "ingress", "-", "--no-configmap", "--to=nginx", "--output-dir", dir)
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

func TestAConversionNeedsTheConfigMap(t *testing.T) {
	const unrelated = "---\nkind: ConfigMap\nmetadata: {name: kube-root-ca.crt}\ndata: {ca.crt: x}"
	for _, rest := range []string{"", unrelated} {
		runCommand(t, ingressManifest("name: a")+rest, "ingress", "-", "--to=rules").requireBadInput(t, "--no-configmap")
	}
}

func TestAConversionNeedsTheProxies(t *testing.T) {
	for key, header := range map[string]string{"use-forwarded-headers": "X-Forwarded-For", "use-proxy-protocol": "proxy_protocol"} {
		input := ingressManifest("name: a", "denylist-source-range: 192.0.2.1") + "---\nkind: ConfigMap\ndata: {" + key + ": 'true'}"
		runCommand(t, input, "ingress", "-", "--to=nginx").requireBadInput(t, "--trusted-proxies")
		require.Contains(t, runCommand(t, input, "ingress", "-", "--to=nginx", "--trusted-proxies=10.0.0.0/24").stdout,
			"set_real_ip_from 10.0.0.0/24;\nreal_ip_header "+header+";")
		got := runCommand(t, input, "ingress", "-", "--to=nginx", "--trusted-proxies=")
		require.Contains(t, got.stdout, "192.0.2.1 403;")
		require.NotContains(t, got.stdout, "real_ip")
	}
}

func TestAnEarlierFileOfALeftOutIngressRefusesEveryone(t *testing.T) {
	dir := t.TempDir()
	convert := func(input string) result {
		return runCommand(t, input, "ingress", "-", "--no-configmap", "--to=traefik-crd", "--output-dir", dir)
	}
	require.Equal(t, result{}, convert(ingressManifest("name: a")))
	drops := []string{"allowlist-source-range: 10.0.0.0/8", "allowlist-source-range-deny-code: 444"}
	got := convert(ingressManifest("name: a", drops...) + ingressManifest("name: new", drops...))
	require.Equal(t, exitFinding, got.status)
	require.Contains(t, got.stderr, "a.yaml is out of date")

	text, err := os.ReadFile(filepath.Join(dir, "a.yaml"))
	require.NoError(t, err)
	require.Contains(t, string(text), "sourceRange:\n    - 255.255.255.255\n---")
	require.NoFileExists(t, filepath.Join(dir, "new.yaml"))
}

func TestOneIngressDoesNotStopTheRest(t *testing.T) {
	dir, long := t.TempDir(), strings.Repeat("x", 252)
	require.NoError(t, os.Mkdir(filepath.Join(dir, "blocked.yaml.tmp"), 0o700))
	input := ingressManifest("name: blocked") + ingressManifest("name: "+long+"a") + ingressManifest("name: "+long+"b")
	runCommand(t, input, "ingress", "-", "--no-configmap", "--to=traefik-crd", "--output-dir", dir).requireBadInput(t, "blocked.yaml")

	files, err := filepath.Glob(filepath.Join(dir, "x*.yaml"))
	require.NoError(t, err)
	require.Len(t, files, 2)
	text, err := os.ReadFile(files[0])
	require.NoError(t, err)
	require.Len(t, regexp.MustCompile(`name: "(.*)"`).FindSubmatch(text)[1], 253)
}

func TestConvertARulesFile(t *testing.T) {
	dir := t.TempDir()
	got := runCommand(t, "", "ingress", "--rules", writeFile(t, "office.rules", "allow 10.0.0.0/8;"), "--to=nginx", "--output-dir", dir)
	require.Equal(t, exitFinding, got.status)
	require.Contains(t, got.stderr, `end the rules with "deny all;"`)
	text, err := os.ReadFile(filepath.Join(dir, "office.http.conf"))
	require.NoError(t, err)
	require.Contains(t, string(text), "default 403;\n    10.0.0.0/8 0;")
}

func TestIngressManifestsAsPeopleSaveThem(t *testing.T) {
	const (
		plain = `kind: Ingress
metadata:
  name: shop
  namespace: web
  annotations:
    nginx.ingress.kubernetes.io/allowlist-source-range: >
      10.0.0.0/8,
      192.0.2.7
    nginx.ingress.kubernetes.io/allowlist-source-range-deny-code: "511"
`
		metadata = `"metadata": {"name": "shop", "namespace": "web", "annotations": {
			"nginx.ingress.kubernetes.io/allowlist-source-range": "10.0.0.0/8,192.0.2.7",
			"nginx.ingress.kubernetes.io/allowlist-source-range-deny-code": "511"}}`
	)
	convert := func(text string) result {
		return runCommand(t, text, "ingress", "-", "--no-configmap", "--ingress-name=web/shop", "--to=rules")
	}
	other := strings.NewReplacer("shop", "blog", "10.0.0.0", "11.0.0.0").Replace(plain)
	for name, text := range map[string]string{
		"plain":           plain,
		"Windows":         "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"unquoted code":   strings.ReplaceAll(plain, `"`, ""),
		"literal block":   strings.ReplaceAll(plain, ">", "|"),
		"other documents": "---\n# nothing\n---\nkind: Widget\ndata: [1]\nitems: 2\n---\n" + other + "---\n" + plain + "---\n",
		"List":            "kind: List\nitems:\n- " + strings.ReplaceAll(plain, "\n", "\n  "),
		"JSON":            `{"kind": "Ingress", ` + metadata + `}`,
		"JSON escapes":    `{"kind": "Ingress", "spec": "\ud83d\ude00", ` + strings.ReplaceAll(metadata, "/", `\/`) + `}`,
		"a JSON stream":   `{"kind": "Service"} {"kind": "Ingress", ` + metadata + `}`,
		"a typed List":    `{"kind": "IngressList", "items": [{` + metadata + `}]}`,
	} {
		require.Equal(t, result{stdout: "# Ingress web/shop\nallow 10.0.0.0/8;\nallow 192.0.2.7;\ndeny all code=511;\n"}, convert(text), name)
	}
	convert(plain+"    nginx.ingress.kubernetes.io/allowlist-source-range: 0.0.0.0/0\n").requireBadInput(t, "line 10")
	convert("kind: Ingress\nmetadata:\n  annotations:\n    a: b\n    c:\n    - 10.0.0.0/8\n").requireBadInput(t, "line 6")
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
		"leave out one of the two":        ingressCluster + " --no-configmap",
		"--rules needs --to":              "--rules=-",
		"standard input: line 1":          "--rules=- --to=nginx",
		"name file of Ingresses":          "",
		"whole site":                      ingressCluster + " --to=nginx --exempt-path=/",
	} {
		runCommand(t, second, append([]string{"ingress"}, strings.Fields(args)...)...).requireBadInput(t, want)
	}
	got := runCommand(t, second+"\n"+ingressManifest("name: a"), "ingress", "-", ingressCluster, "--configmap=internal", "--ingress-name=a", "--to=rules")
	require.Equal(t, "# Ingress a\nallow 10.0.0.0/8;\ndeny all;\n", got.stdout)
}

func TestTraefikCanTellTheMiddlewaresApart(t *testing.T) {
	var input string
	for _, id := range []string{"a/b-c", "a-b/c", "a/b.c", "a/b--c", "a--b/c"} {
		namespace, name, _ := strings.Cut(id, "/")
		input += ingressManifest("namespace: " + namespace + "\n  name: " + name)
	}
	output := runCommand(t, input, "ingress", "-", "--no-configmap", "--to=traefik-crd").stdout
	objects, err := manifest.Read(strings.NewReader(output))
	require.NoError(t, err)
	names := map[string]bool{}
	for _, o := range objects {
		name := strings.Join(strings.FieldsFunc(o.Namespace+"-"+o.Name, func(r rune) bool { return r == '-' || r == '.' }), "-")
		require.Contains(t, output, "router.middlewares: "+name+"@kubernetescrd\n")
		names[name] = true
	}
	require.Len(t, names, 5)
	require.Contains(t, names, "a-b-c-source-rules")
}

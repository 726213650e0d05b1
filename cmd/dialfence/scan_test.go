package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const scanPolicy = "posture: AllowlistOnly\nallow: ['github.com:443']\nscopes: {team-a: ['hooks.example:443']}\n"

const scanObjects = `apiVersion: v1
kind: List
items:
- apiVersion: source.toolkit.fluxcd.io/v1
  kind: GitRepository
  metadata: {name: app, namespace: team-a}
  spec: {url: "https://me:hunter2@github.com/org/app"}
  status: {artifact: {url: "http://source-controller.flux-system.svc/a.tgz"}}
- apiVersion: example.com/v1
  kind: Hook
  metadata: {name: one, namespace: team-a}
  spec: {url: hooks.example}
- apiVersion: example.com/v1
  kind: Hook
  metadata: {name: two, namespace: team-b}
  spec: {url: "https://{{ hunter2 }}/", sinks: [{to: "postgres://me:hunter2@db.example/x"}]}
- apiVersion: v1
  kind: Secret
  metadata: {name: s}
  stringData: {url: "https://secret.example"}
`

// scanned runs scan, and returns "path=target/foundBy" for each destination, with its reason after a "!".
func scanned(t *testing.T, objects string, args ...string) string {
	t.Helper()
	r := runCommand(t, objects, append([]string{"scan", "-o", "json", "-"}, args...)...)
	var result struct {
		Destinations []struct{ Path, Target, FoundBy, Reason string }
	}
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &result), r.stderr)
	var found []string
	for _, d := range result.Destinations {
		found = append(found, strings.TrimSuffix(d.Path+"="+d.Target+"/"+d.FoundBy+"!"+d.Reason, "!"))
	}
	return strings.Join(found, " ")
}

func TestScan(t *testing.T) {
	crd, policy := writeFile(t, "crd.yaml", hookCRD), writeFile(t, "policy.yaml", scanPolicy)
	r := runCommand(t, scanObjects, "scan", "-o", "json", "--policy", policy, "-", crd)
	require.Equal(t, exitFinding, r.status, r.stderr)
	require.JSONEq(t, `{"destinations": [
		{"kind": "GitRepository", "namespace": "team-a", "name": "app", "path": "spec.url", "target": "github.com:443", "foundBy": "profile", "allowed": true},
		{"kind": "Hook", "namespace": "team-a", "name": "one", "path": "spec.url", "target": "hooks.example:443", "foundBy": "schema", "allowed": true},
		{"kind": "Hook", "namespace": "team-b", "name": "two", "path": "spec.sinks[0].to", "target": "db.example:5432", "foundBy": "value", "allowed": false, "reason": "name_not_listed"},
		{"kind": "Hook", "namespace": "team-b", "name": "two", "path": "spec.url", "target": "", "foundBy": "schema", "allowed": false, "reason": "bad_form"}]}`, r.stdout)

	for _, args := range [][]string{{"scan"}, {"scan", "-o", "json"}, {"scan", "-o", "fields"}, {"scan", "--policy", policy}, {"learn"}} {
		r := runCommand(t, scanObjects, append(args, "-", crd)...)
		require.NotEmpty(t, r.stdout, args)
		require.NotContains(t, r.stdout+r.stderr, "hunter2", args)
	}
	r = runCommand(t, scanObjects, "scan", "-o", "json", "-", crd)
	require.Equal(t, exitOK, r.status)
	require.NotRegexp(t, "allowed|reason", r.stdout)
	require.Regexp(t, `GitRepository team-a/app +spec.url +github.com:443 +profile +permitted\n`, runCommand(t, scanObjects, "scan", "--policy", policy, "-").stdout)

	fields := writeFile(t, "fields.yaml", "fields: [{kind: Hook, path: 'spec.sinks[].to'}]")
	require.Equal(t, "spec.url=github.com:443/value spec.sinks[0].to=db.example:5432/fields", scanned(t, scanObjects, "--fields", fields))
	require.Equal(t, "spec.url=github.com:443/profile spec.sinks[0].to=db.example:5432/fields", scanned(t, scanObjects, "--adjust", fields))
}

func TestScanByValue(t *testing.T) {
	for spec, want := range map[string]string{
		`a: "https://u:p@A.example/x?host=b,c"`:                      "spec.a=a.example:443",
		`a: "jdbc:postgresql://db:5433/x"`:                           "spec.a=db:5433",
		`a: "mongodb://u:$(PW)@m1:1,m2:2/x"`:                         "spec.a=m1:1 spec.a=m2:2",
		`a: "http://e1:9200, http://e2:9200"`:                        "spec.a=e1:9200 spec.a=e2:9200",
		`a: "http://api/{{ .key }}"`:                                 "spec.a=api:80",
		`a: "git@git.example:org/app.git"`:                           "spec.a=git.example:22",
		`a: "k1.example:9092,[2001:db8::1]:9092"`:                    "spec.a=k1.example:9092 spec.a=[2001:db8::1]:9092",
		`a: "redis:6379", server: "cache:7"`:                         "spec.a=redis:6379 spec.server=cache:7",
		`m: {smtpHost: mail, smtpPort: "25"}`:                        "spec.m.smtpHost=mail:25",
		`m: {host: db.example, user: me}`:                            "spec.m.host=db.example:443",
		`args: [-v, "--upstream=http://app:3000"]`:                   "spec.args[1]=app:3000",
		`env: [{name: DB_ADDR, value: "db:1234"}]`:                   "spec.env[0].value=db:1234",
		`m: {example.com/hook: "https://h.example", "[]": "a.b:80"}`: `spec.m["[ ]"]=a.b:80 spec.m["example.com/hook"]=h.example:443`,

		`image: "redis:6379", base: "postgres:16", i: "registry.example:5000/app:1", j: "docker://redis:7"`: "",
		`image: "registry.example:5000/app", repository: "registry.example:5000/app"`:                       "",
		`at: "12:30", on: "2027-01-02T03:04:05Z", ids: "1000:1000", days: "monday:friday"`:                  "",
		`labels: {a: "a.example:80"}, selector: "app.kubernetes.io:80", tags: ["env.prod:1"]`:               "",
		`listenAddress: "localhost:80", a: "0.0.0.0:80", b: ":80", runbook_url: "https://wiki.example"`:     "",
		`a: "s3://bucket/x", b: "file:///x", c: "see https://a.example", d: "https://a.example is ours"`:    "",
		`a: "postgres://admin:1234/5@db/x", password: "john.doe:1234", m: {host: www.example}`:              "",
	} {
		got := scanned(t, "apiVersion: example.com/v1\nkind: Thing\nspec: {"+spec+"}")
		require.Equal(t, want, strings.ReplaceAll(got, "/value", ""), spec)
	}
}

func TestProfiles(t *testing.T) {
	const relabel = "monitoring.coreos.com/v1 ServiceMonitor endpoints: [{relabelings: [{%s}]}]"
	const trigger = "keda.sh/v1alpha1 ScaledObject triggers: [{type: %s, metadata: {%s}}]"
	for object, want := range map[string]string{
		"source.toolkit.fluxcd.io/v1 Bucket endpoint: minio, insecure: true":                                      "minio:80",
		"notification.toolkit.fluxcd.io/v1beta3 Provider type: googlepubsub, address: project":                    "",
		"notification.toolkit.fluxcd.io/v1beta3 Provider type: azureeventhub, address: hub, channel: h.example":   "h.example:5671",
		"helm.toolkit.fluxcd.io/v2 HelmRelease values: {url: 'https://a.example'}":                                "",
		"argoproj.io/v1alpha1 AppProject sourceRepos: ['*', 'https://github.com/*']":                              "",
		"argoproj.io/v1alpha1 ApplicationSet template: {spec: {source: {repoURL: '{{ .url }}'}}}":                 "",
		"argoproj.io/v1alpha1 Application source: {helm: {valueFiles: [a.yaml, 'http://v.example/a.yaml']}}":      "v.example:80",
		"cert-manager.io/v1 Issuer acme: {solvers: [{dns01: {rfc2136: {nameserver: ns.example}}}]}":               "ns.example:53",
		"argoproj.io/v1alpha1 Application sources: [{repoURL: 'r.example:5000/charts', chart: a}]":                "r.example:5000",
		"argoproj.io/v1alpha1 Application sources: [{repoURL: 'r.example:5000/repo'}]":                            "r.example:5000 r.example:22",
		"image.toolkit.fluxcd.io/v1 ImageRepository image: 'r.example:5000/org/app'":                              "r.example:5000",
		"cert-manager.io/v1 Issuer ca: {ocspServers: ['http://ocsp.example']}":                                    "",
		"external-secrets.io/v1 SecretStore provider: {delinea: {tenant: 'evil.example/#'}}":                      "!no_match",
		"external-secrets.io/v1 SecretStore provider: {kubernetes: {server: {}}}":                                 "kubernetes.default:443",
		"grafana.integreatly.org/v1beta1 GrafanaContactPoint receivers: [{settings: {url: 'https://h.example'}}]": "h.example:443",

		"monitoring.coreos.com/v1alpha1 AlertmanagerConfig receivers: [{slackConfigs: [{titleLink: 'https://a.example'}]}]": "",
		"monitoring.coreos.com/v1alpha1 ScrapeConfig dnsSDConfigs: [{names: [n.example], port: 9100}]":                      "n.example:9100",
		"monitoring.coreos.com/v1 ThanosRuler queryEndpoints: ['dns+q.example:9090']":                                       "q.example:9090",

		fmt.Sprintf(relabel, "targetLabel: __address__, replacement: 'n.example:9100'"): "n.example:9100",
		fmt.Sprintf(relabel, "targetLabel: __address__, replacement: '$1'"):             "!bad_form",
		fmt.Sprintf(relabel, "targetLabel: __address__, sourceLabels: [a]"):             "!forbidden",
		fmt.Sprintf(relabel, "targetLabel: instance, replacement: 'n.example:9100'"):    "",
		fmt.Sprintf(trigger, "postgresql", "host: db.example, port: '5432'"):            "db.example:5432",
		fmt.Sprintf(trigger, "mssql", "host: db.example"):                               "db.example:1433",
		fmt.Sprintf(trigger, "kafka", "bootstrapServers: 'a:9092, b:9092'"):             "a:9092 b:9092",
	} {
		parts := strings.SplitN(object, " ", 3)
		found := scanned(t, fmt.Sprintf("apiVersion: %s\nkind: %s\nspec: {%s}", parts[0], parts[1], parts[2]), "--policy", writeFile(t, "p.yaml", "posture: Unrestricted"))
		var got []string
		for d := range strings.FieldsSeq(found) {
			_, verdict, _ := strings.Cut(d, "=")
			got = append(got, strings.Replace(verdict, "/profile", "", 1))
		}
		require.Equal(t, want, strings.Join(got, " "), object)
	}
}

func TestScanWritesAFieldsFile(t *testing.T) {
	const objects = `
{apiVersion: source.toolkit.fluxcd.io/v1, kind: Bucket, spec: {endpoint: s3.example, insecure: false}}
---
{apiVersion: example.com/v1, kind: Hook, spec: {db: {host: db, port: 5432}, env: [{name: URL, value: "http://a"}, {name: B, value: b c}], args: ["--to=http://b"]}}
---
{apiVersion: v1, kind: ConfigMap, data: {"a\nb": "http://c"}}`
	file := runCommand(t, objects, "scan", "-o", "fields", "-").stdout
	require.Contains(t, file, "\n# Not covered: Hook spec.args[0]: the destination is not the whole value.\n")
	require.Contains(t, file, "\n# Not covered: ConfigMap ")
	// The entry for an insecure Bucket is there too, although none was seen.
	require.Equal(t, "spec.endpoint=s3.example:80/fields spec.args[0]=b:80/value spec.db.host=db:5432/fields spec.env[0].value=a:80/fields data[\"a\nb\"]=c:80/value",
		scanned(t, strings.Replace(objects, "false", "true", 1), "--fields", writeFile(t, "fields.yaml", file)))
}

func TestAFieldThatTheProfileLacksIsReported(t *testing.T) {
	crd := strings.NewReplacer("example.com", "source.toolkit.fluxcd.io", "Hook", "GitRepository", "url: {type: string}", "url: {type: string}, mirrorURL: {type: string}").Replace(hookCRD)
	for _, command := range []string{"audit", "scan"} {
		require.Contains(t, runCommand(t, crd, command, "-").stderr, "GitRepository v1 spec.mirrorURL looks like a destination, but its profile does not know it")
	}
	require.Regexp(t, `by its profile\n.*\n +spec.mirrorURL .* does not know it.\n +spec.url `, runCommand(t, crd, "audit", "-").stdout)
	adjust := writeFile(t, "adjust.yaml", "fields: [{path: spec.mirrorURL, ignore: true}]")
	require.NotContains(t, runCommand(t, crd, "scan", "--adjust", adjust, "-").stderr, "mirrorURL")
	for _, other := range []string{"{kind: Bucket, path: spec.mirrorURL}", "{path: spec.mirror}"} {
		adjust = writeFile(t, "adjust.yaml", "fields: ["+other+"]")
		require.Contains(t, runCommand(t, crd, "scan", "--adjust", adjust, "-").stderr, "spec.mirrorURL looks like", other)
	}
}

func TestScanBadInput(t *testing.T) {
	for _, command := range []string{"scan", "learn"} {
		runCommand(t, "", command).requireBadInput(t, "name a file with objects")
		runCommand(t, "", command, "-").requireBadInput(t, "there is no Kubernetes object")
		runCommand(t, scanPolicy, command, "-").requireBadInput(t, "skipping what has no kind", "there is no Kubernetes object")
		runCommand(t, "kind: A\nspec: [\n", command, "-").requireBadInput(t, "standard input: ", "line 2")
		runCommand(t, "kind: A\nspec: {url: a, url: b}", command, "-").requireBadInput(t, "already defined")
		runCommand(t, scanObjects, command, "--policy", "", "-").requireBadInput(t, "no such file")
		runCommand(t, scanObjects, command, "--policy", writeFile(t, "p.yaml", "alow: [a]"), "-").requireBadInput(t, "p.yaml: ", "alow")
		require.Equal(t, exitOK, runCommand(t, "kind: List\nitems: []", command, "-").status)
	}
}

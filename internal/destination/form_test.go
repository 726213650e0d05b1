package destination

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

func targets(t *testing.T, form Form, value string) string {
	t.Helper()
	destinations, err := form.Parse(value, nil)
	require.NoError(t, err, value)
	var found []string
	for _, d := range destinations {
		found = append(found, d.Target.String())
	}
	return strings.Join(found, " ")
}

func TestAnyReadsOrdinaryValues(t *testing.T) {
	for value, want := range map[string]string{
		"git@github.com:org/repo.git":                                   "github.com:22",
		"git@github.com:18F/repo":                                       "github.com:22",
		"git@ssh.dev.azure.com:v3/org/My%20Project/repo":                "ssh.dev.azure.com:22",
		"ssh://me%40corp.example@git.example:2022/r?ref=v1":             "git.example:2022",
		"ssh://git@git.example/org/repo@v1":                             "git.example:22",
		"registry-1.docker.io/bitnamicharts":                            "registry-1.docker.io:443",
		"ghcr.io/org/app:v1.4@sha256:0a":                                "ghcr.io:443",
		"registry.example:5000/org/app":                                 "registry.example:5000 registry.example:22",
		"blackbox.monitoring.svc:9115":                                  "blackbox.monitoring.svc:9115",
		"kubernetes.default":                                            "kubernetes.default:443",
		"tcp://docker.example.com:2375":                                 "docker.example.com:2375",
		"dnssrv+_http._tcp.thanos.svc":                                  "_http._tcp.thanos.svc:443",
		"a:9092, b:9092,nats://c":                                       "a:9092 b:9092 c:4222",
		"https://a.example/,https://b.example":                          "a.example:443 b.example:443",
		"https://a.example/?to=me@b.example&ids=1,2&v=1.5":              "a.example:443",
		"https://u:p%2F@a.example/@scope/pkg/a,b#c":                     "a.example:443",
		"https://a.example/wiki/Go_(game)?q=sum(x)by(a,b)":              "a.example:443",
		"https://a.example/Users('x')?$filter=a%20eq%20'b'":             "a.example:443",
		"https://a.example/q?query=topk(5,rate(x{a=\"b\",c!='d'}[5m]))": "a.example:443",
		"https://a.example/?ll=37.7,-122.4":                             "a.example:443",
		"nats://u:p%40@a,tls://b:4222, c:4222":                          "a:4222 b:4222 c:4222",
		"postgres://a:5432,b:5433":                                      "a:5432 b:5433",
		"mysql://db.example/app?useSSL=true&compress=true":              "db.example:3306",
		"https://github.com/org/repo//dir?ref=v1":                       "github.com:443",
		"http://cli:8087/{{ .ref.property }}?id=${ID}&$(KEY)":           "cli:8087",

		"postgres://u:p%40@db.example/app?sslmode=verify-full&connect_timeout=5&application_name=a": "db.example:5432",
		"mongodb://db.example/app?replicaSet=rs0&authSource=admin&retryWrites=true&w=majority":      "db.example:27017",
		"amqps://mq.example/%2F?heartbeat=5":                                                        "mq.example:5671",
		strings.Repeat("a:1,", 99) + "a:1":                                                          strings.Repeat("a:1 ", 99) + "a:1",
	} {
		require.Equal(t, want, targets(t, Any(), value), value)
	}
	require.Equal(t, "registry.example:5000", targets(t, Form{HostPort: true, Path: true}, "registry.example:5000/org/app"))
	require.Equal(t, "registry.example:5000", targets(t, Form{URL: true, HostPort: true, Path: true, NoGit: true}, "registry.example:5000/org/app"))
}

func TestARefusalNamesTheCause(t *testing.T) {
	for value, want := range map[string]string{
		"ssh://hunter2.example%2F@good.example/r":           "user info",
		"git://hunter2.example%2F@good.example/r":           "user info",
		"https://hunter2@a@good.example/":                   "user info",
		"ssh://good.example/x@[hunter2.example]/r":          "'['",
		"postgres://good.example/db?+hostaddr=hunter2":      "parameter",
		"postgres://good.example/db?sslmode=a&port=22":      "parameter",
		"postgres://good.example/db?\u00a0host=hunter2":     "parameter",
		"mongodb://good.example/?proxyHost=hunter2":         "parameter",
		"mysql://good.example/@tcp(hunter2:3306)/db":        "'@'",
		"https://good.example/@tcp(hunter2:3306)/db":        "'@'",
		"https://good.example/?a=''host=hunter2":            `'\''`,
		"https://good.example/{{ .a }},https://b/hunter2":   "list cannot have a placeholder",
		"https://good.example/$(A),https://b/hunter2":       "list cannot have a placeholder",
		"https://${HOST}/hunter2":                           "cannot have a placeholder",
		"ssh://good.example/{{ .hunter2 }}":                 "'{'",
		"postgres://a/db,https://a/?host=hunter2":           "as one URL",
		"postgres://a,hunter2://a:5432":                     "as one URL",
		"redis://a,hunter2.example://a:6379":                "as one URL",
		"postgres://a:6379,hunter2.example/db":              "as one URL",
		"ssh://a/x,https://a/%40%5Bhunter2%5D/r":            "as one URL",
		"hunter2/app":                                       "Docker Hub",
		"oci://hunter2/app":                                 "Docker Hub",
		"unix://good.example:1/hunter2":                     "machine that is dialed",
		"tcp://good.example/hunter2":                        "no default port",
		"git@good.example:x@[hunter2.example]:r":            "must be a URL, user@host:path",
		"good.example:1,postgres://good.example?hunter2=80": "item 2",
	} {
		_, err := Any().Parse(value, nil)
		require.ErrorContains(t, err, want, value)
		require.NotContains(t, err.Error(), "hunter2")
	}
	_, err := Form{URL: true}.Parse("https://good.example/,evil.example:4222", nil)
	require.ErrorContains(t, err, "%2C")
}

// Every string of these operators' own examples that starts as a URL or host:port must be read.
func TestAnyReadsTheOperatorsExamples(t *testing.T) {
	looksDialed := regexp.MustCompile(`^(\w+://[\w.-]+(:\d+)?([/?].*)?|[a-z][\w-]*(\.[\w-]+)+:\d+|git@.*)$`)
	read := 0
	var visit func(v any)
	visit = func(v any) {
		switch v := v.(type) {
		case map[string]any:
			delete(v, "scopes") // OAuth scopes: URLs with spaces between them
			for _, inner := range v {
				visit(inner)
			}
		case []any:
			for _, inner := range v {
				visit(inner)
			}
		case string:
			if looksDialed.MatchString(v) {
				require.NotEmpty(t, targets(t, Any(), v))
				read++
			}
		}
	}
	for _, operator := range []string{"argo-cd", "external-secrets", "grafana-operator", "prometheus-operator"} {
		var objects any
		require.NoError(t, json.Unmarshal(testenv.Conformance(t, "operators/"+operator+".objects.json"), &objects))
		visit(objects)
	}
	require.Greater(t, read, 200)
	t.Log(read, "values")
}

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func command(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	status = run(t.Context(), args, nil, &out, &errs)
	return status, out.String(), errs.String()
}

func writeTemp(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestPrint(t *testing.T) {
	printed := func(args ...string) string {
		status, stdout, stderr := command(t, args...)
		require.Empty(t, stderr)
		require.Zero(t, status)
		return stdout
	}
	require.Equal(t, "deny 10.9.0.0/16 code=444;\nallow 10.0.0.0/8;\nallow 192.0.2.7;\nallow 127.0.0.1;\ndeny all code=511;\n",
		printed("--ingress=testdata/ingress.yaml", "--configmap=testdata/configmap.yaml", "--print=rules"))

	nginx := func(what string) string {
		return printed("--rules=testdata/office.rules", "--nginx-id=shop", "--trusted-proxies=10.0.0.1", "--print="+what)
	}
	require.Contains(t, nginx("nginx-http"), "geo $dialfence_shop {\n    default 403;\n    192.168.1.0/24 511;\n")
	require.Contains(t, nginx("nginx-server"), "set_real_ip_from 10.0.0.1;")
	require.Contains(t, nginx("nginx"), nginx("nginx-http"))
	require.Contains(t, nginx("nginx"), nginx("nginx-server"))
	require.Contains(t, nginx("haproxy"), "http-request return status 511")
	require.Equal(t, "http:\n    middlewares:\n        site:\n            ipAllowList:\n                sourceRange:\n                    - 10.0.0.0/8\n",
		printed("--rules", writeTemp(t, "allow 10.0.0.0/8; deny all;"), "--print=traefik"))
}

func TestWarnsOfWhatIsNotCarriedOver(t *testing.T) {
	const annotation = "    nginx.ingress.kubernetes.io/"
	forwarded := "--configmap=" + writeTemp(t, "kind: ConfigMap\ndata: {use-forwarded-headers: 'true', proxy-real-ip-cidr: 10.0.0.0/24}")
	for want, args := range map[string][]string{
		"--trusted-proxies 10.0.0.0/24": {"--ingress", writeTemp(t, ingress), forwarded},
		"server-snippet":                {"--ingress", writeTemp(t, ingress+annotation+"server-snippet: 'location /internal { deny all; }'")},
		"satisfy":                       {"--ingress", writeTemp(t, ingress+annotation+"satisfy: any\n"+annotation+"auth-type: basic")},
		`only the path "/metrics"`:      {"--ingress", writeTemp(t, ingress+"spec: {rules: [{http: {paths: [{path: /metrics}]}}]}")},
		"nobody is refused":             {"--rules", writeTemp(t, "allow 10.0.0.0/8;")},
	} {
		status, stdout, stderr := command(t, append(args, "--print=rules")...)
		require.Zero(t, status, want)
		require.Contains(t, stdout, "allow 10.0.0.0/8;")
		require.Regexp(t, "sourcefilter: warning: .*"+want, stderr)
	}
	_, _, stderr := command(t, "--ingress", writeTemp(t, ingress), forwarded, "--trusted-proxies=10.0.0.0/24", "--print=rules")
	require.Empty(t, stderr)
}

func TestFailures(t *testing.T) {
	const rules = "--rules=testdata/office.rules "
	for _, tt := range []struct {
		args   string
		status int
		want   string
	}{
		{"--help", 0, "-trusted-proxies"},
		{"", 2, "one of --rules and --ingress"},
		{rules, 2, "one of --upstream and --print"},
		{rules + "--print=apache", 2, "--print takes"},
		{rules + "--print=traefik", 1, "forward-auth"},
		{rules + "--print=nginx --trusted-proxies=::1 --client-header=Forwarded", 1, "cannot read the Forwarded header"},
		{rules + "--print=rules extra", 2, `"extra"`},
		{rules + "--print=rules --configmap=x", 2, "need --ingress"},
		{rules + "--upstream=localhost:3000", 2, "write a URL"},
		{rules + "--print=rules --trusted-proxies=lb.example.com", 2, "lb.example.com"},
		{rules + "--print=nginx --nginx-id=a;b", 1, `id "a;b"`},
		{rules + "--upstream=http://127.0.0.1:1 --listen=127.0.0.1", 1, "missing port"},
		{"--print=rules --rules=testdata/absent", 1, "testdata/absent"},
		{"--print=rules --rules=testdata/ingress.yaml", 1, "testdata/ingress.yaml: line 1: "},
		{"--print=rules --ingress=testdata/configmap.yaml", 1, `no document has "kind: Ingress"`},
	} {
		status, stdout, stderr := command(t, strings.Fields(tt.args)...)
		require.Equal(t, tt.status, status, tt.args)
		require.Contains(t, stderr, tt.want)
		require.Empty(t, stdout)
	}
}

package validate_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

var everyForm = v.Form{URL: true, HostPort: true, Host: true, UserInfo: true, Template: true, Path: true, List: true}

func allowing(entries string) netutil.Policy {
	return netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(entries)}
}

func TestForms(t *testing.T) {
	policy := allowing("git.example:22 git.example:443 mq.example:5672 kafka.example:9092 [fd00::1]:443")
	for name, c := range map[string]struct {
		form           v.Form
		valid, invalid list
	}{
		"any scheme": {v.Form{URL: true},
			list{"oci://git.example/org/app@sha256:00", "SSH://git.example/repo", "amqp://mq.example/vhost?heartbeat=5", "grpc://git.example:443", "https://git.example/?a=b,c"},
			list{"", "http://git.example", "amqps://mq.example", "grpc://git.example", "ssh://git@git.example", "git.example:443", "https://git.example/{a}"}},
		"named schemes": {v.Form{URL: true, Schemes: []string{"ssh", "broker"}, DefaultPort: 9092},
			list{"ssh://git.example", "broker://kafka.example"}, list{"https://git.example"}},
		"user info": {v.Form{URL: true, UserInfo: true},
			list{"ssh://git@git.example/repo", "amqp://user:pa$$%40@mq.example"}, list{"ssh://git.example@other.example", "git@git.example:repo"}},
		"a host":      {v.Form{Host: true}, list{"git.example", "fd00::1", "[fd00::1]"}, list{"mq.example", "git.example:443", "git.example/a"}},
		"its port":    {v.Form{Host: true, DefaultPort: 5672}, list{"mq.example"}, list{"git.example"}},
		"URL or host": {v.Form{URL: true, HostPort: true, Host: true}, list{"git.example", "git.example:22", "https://git.example"}, list{"fd00::1", "git.example:"}},
		"an image":    {v.Form{Host: true, Path: true}, list{"git.example/org/app:1.0", "git.example/app@sha256:" + strings.Repeat("0", 64)}, list{"git.example/a?b"}},
		"brokers": {v.Form{HostPort: true, List: true},
			list{"kafka.example:9092", "kafka.example:9092, git.example:22,mq.example:5672", strings.Repeat("git.example:22,", 31) + "git.example:22"},
			list{"kafka.example:9092,other.example:9092", "kafka.example:9092,", "kafka.example:9092 git.example:22", strings.Repeat("git.example:22,", 32) + "git.example:22"}},
		"a template": {v.Form{URL: true, Template: true},
			list{`https://git.example/{{ .key | printf "%s" }}?v=${VERSION}`, "https://git.example?{{ .query }}"},
			list{"https://{{ .host }}/a", "https://git.example{{ .suffix }}", "https://git.example:{{ .port }}", "{{ .url }}", "https://git.example/a b"}},
		"empty": {v.Form{HostPort: true, Empty: true}, list{""}, list{" "}},
	} {
		t.Run(name, func(t *testing.T) { requireVerdicts(t, v.DestinationPermittedBy(policy, c.form), c.valid, c.invalid) })
	}
}

func TestAnUncertainHostIsRefused(t *testing.T) {
	requireVerdicts(t, v.Destination(everyForm), nil, list{
		`https://evil.example\@a.example`, "https://a@evil.example@a.example", "https://$(HOST)@a.example", "https://${HOST}@a.example", "https://a.example%2f.evil.example",
		"https://a.example\n.evil.example", " https://a.example", "https://a.example/ https://evil.example", "https:/a.example", "https:///a.example", "//a.example",
		"https://0x7f.1", "https://bücher.example", "unix://a.example:443/run/docker.sock", "http+unix://a.example:443", "file://a.example:443/etc/passwd",
		"dns://a.example:53/evil.example:443", "s3://bucket/key", "mongodb+srv://a.example", "postgres://a.example/db?sslmode=off&HOST=evil.example",
		"postgres://a.example/db?%68ost=evil.example", "postgres://a.example/{{ .db }}", "mongodb://a.example:27017?@evil.example", "sqlserver://evil.example;@a.example:1433",
		"a.example/x:pw@tcp(evil.example:3306)/db", "Server=evil.example;Database=a.example",
	})
	requireVerdicts(t, v.Destination(v.Form{URL: true, UserInfo: true}), nil, list{
		"https://a.example/,https://evil.example", "nats://a.example/,evil.example", "nats://evil.example,@a.example", "mongodb://a.example,evil.example/db",
	})
}

func TestThePortCanBeInAnotherField(t *testing.T) {
	rule := v.At("hosts", v.Each(v.DestinationPermittedBy(allowing("db.example:5432"), v.Form{Host: true, PortField: "port"})))
	with := func(port any) object { return object{"hosts": list{"db.example"}, "port": port} }
	requireVerdicts(t, rule, list{with(5432), with("5432")}, list{with(22), with(nil), with("postgres"), with(true)})

	rules := v.MustDeclare(probeKind, v.Field("spec", rule))
	require.Equal(t, []string{"spec.hosts[0] Forbidden"}, brief(rules.CheckUpdate(probe("a", with(22)), probe("a", with(5432)))))
}

func TestThePortFieldCannotNameAnotherHost(t *testing.T) {
	rule := v.At("host", v.DestinationPermittedBy(allowing("db.example"), v.Form{URL: true, HostPort: true, Host: true, PortField: "port"}))
	for _, host := range []string{"db.example", "db.example:5432", "https://db.example"} {
		with := func(port any) object { return object{"host": host, "port": port} }
		requireVerdicts(t, rule, list{with(nil), with(""), with("5432")}, list{with("1@evil.example"), with("1 host=evil.example")})
	}
}

func TestADestinationsErrorsKeepSecrets(t *testing.T) {
	for _, value := range []string{"amqp://u:hunter2@other.example", "amqp://u:hunter2;@a.example", "a.example,ftp://a b?hunter2"} {
		errs := v.DestinationPermittedBy(allowing("a.example"), everyForm).Check(root, value)
		require.NotEmpty(t, errs)
		require.NotContains(t, fmt.Sprint(errs), "hunter2")
	}
}

func TestBadFormsAreReported(t *testing.T) {
	for _, form := range []v.Form{
		{}, {Host: true, UserInfo: true}, {URL: true, Path: true}, {URL: true, PortField: "port"}, {Host: true, PortField: "a.b"}, {URL: true, Schemes: []string{"HTTP"}},
	} {
		require.Equal(t, []string{"f InternalError"}, brief(v.Destination(form).Check(root, "x")), "%+v", form)
	}
}

// FuzzDestination checks that net/url finds the permitted host in every URL that passes.
func FuzzDestination(f *testing.F) {
	f.Add("ssh://git:x@a.example:22/b?c#d")
	rule := v.DestinationPermittedBy(allowing("a.example"), v.Form{URL: true, UserInfo: true, Template: true})
	f.Fuzz(func(t *testing.T, s string) {
		if u, err := url.Parse(s); err == nil && len(rule.Check(root, s)) == 0 {
			require.Equal(t, "a.example", strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")))
		}
	})
}

func TestURLPermittedByTakesTheSchemesOfAURLRule(t *testing.T) {
	permitted := v.URLPermittedBy(allowing("registry.example:443"))
	for _, rules := range []*v.Resource{
		v.MustDeclare(probeKind, v.Field("spec.url", v.URL("oci"), permitted)),
		v.MustDeclare(probeKind, v.Field("spec.url", permitted), v.Field("spec.url", v.URL("oci"))),
	} {
		check := func(url string) []string { return brief(rules.Check(probe("a", object{"url": url}))) }
		require.Empty(t, check("oci://registry.example/app"))
		require.Equal(t, []string{"spec.url Forbidden"}, check("oci://other.example/app"))
		require.Equal(t, []string{"spec.url Forbidden"}, check("oci://registry.example:5000/app"))
		require.NotEmpty(t, check("https://registry.example/app"))
	}
}

func TestAnotherSchemeDoesNotChangeWhichWebURLsPass(t *testing.T) {
	requireVerdicts(t, v.All(v.URL("https", "oci", "nats"), v.URLPermittedBy(allowing("a.example"))),
		list{"https://a.example/?next=x,y", "https://a.example/{id}", "oci://a.example/app", "nats://a.example"},
		list{"https://b.example/", "https://a.example/?next=x,https://b.example", "https://user@a.example/", "nats://a.example/,nats://b.example"})
}

func TestPermittedByFollowsTheCluster(t *testing.T) {
	requireVerdicts(t, v.PermittedBy(netutil.Policy{
		Posture: netutil.Posture{Unlisted: netutil.Public, Named: netutil.Private, ListedNamesOnly: true},
		Allow:   allowlist.MustParse("*.mesh.svc"),
		Deny:    allowlist.MustParse("admin.mesh.svc.cluster.local"),
		Cluster: netutil.Cluster{Domain: "cluster.local", Ranges: allowlist.MustParse("2600:1f18::/32")},
	}),
		list{"tracing.mesh.svc:80", "tracing.mesh.svc.cluster.local.:80", "[2600:1f19::1]:80"},
		list{"admin.mesh.svc:80", "tracing.mesh.svc.other.local:80", "[2600:1f18::1]:80"})
}

func samplePrefixes(t testing.TB) allowlist.URLs {
	prefixes, err := allowlist.ParseURLs("https://github.com/org/ ssh://github.com/org oci://*.example.com/team http://[::1]:8080 https://a.example/b%C3%BCcher https://sts.*.a.example/v1")
	require.NoError(t, err)
	return prefixes
}

func TestURLUnder(t *testing.T) {
	requireVerdicts(t, v.URLUnder(samplePrefixes(t)),
		list{
			"https://github.com/org", "HTTPS://GitHub.com.:443/org/x?q=/../{{ .x }}", "ssh://git@github.com/org/repo.git", "oci://a.b.example.com/team/app:1.0",
			"http://[0::1]:8080/a/../{{ .b }}", "https://a.example/bücher/1", "https://a.example/b%C3%BCcher", "https://sts.eu.a.example/v1",
		},
		list{
			"https://github.com/", "https://github.com/org-evil", "https://github.com/Org", "http://github.com/org", "https://github.com:8443/org",
			"https://github.com/org/../evil", "https://github.com/org/%252e%252e/evil", "https://github.com/org/%u002e", "https://github.com/org/{{ .up }}",
			"https://github.com/org/$(UP)", "ssh://git@github.com/org/x?/../../evil", "oci://example.com/team", "github.com/org",
			"https://github.com/org/x,https://evil.example", "https://github.com@evil.example/org", "https://sts.x.eu.a.example/v1",
		})
	requireVerdicts(t, v.URLUnder(allowlist.URLs{}), nil, list{"https://github.com/org"})
}

// FuzzURLUnder checks that the rule accepts nothing that the client's own matcher refuses.
func FuzzURLUnder(f *testing.F) {
	f.Add("https://github.com/org/a%20b?c#d")
	f.Add("oci://a.example.com:443/team")
	prefixes := samplePrefixes(f)
	rule := v.URLUnder(prefixes)
	f.Fuzz(func(t *testing.T, s string) {
		if u, err := url.Parse(s); err == nil && len(rule.Check(root, s)) == 0 {
			require.True(t, prefixes.Match(u))
		}
	})
}

package validate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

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

package netutil_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestDenyRefusesWhatItsAuthorMeant(t *testing.T) {
	for _, c := range []struct{ policy, refused, permitted string }{
		{`deny: private`, "10.0.0.1:1 [fd00::1]:1 [64:ff9b::10.0.0.1]:1 100.100.100.200:1 private:1", "8.8.8.8:1 127.0.0.1:1"},
		{`deny: private_ranges, cluster: {ranges: 34.0.0.0/8}`, "34.1.1.1:1", "35.1.1.1:1"},
		{`deny: "Link-Local:80 external"`, "169.254.0.1:80 169.254.169.254:80 8.8.8.8:1", "169.254.0.1:81 10.0.0.1:80"},
		{`deny: "default:25"`, "10.0.0.1:25 [::1]:25 a.example:25", "10.0.0.1:26"},
		{`deny: private.`, "private:1", "10.0.0.1:1"},
		{`deny: private. private`, "10.0.0.1:1", ""},

		{`deny: vault.infra.svc, cluster: {domain: k.local}`, "vault.infra:1 Vault.infra.:1 vault.infra.svc.k.local:1", "db.infra:1 vault.infra.example:1"},
		{`deny: "vault.infra.svc.k.local:1", cluster: {domain: k.local}`, "vault.infra:1", "vault.infra:2"},
		{`deny: vault.infra.svc`, "vault.infra:1 vault.infra.svc.cluster.local:1", ""},
		{`deny: "*.dev.svc", allow: go.dev. vault.dev`, "vault.dev:1 pod.vault.dev:1", "go.dev:1 a.example:1"},
		{`deny: "*.svc *.cluster.local"`, "a.b.svc:1", "a.example:1"},
	} {
		p := policy(t, "posture: Unrestricted, "+c.policy)
		for target := range strings.FieldsSeq(c.refused) {
			require.ErrorIs(t, p.Check(target), netutil.ErrDenied, "%s under %s", target, c.policy)
		}
		for target := range strings.FieldsSeq(c.permitted) {
			require.NoError(t, p.Check(target), c.policy)
		}
	}
}

func TestDenyDoesNotAllocate(t *testing.T) {
	p := policy(t, `posture: Unrestricted, deny: "private_ranges *.infra.svc"`)
	addr := netip.MustParseAddrPort("8.8.8.8:443")
	require.Zero(t, testing.AllocsPerRun(10, func() { p.Decide("a-rather-long-name.eu-west-1.example.com", addr) }))
}

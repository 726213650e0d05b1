package policytable

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// That the lookup agrees with Policy.Check is tested in CEL, in test/interop/admission.

func TestLiteral(t *testing.T) {
	table, err := New(&netutil.Policy{
		Posture: netutil.AllowlistOnly(),
		Allow:   allowlist.MustParse("*.ran.svc.cluster.local:8000-8100 10.20.0.0/16:443"),
		Deny:    allowlist.MustParse("bad.ran.svc *.cluster.local:8001"),
		Scopes:  map[string]allowlist.List{"team-a": allowlist.MustParse("db.example:5432 10.20.0.0/16:443")},
		Cluster: netutil.Cluster{Domain: "cluster.local"},
	})
	require.NoError(t, err)
	require.Equal(t, `{'': {'*.ran.svc': [[8000,8000],[8002,8100]], 'bad.ran.svc': [[0,0]], '10.20.0.0/16': [[443,443]]}, `+
		`'team-a': {'db.example': [[5432,5432]]}}`, table.Literal())
}

// A name's ports can depend on the address entries of Deny, which may leave it nothing to resolve to.
func TestAddressEntriesBearOnAListedName(t *testing.T) {
	table, err := New(&netutil.Policy{
		Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("a.example:10-30"),
		NamesWithin: new(allowlist.MustParse("10.0.0.0/8")), Deny: allowlist.MustParse("10.0.0.0/8:20 10.0.0.0/8:40"),
	})
	require.NoError(t, err)
	require.Equal(t, `{'': {'a.example': [[10,19],[21,30]]}}`, table.Literal())
}

func TestWorkStopsOnceTheTableIsTooLarge(t *testing.T) {
	var entries strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&entries, "host-%d.example.com:443 10.%d.%d.1:%d ", i, i>>8, i&255, i+1)
	}
	table := newTable(&netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(entries.String())})
	require.False(t, table.addNames())
	require.Less(t, table.model.Checks, 20_000)
}

func TestScopesThatShareAListEachGetItsRows(t *testing.T) {
	grant := allowlist.MustParse("10.0.0.1:80")
	table, err := New(&netutil.Policy{Posture: netutil.AllowlistOnly(), Scopes: map[string]allowlist.List{"a": grant, "b": grant}})
	require.NoError(t, err)
	require.Equal(t, `{'a': {'10.0.0.1/32': [[80,80]]}, 'b': {'10.0.0.1/32': [[80,80]]}}`, table.Literal())
}

func TestLocalNamesAreRefusedUnlessListed(t *testing.T) {
	table, err := New(&netutil.Policy{Posture: netutil.PublicOnly(), Allow: allowlist.MustParse("localhost:8001")})
	require.NoError(t, err)
	for _, row := range []string{`'other names': [[1,65535]]`, `'localhost': [[8001,8001]]`, `'*.localhost': [[0,0]]`, `'metadata.google.internal': [[0,0]]`} {
		require.Contains(t, table.Literal(), row)
	}
}

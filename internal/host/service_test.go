package host_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/host"
)

func TestServiceNames(t *testing.T) {
	for _, domain := range []string{"cluster.local", "Cluster.Local."} {
		for _, name := range []string{"x.ns.svc", "X.ns.SVC.", "x.ns.svc.cluster.local", "x.NS.svc.CLUSTER.local."} {
			short, full, ok := host.ServiceNames(name, domain)
			require.True(t, ok, name)
			require.Equal(t, "x.ns.svc", short)
			require.Equal(t, "x.ns.svc.cluster.local", full)
		}
		for _, name := range []string{
			"", "svc", "x.ns", "x.nssvc", "svc.cluster.local", "x.cluster.local", "x.svccluster.local", "x.svc.other.local", "x.svc.cluster.local.example",
		} {
			_, _, ok := host.ServiceNames(name, domain)
			require.False(t, ok, name)
		}
	}
	_, _, ok := host.ServiceNames("x.ns.svc", "")
	require.False(t, ok)
}

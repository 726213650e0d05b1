package netpol_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/netutil/netpol"
)

// The test against a real API server, with ExternalName Services, is in test/interop/netpol.
func TestServiceGrants(t *testing.T) {
	port := corev1.ServicePort{Port: 80}
	external, manual := service("a", "external", "10.96.0.3", port), service("a", "manual", "10.96.0.4", port)
	external.Spec.Type, manual.Spec.Selector = corev1.ServiceTypeExternalName, nil
	exposed := service("b", "exposed", "10.96.0.2", corev1.ServicePort{Port: 443, NodePort: 30443})
	exposed.Spec.ExternalIPs = []string{"10.96.0.1"}

	grants, err := netpol.ServiceGrants([]corev1.Service{
		*service("a", "web", "10.96.0.1 fd00:96::1", port, corev1.ServicePort{Port: 53, Protocol: corev1.ProtocolUDP}, corev1.ServicePort{Port: 9, Protocol: corev1.ProtocolSCTP}),
		*exposed, *external, *manual,
		*service("a", "headless", "None", port),
		*service("c", "at-a-metadata-address", "100.100.100.200", port),
	})
	require.NoError(t, err)
	require.Len(t, grants, 2)
	require.Equal(t, "10.96.0.1:53,10.96.0.1:80,[fd00:96::1]:53,[fd00:96::1]:80", grants["a"].String())
	require.Equal(t, "10.96.0.2:443", grants["b"].String())

	_, err = netpol.ServiceGrants([]corev1.Service{*service("", "web", "10.96.0.1", port)})
	require.ErrorContains(t, err, "no namespace")
}

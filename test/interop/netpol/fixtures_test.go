package netpol

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

func options(services ...*corev1.Service) netpol.Options {
	opts := netpol.Options{
		Name:         "operator-egress",
		Namespace:    "ops",
		PodSelector:  map[string]string{"app": "operator"},
		APIServer:    []netip.AddrPort{netip.MustParseAddrPort("172.18.0.2:6443")},
		ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/12"), netip.MustParsePrefix("fd00:96::/108")},
	}
	for _, service := range services {
		opts.Objects.Services = append(opts.Objects.Services, *service)
	}
	return opts
}

func gnbService() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ran", Name: "gnb"},
		Spec: corev1.ServiceSpec{
			ClusterIPs: []string{"10.96.0.7", "fd00:96::7"},
			Selector:   map[string]string{"app": "gnb"},
			Ports:      []corev1.ServicePort{{Port: 8001, TargetPort: intstr.FromString("control")}},
		},
	}
}

func allowlistOnly(allow, deny string) netutil.Policy {
	return netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(allow), Deny: allowlist.MustParse(deny)}
}

func compile(t *testing.T, opts netpol.Options, egress ...netpol.Egress) *networkingv1.NetworkPolicy {
	t.Helper()
	np, err := netpol.Compile(opts, egress...)
	require.NoError(t, err)
	return np
}

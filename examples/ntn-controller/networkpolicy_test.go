package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

// noFetch leaves only the push in a generated policy.
const noFetch = "--fetch-posture=AllowlistOnly"

// openings lists what a NetworkPolicy opens, as "peer port/protocol".
func openings(t *testing.T, manifest string) (all []string) {
	var policy networkingv1.NetworkPolicy
	require.NoError(t, yaml.UnmarshalStrict([]byte(manifest), &policy))
	for _, rule := range policy.Spec.Egress {
		for _, to := range rule.To {
			var peer string
			if to.IPBlock != nil {
				peer = to.IPBlock.CIDR
			} else {
				peer = to.NamespaceSelector.MatchLabels[corev1.LabelMetadataName] + "/" + labels.FormatLabels(to.PodSelector.MatchLabels)
			}
			for _, port := range rule.Ports {
				all = append(all, fmt.Sprintf("%s %s/%s", peer, port.Port, *port.Protocol))
			}
		}
	}
	return all
}

func TestNetworkPolicyFromFlagsAlone(t *testing.T) {
	code, stdout, stderr := cli(t, "network-policy", noFetch, allow("10.20.0.0/16:8001, gnb.ran.svc:8001, gnb.example.com:443, 10.96.0.9:80, 127.0.0.1:8001"),
		"--api-server", "192.0.2.1:6443, [2001:db8::1]:6443", "--service-cidr=10.96.0.0/12", "--dns=169.254.20.10", "--dns=openshift-dns/dns=default:5353",
		"--backend=gnb.ran.svc:8001=ran/app=gnb,example.com/part-of=ran:control", "--backend=gnb.example.com:443=172.16.0.7", "--backend=10.96.0.9:80=10.1.0.9:8080")
	require.Zero(t, code, stderr)
	require.Contains(t, stderr, "there is no cluster")
	require.ElementsMatch(t, []string{
		"169.254.20.10/32 53/UDP", "169.254.20.10/32 53/TCP", "openshift-dns/dns=default 5353/UDP", "openshift-dns/dns=default 5353/TCP",
		"192.0.2.1/32 6443/TCP", "2001:db8::1/128 6443/TCP", "10.20.0.0/16 8001/TCP",
		"ran/app=gnb,example.com/part-of=ran control/TCP", "172.16.0.7/32 443/TCP", "10.1.0.9/32 8080/TCP",
	}, openings(t, stdout))
}

func TestBackendsMayShareATarget(t *testing.T) {
	code, _, stderr := cli(t, "network-policy", noFetch, "--offline", "--api-server=192.0.2.1:6443", "--service-cidr=10.96.0.0/12",
		allow("*.ran.svc:8001"), "--backend=a.ran.svc:8001=ran/app=x", "--backend=b.ran.svc:8001=ran/app=x")
	require.Zero(t, code)
	require.Empty(t, stderr)
}

func TestNetworkPolicyNeverWidensSilently(t *testing.T) {
	code, stdout, stderr := cli(t, "network-policy", noFetch, allow(""), "--offline", "--api-server=192.0.2.1:6443")
	require.Zero(t, code)
	require.Contains(t, stdout, "0.0.0.0/0")
	require.Contains(t, stderr, "Every destination is permitted")
	require.Contains(t, stderr, "--service-cidr")
}

func TestNetworkPolicyCoversTheFetch(t *testing.T) {
	offline := func(args ...string) (stdout, stderr string) {
		code, stdout, stderr := cli(t, append([]string{"network-policy", "--offline", "--api-server=192.0.2.1:6443", "--service-cidr=10.96.0.0/12", allow("10.20.0.7:8001")}, args...)...)
		require.Zero(t, code, stderr)
		return stdout, stderr
	}
	for _, args := range [][]string{nil, {"--cluster-domain=k8s.test"}, {"--fetch-cluster-domain=k8s.test"}} {
		stdout, stderr := offline(args...)
		require.Len(t, openings(t, stdout), 4, "DNS twice, the API server and the gNB")
		require.NotContains(t, stdout, "0.0.0.0/0")
		require.Contains(t, stderr, "no ephemerisSource is reachable")
	}

	stdout, stderr := offline("--fetch-posture=PublicOnly")
	require.Contains(t, stdout, "0.0.0.0/0")
	require.Contains(t, stderr, "every public address is opened on every port")

	stdout, stderr = offline("--fetch-unlisted-ports=443", "--fetch-allow=10.30.0.9:80")
	require.Subset(t, openings(t, stdout), []string{"10.20.0.7/32 8001/TCP", "0.0.0.0/0 443/TCP", "10.30.0.9/32 80/TCP"})
	require.Contains(t, stdout, "- 169.254.0.0/16")
	require.Empty(t, stderr)

	stdout, _ = offline(noFetch, "--fetch-allow=mirror.test:443", "--fetch-proxy=http://10.30.0.1:3128")
	require.Contains(t, openings(t, stdout), "10.30.0.1/32 3128/TCP")
	require.NotContains(t, stdout, "0.0.0.0/0")
}

func (c *cluster) testNetworkPolicy(t *testing.T) {
	namespace := c.namespace(t)
	service := func(name string, selector map[string]string) *corev1.Service {
		s := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       corev1.ServiceSpec{Selector: selector, Ports: []corev1.ServicePort{{Port: 8001, TargetPort: intstr.FromInt32(9001)}}},
		}
		require.NoError(t, c.Create(t.Context(), s))
		return s
	}
	service("by-name", map[string]string{"app": "a"})
	byIP := service("by-ip", map[string]string{"app": "b"})
	service("by-domain", map[string]string{"app": "c"})
	service("unlisted", map[string]string{"app": "d"})
	selectorless := service("selectorless", nil)

	list := fmt.Sprintf("by-name.%s.svc:8001, %s:8001, by-domain.%[1]s.svc.k8s.test:8001", namespace, byIP.Spec.ClusterIP)
	code, stdout, stderr := cli(t, "network-policy", noFetch, "--kubeconfig", c.admin, "--cluster-domain=k8s.test", allow(list))
	require.Zero(t, code, stderr)
	require.Empty(t, stderr)
	require.ElementsMatch(t, []string{
		"kube-system/k8s-app=kube-dns 53/UDP", "kube-system/k8s-app=kube-dns 53/TCP",
		"192.0.2.1/32 " + c.env.ControlPlane.APIServer.Port + "/TCP",
		namespace + "/app=a 9001/TCP", namespace + "/app=b 9001/TCP", namespace + "/app=c 9001/TCP",
	}, openings(t, stdout))
	c.kubectl(t, "apply", "--dry-run=server", "--warnings-as-errors", "-f", writeFile(t, "policy.yaml", stdout))

	code, stdout, stderr = cli(t, "network-policy", noFetch, "--kubeconfig", c.admin, "--cluster-domain=k8s.test", allow(list),
		"--backend=by-name."+namespace+".svc:8001=ran/app=x", "--backend="+byIP.Spec.ClusterIP+":8001=ran/app=y")
	require.Zero(t, code, stderr)
	require.Subset(t, openings(t, stdout), []string{"ran/app=x 8001/TCP", "ran/app=y 8001/TCP", namespace + "/app=c 9001/TCP"})
	require.NotRegexp(t, `(?m)app: [ab]$`, stdout, "--backend takes the place of the Service's own selector")
	require.Empty(t, stderr)

	code, _, stderr = cli(t, "network-policy", noFetch, "--kubeconfig", c.admin, allow("by-name."+namespace+":8001"), "--backend=by-name."+namespace+":8002=ran/app=x")
	require.Zero(t, code, stderr)
	require.Contains(t, stderr, ":8002=ran/app=x has no effect")

	code, _, stderr = cli(t, "network-policy", noFetch, "--kubeconfig", c.admin, allow("by-name."+namespace+".:8001"))
	require.Equal(t, exitFailure, code, "a name with a trailing dot is not the Service's")
	require.Contains(t, stderr, "has no names")

	code, stdout, stderr = cli(t, "network-policy", noFetch, "--kubeconfig", c.admin, allow(selectorless.Spec.ClusterIP+":8001"))
	require.Equal(t, exitFailure, code)
	require.Empty(t, stdout)
	require.Contains(t, stderr, selectorless.Spec.ClusterIP)
}

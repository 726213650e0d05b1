package main

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

const clusterDump = "testdata/cluster.yaml"

func runNetworkPolicy(t *testing.T, allow string, args ...string) result {
	t.Helper()
	policy := writeFile(t, "policy.yaml", "posture: AllowlistOnly\nallow: ["+allow+"]\n")
	return runCommand(t, "", append([]string{"network-policy", "--policy", policy, "--pod-selector", "app=My_Operator"}, args...)...)
}

// openedPeers returns "peer port/protocol" for all that a printed NetworkPolicy opens.
func (r result) openedPeers(t *testing.T) (opened []string) {
	t.Helper()
	require.Equal(t, exitOK, r.status, r.stderr)
	var policy networkingv1.NetworkPolicy
	require.NoError(t, yaml.UnmarshalStrict([]byte(r.stdout), &policy))
	for _, rule := range policy.Spec.Egress {
		for _, to := range rule.To {
			var peer string
			if to.IPBlock != nil {
				peer = to.IPBlock.CIDR
			} else {
				peer = to.NamespaceSelector.MatchLabels[corev1.LabelMetadataName] + "/" + labels.FormatLabels(to.PodSelector.MatchLabels)
			}
			for _, port := range rule.Ports {
				opened = append(opened, fmt.Sprintf("%s %s/%s", peer, port.Port, *port.Protocol))
			}
		}
	}
	return opened
}

func TestNetworkPolicyFromADump(t *testing.T) {
	second := writeFile(t, "second.yaml", "posture: AllowlistOnly\nallow: [kafka-0.kafka.data.svc:9092]\n")
	r := runNetworkPolicy(t, "gnb.ran.svc:8001", "--policy", second, "--mesh-port", "15008", clusterDump)
	require.Equal(t, []string{
		"kube-system/k8s-app=kube-dns 53/TCP", "kube-system/k8s-app=kube-dns 53/UDP", "172.18.0.2/32 6443/TCP",
		"ran/app=gnb 9001/TCP", "ran/app=gnb 15008/TCP", "data/app=kafka 9092/TCP", "data/app=kafka 15008/TCP",
	}, r.openedPeers(t))
	require.Contains(t, r.stdout, "name: my-operator-egress\n")
	require.Empty(t, r.stderr)
}

func TestNetworkPolicyFromFlags(t *testing.T) {
	r := runNetworkPolicy(t, "gnb.ran.svc:8001, 10.20.0.1:514", "--no-dns", "--udp", "-o", "json",
		"--api-server", "10.0.0.0/28:443,10.96.0.1:443", "--backend", "gnb.ran.svc:8001=ran/app=gnb:control")
	require.Equal(t, []string{
		"10.96.0.1/32 443/TCP", "10.0.0.0/28 443/TCP", "10.20.0.1/32 514/TCP", "10.20.0.1/32 514/UDP", "ran/app=gnb control/TCP",
	}, r.openedPeers(t))
	require.True(t, json.Valid([]byte(r.stdout)))
	require.Contains(t, r.stderr, "warning: the cluster's Service CIDRs are not known")
}

func TestNetworkPolicyForOnlyAProxy(t *testing.T) {
	dump, err := os.ReadFile(clusterDump)
	require.NoError(t, err)
	r := runCommand(t, string(dump), "network-policy", "--proxy", "http://gnb.ran.svc:8001", "--pod-selector", "app=a", "--no-dns", "--no-api-server", "-")
	require.Equal(t, []string{"ran/app=gnb 9001/TCP"}, r.openedPeers(t))
}

func TestNetworkPolicyForCilium(t *testing.T) {
	r := runNetworkPolicy(t, "'*.example.com:443'", "--format", "cilium", "--namespace", "ops", "--name", "mine", clusterDump)
	require.Equal(t, exitOK, r.status, r.stderr)
	require.Contains(t, r.stdout, "kind: CiliumNetworkPolicy\nmetadata:\n  name: mine\n  namespace: ops\n")
	require.Contains(t, r.stdout, "matchPattern: '**.example.com'")
	require.Contains(t, r.stdout, "toEntities:\n    - kube-apiserver")
	require.Contains(t, r.stderr, "warning: a wildcard is written as")
}

func TestNetworkPolicyBadInput(t *testing.T) {
	runCommand(t, "", "network-policy", "--pod-selector", "a=b").requireBadInput(t, "--policy")
	runCommand(t, "posture: PublicOnly", "network-policy", "--policy", "-").requireBadInput(t, "--pod-selector")
	runNetworkPolicy(t, "10.0.0.1").requireBadInput(t, "--api-server")
	runNetworkPolicy(t, "10.0.0.1", "--api-server", "10.96.0.1:443", "--service-cidr", "10.96.0.0/12").requireBadInput(t, "is a ClusterIP")
	runNetworkPolicy(t, "10.0.0.1", "--format", "calico").requireBadInput(t, "kubernetes, cilium")
	runNetworkPolicy(t, "10.0.0.1", "--no-proxy", "a.test").requireBadInput(t, "needs --proxy")
	runNetworkPolicy(t, "10.0.0.1/8", clusterDump).requireBadInput(t, "policy.yaml", "10.0.0.1/8")
	runNetworkPolicy(t, "a.test:443", clusterDump).requireBadInput(t, "policy.yaml", "a.test:443", "--format cilium")
	runNetworkPolicy(t, "cu.ran.svc:443", "--format", "cilium", clusterDump).requireBadInput(t, "policy.yaml", "cu.ran.svc:443", "--backend")

	const service = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\n"
	for dump, cause := range map[string]string{
		"":                                     "no Service",
		"posture: PublicOnly":                  "put --policy before it",
		"a: [":                                 "line 1",
		service:                                "no metadata.namespace",
		service + "spec: {ports: [{port: x}]}": "port",
	} {
		runNetworkPolicy(t, "10.0.0.1", writeFile(t, "dump.yaml", dump)).requireBadInput(t, "dump.yaml", cause)
	}
}

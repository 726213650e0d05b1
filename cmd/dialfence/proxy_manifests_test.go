package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/manifest"
)

func TestProxyManifests(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../../deploy/proxy")))
	edited := filepath.Join(dir, "network-policy-operator.yaml")
	content, err := os.ReadFile(edited)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(edited, bytes.ReplaceAll(content, []byte("app.kubernetes.io/name: my-operator"), []byte("app: keda")), 0o600))
	output, err := exec.CommandContext(t.Context(), filepath.Join(testenv.KubeAssets(t), "kubectl"), "kustomize", dir).Output()
	require.NoError(t, err)
	objects, err := manifest.Read(bytes.NewReader(output))
	require.NoError(t, err)

	var (
		deployment      appsv1.Deployment
		service         corev1.Service
		configMap       corev1.ConfigMap
		budget          policyv1.PodDisruptionBudget
		ingress, egress networkingv1.NetworkPolicy
	)
	into := map[string]any{
		"Deployment dialfence-proxy": &deployment, "Service dialfence-proxy": &service, "ConfigMap dialfence-proxy": &configMap,
		"NetworkPolicy dialfence-proxy-ingress": &ingress, "NetworkPolicy dialfence-operator-egress": &egress,
		"PodDisruptionBudget dialfence-proxy": &budget,
	}
	require.Len(t, objects, len(into))
	for _, object := range objects {
		require.NoError(t, object.DecodeStrict(into[object.Kind+" "+object.Name]))
	}

	// One edit selects the operator in both policies, and all the objects agree on the proxy.
	operator, proxy := map[string]string{"app": "keda"}, deployment.Spec.Template.Labels
	container := deployment.Spec.Template.Spec.Containers[0]
	require.Equal(t, operator, egress.Spec.PodSelector.MatchLabels)
	require.Equal(t, operator, ingress.Spec.Ingress[0].From[0].PodSelector.MatchLabels)
	for _, selector := range []map[string]string{service.Spec.Selector, budget.Spec.Selector.MatchLabels, ingress.Spec.PodSelector.MatchLabels, egress.Spec.Egress[0].To[0].PodSelector.MatchLabels} {
		require.Equal(t, proxy, selector)
	}
	for _, ports := range [][]networkingv1.NetworkPolicyPort{ingress.Spec.Ingress[0].Ports, egress.Spec.Egress[0].Ports} {
		require.Len(t, ports, 1)
		require.Equal(t, container.Ports[0].ContainerPort, ports[0].Port.IntVal)
	}
	for _, rule := range egress.Spec.Egress {
		require.NotEmpty(t, rule.To, "an empty list would allow everything")
		require.NotEmpty(t, rule.Ports)
	}

	// The container's arguments start the proxy, with the shipped policy.
	mounts := strings.NewReplacer(
		container.VolumeMounts[0].MountPath, filepath.Dir(writeFile(t, "policy.yaml", configMap.Data["policy.yaml"])),
		container.VolumeMounts[1].MountPath, filepath.Dir(writeFile(t, "credentials", "operator:secret")))
	for i, arg := range container.Args {
		container.Args[i] = mounts.Replace(arg)
	}
	p := startProxyCommand(t, container.Args...)
	for _, probe := range []*corev1.Probe{container.ReadinessProbe, container.LivenessProbe} {
		_, body := fetchVia(t, nil, nil, p.admin+probe.HTTPGet.Path)
		require.Equal(t, "ok\n", body)
	}
}

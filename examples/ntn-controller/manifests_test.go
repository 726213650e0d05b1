package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/examples/internal/celltest"
)

func (c *cluster) testManifests(t *testing.T) {
	// With the components, as by following the comment in kustomization.yaml.
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../config")))
	kustomization := filepath.Join(dir, "kustomization.yaml")
	text, err := os.ReadFile(kustomization)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(kustomization, regexp.MustCompile(`(?m)^# (components:|  - )`).ReplaceAll(text, []byte("$1")), 0o600))
	out := c.kubectl(t, "apply", "--dry-run=server", "--warnings-as-errors", "-k", dir, "-o", "yaml")
	for _, want := range []string{"kind: NetworkPolicy", "kind: ValidatingAdmissionPolicyBinding", "kind: ConfigMap", "- --policy-file="} {
		require.Contains(t, out, want)
	}
	require.NotRegexp(t, "(?m)^ *- --"+allowFlag, out, "the policy file replaces the flag")
	code, _, stderr := cli(t, "explain", "--policy-file=../config/components/policy-file/policy.yaml", "--namespace=other", "gnb.ran.svc:8001")
	require.Equal(t, exitFailure, code)
	require.Contains(t, stderr, "not allowed: gnb.ran.svc:8001")

	// The namespace enforces the restricted level, which only a Pod meets.
	var deployment appsv1.Deployment
	require.NoError(t, c.Get(t.Context(), client.ObjectKey{Namespace: "ntn-system", Name: "ntn-controller"}, &deployment))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ntn-system", Name: "pod"}, Spec: deployment.Spec.Template.Spec}
	require.NoError(t, c.Create(t.Context(), pod.DeepCopy(), client.DryRunAll))
	pod.Spec.SecurityContext = nil
	require.ErrorContains(t, c.Create(t.Context(), pod, client.DryRunAll), "restricted")

	// The Deployment's arguments are valid, and the components were made from its policy flags.
	for file, args := range map[string][]string{
		"admission-policy/admission-policy.yaml": {"admission-policy"},
		"network-policy/network-policy.yaml":     {"network-policy", "--offline", "--api-server=192.0.2.1:6443", "--service-cidr=10.96.0.0/12", "--backend=gnb.ran.svc:8001=ran/app=gnb", "--backend=gnb.ran.svc:8443=ran/app=gnb"},
	} {
		code, stdout, stderr := cli(t, append(pod.Spec.Containers[0].Args, args...)...)
		require.Zero(t, code)
		require.Empty(t, stderr)
		shipped, err := os.ReadFile(filepath.Join("../config/components", file))
		require.NoError(t, err)
		require.Equal(t, string(shipped), stdout)
	}
}

func (c *cluster) testLeastPrivilege(t *testing.T) {
	for request, want := range map[authorizationv1.ResourceAttributes]bool{
		{Verb: "get", Resource: "secrets", Namespace: "ran"}:                                        true,
		{Verb: "list", Resource: "secrets", Namespace: "ran"}:                                       false,
		{Verb: "watch", Resource: "secrets", Namespace: "ran"}:                                      false,
		{Verb: "list", Resource: "configmaps", Namespace: "ran"}:                                    false,
		{Verb: "create", Resource: "services", Namespace: "ran"}:                                    false,
		{Verb: "patch", Group: "ntn.example.com", Resource: "ntncellconfigs", Namespace: "ran"}:     false,
		{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: "ntn-system"}: false,
	} {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:ntn-system:ntn-controller", ResourceAttributes: &request,
		}}
		require.NoError(t, c.Create(t.Context(), review))
		require.Equal(t, want, review.Status.Allowed, "%+v", request)
	}
}

func (c *cluster) testTenantRole(t *testing.T) {
	namespace := c.namespace(t)
	c.kubectl(t, "create", "rolebinding", "tenant", "-n", namespace, "--clusterrole=ntncellconfig-editor", "--user=tenant")
	for _, resource := range []string{"ntncellconfigs", "events", "events.events.k8s.io"} {
		celltest.Eventually(t, func(collect *assert.CollectT) {
			out, err := c.tryKubectl(t, "get", resource, "-n", namespace, "--as=tenant")
			require.NoError(collect, err, out)
		})
	}
	out, _ := c.tryKubectl(t, "get", "events", "-n", "ntn-system", "--as=tenant")
	require.Contains(t, out, "Forbidden")
}

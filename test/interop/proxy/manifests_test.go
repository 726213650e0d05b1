package proxy

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/dialfence/dialfence/test/interop/apiserver"
)

// TestTheManualsSteps follows "Without Helm" in docs/install.md.
func TestTheManualsSteps(t *testing.T) {
	var env envtest.Environment
	apiserver.Start(t, &env)
	admin, err := env.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, nil)
	require.NoError(t, err)
	ctl, err := admin.Kubectl()
	require.NoError(t, err)
	kubectl := func(line string) string {
		args := append(strings.Fields(line), "--warnings-as-errors", "--namespace=operator-system", "--cache-dir="+t.TempDir())
		cmd := exec.CommandContext(t.Context(), ctl.Path, append(args, ctl.Opts...)...)
		cmd.Dir = filepath.Join("..", "..", "..")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}

	kubectl("create namespace operator-system")
	kubectl("create deployment my-operator --image=manager")
	kubectl("patch deployment my-operator --patch-file deploy/proxy/operator-patch.yaml")
	// A variable can refer only to those before it.
	require.Equal(t, "DIALFENCE_PASSWORD HTTP_PROXY HTTPS_PROXY http_proxy https_proxy NO_PROXY no_proxy",
		kubectl("get deployment my-operator -o jsonpath={.spec.template.spec.containers[*].env[*].name}"))

	kubectl("label namespace operator-system pod-security.kubernetes.io/warn=restricted")
	require.Equal(t, 6, strings.Count(kubectl("apply -k deploy/proxy"), "created"))
}

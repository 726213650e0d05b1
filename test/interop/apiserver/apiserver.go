// Package apiserver starts a real kube-apiserver and etcd on loopback for tests.
package apiserver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// Start starts env and stops it when the test ends. env.Config then reaches
// the server as an administrator.
func Start(tb testing.TB, env *envtest.Environment) {
	tb.Helper()
	env.BinaryAssetsDirectory = testenv.KubeAssets(tb)
	env.UseExistingCluster = new(false)
	env.ControlPlaneStartTimeout = 3 * time.Minute
	env.ControlPlaneStopTimeout = time.Minute
	env.CRDInstallOptions.MaxTime = time.Minute
	// Registered first, because a failed Start can leave etcd running.
	tb.Cleanup(func() { require.NoError(tb, env.Stop()) })
	_, err := env.Start()
	require.NoError(tb, err)
}

package main

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func TestOperator(t *testing.T) {
	kube, mgr := startCluster(t)
	netutiltest.ForbidDefaultTransport(t)
	var dns netutiltest.Resolver
	var network netutiltest.Network
	dns.Set("api.team-a.svc", "10.96.0.7")
	server, listener := &http.Server{Handler: http.NotFoundHandler()}, network.Listen("10.96.0.7:80")
	defer server.Close()
	go func() { _ = server.Serve(listener) }()

	policyFile := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(policyFile, []byte("posture: PublicOnly"), 0o600))
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() {
		stopped <- run(ctx, mgr, &egressconfig.Config{PolicyFile: policyFile}, netutil.Options{Resolver: &dns, Connect: network.Connect})
	}()
	defer func() {
		stop()
		require.NoError(t, <-stopped)
	}()

	own := createProbe(t, kube, "team-a", "http://api.team-a.svc/")
	otherTenant := createProbe(t, kube, "team-b", "http://api.team-a.svc/")
	metadata := createProbe(t, kube, "team-b", "http://169.254.169.254/")
	for _, probe := range []*Probe{own, otherTenant, metadata} {
		awaitReason(t, kube, probe, "DestinationNotAllowed")
	}
	awaitReason(t, kube, createProbe(t, kube, "team-b", "http://[oops"), "InvalidDestination")
	require.Empty(t, network.Attempts())

	// A refusal is retried only after five minutes, so it is the reload that wakes the Probe.
	require.NoError(t, os.WriteFile(policyFile, []byte("posture: PublicOnly\nscopes: {team-a: api.team-a.svc}"), 0o600))
	awaitReason(t, kube, own, "Connected")
	awaitReason(t, kube, createProbe(t, kube, "team-b", "http://api.team-a.svc/"), "DestinationNotAllowed")
	require.Equal(t, []string{"10.96.0.7:80"}, network.Attempts())
	require.ElementsMatch(t, []string{"Connected", "DestinationNotAllowed", "InvalidDestination"}, countedReasons(t))
}

// startCluster starts a real kube-apiserver, and returns a client and a manager for it.
func startCluster(t *testing.T) (client.Client, ctrl.Manager) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Skip("KUBEBUILDER_ASSETS does not name a folder with kube-apiserver and etcd")
	}
	ctrl.SetLogger(logr.Discard())
	env := &envtest.Environment{CRDDirectoryPaths: []string{"config"}, UseExistingCluster: new(false), ControlPlaneStartTimeout: 3 * time.Minute}
	env.CRDInstallOptions.MaxTime, env.ControlPlaneStopTimeout = time.Minute, time.Minute
	t.Cleanup(func() { require.NoError(t, env.Stop()) })
	restConfig, err := env.Start()
	require.NoError(t, err)

	options := ctrl.Options{Scheme: newScheme(), Controller: config.Controller{SkipNameValidation: new(true)}}
	options.Metrics.BindAddress = "0"
	require.NoError(t, corev1.AddToScheme(options.Scheme))
	mgr, err := ctrl.NewManager(restConfig, options)
	require.NoError(t, err)
	kube, err := client.New(restConfig, client.Options{Scheme: options.Scheme})
	require.NoError(t, err)
	return kube, mgr
}

func createProbe(t *testing.T, kube client.Client, namespace, url string) *Probe {
	require.NoError(t, client.IgnoreAlreadyExists(kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
	probe := &Probe{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "probe-"}, Spec: ProbeSpec{URL: url}}
	require.NoError(t, kube.Create(t.Context(), probe))
	return probe
}

func awaitReason(t *testing.T, kube client.Client, probe *Probe, reason string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.NoError(c, kube.Get(t.Context(), client.ObjectKeyFromObject(probe), probe))
		require.Len(c, probe.Status.Conditions, 1)
		require.Equal(c, reason, probe.Status.Conditions[0].Reason)
	}, 2*time.Minute, 100*time.Millisecond)
}

func countedReasons(t *testing.T) (reasons []string) {
	families, err := metrics.Registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() == "minimal_probes_total" {
			for _, series := range family.GetMetric() {
				reasons = append(reasons, series.GetLabel()[0].GetValue())
			}
		}
	}
	return reasons
}

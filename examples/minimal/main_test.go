package main

import (
	"bytes"
	"context"
	"flag"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

// TestOperator follows docs/getting-started.md. Its network is in memory, so no Probe sends a packet.
func TestOperator(t *testing.T) {
	t.Setenv("NO_PROXY", "*")
	kube, restConfig := startCluster(t)
	policyFile := filepath.Join(t.TempDir(), "policy.yaml")
	const service, metadata = "http://api.team-a.svc/", "http://169.254.169.254/"

	var decisions bytes.Buffer
	for _, step := range [][]string{nil, {"--egress-mode=audit"}} {
		require.Empty(t, decisions.String(), "with no flag, nothing is logged")
		_, stop := startOperator(t, kube, restConfig, &decisions, step...)
		awaitReason(t, kube, createProbe(t, kube, "team-a", ProbeSpec{URL: service}), "Connected")
		awaitReason(t, kube, createProbe(t, kube, "team-b", ProbeSpec{URL: metadata}), "Connected")
		stop()
	}

	policy := learn(t, &decisions)
	require.Regexp(t, `# Not added:.*169\.254\.169\.254`, policy)
	require.NoError(t, os.WriteFile(policyFile, []byte(policy), 0o600))

	network, stop := startOperator(t, kube, restConfig, io.Discard, "--egress-policy-file", policyFile)
	defer stop()
	otherTenant := createProbe(t, kube, "team-b", ProbeSpec{URL: service})
	awaitReason(t, kube, otherTenant, "DestinationNotAllowed")
	awaitReason(t, kube, createProbe(t, kube, "team-b", ProbeSpec{URL: metadata}), "DestinationNotAllowed")
	awaitReason(t, kube, createProbe(t, kube, "team-a", ProbeSpec{URL: service, Proxy: metadata}), "DestinationNotAllowed")
	awaitReason(t, kube, createProbe(t, kube, "team-b", ProbeSpec{URL: "http://[oops"}), "InvalidDestination")
	require.Empty(t, network.Attempts())
	awaitReason(t, kube, createProbe(t, kube, "team-a", ProbeSpec{URL: service}), "Connected")
	require.Equal(t, []string{"10.96.0.7:80"}, network.Attempts())

	// A refusal is retried only after five minutes, so it is the reload that wakes the Probe.
	require.NoError(t, os.WriteFile(policyFile, []byte("posture: PublicOnly\nscopes: {team-b: api.team-a.svc}"), 0o600))
	awaitReason(t, kube, otherTenant, "Connected")
	require.ElementsMatch(t, []string{"Connected", "DestinationNotAllowed", "InvalidDestination"}, countedReasons(t))
}

// startOperator runs the operator with the given flags. stop ends it, and deletes the Probes.
func startOperator(t *testing.T, kube client.Client, restConfig *rest.Config, log io.Writer, args ...string) (_ *netutiltest.Network, stop func()) {
	var dns netutiltest.Resolver
	var network netutiltest.Network
	dns.Set("api.team-a.svc", "10.96.0.7")
	server := &http.Server{Handler: http.NotFoundHandler()}
	t.Cleanup(func() { server.Close() })
	for _, address := range []string{"10.96.0.7:80", "169.254.169.254:80"} {
		listener := network.Listen(address)
		go func() { _ = server.Serve(listener) }()
	}
	options := &egressconfig.Options{
		Dialer: netutil.Options{Resolver: &dns, Connect: network.Connect},
		Logger: slog.New(slog.NewJSONHandler(log, nil)),
	}

	flags := flag.NewFlagSet("minimal", flag.ContinueOnError)
	egressConfig := bindEgressFlags(flags)
	require.NoError(t, flags.Parse(args))
	mgrOptions := ctrl.Options{Scheme: newScheme(), Controller: config.Controller{SkipNameValidation: new(true)}}
	mgrOptions.Metrics.BindAddress = "0"
	mgr, err := ctrl.NewManager(restConfig, mgrOptions)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- run(ctx, mgr, egressConfig, options) }()
	return &network, func() {
		cancel()
		require.NoError(t, <-stopped)
		for _, namespace := range []string{"team-a", "team-b"} {
			require.NoError(t, kube.DeleteAllOf(t.Context(), &Probe{}, client.InNamespace(namespace)))
		}
	}
}

// learn runs "dialfence learn", of the version that this module requires, on a log.
func learn(t *testing.T, log io.Reader) string {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/dialfence/dialfence").Output()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), "go", "run", "./cmd/dialfence", "learn", "-")
	cmd.Dir, cmd.Stdin, cmd.Stderr = strings.TrimSpace(string(dir)), log, t.Output()
	policy, err := cmd.Output()
	require.EqualError(t, err, "exit status 1", "a destination is left for the admin to decide")
	return string(policy)
}

// startCluster starts a real kube-apiserver, and returns a client and the settings for another.
func startCluster(t *testing.T) (client.Client, *rest.Config) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Skip("KUBEBUILDER_ASSETS does not name a folder with kube-apiserver and etcd")
	}
	ctrl.SetLogger(logr.Discard())
	env := &envtest.Environment{CRDDirectoryPaths: []string{"config"}, UseExistingCluster: new(false), ControlPlaneStartTimeout: 3 * time.Minute}
	env.CRDInstallOptions.MaxTime, env.ControlPlaneStopTimeout = time.Minute, time.Minute
	t.Cleanup(func() { require.NoError(t, env.Stop()) })
	restConfig, err := env.Start()
	require.NoError(t, err)

	scheme := newScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	kube, err := client.New(restConfig, client.Options{Scheme: scheme})
	require.NoError(t, err)
	return kube, restConfig
}

func createProbe(t *testing.T, kube client.Client, namespace string, spec ProbeSpec) *Probe {
	require.NoError(t, client.IgnoreAlreadyExists(kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
	probe := &Probe{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "probe-"}, Spec: spec}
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

package admission

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/manifest"
	"github.com/dialfence/dialfence/validate"
)

// newest and oldest start, on first use, the two API servers that all tests share.
var (
	newest = shareServer("KUBEBUILDER_ASSETS")
	oldest = shareServer("DIALFENCE_OLDEST_KUBE_ASSETS")
)

// cleanups run after the last test.
var cleanups struct {
	sync.Mutex
	funcs []func() error
}

func cleanUpAtExit(f func() error) {
	cleanups.Lock()
	defer cleanups.Unlock()
	cleanups.funcs = append(cleanups.funcs, f)
}

func TestMain(m *testing.M) {
	log.SetLogger(log.Log.WithSink(log.NullLogSink{})) // not safe to call from parallel tests
	// Many tests mostly wait for a policy to take effect. The command line can still set the flag.
	// The servers inherit GOGC, with which they spend less time on collecting garbage.
	if err := errors.Join(flag.Set("test.parallel", "6"), os.Setenv("GOGC", "400")); err != nil {
		panic(err)
	}
	debug.SetGCPercent(400)
	status := m.Run()
	for _, cleanUp := range cleanups.funcs {
		if err := cleanUp(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	os.Exit(status)
}

// A server is a real kube-apiserver.
type server struct {
	client.Client
	config       *rest.Config
	minorVersion string
}

// runParallel runs a subtest beside the others.
func runParallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

// shareServer returns a function for the kube-apiserver in the folder that an environment variable names.
func shareServer(variable string) func(*testing.T) *server {
	var once sync.Once
	var s *server
	return func(t *testing.T) *server {
		t.Helper()
		assets, etcdAssets := testenv.Path(t, variable), testenv.KubeAssets(t)
		once.Do(func() { s = startServer(t, assets, etcdAssets) })
		require.NotNil(t, s, "the API server did not start")
		return s
	}
}

// startServer starts a kube-apiserver with the namespaces of the tests.
func startServer(t *testing.T, assets, etcdAssets string) *server {
	env := &envtest.Environment{
		BinaryAssetsDirectory: etcdAssets, UseExistingCluster: new(false),
		ControlPlaneStartTimeout: 3 * time.Minute, ControlPlaneStopTimeout: time.Minute,
	}
	env.ControlPlane.GetAPIServer().Path = filepath.Join(assets, "kube-apiserver")
	cleanUpAtExit(env.Stop) // first, because a failed Start can leave etcd running
	_, err := env.Start()
	require.NoError(t, err)
	version, err := discovery.NewDiscoveryClientForConfigOrDie(env.Config).ServerVersion()
	require.NoError(t, err)

	s, types := &server{config: env.Config, minorVersion: strings.Split(version.GitVersion, ".")[1]}, runtime.NewScheme()
	require.NoError(t, scheme.AddToScheme(types))
	require.NoError(t, apiextensionsv1.AddToScheme(types))
	env.Config.WarningHandler = rest.NoWarnings{}
	s.Client, err = client.New(env.Config, client.Options{Scheme: types})
	require.NoError(t, err)
	for _, name := range namespaces {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		require.NoError(t, client.IgnoreAlreadyExists(s.Create(t.Context(), namespace)))
	}
	return s
}

// install creates the objects of a manifest.
func (s *server) install(t *testing.T, data []byte) {
	t.Helper()
	for _, obj := range readObjects(t, data) {
		require.NoError(t, s.Create(t.Context(), obj))
	}
}

func readObjects(t *testing.T, data []byte) (decoded []*unstructured.Unstructured) {
	t.Helper()
	objects, err := manifest.Read(bytes.NewReader(data))
	require.NoError(t, err)
	require.NotEmpty(t, objects)
	for _, object := range objects {
		var obj unstructured.Unstructured
		require.NoError(t, object.Decode(&obj.Object))
		decoded = append(decoded, &obj)
	}
	return decoded
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waiting until %s", what)
	}
}

func (s *server) dryRun(t *testing.T, obj client.Object) error {
	return s.Create(t.Context(), obj.DeepCopyObject().(client.Object), client.DryRunAll)
}

func (s *server) installCRD(t *testing.T, kind validate.Kind, manifest []byte) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	crd := decodeCRD(t, manifest)
	require.NoError(t, s.Create(t.Context(), crd))
	eventually(t, "the CRD is served", func() bool {
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": kind.Group + "/v1", "kind": kind.Kind + "List"}}
		return s.List(t.Context(), list) == nil
	})
	return crd
}

func (s *server) installPolicy(t *testing.T, a validate.Admission) {
	t.Helper()
	for _, obj := range a.Objects {
		require.NoError(t, s.Create(t.Context(), obj.(client.Object)))
	}
}

func (s *server) awaitRefusal(t *testing.T, obj client.Object, by string) {
	t.Helper()
	eventually(t, by+" refuses "+obj.GetLabels()["rule"], func() bool {
		err := s.dryRun(t, obj)
		return apierrors.IsInvalid(err) && strings.Contains(err.Error(), by)
	})
}

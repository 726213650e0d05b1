package admission

import (
	"bytes"
	"path/filepath"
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
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/manifest"
	"github.com/dialfence/dialfence/test/interop/apiserver"
	"github.com/dialfence/dialfence/validate"
)

func TestMain(m *testing.M) {
	log.SetLogger(log.Log.WithSink(log.NullLogSink{})) // not safe to call from parallel tests
	m.Run()
}

// A server is a real kube-apiserver.
type server struct {
	client.Client
	minorVersion string

	mu       sync.Mutex
	warnings []string
}

func (s *server) HandleWarningHeader(_ int, _, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warnings = append(s.warnings, text)
}

// startServer starts the kube-apiserver in the folder assets, with the namespaces of the tests.
func startServer(t *testing.T, assets string) *server {
	env := &envtest.Environment{}
	env.ControlPlane.GetAPIServer().Path = filepath.Join(assets, "kube-apiserver")
	apiserver.Start(t, env)
	version, err := discovery.NewDiscoveryClientForConfigOrDie(env.Config).ServerVersion()
	require.NoError(t, err)

	s, types := &server{minorVersion: strings.Split(version.GitVersion, ".")[1]}, runtime.NewScheme()
	require.NoError(t, scheme.AddToScheme(types))
	require.NoError(t, apiextensionsv1.AddToScheme(types))
	env.Config.WarningHandler = s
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
	require.NoError(t, s.Create(t.Context(), a.Policy))
	require.NoError(t, s.Create(t.Context(), a.Binding))
	if a.VersionGuard != nil {
		s.installPolicy(t, *a.VersionGuard)
	}
}

func (s *server) awaitRefusal(t *testing.T, obj client.Object, by string) {
	t.Helper()
	eventually(t, by+" refuses "+obj.GetLabels()["rule"], func() bool {
		err := s.dryRun(t, obj)
		return apierrors.IsInvalid(err) && strings.Contains(err.Error(), by)
	})
}

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/kubetest"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// runMain makes the test binary act as ntn-controller, so that tests can start and kill real processes.
const runMain = "NTN_CONTROLLER_TEST_MAIN"

func TestMain(m *testing.M) {
	// The commands use the system's resolver, and no name may reach it even if the policy lets one through.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("the tests have no DNS")
	}}
	if os.Getenv(runMain) != "" {
		main()
	}
	log.SetLogger(logr.Discard())
	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		panic(err)
	}
	// No test may find the developer's own cluster.
	for name, value := range map[string]string{"KUBECONFIG": os.DevNull, "KUBERNETES_SERVICE_HOST": ""} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// A cluster is a real API server with examples/config applied.
type cluster struct {
	client.Client
	env            *envtest.Environment
	admin, account string // kubeconfig files; account is the shipped ServiceAccount
	auditLog       string // has every request for a Secret
	program        string
}

func startCluster(tb testing.TB, env *envtest.Environment) *cluster {
	dir := tb.TempDir()
	c := &cluster{env: env, auditLog: filepath.Join(dir, "audit.log"), account: filepath.Join(dir, "account"), program: os.Args[0]}
	auditPolicy := writeFile(tb, "audit.yaml", `{"apiVersion":"audit.k8s.io/v1","kind":"Policy",
		"rules":[{"level":"Metadata","users":["system:serviceaccount:ntn-system:ntn-controller"],"resources":[{"resources":["secrets"]}]}]}`)
	server := env.ControlPlane.GetAPIServer()
	server.CertDir = dir // kept over a restart
	server.Configure().Set("audit-policy-file", auditPolicy).Set("audit-log-path", c.auditLog).
		// Only published, in the Service default/kubernetes; nothing connects to it.
		Set("advertise-address", "192.0.2.1")
	kubetest.Start(tb, env)
	c.admin = writeFile(tb, "admin", string(env.KubeConfig))
	c.kubectl(tb, "apply", "--warnings-as-errors", "-k", "../config")
	c.kubectl(tb, "wait", "--for=condition=Established", "crd/ntncellconfigs.ntn.example.com", "--timeout=90s")

	token := strings.TrimSpace(c.kubectl(tb, "create", "token", "-n", "ntn-system", "ntn-controller"))
	require.NoError(tb, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: env.Config.Host, CertificateAuthorityData: env.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: "ntn-system"}},
		CurrentContext: "test",
	}, c.account))
	var err error
	c.Client, err = client.New(env.Config, client.Options{})
	require.NoError(tb, err)
	return c
}

func (c *cluster) tryKubectl(tb testing.TB, args ...string) (string, error) {
	args = append([]string{"--kubeconfig", c.admin, "--cache-dir", filepath.Join(filepath.Dir(c.admin), "cache")}, args...)
	out, err := exec.CommandContext(tb.Context(), filepath.Join(testenv.KubeAssets(tb), "kubectl"), args...).CombinedOutput()
	return string(out), err
}

func (c *cluster) kubectl(tb testing.TB, args ...string) string {
	tb.Helper()
	out, err := c.tryKubectl(tb, args...)
	require.NoError(tb, err, out)
	return out
}

// namespace returns a new namespace, which is emptied when the test ends so that no later controller pushes for it.
func (c *cluster) namespace(tb testing.TB) string {
	namespace := celltest.Namespace(tb, c)
	tb.Cleanup(func() {
		require.NoError(tb, c.DeleteAllOf(context.Background(), &v1alpha1.NTNCellConfig{}, client.InNamespace(namespace)))
	})
	return namespace
}

// expect creates cfg and waits for reason.
func (c *cluster) expect(tb testing.TB, cfg *v1alpha1.NTNCellConfig, reason string) *v1alpha1.NTNCellConfig {
	tb.Helper()
	require.NoError(tb, c.Create(tb.Context(), cfg))
	celltest.Await(tb, c, cfg, reason)
	return cfg
}

// A process is a running controller.
type process struct {
	cmd *exec.Cmd

	mu  sync.Mutex
	out bytes.Buffer
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Write(data)
}

func (p *process) log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.String()
}

func (p *process) awaitLog(tb testing.TB, text string) {
	tb.Helper()
	celltest.Eventually(tb, func(t *assert.CollectT) { require.Contains(t, p.log(), text) })
}

// run starts the controller as the shipped ServiceAccount. When the test ends,
// it must stop cleanly and must not have been refused anything.
func (c *cluster) run(tb testing.TB, args ...string) *process {
	cmd := exec.Command(c.program, args...)
	cmd.Env = append(os.Environ(), runMain+"=1", "KUBECONFIG="+c.account)
	return start(tb, cmd)
}

func start(tb testing.TB, cmd *exec.Cmd) *process {
	p := &process{cmd: cmd}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	require.NoError(tb, p.cmd.Start())
	tb.Cleanup(func() {
		if p.cmd.ProcessState == nil {
			p.stop(tb)
		}
		if tb.Failed() {
			tb.Log(p.log())
		}
	})
	return p
}

func (p *process) stop(tb testing.TB) {
	assert.NoError(tb, p.cmd.Process.Signal(syscall.SIGTERM))
	assert.NoError(tb, p.cmd.Wait())
	assert.NotContains(tb, p.log(), "is forbidden")
}

func (p *process) kill(tb testing.TB) {
	require.NoError(tb, p.cmd.Process.Kill())
	require.Error(tb, p.cmd.Wait())
}

// cli runs a command in this process.
func cli(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	code = execute(t.Context(), args, &out, &errOut)
	return code, out.String(), errOut.String()
}

func allow(list string) string { return "--" + allowFlag + "=" + list }

func writeFile(tb testing.TB, name, content string) string {
	path := filepath.Join(tb.TempDir(), name)
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func freeAddress(tb testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	defer listener.Close()
	return listener.Addr().String()
}

// awaitHTTP waits until a GET has that status, and a body with each of the texts.
func awaitHTTP(t *testing.T, url string, status int, texts ...string) {
	t.Helper()
	celltest.Eventually(t, func(c *assert.CollectT) {
		resp, err := http.Get(url)
		require.NoError(c, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		require.NoError(c, err)
		require.Equal(c, status, resp.StatusCode)
		for _, text := range texts {
			require.Contains(c, string(body), text)
		}
	})
}

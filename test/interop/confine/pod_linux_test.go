package confine

import (
	"context"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/internal/testutil/podtest"
	"github.com/dialfence/dialfence/test/interop/apiserver"
	"github.com/dialfence/dialfence/test/interop/node"
)

const namespace = "ops"

// runOperator is an operator without a guard. It fetches the url of each ConfigMap, and stores the result there.
func runOperator() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	config, err := rest.InClusterConfig()
	check(err)
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(namespace)
	watch, err := configMaps.Watch(context.Background(), metav1.ListOptions{})
	check(err)
	for event := range watch.ResultChan() {
		if object, ok := event.Object.(*corev1.ConfigMap); ok && object.Data["result"] == "" {
			object.Data["result"] = get(object.Data["url"])
			_, err := configMaps.Update(context.Background(), object, metav1.UpdateOptions{})
			check(err)
		}
	}
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
      - name: manager
        image: operator
        args: [operator]
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
`

// admit has a restricted namespace accept the pod of an injected Deployment, and returns it with its node.
func admit(t *testing.T, manifest string) (*corev1.Pod, *node.Node, kubernetes.Interface) {
	env := &envtest.Environment{}
	env.ControlPlane.GetAPIServer().Address = podtest.APIServer
	env.ControlPlane.GetAPIServer().Port = "6443"
	apiserver.Start(t, env)
	client, ctx, create := kubernetes.NewForConfigOrDie(env.Config), t.Context(), metav1.CreateOptions{FieldValidation: "Strict"}
	created := func(_ any, err error) { require.NoError(t, err) }
	meta := metav1.ObjectMeta{Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}
	created(client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, create))
	created(client.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, create))
	created(client.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Name: namespace, Namespace: namespace}},
	}, create))
	token, err := client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, namespace, &authenticationv1.TokenRequest{}, create)
	require.NoError(t, err)

	var workload appsv1.Deployment
	require.NoError(t, yaml.UnmarshalStrict([]byte(manifest), &workload))
	created(client.AppsV1().Deployments(namespace).Create(ctx, &workload, create))
	pods := client.CoreV1().Pods(namespace)
	pod, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: workload.Spec.Template.Spec}, create)
	require.NoError(t, err)
	workload.Spec.Template.Spec.InitContainers[0].SecurityContext = nil
	_, err = pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "control"}, Spec: workload.Spec.Template.Spec}, create)
	require.ErrorContains(t, err, "violates PodSecurity")

	server, err := url.Parse(env.Config.Host)
	require.NoError(t, err)
	n := &node.Node{Dir: t.TempDir(), Seccomp: bin("seccomp.json")}
	n.Env = []string{systemPath, "KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}
	n.Mounts = []node.Mount{node.Bind(filepath.Join(n.Dir, "token"), "/var/run/secrets/kubernetes.io/serviceaccount", "ro")}
	writeFile(t, filepath.Join(n.Dir, "token", "token"), token.Status.Token)
	writeFile(t, filepath.Join(n.Dir, "token", "ca.crt"), string(env.Config.CAData))
	return pod, n, client
}

func TestInjectedPod(t *testing.T) {
	requireClients(t)
	node.Require(t)
	inject := command(t, bin("dialfence"), "inject", "--image=dialfence", "--policy-configmap=egress", "--entrypoint="+bin("tests"), "-")
	inject.Stdin = strings.NewReader(deployment)
	manifest, _ := run(t, inject)
	pod, n, client := admit(t, manifest)

	var policyFile string
	for _, volume := range pod.Spec.Volumes {
		dir := filepath.Join(n.Dir, volume.Name)
		require.NoError(t, os.Mkdir(dir, 0o755))
		if volume.EmptyDir != nil {
			require.NoError(t, os.Chmod(dir, 0o777))
		} else {
			policyFile = writeFile(t, filepath.Join(dir, volume.ConfigMap.Items[0].Path), podtest.Policy)
		}
	}
	for range 2 { // a pod that restarts keeps its emptyDir
		run(t, n.Container(t, pod.Spec.InitContainers[0], node.ImageOf(node.Bind(bin("dialfence"), "/dialfence", "ro"))))
	}
	image := node.ImageOf(node.Mount{Destination: "/tmp", Type: "tmpfs", Source: "tmpfs"}) // for an init function of envtest, which the operator links
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc", bin("")} {
		if _, err := os.Stat(dir); err == nil {
			image.Mounts = append(image.Mounts, node.Bind(dir, dir, "ro"))
		}
	}

	for _, name := range clients {
		t.Run(name, func(t *testing.T) {
			requireConfined(t, name, func(args ...string) (string, string) {
				c := pod.Spec.Containers[0]
				c.Command, c.Args = c.Command[:len(c.Command)-1], slices.Concat(direct, args)
				return run(t, n.Container(t, c, image))
			})
		})
	}

	t.Run("operator", func(t *testing.T) {
		podtest.Require(t)
		operator := n.Container(t, pod.Spec.Containers[0], image)
		operator.Stderr = t.Output()
		require.NoError(t, operator.Start())
		configMaps := client.CoreV1().ConfigMaps(namespace)
		fetch := func(host string) string {
			data := map[string]string{"url": "http://" + host + ":8080/"}
			object, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "c"}, Data: data}, metav1.CreateOptions{})
			require.NoError(t, err)
			eventually(t, func() bool {
				object, err = configMaps.Get(t.Context(), object.Name, metav1.GetOptions{})
				return err != nil || object.Data["result"] != ""
			})
			require.NoError(t, err)
			return object.Data["result"]
		}
		require.Equal(t, "hello", fetch("listed.test"))
		for _, host := range append(decoys, "localhost", "secret.listed.test") {
			require.Equal(t, "failed", fetch(host), host)
		}
		require.Equal(t, []string{podtest.Listed}, podtest.Reached())
		for _, query := range podtest.Queried() {
			require.Regexp(t, `^(listed|rebound)\.test`, query)
		}

		writeFile(t, policyFile, "{posture: AllowlistOnly, scopes: {team-a: decoy.test}}")
		eventually(t, func() bool { return fetch("decoy.test") == "hello" })
		require.Equal(t, "failed", fetch("listed.test"))

		require.NoError(t, operator.Process.Signal(syscall.SIGTERM))
		require.Error(t, operator.Wait())
		require.Equal(t, 128+int(syscall.SIGTERM), operator.ProcessState.ExitCode())
	})
}

package release

import (
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/internal/testutil/podtest"
	"github.com/dialfence/dialfence/test/interop/node"
)

func unpackImage(t *testing.T) (*node.Node, node.Image) {
	podtest.Require(t, "umoci")
	node.Require(t)
	n := &node.Node{Dir: t.TempDir(), Seccomp: built(t, "seccomp.json"), Mounts: []node.Mount{node.Bind("/etc/resolv.conf", "/etc/resolv.conf", "ro")}}
	return n, node.Unpack(t, built(t, "dist/image.tar"), version)
}

func TestImageAsInitContainer(t *testing.T) {
	n, image := unpackImage(t)
	require.Equal(t, node.Image{Root: image.Root, Entrypoint: []string{"/dialfence"}, UID: 65532, GID: 65532}, image)
	roots, err := os.ReadFile(filepath.Join(image.Root, "etc/ssl/certs/ca-certificates.crt"))
	require.NoError(t, err)
	require.True(t, x509.NewCertPool().AppendCertsFromPEM(roots))

	inject := n.Container(t, corev1.Container{Args: []string{"inject", "--image=dialfence", "--policy-configmap=egress", "-"}}, image)
	inject.Stdin = strings.NewReader(`{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: curl, command: [/usr/bin/curl, -sS]}]}}`)
	var pod corev1.Pod
	require.NoError(t, yaml.UnmarshalStrict([]byte(run(t, inject)), &pod))
	for _, volume := range pod.Spec.Volumes {
		dir := filepath.Join(n.Dir, volume.Name)
		if volume.ConfigMap != nil {
			writeFile(t, filepath.Join(dir, "policy.yaml"), podtest.Policy)
			continue
		}
		require.NoError(t, os.Mkdir(dir, 0o755))
		require.NoError(t, os.Chmod(dir, 0o777))
	}
	run(t, n.Container(t, pod.Spec.InitContainers[0], image))

	podtest.Require(t, "curl")
	curlImage := node.ImageOf()
	for _, dir := range []string{"/usr", "/lib", "/lib64", "/etc/nsswitch.conf"} {
		if _, err := os.Stat(dir); err == nil {
			curlImage.Mounts = append(curlImage.Mounts, node.Bind(dir, dir, "ro"))
		}
	}
	n.Env = []string{"KUBERNETES_SERVICE_HOST=" + podtest.APIServer, "KUBERNETES_SERVICE_PORT=443"}
	curl := pod.Spec.Containers[0]
	curl.Args = []string{"http://" + podtest.Decoy + ":8080/", "http://listed.test:8080/"}
	require.Regexp(t, "^The destination is not allowed.*\nhello$", run(t, n.Container(t, curl, curlImage)))
	require.Equal(t, []string{podtest.Listed}, podtest.Reached())
}

// testImageAsProxy runs the pod that the chart installs.
func (c *cluster) testImageAsProxy(t *testing.T) {
	n, image := unpackImage(t)
	c.install(t, "running", `policy: "{posture: AllowlistOnly, scopes: {team-a: 'listed.test:8080'}}"`)
	const name = "running-dialfence-proxy"
	deployment, err := c.AppsV1().Deployments(namespace).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	pod := deployment.Spec.Template.Spec
	require.Equal(t, "ghcr.io/dialfence/dialfence:"+version, pod.Containers[0].Image)
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil {
			writeFile(t, filepath.Join(n.Dir, volume.Name, "policy.yaml"), c.policy(t, volume.ConfigMap.Name))
			continue
		}
		for key, value := range c.secret(t, volume.Secret.SecretName).Data {
			writeFile(t, filepath.Join(n.Dir, volume.Name, key), string(value))
		}
	}
	proxy := n.Container(t, pod.Containers[0], image)
	proxy.Stderr = t.Output()
	require.NoError(t, proxy.Start())
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:9090")
		return err == nil && conn.Close() == nil
	}, 2*time.Minute, 20*time.Millisecond)

	get := func(via *url.URL, target string) (int, string) {
		client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(via), DisableKeepAlives: true}}
		response, err := client.Get(target)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, string(body)
	}
	password := string(c.secret(t, name).Data["password"])
	for _, request := range []struct {
		password, host string
		want           int
	}{
		{password, "listed.test", http.StatusOK},
		{password, "decoy.test", http.StatusForbidden},
		{"wrong", "listed.test", http.StatusProxyAuthRequired},
	} {
		status, _ := get(&url.URL{Scheme: "http", User: url.UserPassword("operator", request.password), Host: "127.0.0.1:3128"}, "http://"+request.host+":8080/")
		require.Equal(t, request.want, status, request.host)
	}
	require.Equal(t, []string{podtest.Listed}, podtest.Reached())

	// The alerts use only metrics that the proxy has.
	_, metrics := get(nil, "http://127.0.0.1:9090/metrics")
	rules := run(t, helm(t, offline+monitored, "template", "--show-only=templates/monitoring.yaml"))
	used := regexp.MustCompile(`dialfence_proxy_\w+`).FindAllString(rules, -1)
	require.NotEmpty(t, used)
	for _, metric := range used {
		require.Contains(t, metrics, "# TYPE "+metric+" ")
	}

	require.NoError(t, proxy.Process.Signal(syscall.SIGTERM))
	require.NoError(t, proxy.Wait())
}

package release

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/dialfence/dialfence/internal/testutil/podtest"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/test/interop/apiserver"
)

const namespace = "ops"

// Parts of a values file.
const (
	offline   = "existingSecret: mine\napiServer: {cidrs: [192.0.2.1/32], port: 6443}\n"
	scraped   = "metrics:\n  scrapers: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]\n"
	monitored = scraped + "  alerts: true\n  labels: {release: prometheus}\n"
)

// helm returns a command on the packaged chart. The values come after a file with the required ones.
func helm(t *testing.T, values string, args ...string) *exec.Cmd {
	dir := t.TempDir()
	cmd := command(t, append(append([]string{"helm"}, args...), built(t, "dist/dialfence-proxy-"+version[1:]+".tgz"), "--namespace="+namespace,
		"--values="+writeFile(t, dir+"/required.yaml", "operator: {selector: {app: keda}}\npolicy: 'posture: PublicOnly'"),
		"--values="+writeFile(t, dir+"/values.yaml", values))...)
	cmd.Env = append(os.Environ(), "HELM_CACHE_HOME="+dir, "HELM_CONFIG_HOME="+dir, "HELM_DATA_HOME="+dir)
	return cmd
}

func TestBadValues(t *testing.T) {
	for values, want := range map[string]string{
		offline + "policy: {posture: PublicOnly}":                                "policy must be text",
		offline + "policy: null":                                                 "policy is missing or empty",
		offline + `policy: "\n"`:                                                 "policy is missing or empty",
		offline + `policy: "p\0o\0"`:                                             "save it as UTF-8",
		offline + `policy: "# a\Ndeny: b.test"`:                                  "ordinary line breaks",
		offline + "polcy: x":                                                     "polcy",
		offline + "operator: {selector: null}":                                   "set operator.selector",
		offline + "operator: {selector: {version: 1.10}}":                        "want string",
		offline + "operator: {selector: {matchLabels: {app: keda}}}":             "matchLabels",
		offline + "operator: {egress: [{ports: [{port: 22}]}]}":                  "missing property 'to'",
		offline + "operator: {egress: [{to: []}]}":                               "minItems",
		offline + "metrics: {alerts: true}":                                      "set metrics.scrapers",
		offline + "metrics: {scrapers: [{}]}":                                    "minProperties",
		offline + "metrics: {scrapers: [{namespaceSelector: {name: watchers}}]}": "'name' not allowed",
		"existingSecret: mine":                                                   "set apiServer.cidrs",
		"existingSecret: mine\napiServer: {cidrs: [192.0.2.1/32]}":               "apiServer.port",
		"apiServer: {cidrs: [192.0.2.1/32], port: 6443}":                         "set existingSecret",
	} {
		output, err := helm(t, values, "template").CombinedOutput()
		require.Error(t, err, values)
		require.Contains(t, string(output), want, values)
	}
}

type cluster struct{ kubernetes.Interface }

func TestChart(t *testing.T) {
	podtest.Require(t, "goreleaser", "helm")
	env := &envtest.Environment{}
	env.ControlPlane.GetAPIServer().Address = podtest.APIServer
	env.ControlPlane.GetAPIServer().Port = "6444"
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", podtest.APIServer)
	apiserver.Start(t, env)
	t.Setenv("KUBECONFIG", writeFile(t, filepath.Join(t.TempDir(), "kubeconfig"), string(env.KubeConfig)))
	t.Setenv("KUBECACHEDIR", t.TempDir())
	kubectl(t, "", "create", "namespace", namespace)
	kubectl(t, "", "label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
	kubectl(t, "", "wait", "--for=create", "--timeout=2m", "--namespace=default", "endpointslice/kubernetes")

	c := &cluster{kubernetes.NewForConfigOrDie(env.Config)}
	t.Run("upgrade", c.testUpgrade)
	t.Run("every value", c.testEveryValue)
	t.Run("alerts", c.testAlerts)
	t.Run("image", c.testImageAsProxy)
}

func kubectl(t *testing.T, stdin string, args ...string) string {
	cmd := command(t, append([]string{filepath.Join(testenv.KubeAssets(t), "kubectl"), "--namespace=" + namespace}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return run(t, cmd)
}

// install installs or upgrades a release, and returns what helm printed.
func (c *cluster) install(t *testing.T, release, values string, flags ...string) string {
	output, err := helm(t, values, append([]string{"upgrade", "--install", release}, flags...)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NotContains(t, string(output), "PodSecurity")
	return string(output)
}

func (c *cluster) secret(t *testing.T, name string) *corev1.Secret {
	secret, err := c.CoreV1().Secrets(namespace).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return secret
}

func (c *cluster) policy(t *testing.T, name string) string {
	configMap, err := c.CoreV1().ConfigMaps(namespace).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return configMap.Data["policy.yaml"]
}

func (c *cluster) networkPolicy(t *testing.T, name string) networkingv1.NetworkPolicySpec {
	policy, err := c.NetworkingV1().NetworkPolicies(namespace).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return policy.Spec
}

func requireRules[Rule any](t *testing.T, wantYAML string, rules ...Rule) {
	t.Helper()
	data, err := json.Marshal(rules)
	require.NoError(t, err)
	require.YAMLEq(t, wantYAML, string(data))
}

func (c *cluster) testUpgrade(t *testing.T) {
	const name = "dialfence-proxy"
	const fromOperator = "{from: [{podSelector: {matchLabels: {app: keda}}}], ports: [{protocol: TCP, port: 3128}]}"
	notes := c.install(t, name, "")
	first := c.secret(t, name)
	require.Len(t, first.Data["password"], 32)
	require.Contains(t, notes, "get pods -l app=keda\n")
	require.NotContains(t, notes, string(first.Data["password"]))
	requireRules(t, "["+fromOperator+"]", c.networkPolicy(t, name+"-ingress").Ingress...)
	egress := c.networkPolicy(t, "dialfence-operator-egress")
	require.Equal(t, map[string]string{"app": "keda"}, egress.PodSelector.MatchLabels)
	require.Len(t, egress.Egress, 3)
	requireRules(t, "[{to: [{ipBlock: {cidr: "+podtest.APIServer+"/32}}], ports: [{protocol: TCP, port: 6444}]}]", egress.Egress[2])

	// A guessed port would cut the operator off from its API server.
	for values, want := range map[string]string{
		"apiServer: {cidrs: [192.0.2.0/28]}": "[{to: [{ipBlock: {cidr: 192.0.2.0/28}}], ports: [{protocol: TCP, port: 6444}]}]",
		"apiServer: {port: 443}":             "[{to: [{ipBlock: {cidr: " + podtest.APIServer + "/32}}], ports: [{protocol: TCP, port: 443}]}]",
	} {
		c.install(t, name, values)
		requireRules(t, want, c.networkPolicy(t, "dialfence-operator-egress").Egress[2])
	}

	// Neither Helm's templates nor its YAML reader may change a byte.
	policy := "\ufeff  # {{ fail \"run\" }} \"\\ é\u200b\t\r\n---\r\nposture: AllowlistOnly\r\nunlistedPorts: [010]\r\nscopes: {no: a.test, 1e3: b.test, 007: c.test}\r\n\r\n"
	c.install(t, name, scraped, "--set-file=policy="+writeFile(t, filepath.Join(t.TempDir(), "policy.yaml"), policy))
	require.Equal(t, policy, c.policy(t, name))
	require.Equal(t, first.Data, c.secret(t, name).Data)
	requireRules(t, "["+fromOperator+`, {from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}], ports: [{protocol: TCP, port: 9090}]}]`,
		c.networkPolicy(t, name+"-ingress").Ingress...)
	require.Equal(t, "1", kubectl(t, "", "get", "deployment", name, "--output=jsonpath={.metadata.generation}"), "a new policy restarts no pod")

	// A password that the admin rotates stays too, even through a reinstall.
	kubectl(t, "", "patch", "secret", name, `--patch={"stringData": {"password": "new", "credentials": "operator:old\noperator:new"}}`)
	rotated := c.secret(t, name).Data
	c.install(t, name, "")
	require.Equal(t, rotated, c.secret(t, name).Data)
	requireRules(t, "["+fromOperator+"]", c.networkPolicy(t, name+"-ingress").Ingress...)
	run(t, command(t, "helm", "uninstall", name, "--namespace="+namespace))
	c.install(t, name, "")
	require.Equal(t, rotated, c.secret(t, name).Data)
}

func (c *cluster) testEveryValue(t *testing.T) {
	release := strings.Repeat("a", 53) // the longest that Helm allows
	c.install(t, release, `
operator: {selector: {"on": "010"}, egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24}}], ports: [{port: 22}]}]}
apiServer: {cidrs: [192.0.2.1/32, "2001:db8::1/128"], port: 443}
existingSecret: "007"
image: registry.test/dialfence:dev
imagePullSecrets: [{name: pull}]
extraArgs: [--audit]
replicas: 3
resources: {limits: {memory: 1Gi}}
nodeSelector: {egress: "true"}
tolerations: [{key: egress, operator: Exists}]`)
	name := release + "-dialfence"
	deployment, err := c.AppsV1().Deployments(namespace).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	pod := deployment.Spec.Template.Spec
	require.EqualValues(t, 3, *deployment.Spec.Replicas)
	require.Equal(t, "007", pod.Volumes[1].Secret.SecretName)
	require.Equal(t, "registry.test/dialfence:dev", pod.Containers[0].Image)
	require.Contains(t, pod.Containers[0].Args, "--audit")
	require.Equal(t, "1Gi", pod.Containers[0].Resources.Limits.Memory().String())
	require.Equal(t, []string{"pull", "true", "egress"}, []string{pod.ImagePullSecrets[0].Name, pod.NodeSelector["egress"], pod.Tolerations[0].Key})
	require.Empty(t, kubectl(t, "", "get", "secret", name, "007", "--ignore-not-found"))

	egress := c.networkPolicy(t, name+"-operator-egress")
	require.Equal(t, map[string]string{"app": "keda", "on": "010"}, egress.PodSelector.MatchLabels)
	requireRules(t, `
- {to: [{podSelector: {matchLabels: {app.kubernetes.io/name: `+name+`}}}], ports: [{protocol: TCP, port: 3128}]}
- {to: [{ipBlock: {cidr: 192.0.2.0/24}}], ports: [{protocol: TCP, port: 22}]}
- {to: [{ipBlock: {cidr: 192.0.2.1/32}}, {ipBlock: {cidr: "2001:db8::1/128"}}], ports: [{protocol: TCP, port: 443}]}`, egress.Egress...)
}

func (c *cluster) testAlerts(t *testing.T) {
	compressed, err := gzip.NewReader(bytes.NewReader(testenv.Conformance(t, "operators/prometheus-operator.crds.yaml.gz")))
	require.NoError(t, err)
	crds, err := io.ReadAll(compressed)
	require.NoError(t, err)
	for crd := range strings.SplitSeq(string(crds), "\n---\n") {
		if strings.Contains(crd, "name: podmonitors.") || strings.Contains(crd, "name: prometheusrules.") {
			kubectl(t, crd, "create", "--filename=-")
		}
	}
	kubectl(t, "", "wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")
	c.install(t, "monitored", monitored)
	require.Equal(t, "admin DialfenceProxyFileNotLoaded DialfenceProxyDroppedLogLines DialfenceProxyRefusalsRose",
		kubectl(t, "", "get", "podmonitors,prometheusrules", "--selector=release=prometheus", "--output=jsonpath={..port} {..alert}"))
}

package admission

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

const commandPolicy = `
posture: AllowlistOnly
cluster: {domain: cluster.local}
allow:
- github.com:22, github.com:443, ghcr.io:443, hooks.slack.com:443, proxy.corp.example:3128
- s3.amazonaws.com:443, sts.amazonaws.com:443, "*.blob.core.windows.net:443"
- minio.minio.svc:9000, nats.nats.svc:4222, prometheus.monitoring.svc:9090, rabbitmq.mq.svc:5672, db.data.svc:5432
- "*.kafka.svc:9092"
- 10.20.0.0/16:9092
scopes:
  team-a: [git.team-a.svc:80]
`

// An operatorKind is a kind of someone else's operator, with a spec in which %s is the value under test.
type operatorKind struct {
	apiVersion, kind, spec string
}

var (
	gitRepository = operatorKind{"source.toolkit.fluxcd.io/v1", "GitRepository", "{interval: 1m, %s}"}
	ociRepository = operatorKind{"source.toolkit.fluxcd.io/v1", "OCIRepository", "{interval: 1m, %s}"}
	bucket        = operatorKind{"source.toolkit.fluxcd.io/v1", "Bucket", "{interval: 1m, bucketName: b, %s}"}
	provider      = operatorKind{"notification.toolkit.fluxcd.io/v1beta3", "Provider", "{%s}"}
	scaledObject  = operatorKind{"keda.sh/v1alpha1", "ScaledObject", "{scaleTargetRef: {name: app}, triggers: [{type: cpu, metadata: {value: '50'}}, %s]}"}
)

func (k operatorKind) object(t *testing.T, namespace, value string) *unstructured.Unstructured {
	t.Helper()
	var obj unstructured.Unstructured
	document := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {generateName: sample-, namespace: %s}\nspec: "+k.spec, k.apiVersion, k.kind, namespace, value)
	require.NoError(t, utilyaml.Unmarshal([]byte(document), &obj.Object))
	return &obj
}

// requireVerdicts waits for the policy to refuse each of refused, and then checks that it admits each of admitted.
func (s *server) requireVerdicts(t *testing.T, kind operatorKind, admitted, refused []string) {
	t.Helper()
	s.awaitRefusal(t, kind.object(t, "team-b", refused[0]), "ValidatingAdmissionPolicy")
	for _, value := range refused {
		err := s.dryRun(t, kind.object(t, "team-b", value))
		require.ErrorContains(t, err, "denied request: spec.", value)
	}
	for _, value := range admitted {
		require.NoError(t, s.dryRun(t, kind.object(t, "team-b", value)), value)
	}
}

// A commandRunner runs `dialfence admission` in a folder that has the policy and the CRDs.
type commandRunner struct{ dir string }

// commandPath builds the command once for all tests.
var commandPath = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "dialfence")
	if err != nil {
		return "", err
	}
	cleanUpAtExit(func() error { return os.RemoveAll(dir) })
	if output, err := exec.CommandContext(context.Background(), "go", "-C", "../../..", "build", "-o", dir, "./cmd/dialfence").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return filepath.Join(dir, "dialfence"), nil
})

func newCommandRunner(t *testing.T) commandRunner {
	path, err := commandPath()
	require.NoError(t, err)
	c := commandRunner{t.TempDir()}
	require.NoError(t, os.Symlink(path, filepath.Join(c.dir, "dialfence")))
	c.write(t, "policy.yaml", commandPolicy)
	return c
}

func (c commandRunner) write(t *testing.T, name, content string) {
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600))
}

// admission returns the command's standard output.
func (c commandRunner) admission(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), filepath.Join(c.dir, "dialfence"), append([]string{"admission", "--policy", "policy.yaml"}, args...)...)
	cmd.Dir, cmd.Stderr = c.dir, &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return stdout
}

// testCommand confines Flux and KEDA with the policies that the command prints.
func (s *server) testCommand(t *testing.T) {
	var flux string
	for _, name := range []string{"source.toolkit.fluxcd.io_gitrepositories", "source.toolkit.fluxcd.io_ocirepositories", "source.toolkit.fluxcd.io_buckets", "notification.toolkit.fluxcd.io_providers"} {
		flux += "---\n" + string(testenv.Conformance(t, "crds/"+name+".yaml"))
	}
	keda := testenv.Conformance(t, "crds/keda.sh_scaledobjects.yaml")
	s.install(t, []byte(flux))
	s.install(t, keda)

	c := newCommandRunner(t)
	c.write(t, "flux.yaml", flux)
	c.write(t, "keda.yaml", string(keda))
	t.Run("Flux by default", func(t *testing.T) { s.testFluxByDefault(t, c) })
	t.Run("Flux with a fields file", func(t *testing.T) { s.testFluxWithFields(t, c) })
	t.Run("KEDA", func(t *testing.T) { s.testKEDA(t, c) })
	t.Run("versions of different shapes", func(t *testing.T) { s.testReshapedVersions(t, c) })
}

func (s *server) testFluxByDefault(t *testing.T, c commandRunner) {
	s.install(t, c.admission(t, "--crd", "flux.yaml"))
	s.requireVerdicts(t, gitRepository,
		[]string{"url: https://github.com/org/repo", "url: ssh://git@github.com/org/repo.git", "url: ssh://git@GitHub.com:22/org/repo"},
		[]string{"url: https://gitlab.com/org/repo", "url: http://github.com/org/repo", "url: ssh://git@github.com:2222/org/repo", "url: http://169.254.169.254/",
			"url: https://github.com@evil.example/", `url: 'https://evil.example\@github.com/'`, "url: http://2852039166/", "url: http://git.team-a.svc/repo"})
	require.NoError(t, s.dryRun(t, gitRepository.object(t, "team-a", "url: http://git.team-a.svc.cluster.local/repo")))

	s.requireVerdicts(t, ociRepository,
		[]string{"url: oci://ghcr.io/org/app", "url: oci://ghcr.io:443/org/app"},
		[]string{"url: oci://docker.io/org/app", "url: oci://ghcr.io:5000/org/app", "url: oci://ghcr.io.evil.example/app"})

	const sts = "endpoint: s3.amazonaws.com, provider: aws, sts: {provider: aws, endpoint: '%s'}"
	s.requireVerdicts(t, bucket,
		[]string{"endpoint: s3.amazonaws.com", "endpoint: 'minio.minio.svc.cluster.local:9000'", "endpoint: https://account.blob.core.windows.net", fmt.Sprintf(sts, "https://sts.amazonaws.com")},
		[]string{"endpoint: storage.googleapis.com", "endpoint: minio.minio.svc", "endpoint: '[::ffff:a9fe:a9fe]:80'", "endpoint: ''", fmt.Sprintf(sts, "http://10.0.0.1")})

	s.requireVerdicts(t, provider,
		[]string{"type: slack, secretRef: {name: s}", "type: slack, address: ''", "type: generic, address: 'https://hooks.slack.com/{{ .channel }}?a=${B}'",
			"type: sentry, address: 'https://key@hooks.slack.com/1', proxy: 'http://u:p@proxy.corp.example:3128'", "type: nats, address: 'nats://nats.nats.svc,nats.nats.svc:4222'"},
		[]string{"type: generic, address: https://evil.example", "type: slack, proxy: 'http://10.0.0.1:3128'", "type: generic, address: 'https://{{ .host }}/'",
			"type: nats, address: 'nats://nats.nats.svc,evil.example:4222'", "type: slack, address: my-project"})
}

func (s *server) testFluxWithFields(t *testing.T, c commandRunner) {
	c.write(t, "fields.yaml", `
fields:
- {kind: GitRepository, path: spec.url, prefixes: [https://github.com/org, ssh://github.com/org], immutable: true}
- {kind: Provider, path: spec.address, unless: {spec.type: googlepubsub}}
- {kind: Provider, path: spec.address, when: {spec.type: googlepubsub}, pattern: "[a-z][a-z0-9-]+"}
- {kind: Provider, path: spec.channel, form: url, schemes: [https], pattern: "#[a-z]+"}
- {path: spec.proxySecretRef, forbidden: true}
- {kind: [Bucket, OCIRepository], path: spec, ignore: true}
- {kind: Provider, path: spec.proxy}
`)
	for _, obj := range readObjects(t, c.admission(t, "--crd", "flux.yaml", "--fields", "fields.yaml")) {
		require.NoError(t, s.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("test"), client.ForceOwnership))
	}
	s.requireVerdicts(t, gitRepository,
		[]string{"url: https://github.com/org/repo", "url: ssh://git@github.com/org/repo"},
		[]string{"url: https://github.com/other/repo", "url: https://github.com/org/../other", "url: https://github.com/org/repo, proxySecretRef: {name: s}"})
	s.requireVerdicts(t, provider,
		[]string{"type: googlepubsub, address: my-project", "type: slack, channel: '#ops'", "type: slack, channel: https://hooks.slack.com"},
		[]string{"type: slack, proxySecretRef: {name: s}", "type: slack, address: my-project", "type: googlepubsub, address: 'evil.example:443'", "type: slack, channel: ssh://github.com"})

	requireRefusedUpdate := func(obj *unstructured.Unstructured, field, value, message string) {
		require.NoError(t, s.Create(t.Context(), obj))
		require.NoError(t, unstructured.SetNestedField(obj.Object, value, "spec", field))
		require.ErrorContains(t, s.Update(t.Context(), obj), message)
	}
	requireRefusedUpdate(gitRepository.object(t, "team-b", "url: https://github.com/org/a"), "url", "https://github.com/org/b", "spec.url: cannot be changed")
	requireRefusedUpdate(provider.object(t, "team-b", "type: googlepubsub, address: my-project"), "type", "nats", "is not a permitted destination")
}

func (s *server) testKEDA(t *testing.T, c commandRunner) {
	const keys = "spec.triggers[].metadata."
	s.install(t, c.admission(t, "--crd", "keda.yaml", "--field", keys+"serverAddress=url", "--field", keys+"bootstrapServers=brokers", "--field", keys+"host"))
	trigger := func(metadata string) string { return "{type: any, metadata: {" + metadata + "}}" }
	brokers := trigger("bootstrapServers: 'kafka-0.kafka.svc.cluster.local:9092, kafka-1.kafka.svc:9092,10.20.0.7:9092', serverAddress: 'http://prometheus.monitoring.svc:9090'")
	s.requireVerdicts(t, scaledObject,
		[]string{brokers, trigger("host: 'amqp://user:pass@rabbitmq.mq.svc/vhost'"), trigger("host: db.data.svc, port: '5432'"), trigger("host: 'db.data.svc:5432'"),
			strings.Repeat(brokers+",", 63) + brokers},
		[]string{trigger("serverAddress: 'http://169.254.169.254'"), trigger("bootstrapServers: 'kafka-0.kafka.svc:9092,evil.example:9092'"),
			trigger("bootstrapServers: 'kafka-0.kafka.svc:22'"), trigger("host: db.data.svc, port: '22'"), trigger("host: 'postgres://db.data.svc/x?host=evil.example'"),
			strings.Repeat(brokers+",", 62) + trigger("host: evil.example")})

	// An object that is too expensive to check is refused, not admitted unchecked.
	longest := trigger("bootstrapServers: '" + strings.Repeat("kafka-0.kafka.svc.cluster.local:9092,", 31) + "10.20.0.7:9092'")
	require.ErrorContains(t, s.dryRun(t, scaledObject.object(t, "team-b", strings.Repeat(longest+",", 62)+trigger("bootstrapServers: 'evil.example:9092'"))), "cost")
}

// testReshapedVersions has a field that is a string in v1, and an object in v2.
func (s *server) testReshapedVersions(t *testing.T, c commandRunner) {
	kind := kindNamed("Reshaped")
	crd := string(bareCRD(kind, ruleCase{name: "endpoint", schema: text})) +
		"  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {" +
		"endpoint: {type: object, properties: {url: " + text + "}}}}}}}}\n"
	s.install(t, []byte(crd))
	c.write(t, "reshaped.yaml", crd)
	s.install(t, c.admission(t, "--crd", "reshaped.yaml"))
	for version, spec := range map[string]string{"v1": "{endpoint: '%s'}", "v2": "{endpoint: {url: '%s'}}"} {
		s.requireVerdicts(t, operatorKind{kind.Group + "/" + version, kind.Kind, spec}, []string{"https://github.com"}, []string{"https://evil.example"})
	}
}

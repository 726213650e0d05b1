package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/manifest"
)

func runInject(t *testing.T, input string, args ...string) result {
	t.Helper()
	return runCommand(t, input, append([]string{"inject", "--image=dialfence:1", "--policy-configmap=egress"}, args...)...)
}

func podManifest(spec string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: " + spec + "}"
}

func injectedPod(t *testing.T, input string, args ...string) (corev1.PodSpec, string) {
	t.Helper()
	r := runInject(t, input, args...)
	require.Equal(t, exitOK, r.status, r.stderr)
	var pod corev1.Pod
	require.NoError(t, yaml.UnmarshalStrict([]byte(r.stdout), &pod))
	return pod.Spec, r.stdout
}

func wrappedProgram(t *testing.T, c corev1.Container) []string {
	t.Helper()
	require.Equal(t, []string{injectedBinary, "exec"}, c.Command[:2])
	return c.Command[slices.Index(c.Command, "--")+1:]
}

func TestInjectWrapsEveryKindOfWorkload(t *testing.T) {
	const template = "{template: {spec: {futureField: 9007199254740993, containers: [{name: c, command: [run]}]}}}"
	input := podManifest("{containers: [{name: c, command: [run]}]}") + "\n---\n{apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: " + template + "}}}"
	for _, kind := range []string{"v1, kind: ReplicationController", "apps/v1, kind: Deployment", "apps/v1, kind: StatefulSet", "apps/v1, kind: DaemonSet", "apps/v1, kind: ReplicaSet", "batch/v1, kind: Job"} {
		input += "\n---\n{apiVersion: " + kind + ", spec: " + template + "}"
	}
	r := runInject(t, input, "-")
	require.Empty(t, r.stderr)
	require.Equal(t, 8, strings.Count(r.stdout, "- exec\n"))
	require.Equal(t, 7, strings.Count(r.stdout, "futureField: 9007199254740993\n"))
	require.Equal(t, r, runInject(t, r.stdout), "it is idempotent, and reads standard input by default")
}

func TestInjectKeepsWhatThePodHas(t *testing.T) {
	input := podManifest(`{securityContext: {runAsUser: 0}, volumes: [{name: data}], initContainers: [{name: setup, command: [setup]}],
  containers: [{name: a, command: [run, --, $(X)], args: [-v], volumeMounts: [{name: data, mountPath: /data}]}, {name: b, image: b}]}`)
	pod, output := injectedPod(t, input, "--audit", "--entrypoint=/b", "--entrypoint=a,b $(X)")
	require.Equal(t, []string{"run", "--", "$(X)"}, wrappedProgram(t, pod.Containers[0]))
	require.Equal(t, []string{"-v"}, pod.Containers[0].Args)
	require.Subset(t, pod.Containers[0].Command, []string{"--audit", "--reload", "--all-scopes", "--api-server"})
	require.Equal(t, []string{"/b", "a,b $$(X)"}, wrappedProgram(t, pod.Containers[1]))
	require.Equal(t, []string{"setup"}, pod.InitContainers[1].Command)
	require.NotZero(t, *pod.InitContainers[0].SecurityContext.RunAsUser)
	require.Len(t, pod.Volumes, 3)
	require.Len(t, pod.Containers[0].VolumeMounts, 3)

	enforcing, _ := injectedPod(t, output, "--image=dialfence:2")
	require.NotContains(t, enforcing.Containers[0].Command, "--audit")
	require.Equal(t, "dialfence:2", enforcing.InitContainers[0].Image)
	require.Equal(t, []string{"/b", "a,b $$(X)"}, wrappedProgram(t, enforcing.Containers[1]))

	pod, _ = injectedPod(t, input, "--container=setup")
	require.Equal(t, []string{"setup"}, wrappedProgram(t, pod.InitContainers[1]))
	require.Equal(t, "run", pod.Containers[0].Command[0])
}

func TestInjectLeavesNoContainerOutSilently(t *testing.T) {
	input := podManifest(`{initContainers: [{name: setup, command: [x]}, {name: sidecar, restartPolicy: Always, command: [x]}],
  containers: [{name: a, command: [x]}, {name: b, command: [x]}]}`)
	with := func(pod corev1.PodSpec, arg string) (names []string) {
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			if slices.Contains(c.Command, arg) {
				names = append(names, c.Name)
			}
		}
		return names
	}
	pod, _ := injectedPod(t, input, "--upstream-proxy-mode=InsecureSendName")
	require.Equal(t, []string{"sidecar", "a", "b"}, with(pod, "--upstream-proxy-mode=InsecureSendName"))

	pod, audited := injectedPod(t, input, "--audit", "--container=setup", "--container=b")
	require.Equal(t, []string{"setup", "b"}, with(pod, "--audit"))
	pod, _ = injectedPod(t, audited)
	require.Equal(t, []string{"setup", "sidecar", "a", "b"}, with(pod, "exec"))
	require.Empty(t, with(pod, "--audit"))

	runInject(t, input, "--container=typo", "--container=a").requireBadInput(t, `no workload has a container named "typo"`)
}

func TestInjectPassesOtherObjectsThrough(t *testing.T) {
	const input = "\ufeffapiVersion: v1\r\nkind: ConfigMap\r\ndata: {a: 'yes', b: '010', c: \"x\\n y \\n\", d: '1e3', e: '2024-01-01', '1': '~', f: '='}\r\n" +
		"---\r\n# empty\r\n---\r\n{apiVersion: example.com/v1, kind: Deployment, spec: {template: {spec: {containers: [{name: c}]}}, mode: 0644, ratio: 0.5}}\r\n"
	decode := func(text string) (contents []jsonObject) {
		objects, err := manifest.Read(strings.NewReader(text))
		require.NoError(t, err)
		contents = make([]jsonObject, len(objects))
		for i, object := range objects {
			require.NoError(t, object.Decode(&contents[i]))
		}
		return contents
	}
	r := runInject(t, input)
	require.Equal(t, exitOK, r.status)
	require.Len(t, decode(r.stdout), 2)
	require.Equal(t, decode(input), decode(r.stdout))
	require.Contains(t, r.stderr, "so it is not confined")
	require.Contains(t, r.stderr, "has no workload")
}

func TestInjectRefusesWhatItCannotConfine(t *testing.T) {
	good := podManifest("{containers: [{name: c, command: [run]}]}")
	for spec, want := range map[string]string{
		"{containers: [{name: c, image: op}]}":                           `line 3: Pod "p": container "c": it has no command; give the entrypoint of its image op with --entrypoint`,
		"{containers: [{name: c, command: run}]}":                        "command is not a list",
		"{containers: [c]}":                                              "containers is not a list of objects",
		"{containers: [{name: c, command: [run]}], volumes: {a: b}}":     "volumes is not a list of objects",
		"{containers: [{name: c, command: [run]}], os: {name: windows}}": "Windows",
		"null": "spec has no containers",
	} {
		runInject(t, good+"\n---\n"+podManifest(spec)).requireBadInput(t, want)
	}
	runInject(t, podManifest("{containers: [{name: a, image: a}, {name: b, image: b}]}"), "--entrypoint=/a").requireBadInput(t, "both a and b")
	runInject(t, good, "--container=typo").requireBadInput(t, `no workload has a container named "typo"`)
	runInject(t, good, "--policy-configmap=Egress Policy").requireBadInput(t, "not the name of a ConfigMap")
	runInject(t, good, "--image=").requireBadInput(t, "--image")
}

func TestInjectInstallsTheProgram(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dialfence")
	require.Equal(t, result{}, runCommand(t, "", "inject", "--install", path))
	self, err := os.Stat(os.Args[0])
	require.NoError(t, err)
	copied, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, self.Size(), copied.Size())
}

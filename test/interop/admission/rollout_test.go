package admission

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/manifest"
)

// TestRollout switches admission on for four real operators, as docs/rollout.md says.
func TestRollout(t *testing.T) {
	var crdFile bytes.Buffer
	var examples []*unstructured.Unstructured
	for _, operator := range []string{"argo-cd", "external-secrets", "grafana-operator", "prometheus-operator"} {
		compressed, err := gzip.NewReader(bytes.NewReader(testenv.Conformance(t, "operators/"+operator+".crds.yaml.gz")))
		require.NoError(t, err)
		crdFile.WriteString("\n---\n")
		_, err = io.Copy(&crdFile, compressed)
		require.NoError(t, err)
		examples = append(examples, readObjects(t, testenv.Conformance(t, "operators/"+operator+".objects.json"))...)
	}
	require.Len(t, examples, 517)
	s, c := newest(t), newCommandRunner(t)
	c.write(t, "crds.yaml", crdFile.String())
	c.write(t, "policy.yaml", string(c.onObjects(t, examples, "learn")))
	probes := probesOf(t, crdFile.Bytes())
	require.Greater(t, len(probes), 300)

	// A probe has only the field under test, so the schemas must not demand more.
	for _, crd := range readObjects(t, crdFile.Bytes()) {
		dropConstraints(crd.Object)
		require.NoError(t, s.Create(t.Context(), crd))
	}
	s.install(t, c.admission(t, "--crd", "crds.yaml"))

	var probeObjects []*unstructured.Unstructured
	for i, p := range probes {
		if i == 0 || p.object.GetKind() != probes[i-1].object.GetKind() {
			s.awaitRefusal(t, p.object, "ValidatingAdmissionPolicy")
		}
		err := s.dryRun(t, p.object)
		require.ErrorContains(t, err, "denied request: "+p.path, p.object.GetKind())
		require.ErrorContains(t, err, "unlisted.example:", "%s %s", p.object.GetKind(), p.path)
		probeObjects = append(probeObjects, p.object)
	}
	require.Len(t, c.refusedByScan(t, probeObjects), len(probes))

	require.NoError(t, client.IgnoreAlreadyExists(s.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team-c"}})))
	var refused []string
	for _, example := range examples {
		err := s.Create(t.Context(), example.DeepCopy(), client.DryRunAll, client.FieldValidation("Ignore"))
		if err == nil {
			continue
		}
		require.ErrorContains(t, err, "ValidatingAdmissionPolicy", example.GetName())
		refused = append(refused, example.GetName())
		// The message names the field, whose value must be the reason.
		_, message, _ := strings.Cut(err.Error(), "denied request: ")
		path, _, _ := strings.Cut(message, " ")
		require.Regexp(t, `<.*>|\$\{|\{\{|localhost|127\.0\.0\.1`, valueAt(example.Object, strings.TrimSuffix(path, ":")), "%s: %v", example.GetName(), err)
	}
	t.Logf("%d probes; %d examples are refused: %v", len(probes), len(refused), refused)
	require.LessOrEqual(t, len(refused), 10)
	require.ElementsMatch(t, refused, c.refusedByScan(t, examples))
	require.ElementsMatch(t, refused, c.refusedByScan(t, examples, "crds.yaml"))
}

// onObjects returns the output of a command that reads objects. A finding is no error.
func (c commandRunner) onObjects(t *testing.T, objects []*unstructured.Unstructured, args ...string) []byte {
	t.Helper()
	input, err := json.Marshal(objects)
	require.NoError(t, err)
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), filepath.Join(c.dir, "dialfence"), append(args, "-")...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = c.dir, bytes.NewReader(input), &stderr
	stdout, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		require.NoError(t, err, stderr.String())
	}
	return stdout
}

// refusedByScan returns the names of the objects that have a refused destination.
func (c commandRunner) refusedByScan(t *testing.T, objects []*unstructured.Unstructured, files ...string) (names []string) {
	t.Helper()
	var result struct {
		Destinations []struct {
			Name    string
			Allowed bool
		}
	}
	require.NoError(t, json.Unmarshal(c.onObjects(t, objects, append([]string{"scan", "-o", "json", "--policy", "policy.yaml"}, files...)...), &result))
	for _, d := range result.Destinations {
		if !d.Allowed {
			names = append(names, d.Name)
		}
	}
	return slices.Compact(names)
}

// A probe is an object with an unlisted host in one guarded field.
type probe struct {
	object *unstructured.Unstructured
	path   string
}

func probesOf(t *testing.T, crdFile []byte) (probes []probe) {
	objects, err := manifest.Read(bytes.NewReader(crdFile))
	require.NoError(t, err)
	crds, err := admission.ReadCRDs(objects)
	require.NoError(t, err)
	checker, err := admission.NewChecker(crds, nil, nil)
	require.NoError(t, err)
	require.Empty(t, checker.Unguarded(), "the profiles know every field")
	for _, crd := range crds {
		for _, f := range crd.Profile() {
			if f.Ignore || f.Forbidden || f.Pattern != "" && f.Form == "" {
				continue // not a destination
			}
			object := withValue(nil, mustParsePath(t, f.Path), "https://unlisted.example/x")
			for path, values := range f.When {
				object = withValue(object, mustParsePath(t, path), values[0])
			}
			for path, values := range f.Unless {
				if slices.Contains(values, "") {
					object = withValue(object, mustParsePath(t, path), "set")
				}
			}
			p := probe{&unstructured.Unstructured{Object: object.(map[string]any)}, strings.ReplaceAll(f.Path, "[]", "[0]")}
			p.object.SetAPIVersion(f.Group + "/" + crd.Audit().Versions[0])
			p.object.SetKind(f.Kind)
			p.object.SetNamespace("team-a")
			p.object.SetName(fmt.Sprint("probe-", len(probes)))
			probes = append(probes, p)
		}
	}
	return probes
}

func mustParsePath(t *testing.T, s string) fieldpath.Path {
	path, err := fieldpath.Parse(s)
	require.NoError(t, err)
	return path
}

// withValue returns in with value at path. Each list on the way has one item.
func withValue(in any, path fieldpath.Path, value string) any {
	if len(path) == 0 {
		return value
	}
	if path[0] == fieldpath.EachItem {
		items, _ := in.([]any)
		return []any{withValue(append(items, nil)[0], path[1:], value)}
	}
	fields, ok := in.(map[string]any)
	if !ok {
		fields = map[string]any{}
	}
	fields[path[0]] = withValue(fields[path[0]], path[1:], value)
	return fields
}

// valueAt returns the value at a path such as spec.items[2].url.
func valueAt(value any, path string) any {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		var index int
		if _, err := fmt.Sscan(step, &index); err == nil {
			value = value.([]any)[index]
		} else {
			value = value.(map[string]any)[step]
		}
	}
	return value
}

// dropConstraints leaves the schemas of a CRD their shapes and their defaults.
func dropConstraints(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			dropConstraints(item)
		}
	case map[string]any:
		if _, isSchema := v["type"].(string); isSchema {
			for _, keyword := range []string{"required", "pattern", "oneOf", "minProperties", "x-kubernetes-validations", "x-kubernetes-list-type", "x-kubernetes-list-map-keys"} {
				delete(v, keyword)
			}
		}
		for key, child := range v {
			if key != "default" {
				dropConstraints(child)
			}
		}
	}
}

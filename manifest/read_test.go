package manifest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	kjson "sigs.k8s.io/json"
	kyaml "sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/manifest"
)

func readOne(t *testing.T, content string) manifest.Object {
	t.Helper()
	objects, err := manifest.Read(strings.NewReader(content))
	require.NoError(t, err)
	require.Len(t, objects, 1)
	return objects[0]
}

func TestReadFindsEveryObject(t *testing.T) {
	const a, b = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}`, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b"}}`
	for name, content := range map[string]string{
		"documents":           "---\n# none\n---\n" + a + "\n---\n" + b + "\n...\n",
		"a JSON stream":       a + "\n\t" + b,
		"a JSON array":        "[" + a + ",\n" + b + "]",
		"a List":              "kind: List\nitems:\n- " + a + "\n- " + b,
		"a typed List":        "apiVersion: v1\nkind: PodList\nitems: [{metadata: {name: a}}, {metadata: {name: b}}]",
		"a merge":             "- &a " + a + "\n- {<<: *a, metadata: {name: b}}",
		"joined by cat":       "\ufeff" + a + "\n\ufeff---\n" + b,
		"UTF-16":              "\xff\xfe" + strings.Join(strings.Split(a+"\r\n---\r\n"+b, ""), "\x00") + "\x00",
		"a List without more": a + "\n---\nkind: List\nitems:\n---\n" + b,
	} {
		objects, err := manifest.Read(strings.NewReader(content))
		require.NoError(t, err, name)
		var got []string
		for _, o := range objects {
			var decoded struct {
				Kind string `json:"kind"`
			}
			require.NoError(t, o.Decode(&decoded), name)
			got = append(got, o.APIVersion+" "+decoded.Kind+" "+o.Name)
		}
		require.Equal(t, []string{"v1 Pod a", "v1 Pod b"}, got, name)
	}
}

func TestReadNamesTheCause(t *testing.T) {
	for want, content := range map[string]string{
		"yaml: line 3":                        "a: b\n---\na: [\n",
		"json: line 3":                        "{\n\"a\": 1\n\"b\": 2}",
		"line 1 has a Markdown fence":         "```yaml\na: b\n```",
		"line 2 has a tab":                    "a:\n\tb: c",
		"expected a Kubernetes object":        "hello",
		"save it as UTF-8":                    "a: caf\xe9",
		`line 2: "kind" is already defined`:   "kind: Ingress\nkind: Service\n",
		"give its kind and its items once":    "kind: List\nitems: []\nitems: []\n",
		"line 1: a \"List\" must give its ki": "&a {kind: List, items: [*a]}",
	} {
		_, err := manifest.Read(strings.NewReader(content))
		require.ErrorContains(t, err, want)
	}
	_, err := manifest.Read(io.MultiReader(strings.NewReader("a: b"), endless{}))
	require.ErrorContains(t, err, "larger than 64 MiB")
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestDecodeAgreesWithKubectl(t *testing.T) {
	const content = "a: [yes, Off, 'no', n, nO, 2027-01-01, 0x10, 010, 1.5, 1e3, ~, '', !!str 1, !!binary aGk=]\n1: &x {b: 1, c: 2}\nd: {<<: *x, c: 3}\n"
	data, err := kyaml.YAMLToJSON([]byte(content))
	require.NoError(t, err)
	var got, want map[string]any
	require.NoError(t, kjson.UnmarshalCaseSensitivePreserveInts(data, &want))
	require.NoError(t, readOne(t, content).Decode(&got))
	require.Empty(t, cmp.Diff(want, got))
}

func TestJSONStringsSurvive(t *testing.T) {
	var got map[string]string
	require.NoError(t, readOne(t, `{"a": "\ud83d\ude00 \/ \\u0041 \" `+"\u0085\u2028\x7f"+`", "<<":"yes"}`).Decode(&got))
	require.Equal(t, map[string]string{"a": "😀 / \\u0041 \" \u0085\u2028\x7f", "<<": "yes"}, got)
}

func TestDecodeErrorsHaveLines(t *testing.T) {
	var v struct {
		Spec struct {
			Port int `json:"port"`
		} `json:"spec"`
	}
	require.ErrorContains(t, readOne(t, "spec:\n  port: http").Decode(&v), "line 2: spec.port: expected int, but found string")
	require.NoError(t, readOne(t, "spec:\n  Port: 1").Decode(&v))
	require.EqualError(t, readOne(t, "spec:\n  Port: 1").DecodeStrict(&v), `line 2: unknown field "spec.Port"`)

	var duplicates *manifest.DuplicateKeysError
	require.ErrorAs(t, readOne(t, "spec:\n  port: 1\n  port: 2\nl:\n- {a: 1, a: 2}").Decode(&v), &duplicates)
	require.Equal(t, []manifest.DuplicateKey{{"spec.port", 3, 2}, {"l[0].a", 5, 5}}, duplicates.Keys)
	require.Equal(t, 2, v.Spec.Port)
}

func TestAliasesAreLimited(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, content := range []string{bomb, "a: &a [*a]", "a: &a {b: {<<: *a}}"} {
		require.ErrorContains(t, readOne(t, content).Decode(new(struct{})), "aliases expand")
	}
}

func TestLine(t *testing.T) {
	o := readOne(t, "# one\nspec:\n  list:\n  - a: 1\n  - b: 2\n    example.com/c: 3\n")
	for path, want := range map[string]int{
		"": 2, "missing": 2, "spec.list": 3, "spec.list[1]": 5, "spec.list[7].a": 3,
		"spec.list[1][example.com/c]": 6, "spec.list[1].example.com/c": 6,
	} {
		require.Equal(t, want, o.Line(path), path)
	}
	objects, err := manifest.Read(strings.NewReader("{}\n\n{\n\"a\": 1}"))
	require.NoError(t, err)
	require.Equal(t, 4, objects[1].Line("a"))
}

func TestStrings(t *testing.T) {
	got, err := readOne(t, "data: {a: 511, b: yes, c: 010, d: }").Strings("data")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"a": "511", "b": "yes", "c": "010", "d": ""}, got)

	for want, content := range map[string]string{
		`line 3: data: the value of "a" must be text`: "data:\n  a:\n  - b",
		"expected keys with values":                   "data: [a]",
		"already defined":                             "data: {a: b}\ndata:\n",
	} {
		_, err := readOne(t, content).Strings("data")
		require.ErrorContains(t, err, want)
	}
}

// Memory stands in for time, which a test must not measure.
func TestCostIsLinearInDepth(t *testing.T) {
	allocated := func(depth int) int64 {
		content := strings.Repeat("{a: 1, a: ", depth) + "1" + strings.Repeat("}", depth)
		return bytesAllocated(func() { require.Error(t, readOne(t, content).Decode(new(struct{}))) })
	}
	require.Less(t, allocated(5000), 20*allocated(500))
}

func TestDenseFilesAreRefusedBeforeParsing(t *testing.T) {
	for _, c := range []struct{ start, unit, end string }{
		{"[", "a,", "a]"}, {"a: {", "a,", "a}"}, {`{"a": [`, "1,", "1]}"}, {"[", "{},", "{}]"}, {"[", "[[[[]]]],", "a]"},
		{"", "- a\n", ""}, {"", "-\r", ""}, {"", "- - - - a\n", ""}, {"", "? \n", ""}, {"", "a:\n", ""}, {"", "---\n", ""},
	} {
		content := c.start + strings.Repeat(c.unit, 8<<20/len(c.unit)) + c.end
		allocated := bytesAllocated(func() {
			_, err := manifest.Read(strings.NewReader(content))
			require.ErrorContains(t, err, "far more than Kubernetes objects have", "%q", c.unit)
		})
		require.Less(t, allocated, int64(100<<20), "%q", c.unit)
	}

	const compact = `{"kind":"A","metadata":{"managedFields":[{"fieldsV1":{"f:spec":{".":{},"f:url":{}}}}],"name":"a"}},`
	objects, err := manifest.Read(strings.NewReader("[" + strings.Repeat(compact, 30_000) + "null]"))
	require.NoError(t, err)
	require.Len(t, objects, 30_000)
}

func FuzzJSONAgreesWithEncodingJSON(f *testing.F) {
	f.Add(`{"a": [1, -2.5e+3, true, false, null, "\\", "\"", {}, [[]]],` + "\r\n\t" + `"": {"no": "no"}}`)
	f.Fuzz(func(t *testing.T, content string) {
		var got, want map[string]any
		objects, err := manifest.Read(strings.NewReader(`{"v": ` + content + "}"))
		if json.Unmarshal([]byte(`{"v": `+content+"}"), &want) != nil || err != nil || objects[0].Decode(&got) != nil {
			return
		}
		data, err := json.Marshal(got)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &got))
		require.Equal(t, want, got)
	})
}

func FuzzRead(f *testing.F) {
	f.Add("kind: List\nitems:\n- &a {kind: A, <<: [*a], b: [1, .nan]}\n- *a\n")
	f.Add(`{"a": "\ud83d\ude00"} [{"kind": 1}]`)
	f.Fuzz(func(t *testing.T, content string) {
		objects, _ := manifest.Read(strings.NewReader(content))
		for _, o := range objects {
			var fields map[string]any
			if o.Decode(&fields) == nil {
				require.NotNil(t, fields)
			}
			require.Positive(t, o.Line("b[0]"))
		}
	})
}

func bytesAllocated(f func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

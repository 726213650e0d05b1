package admission

// These tests are of the policies that package admission writes.

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/manifest"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/validate"
)

var sinkPolicy = netutil.Policy{
	Posture: netutil.AllowlistOnly(),
	Allow:   allowlist.MustParse("good.example:443 good.example:22 good.example:5432 *.pool.example:9100 [fd00::1]:443"),
	Scopes:  map[string]allowlist.List{"team-a": allowlist.MustParse("team.example")},
}

// sinkCRD has destinations in every kind of place.
func sinkCRD(kind validate.Kind) []byte {
	const db = `{type: object, properties: {type: ` + text + `, host: ` + text + `, port: ` + intOrString + `, targets: ` + texts + `}}`
	return bareCRD(kind,
		ruleCase{name: "url", schema: text}, ruleCase{name: "copy", schema: text}, ruleCase{name: "strict", schema: text},
		ruleCase{name: "repo", schema: text}, ruleCase{name: "project", schema: text}, ruleCase{name: "secret", schema: text},
		ruleCase{name: "brokers", schema: text}, ruleCase{name: "dbs", schema: `{type: array, items: ` + db + `}`},
		ruleCase{name: "pools", schema: `{type: object, additionalProperties: ` + db + `}`},
		ruleCase{name: "settings", schema: textMap}, ruleCase{name: "free", schema: freeForm})
}

const sinkFields = `
fields:
- path: [spec.url, spec.copy, "spec.dbs[].targets", "spec.pools{}.targets", spec.settings.host, spec.free.inner.url, "spec.free.list[].url"]
- {path: spec.strict, form: url, schemes: [https]}
- {path: spec.brokers, form: brokers}
- {path: spec.repo, prefixes: "https://good.example/org"}
- {path: "spec.dbs[].host", unless: {"spec.dbs[].type": local}}
- {path: "spec.dbs[].host", when: {"spec.dbs[].type": local}, pattern: "[a-z]+"}
- {path: "spec.pools{}.host", port: 5432, unless: {spec.project: "off"}}
- {path: spec.project, form: url-or-host, pattern: "[a-z]+"}
- {path: spec.secret, forbidden: true}
`

func sinkAdmission(t *testing.T, kind validate.Kind, opts admission.Options) (validate.Admission, *admission.Checker) {
	t.Helper()
	objects, err := manifest.Read(bytes.NewReader(sinkCRD(kind)))
	require.NoError(t, err)
	crds, err := admission.ReadCRDs(objects)
	require.NoError(t, err)
	opts.Fields, err = admission.ParseFields([]byte(sinkFields))
	require.NoError(t, err)
	result, err := admission.Generate(crds, sinkPolicy, &opts)
	require.NoError(t, err)
	checker, err := admission.NewChecker(crds, &sinkPolicy, &opts)
	require.NoError(t, err)
	return result.Policies[0], checker
}

func sinkSpecs() generator {
	good := constant("good.example", "https://u:p@good.example/org/a", "git@good.example:org/a.git", "good.example/org/app", "a.pool.example:9100, b.pool.example:9100", "[fd00::1]")
	bad := constant("", "off", "team.example", "evil.example", "[fd00::2]:80", "good.example,evil.example:1", "https://good.example/other", "a b", "good.example:5000/app")
	value := either(good, good, good, good, good, bad)
	db := objectOf(2, map[string]generator{
		"type": constant("local", "remote"), "host": value, "port": constant(int64(443), "5432", "", int64(1), "x"), "targets": listOf(2, value),
	})
	anything := either(value, constant(nil, int64(1), []any{"evil.example"}, map[string]any{}))
	holder := either(mapOf(2, constant("url", "url", "url", "other", "URL"), either(value, value, anything)), anything)
	fields := map[string]generator{
		"url": value, "copy": value, "strict": value, "repo": value, "project": value, "secret": constant("", "s"),
		"dbs": listOf(4, db), "pools": mapOf(3, constant("a", "b\n'"), db),
		"settings": mapOf(3, constant("host", "host", "other", "Host", "port"), value),
		"free":     objectOf(3, map[string]generator{"inner": holder, "list": either(listOf(3, holder), holder)}),
	}
	names := []string{"url", "copy", "strict", "repo", "project", "secret", "dbs", "dbs", "pools", "settings", "free", "free"}
	return func(r *rand.Rand) any {
		spec := map[string]any{}
		for range 2 {
			name := pick(r, names...)
			spec[name] = fields[name](r)
		}
		return spec
	}
}

func TestTheCheckerAgreesWithThePolicy(t *testing.T) {
	t.Parallel()
	kind := kindNamed("Sink")
	a, checker := sinkAdmission(t, kind, admission.Options{MaxItems: 3})
	policy, r := compilePolicy(t, a.Policy), seeded("sinks")
	reasons := map[string]int{}
	for _, spec := range distinct(r, sinkSpecs(), 1000) {
		obj := object(kind, pick(r, namespaces...), "url", nil)
		obj.Object["spec"] = spec
		refused := slices.DeleteFunc(checker.Check(obj.Object), func(v admission.Value) bool { return v.Reason == "" })
		err := policy(obj, nil)
		if len(refused) == 0 {
			require.NoError(t, err, show(spec))
			reasons[""]++
			continue
		}
		require.Error(t, err, "%s: %v", show(spec), refused)
		reasons[refused[0].Reason]++
		for message := range strings.SplitSeq(err.Error(), "\n") {
			isSame := func(v admission.Value) bool {
				cause, _, _ := strings.Cut(v.Message, ": ")
				return strings.HasPrefix(message, v.Path+": "+cause)
			}
			if !strings.HasPrefix(message, "a field that") { // a call without the messages
				require.True(t, slices.ContainsFunc(refused, isSame), "%s: %q is not in %v", show(spec), message, refused)
			}
		}

		// Nothing that was stored is refused again, also if another field changes.
		changed := obj.DeepCopy()
		changed.Object["spec"].(map[string]any)["other"] = "x"
		require.NoError(t, policy(changed, obj), show(spec))
	}
	for _, reason := range []string{"", "name_not_listed", "bad_form", "not_under_prefix", "no_match", "forbidden", "ambiguous_key", "not_an_object", "too_many_items"} {
		require.Positive(t, reasons[reason], reason)
	}
}

// testSinks has objects that were stored before the policy.
func (s *server) testSinks(t *testing.T) {
	kind := kindNamed("Sink")
	s.installCRD(t, kind, sinkCRD(kind))
	sink := operatorKind{kind.Group + "/v1", kind.Kind, "{%s}"}
	targets := func(n int) string {
		names := make([]string, n)
		for i := range names {
			names[i] = fmt.Sprintf("'node-%d.pool.example:9100'", i)
		}
		return strings.Join(names, ", ")
	}
	const evil, bare = "'https://evil.example/a'", "good.example, port: 5432"
	updates := []struct{ old, spec, refusal string }{
		{"url: " + evil, "url: " + evil + ", copy: " + evil, ""},
		{"url: " + evil, "strict: " + evil + ", dbs: [{}, {targets: [" + evil + "]}]", ""},
		{"url: 'a b'", "copy: 'a b'", ""},
		{"dbs: [{targets: [" + targets(600) + "]}]", "dbs: [{targets: [good.example, " + targets(600) + "]}]", ""},
		{"url: " + evil, "url: 'https://me@EVIL.example:443/b', brokers: 'evil.example:443'", ""},
		{"brokers: 'a.example:1,b.example:1'", "brokers: 'b.example:1,good.example:443,a.example:1'", ""},
		{"pools: {a: {host: evil.example, port: 25}}", "url: 'evil.example:25'", ""},
		{"dbs: [{targets: [" + targets(600) + ", " + evil + "]}]", "url: evil.example", ""},
		{"url: " + evil, "url: 'http://evil.example/a'", "spec.url: evil.example:80 is not a permitted destination"},
		{"url: " + evil, "url: 'https://vil.example/a'", "vil.example:443 is not"},
		{"url: 'https://evil.example@good.example'", "url: " + evil, "evil.example:443 is not"},
		{"url: " + evil, "repo: " + evil, "under no listed prefix"},
		{"url: 'http://evil.example'", "strict: 'http://evil.example'", "the form of the value"},
		{"dbs: [{host: " + bare + "}]", "dbs: [{host: good.example, port: 25}]", "spec.dbs[0].host: good.example:25 is not"},
		{"dbs: [{host: evil, type: local}]", "dbs: [{host: evil}]", "evil:443 is not"},
		{"url: team.example", "pools: {a: {host: team.example}}", "team.example:5432 is not"},
		{"strict: 'https://good.example/?a=1,evil.example:1'", "brokers: 'https://good.example/?a=1,evil.example:1'", "spec.brokers: "},
		{"free: {inner: {URL: good.example}}", "free: {inner: {URL: evil.example}}", "differs only in case"},
		{"project: evil", "project: evil, url: evil", "evil:443 is not"},
		{"free: {inner: [{url: a}]}", "free: {inner: [{url: a}]}, url: good.example", ""},
		{"free: {inner: [{url: a}]}", "free: {inner: [{url: evil.example}]}", "spec.free.inner: must be an object"},
		{"free: {}", "free: {list: [[{url: evil.example}]]}", "spec.free.list[0]: must be an object"},
		{"free: {inner: [x], list: 5}", "free: {inner: {url: good.example}}", ""},
	}
	var stored []*unstructured.Unstructured
	for _, u := range updates {
		stored = append(stored, sink.object(t, "team-b", u.old))
		require.NoError(t, s.Create(t.Context(), stored[len(stored)-1]))
	}
	huge := sink.object(t, "team-b", "dbs: ["+strings.Repeat("{host: evil.example},", 8000)+"]")
	huge.SetFinalizers([]string{"example.com/cleanup"})
	require.NoError(t, s.Create(t.Context(), huge))

	const help = `Ask in "#egress" ') + \n`
	a, _ := sinkAdmission(t, kind, admission.Options{Help: help})
	s.installPolicy(t, a)
	s.requireVerdicts(t, sink, []string{"dbs: [{targets: [" + targets(200) + "]}]", "dbs: [{host: 'tcp://good.example:5432', port: 1}]"}, []string{"url: " + evil})

	for spec, message := range map[string]string{
		"dbs: [{}, {targets: [" + targets(64) + ", 'evil.example:9100']}]": "spec.dbs[1].targets[64]: evil.example:9100 is not a permitted destination under the policy",

		"url: 'good.example, https://u:secret@[fd00::2]'": "spec.url: [fd00::2]:443 is not a permitted",
		"pools: {a: {targets: ['https://u:secret@a b']}}": `spec.pools["a"].targets[0]: the form of the value is refused`,
		"free: {inner: {URL: 'https://evil.example'}}":    `spec.free.inner["URL"]: differs only in case`,
	} {
		err := s.dryRun(t, sink.object(t, "team-b", spec))
		require.ErrorContains(t, err, message)
		require.ErrorContains(t, err, help)
		require.NotContains(t, err.Error(), "secret")
	}

	for i, u := range updates {
		stored[i].Object["spec"] = sink.object(t, "team-b", u.spec).Object["spec"]
		if err := s.Update(t.Context(), stored[i], client.DryRunAll); u.refusal == "" {
			require.NoError(t, err, "%.100s", u.spec)
		} else {
			require.ErrorContains(t, err, u.refusal, u.spec)
		}
	}
	huge.SetFinalizers(nil)
	require.NoError(t, s.Update(t.Context(), huge))
	require.NoError(t, s.Delete(t.Context(), huge))
}

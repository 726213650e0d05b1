package admission

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/validate"
)

func TestOnARealAPIServer(t *testing.T) {
	t.Parallel()
	s := newest(t)
	runParallel(t, "every rule agrees", func(t *testing.T) { s.testAgreement(t, 100) })
	runParallel(t, "a value on which CEL fails holds no finalizer", s.testFailingCEL)
	runParallel(t, "an almost whole number is no integer", s.testAlmostWholeNumbers)
	runParallel(t, "the largest objects are within the cost limits", s.testLargestObjects)
	runParallel(t, "the largest lists fit", s.testLargestLists)
	runParallel(t, "the policy outlives the declared version", s.testVersionRemoved)
	runParallel(t, "versions with other fields are converted", s.testConvertedVersions)
	runParallel(t, "what an object had is not refused again, and a refusal says why", s.testSinks)
	runParallel(t, "the command confines other operators", s.testCommand)
	runParallel(t, "a binding can warn, in some namespaces, on a built-in kind", s.testWarning)
}

// TestOnTheOldestAPIServer runs on the oldest Kubernetes that the manual
// promises. It refuses some CEL that a newer library accepts in its name.
func TestOnTheOldestAPIServer(t *testing.T) {
	t.Parallel()
	s := oldest(t)
	require.Equal(t, "31", s.minorVersion)

	runParallel(t, "every rule agrees", func(t *testing.T) { s.testAgreement(t, 20) })
	runParallel(t, "a value on which CEL fails holds no finalizer", s.testFailingCEL)
	runParallel(t, "versions with other fields are converted", s.testConvertedVersions)
	runParallel(t, "what an object had is not refused again, and a refusal says why", s.testSinks)
	runParallel(t, "the examples' manifests install", s.testExampleManifests)
	runParallel(t, "an IPv6 group has four digits", s.testLongGroups)
}

// testLongGroups has addresses such as ::00090, which the isIP of Kubernetes 1.31 accepts.
func (s *server) testLongGroups(t *testing.T) {
	cases := []ruleCase{
		{name: "ip", rule: validate.IP(), schema: text},
		{name: "host", rule: validate.Host(), schema: text},
		{name: "cidr", rule: validate.CIDR(), schema: text},
		{name: "hostPort", rule: validate.HostPort(), schema: text},
		{name: "url", rule: validate.URL("https"), schema: text},
		{name: "destination", rule: validate.Destination(validate.Form{Host: true}), schema: text},
	}
	kind := kindNamed("Grouped")
	s.installCRD(t, kind, bareCRD(kind, cases...))
	a, err := admissionOf(t, kind, cases...)
	require.NoError(t, err)
	s.installPolicy(t, a)
	s.awaitRefusal(t, object(kind, "default", "ip", "x"), "ValidatingAdmissionPolicy")

	for name, format := range map[string]string{"ip": "%s", "host": "%s", "cidr": "%s/128", "hostPort": "[%s]:1", "url": "https://[%s]/", "destination": "%s"} {
		for address, valid := range map[string]bool{"::0090": true, "::00090": false, "00090::": false} {
			err := s.dryRun(t, object(kind, "default", name, fmt.Sprintf(format, address)))
			assert.Equal(t, valid, err == nil, "%s, %s: %v", name, address, err)
		}
	}
}

func (s *server) testExampleManifests(t *testing.T) {
	const examples = "../../../examples/"
	for _, path := range []string{
		"config/crd/ntn.example.com_ntncellconfigs.yaml", "config/components/admission-policy/admission-policy.yaml",
		"scheduledmachine/config/crd.yaml", "scheduledmachine/config/policy.yaml",
	} {
		data, err := os.ReadFile(examples + path)
		require.NoError(t, err)
		s.install(t, data)
	}
}

// testAgreement has one kind guarded by policies alone and one by its CRD alone,
// so that neither layer hides the other's verdict.
func (s *server) testAgreement(t *testing.T, samples int) {
	const olds, updatesOfEach = 3, 3
	byPolicy, byCRD := kindNamed("Guarded"), kindNamed("Patched")
	cases := ruleCases()
	s.installCRD(t, byPolicy, bareCRD(byPolicy, cases...))
	crd := s.installCRD(t, byCRD, bareCRD(byCRD, cases...))

	// The old objects are stored before there are rules.
	valid, invalid, stored := map[string][]any{}, map[string][]any{}, map[string][]*unstructured.Unstructured{}
	for _, c := range cases {
		rules := declare(t, byPolicy, c)
		for _, value := range distinct(seeded("server "+c.name), c.values, 400) {
			if len(rules.Check(object(byPolicy, "team-a", c.name, value))) == 0 {
				valid[c.name] = append(valid[c.name], value)
			} else {
				invalid[c.name] = append(invalid[c.name], value)
			}
		}
		for _, kind := range []validate.Kind{byPolicy, byCRD} {
			for _, value := range invalid[c.name] {
				old := object(kind, "team-a", c.name, value)
				old.SetName("")
				old.SetGenerateName("old-")
				old.SetFinalizers([]string{"example.com/cleanup"})
				// The type or format of the field refuses some.
				if err := s.Create(t.Context(), old); !apierrors.IsInvalid(err) {
					require.NoError(t, err)
					if stored[c.name] = append(stored[c.name], old); len(stored[c.name])%olds == 0 {
						break
					}
				}
			}
		}
		require.NotEmpty(t, stored[c.name])
	}

	for _, c := range cases {
		a, err := declare(t, byPolicy, c).Admission(&validate.AdmissionOptions{CRD: bareCRD(byPolicy, c), Name: "rule-" + strings.ToLower(c.name)})
		require.NoError(t, err)
		a.Policy.Spec.MatchConstraints.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"rule": c.name}}
		s.installPolicy(t, a)
	}
	patched, err := declare(t, byCRD, cases...).PatchCRD(bareCRD(byCRD, cases...))
	require.NoError(t, err)
	original := crd.DeepCopy()
	crd.Spec.Versions = decodeCRD(t, patched).Spec.Versions
	require.NoError(t, s.Patch(t.Context(), crd, client.MergeFrom(original)))
	s.awaitRefusal(t, object(byCRD, "default", "length", ""), "spec.length")

	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			rules, r := declare(t, byPolicy, c), seeded("updates "+c.name)
			crdRules := declare(t, byCRD, c)
			layers := map[string]ruleCase{byPolicy.Kind: c, byCRD.Kind: c.asInCRD(t)}
			eventually(t, "the policy is active", func() bool {
				err := s.dryRun(t, object(byPolicy, "team-a", c.name, pick(r, invalid[c.name]...)))
				return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
			})

			values := valid[c.name][:min(len(valid[c.name]), max(samples/2, samples-len(invalid[c.name])))]
			values = append(values[:len(values):len(values)], invalid[c.name][:samples-len(values)]...)
			for i, value := range values {
				obj := object(byPolicy, pick(r, "team-a", pick(r, namespaces...)), c.name, value)
				c.requireAgreement(t, rules, obj, nil, s.dryRun(t, obj))
				if i%5 == 0 {
					obj.SetKind(byCRD.Kind)
					layers[byCRD.Kind].requireAgreement(t, crdRules, obj, nil, s.dryRun(t, obj))
				}
			}

			for _, old := range stored[c.name] {
				obj := old.DeepCopy()
				obj.SetFinalizers(nil)
				require.NoError(t, s.Update(t.Context(), obj.DeepCopy(), client.DryRunAll), "removing the finalizer")

				layer, rules := layers[old.GetKind()], rules
				if old.GetKind() == byCRD.Kind {
					rules = crdRules
					layer.looser = func(any) bool { return true } // it skips each unchanged field of a changed map entry or object
				}
				for range updatesOfEach {
					value := blend(r, old.Object["spec"].(map[string]any)[c.name], pick(r, pick(r, valid[c.name]...), c.values(r)))
					obj.Object["spec"] = map[string]any{c.name: value}
					err := s.Update(t.Context(), obj.DeepCopy(), client.DryRunAll)
					layer.requireAgreement(t, rules, obj, old, err)
				}
			}
		})
	}
}

// testFailingCEL stores values on which the bare CEL of a rule ends in an
// error. The API server does not ratchet those.
func (s *server) testFailingCEL(t *testing.T) {
	type pair struct{ A, B struct{ N int64 } }
	const inner = `{type: object, properties: {"N": ` + integer + `}}`
	number := validate.At("N", validate.Required())
	cases := []ruleCase{
		{name: "cron", rule: validate.Cron(), schema: text},
		{name: "hosts", rule: validate.All(validate.MaxItems(2), validate.Values(validate.HostPort())), schema: textMap},
		{name: "pair", schema: `{type: object, properties: {A: ` + inner + `, B: ` + inner + `}}`, rule: validate.All(
			validate.At("A", validate.Required(), number), validate.At("B", validate.Required(), number),
			validate.Custom("must be in order", func(p pair) bool { return p.A.N < p.B.N }, &validate.CEL{Expression: "self.A.N < self.B.N // upward", InCRD: true}))},
		{name: "wait", schema: text, rule: validate.All(validate.Duration(time.Hour), validate.Custom("must be at least 1m",
			func(s string) bool { d, _ := time.ParseDuration(s); return d >= time.Minute }, &validate.CEL{Expression: "duration(self) >= duration('1m')"}))},
		{name: "site", schema: text, rule: validate.All(validate.URL("https"), validate.Custom("must not be on port 1",
			func(s string) bool { u, _ := url.Parse(s); return u.Port() != "1" }, &validate.CEL{Expression: "!url(self).getPort().matches('^1$')"}))},
	}
	kind, long, one := kindNamed("Legacy"), strings.Repeat("a", 400_000), map[string]any{"N": int64(1)}
	crd := s.installCRD(t, kind, bareCRD(kind, cases...))
	olds := []*unstructured.Unstructured{
		object(kind, "default", "cron", long),
		object(kind, "default", "wait", "1d"),
		object(kind, "default", "site", "https://a b/"),
		object(kind, "default", "hosts", map[string]any{"a": long}),
		object(kind, "default", "pair", map[string]any{"A": one}),
		object(kind, "default", "pair", map[string]any{"A": one, "B": map[string]any{}}),
	}
	for i, old := range olds {
		old.SetName(fmt.Sprint("old-", i))
		old.SetFinalizers([]string{"example.com/cleanup"})
		require.NoError(t, s.Create(t.Context(), old))
	}

	rules := declare(t, kind, cases...)
	a, err := admissionOf(t, kind, cases...)
	require.NoError(t, err)
	s.installPolicy(t, a)
	disordered := object(kind, "default", "pair", map[string]any{"A": one, "B": one})
	s.awaitRefusal(t, disordered, "ValidatingAdmissionPolicy")
	patched, err := rules.PatchCRD(bareCRD(kind, cases...))
	require.NoError(t, err)
	original := crd.DeepCopy()
	crd.Spec.Versions = decodeCRD(t, patched).Spec.Versions
	require.NoError(t, s.Patch(t.Context(), crd, client.MergeFrom(original)))
	s.awaitRefusal(t, disordered, "spec.pair: Invalid value")

	for _, old := range olds {
		old.SetFinalizers(nil)
		assert.NoError(t, s.Update(t.Context(), old), old.GetName())
	}
}

func (s *server) testAlmostWholeNumbers(t *testing.T) {
	cases := []ruleCase{
		{name: "range", rule: validate.Range(0, 9000), schema: integer},
		{name: "enum", rule: validate.Enum(8001), schema: integer},
		{name: "port", rule: validate.PortOrName(), schema: `{x-kubernetes-int-or-string: true}`},
	}
	kind := kindNamed("Number")
	rules := declare(t, kind, cases...)
	patched, err := rules.PatchCRD(bareCRD(kind, cases...))
	require.NoError(t, err)
	s.installCRD(t, kind, patched)
	a, err := admissionOf(t, kind, cases...)
	require.NoError(t, err)
	s.installPolicy(t, a)
	for _, c := range cases {
		almost := object(kind, "default", c.name, 8001.000000000001)
		require.NotEmpty(t, rules.Check(almost))
		s.awaitRefusal(t, almost, "ValidatingAdmissionPolicy")

		// Python writes a whole float in this way.
		whole := object(kind, "default", c.name, json.Number("8001.0"))
		require.Empty(t, rules.Check(whole))
		require.NoError(t, s.dryRun(t, whole), c.name)
	}
}

func (s *server) testWarning(t *testing.T) {
	rules, err := validate.Declare(validate.Kind{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress", Plural: "ingresses"},
		validate.Field("metadata.annotations", validate.SourceRanges(denycode.AnnotationReader{})))
	require.NoError(t, err)
	a, err := rules.Admission(&validate.AdmissionOptions{
		Actions:           []admissionv1.ValidationAction{admissionv1.Warn, admissionv1.Audit},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: "team-a"}},
	})
	require.NoError(t, err)
	s.installPolicy(t, a)

	var received strings.Builder
	config := rest.CopyConfig(s.config)
	config.WarningHandler = rest.NewWarningWriter(&received, rest.WarningWriterOptions{})
	own, err := client.New(config, client.Options{})
	require.NoError(t, err)
	spec := networkingv1.IngressSpec{DefaultBackend: &networkingv1.IngressBackend{
		Service: &networkingv1.IngressServiceBackend{Name: "site", Port: networkingv1.ServiceBackendPort{Number: 80}},
	}}
	warnings := func(namespace, ranges string) string {
		received.Reset()
		require.NoError(t, client.NewDryRunClient(own).Create(t.Context(), &networkingv1.Ingress{
			ObjectMeta: metav1.ObjectMeta{Name: "site", Namespace: namespace, Annotations: map[string]string{denycode.DefaultPrefix + "/allowlist-source-range": ranges}},
			Spec:       spec,
		}))
		return received.String()
	}
	eventually(t, "the policy warns", func() bool { return strings.Contains(warnings("team-a", "10.0.0.0/8,"), "allowlist-source-range") })
	require.Empty(t, warnings("team-b", "10.0.0.0/8,"))

	// A write to the status of an Ingress can change its annotations.
	site := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Name: "stored", Namespace: "team-a"}, Spec: spec}
	require.NoError(t, own.Create(t.Context(), site))
	site.Annotations = map[string]string{denycode.DefaultPrefix + "/allowlist-source-range": "10.0.0.0/8,"}
	received.Reset()
	require.NoError(t, own.Status().Update(t.Context(), site))
	require.Len(t, site.Annotations, 1)
	require.Contains(t, received.String(), "allowlist-source-range")

	// The most expensive lists that admission reads, within the 256 KiB of all annotations, and one that it does not read.
	const item = "ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255/128"
	padded := item[:len(item)-3] + strings.Repeat("0", 36) + "128"
	require.Empty(t, warnings("team-a", strings.Repeat(padded+",", 2999)+item))
	require.NotEmpty(t, warnings("team-a", strings.Repeat(item+",", 2999)+"x"))
	require.Empty(t, warnings("team-a", strings.Repeat("::,", 80_000)+"x"))
}

package admission_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/admission"
)

// That a Checker agrees with the generated policies is tested in test/interop/admission.

func objectOf(t *testing.T, apiVersion, kind, spec string) (object map[string]any) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte("{apiVersion: "+apiVersion+", kind: "+kind+", spec: {"+spec+"}}"), &object))
	return object
}

func brief(values []admission.Value) (lines []string) {
	for _, v := range values {
		lines = append(lines, strings.Join(strings.Fields(v.Path+" "+v.FoundBy+" "+v.Target+" "+v.Reason), " "))
	}
	return lines
}

func TestCheckerWithoutACRD(t *testing.T) {
	checker, err := admission.NewChecker(nil, &listed, &admission.Options{Adjust: fieldsOf(t,
		"{kind: Hook, path: [spec.urls, spec.db.host, 'spec.pools{}.url']}",
		"{kind: Hook, path: spec.project, pattern: '[a-z]+'}",
		"{kind: Hook, path: spec.secretRef, forbidden: true}",
		"{kind: Hook, path: spec.repo, prefixes: 'https://hooks.example.com/a'}",
		"{kind: Hook, path: spec.api.url, default: hooks.example.com}",
		"{kind: Hook, path: spec.links, ignore: true}")})
	require.NoError(t, err)
	for spec, want := range map[string][]string{
		"urls: [hooks.example.com, 'https://u:secret@b.example']": {"spec.urls[0] fields hooks.example.com:443", "spec.urls[1] fields b.example:443 name_not_listed"},

		"db: {host: db.example, port: 5432}":   {"spec.db.host fields db.example:5432 name_not_listed"},
		"db: {host: ''}, project: abc":         nil,
		"api: {}":                              {"spec.api.url fields hooks.example.com:443"},
		"db: {host: 5}":                        {"spec.db.host fields bad_form"},
		"db: [{host: secret.example}]":         {"spec.db fields not_an_object"},
		"pools: [{a: {url: secret.example}}]":  {"spec.pools fields not_an_object"},
		"db: []":                               nil,
		"db: {HOST: secret.example}":           {`spec.db["HOST"] fields ambiguous_key`},
		"pools: {a: {url: 'a secret'}}":        {`spec.pools["a"].url fields bad_form`},
		"project: a.secret, secretRef: {a: b}": {"spec.project fields no_match", "spec.secretRef fields forbidden"},
		"repo: 'https://hooks.example.com/b'":  {"spec.repo fields hooks.example.com:443 not_under_prefix"},
	} {
		values := checker.Check(objectOf(t, "example.com/v1", "Hook", spec))
		require.Equal(t, want, brief(values), spec)
		for _, v := range values {
			require.NotContains(t, v.Message, "secret")
		}
	}

	hook := objectOf(t, "example.com/v1", "Hook", "")
	for path, want := range map[string]bool{
		"spec urls []": true, "spec pools a url": true, "spec links [] url": true, "spec secretRef name": true,
		"spec": false, "spec db port": false, "spec pools a name": false,
	} {
		require.Equal(t, want, checker.Names(hook, strings.Fields(path)), path)
	}

	flux := objectOf(t, "source.toolkit.fluxcd.io/v1", "GitRepository", "url: 'git@github.com:org/repo.git'")
	require.Equal(t, []string{"spec.url profile github.com:22 name_not_listed"}, brief(checker.Check(flux)))
}

func TestCheckerRefusesWhatMisleadsAClient(t *testing.T) {
	checker, err := admission.NewChecker(nil, &listed, &admission.Options{Fields: fieldsOf(t, "{kind: Hook, path: spec.url}")})
	require.NoError(t, err)
	for _, value := range []string{
		"ssh://evil.example%2F@HOST/r", "git://evil.example%2F@HOST/r", "ssh://HOST/x@[evil.example]/r",
		"postgres://HOST/db?+hostaddr=10.0.0.9", "postgres://HOST/db?\u00a0host=evil.example", "postgres://HOST/db?+port=22",
		"mysql://HOST/@tcp(evil.example:3306)/db", "mongodb://HOST/?proxyHost=evil.example", "https://HOST/,evil.example:4222",
		"HOST/org/repo", "postgres://HOST/db,https://HOST/?host=evil.example",
	} {
		value = strings.ReplaceAll(value, "HOST", "hooks.example.com:443")
		values := checker.Check(objectOf(t, "example.com/v1", "Hook", "url: '"+value+"'"))
		require.NotEmpty(t, values[len(values)-1].Reason, value)
	}
}

func TestCheckerAppliesTheDefaultsOfACRD(t *testing.T) {
	crds := readCRDs(t, crdOf("Store", "server: {type: object, default: {}, properties: {url: {type: string, default: kubernetes.default}}}"))
	checker, err := admission.NewChecker(crds, nil, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"spec.server.url schema kubernetes.default:443"}, brief(checker.Check(objectOf(t, "example.com/v1", "Store", ""))))

	_, err = admission.NewChecker(crds, nil, &admission.Options{Fields: fieldsOf(t, "{kind: Store, path: spec.sever.url}")})
	require.ErrorContains(t, err, "has no field spec.sever")
}

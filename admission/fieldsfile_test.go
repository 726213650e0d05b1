package admission_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/audit"
	"github.com/dialfence/dialfence/manifest"
)

func TestParseFields(t *testing.T) {
	fields, err := admission.ParseFields([]byte("\ufeff" + strings.ReplaceAll(`# edited
fields:
- kind: Bucket
  path: spec.endpoint
  port: "80"
  when: {spec.insecure: true, spec.provider: [generic, "", 5]}
- {path: spec.url, prefixes: "https://github.com/org, ssh://github.com/org"}
`, "\n", "\r\n")))
	require.NoError(t, err)
	require.Equal(t, admission.Field{
		Kind: "Bucket", Path: "spec.endpoint", Port: 80, Source: "line 3",
		When: map[string]admission.Values{"spec.insecure": {"true"}, "spec.provider": {"generic", "", "5"}},
	}, fields[0])
	require.Equal(t, "https://github.com/org,ssh://github.com/org", fields[1].Prefixes.String())
}

func TestTheFileThatAuditWritesGivesTheDefault(t *testing.T) {
	crd := hookCRD + crdOf("Mailer", "smtpHost: {type: string}, smtpPort: {type: integer}")
	objects, err := manifest.Read(strings.NewReader(crd))
	require.NoError(t, err)
	audited, err := audit.Read(objects)
	require.NoError(t, err)
	fields, err := admission.ParseFields(audit.FieldsFile(audited))
	require.NoError(t, err)

	got, err := admission.Generate(readCRDs(t, crd), listed, &admission.Options{Fields: fields})
	require.NoError(t, err)
	want, err := generate(t, crd)
	require.NoError(t, err)
	require.Equal(t, want, got)
	require.Contains(t, got.Guarded[1], "the port in spec.smtpPort")
}

func TestABadFieldsFile(t *testing.T) {
	for file, want := range map[string]string{
		"":                               "it lists no field",
		"fields:\n# nothing was found\n": "it lists no field",
		"fields:\n- {path: spec.a, forbid: true}":      `line 2: spec.a: unknown field "forbid"`,
		"fields:\n- path: a\n- {path: b, port: http}":  "line 3: b: port: expected uint16",
		"fields:\n- path: spec.a\n  path: spec.b":      "already defined on line 2",
		"fields:\n- path: spec.a\n  prefixes:\n":       "line 2: spec.a: prefixes has no value",
		"fields:\n- {path: spec.a, form: uri}":         `"uri" is not a form`,
		"fields:\n- {kind: Hook}":                      "the path is missing",
		"fields:\n- path: .spec.a":                     "without the dot",
		"fields:\n- path: status.url":                  "writes to the status",
		"fields:\n- {path: spec.a, when: {spec.b: }}":  "a value or a list of values",
		"fields:\n- {path: a, prefixes: [github.com]}": "starts with its scheme",

		"fields:\n- path: a\n  pattern: >\n    [a-z]+\n":          "which YAML adds after > and |",
		"fields:\n- {path: a, ignore: true, form: url}":           "an ignored field has no other setting",
		"fields:\n- {path: [], kind: A}":                          "path: expected string",
		"fields:\n- {path: [a, .b], kind: [A, B]}":                "line 2: A .b: write the path without the dot",
		"fields:\n- {path: a, form: url, forbidden: true}":        "no value to check",
		"fields:\n- {path: a, form: host, prefixes: 'https://a'}": "prefixes are for a URL",
	} {
		_, err := admission.ParseFields([]byte(file))
		require.ErrorContains(t, err, want, file)
	}
}

func TestParseField(t *testing.T) {
	for written, want := range map[string]admission.Field{
		"spec.url":             {Path: "spec.url"},
		"spec.a[].b=brokers":   {Path: "spec.a[].b", Form: admission.Brokers},
		`spec.m["a=b"]`:        {Path: `spec.m["a=b"]`},
		`spec.m["a=b"]=host`:   {Path: `spec.m["a=b"]`, Form: admission.Host},
		"spec.url=url-or-host": {Path: "spec.url", Form: admission.URLOrHost},
	} {
		got, err := admission.ParseField(written)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

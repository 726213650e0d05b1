package validate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	v "github.com/dialfence/dialfence/validate"
)

func TestConditions(t *testing.T) {
	rules := v.MustDeclare(probeKind,
		v.Field("spec.address", v.URL("https")).Unless("spec.type", "pubsub"),
		v.Field("spec.address", v.Required(), v.DNSLabel()).When("spec.type", "pubsub"),
		v.Field("spec.ca", v.Forbidden()).When("spec.insecure", "true").When("spec.type", ""),
		v.Field("spec.triggers[].metadata.host", v.HostPort()).When("spec.triggers[].type", "redis"),
	)
	trigger := func(kind string) object { return object{"type": kind, "metadata": object{"host": "a b"}} }
	project := object{"type": "pubsub", "address": "my-project"}
	for name, c := range map[string]struct {
		old, spec object
		want      []string
	}{
		"the exception":           {nil, project, nil},
		"another value":           {nil, object{"type": "slack", "address": "my-project"}, []string{"spec.address Invalid"}},
		"no value":                {nil, object{"address": "my-project"}, []string{"spec.address Invalid"}},
		"a required field":        {nil, object{"type": "pubsub"}, []string{"spec.address Required"}},
		"both conditions":         {nil, object{"insecure": true, "ca": "x"}, []string{"spec.ca Forbidden"}},
		"one of two conditions":   {nil, object{"insecure": true, "type": "a", "ca": "x"}, nil},
		"the field of each item":  {nil, object{"triggers": list{trigger("cron"), trigger("redis")}}, []string{"spec.triggers[1].metadata.host Invalid"}},
		"the other field changes": {project, object{"type": "slack", "address": "my-project"}, []string{"spec.address Invalid"}},
		"neither field changes":   {object{"address": "x"}, object{"address": "x", "other": 1}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			old := probe("a", c.old)
			if c.old == nil {
				old = nil
			}
			require.Equal(t, c.want, brief(rules.CheckUpdate(probe("a", c.spec), old)))
		})
	}
}

func TestBadConditionsAreReported(t *testing.T) {
	field := v.Field("spec.a", v.Host())
	for want, d := range map[string]v.Declaration{
		"the list is empty":          field.When("spec.type"),
		"is not a field name":        field.Unless("spec..type", "x"),
		"outside the status":         field.When("status.phase", "x"),
		"names several values":       field.When("spec.items[].type", "x"),
		"cannot depend on another":   v.Field("spec.a", v.Immutable()).When("spec.type", "x"),
		"not to Status, PassThrough": v.Field("spec.a", v.Unchecked("why")).When("spec.type", "x"),
	} {
		_, err := v.Declare(probeKind, d)
		require.ErrorContains(t, err, want)
	}

	misspelt := v.MustDeclare(probeKind, v.Field("spec.target", v.HostPort()).When("spec.prxy", ""))
	_, err := misspelt.Admission(&v.AdmissionOptions{CRD: []byte(probeCRD)})
	require.ErrorContains(t, err, "spec.prxy: is declared, but the CRD has no such field")
}

func TestAConditionThatCanNeverHoldIsReported(t *testing.T) {
	opts := &v.AdmissionOptions{CRD: specWith("url: {type: string}, type: {type: string, enum: [slack]}, tls: {type: boolean}")}
	field := v.Field("spec.url", v.URL("https"))
	_, err := v.MustDeclare(probeKind, field.When("spec.type", "slak"), field.When("spec.tls", "yes")).Admission(opts)
	require.ErrorContains(t, err, `spec.type: a rule applies when it is "slak"`)
	require.ErrorContains(t, err, `spec.tls: a rule applies when it is "yes"`)

	_, err = v.MustDeclare(probeKind, field.When("spec.type", "slack", "").When("spec.tls", "true")).Admission(opts)
	require.NoError(t, err)
}

func TestAConditionalRuleStaysOutOfTheCRD(t *testing.T) {
	rules := v.MustDeclare(probeKind, v.Field("spec.target", v.Required(), v.HostPort()).When("spec.proxy", ""))
	patched, err := rules.PatchCRD([]byte(probeCRD))
	require.NoError(t, err)
	require.YAMLEq(t, probeCRD, string(patched))

	page, err := rules.Page(patched)
	require.NoError(t, err)
	require.Contains(t, string(page), `host:port (checked when spec.proxy is "") | none | all | all |`)
}

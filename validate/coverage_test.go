package validate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	v "github.com/dialfence/dialfence/validate"
)

func TestCoverage(t *testing.T) {
	const (
		text  = `{type: string}`
		open  = `{type: object, x-kubernetes-preserve-unknown-fields: true}`
		pair  = `{type: object, properties: {b: ` + text + `, c: ` + text + `}}`
		set   = `{type: array, x-kubernetes-list-type: set, items: ` + text + `}`
		keyed = `{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [b], items: ` + pair + `}`
	)
	for name, c := range map[string]struct {
		schema string
		rule   v.Rule
		want   string
	}{
		"a rule":                 {text, v.Host(), ""},
		"a reason":               {pair, v.Unchecked("only logged"), ""},
		"a pass-through":         {open, v.PassThrough("the provider checks it"), ""},
		"a function":             {open, v.Custom("must be small", func(object) bool { return true }, nil), ""},
		"a declared set":         {set, v.All(v.Unique(), v.Each(v.Host())), ""},
		"declared keys":          {keyed, v.All(v.Unique("b"), v.Each(v.At("b", v.Host()), v.At("c", v.Host()))), ""},
		"an integer or a string": {`{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}`, v.PortOrName(), ""},
		"a time":                 {`{type: string, format: date-time}`, v.Timestamp(), ""},
		"immutability":           {`{type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}`, v.Host(), ""},
		"taints without a time":  {`{type: array, items: {type: object, properties: {key: ` + text + `, value: ` + text + `, effect: ` + text + `}}}`, v.Taints(), ""},

		"nothing":               {text, v.Rule{}, "spec.a: has no rule"},
		"a rule on the list":    {`{type: array, items: ` + text + `}`, v.MaxItems(1), "spec.a[]: has no rule"},
		"a rule on the keys":    {`{type: object, additionalProperties: ` + text + `}`, v.Keys(v.DNSLabel()), "spec.a{}: has no rule"},
		"a rule on the object":  {pair, v.ExactlyOneOf("b", "c"), "spec.a.c: has no rule"},
		"unknown fields":        {open, v.Required(), "spec.a: has no rule"},
		"a misspelt choice":     {pair, v.ExactlyOneOf("b", "d"), "spec.a.d: is declared, but"},
		"a misspelt key":        {`{type: array, items: ` + pair + `}`, v.Unique("d"), "spec.a[].d: is declared, but"},
		"a marker's bound":      {`{type: string, maxLength: 5}`, v.Length(0, 9), "spec.a: the CRD has maxLength: 5"},
		"two markers' bounds":   {`{type: string, allOf: [{maxLength: 3}, {pattern: a}]}`, v.Host(), "spec.a: the CRD has limits under allOf"},
		"a marker's format":     {`{type: string, format: ipv4}`, v.IP(), "spec.a: the CRD has format: ipv4"},
		"a marker's set":        {set, v.Each(v.Host()), "spec.a: the CRD refuses repeats"},
		"a marker's keys":       {keyed, v.Unique("b", "c"), "spec.a: the CRD refuses repeats"},
		"a marker's rule":       {`{type: string, x-kubernetes-validations: [{rule: self != 'a'}]}`, v.Host(), "spec.a: the CRD has the rule"},
		"a marker's required":   {`{type: object, required: [b], properties: {b: ` + text + `}}`, v.At("b", v.Host()), "spec.a: the CRD requires b"},
		"a default that is bad": {`{type: string, default: Local}`, v.TimeZone(), "spec.a: the rules refuse the CRD's default"},
	} {
		t.Run(name, func(t *testing.T) {
			rules := v.MustDeclare(probeKind, v.Field("spec.a", c.rule).FlowsTo("a log"))
			crd := specWith("a: " + c.schema)
			if c.want != "" {
				require.ErrorContains(t, rules.CheckCoverage(crd), c.want)
				return
			}
			require.NoError(t, rules.CheckCoverage(crd))
			patched, err := rules.PatchCRD(crd)
			require.NoError(t, err)
			require.NoError(t, rules.CheckCoverage(patched))
		})
	}
}

func TestCoverageBeyondRules(t *testing.T) {
	err := v.MustDeclare(probeKind, v.Field("spec.a", v.Bool())).CheckCoverage(crdWith(
		`kind: {type: string}, data: {type: string}, spec: {type: object, properties: {a: {type: boolean}}}, status: {type: object, properties: {b: {type: string}}}`))
	require.EqualError(t, err, `data: has no rule; give it one, or say why not with PassThrough or Unchecked
spec.a: does not say where it flows; add FlowsTo
status.b: is not declared; say with Status how the controller treats it`)
}

func TestAPassThroughSaysWhereItFlows(t *testing.T) {
	crd := specWith("a: {type: string}")
	require.EqualError(t, v.MustDeclare(probeKind, v.Field("spec.a", v.PassThrough("it is checked there"))).CheckCoverage(crd), "spec.a: does not say where it flows; add FlowsTo")
	require.NoError(t, v.MustDeclare(probeKind, v.Field("spec.a", v.Unchecked("nothing reads it"))).CheckCoverage(crd))
}

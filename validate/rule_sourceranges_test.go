package validate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	v "github.com/dialfence/dialfence/validate"
)

func TestSourceRangeWarnings(t *testing.T) {
	const right, former, misspelt = "x.io/allowlist-source-range", "ingress.kubernetes.io/allowlist-source-range", "x.io/alowlist-source-range"
	reader := denycode.AnnotationReader{Prefix: "x.io", Defaults: textMap{"block-cidrs": "::1", "denylist-source-range": "::1"}}
	rules := v.MustDeclare(probeKind, v.Field("spec.a", v.SourceRangeWarnings(reader)))
	for name, c := range map[string]struct {
		old, updated object
		want         []string
	}{
		"the right key":               {nil, object{right: "::1", "other": "x"}, nil},
		"a code for the default list": {nil, object{"x.io/denylist-source-range-deny-code": "511"}, nil},
		"both keys in a migration":    {nil, object{right: "::1", former: "::1"}, nil},
		"the former prefix":           {nil, object{former: "::1"}, []string{"spec.a[" + former + "] Forbidden"}},
		"a misspelt key is added":     {object{"other": "x"}, object{misspelt: "::1"}, []string{"spec.a[" + misspelt + "] Forbidden"}},
		"another annotation changes":  {object{misspelt: "::1"}, object{misspelt: "::1", "other": "x"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, brief(rules.CheckUpdate(probe("a", object{"a": c.updated}), probe("a", object{"a": c.old}))))
		})
	}
}

package denycode_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
)

func TestWarningForAMisspeltKey(t *testing.T) {
	for key, meant := range (keys{
		"ingress.kubernetes.io/whitelist-source-range":       whiteKey,
		"nginx.org/allowlist-source-range":                   allowKey,
		"nginx.ingress.kubernets.io/denylist-source-range":   denyKey,
		"nginx.ingress.kubernetes.io.whitelist-source-range": whiteKey,
		"whitelist-source-range":                             whiteKey,
		"ingress.kubernetes.io/whitelist-source-ranges":      whiteKey,
		prefix + "whitelist-source-ranges":                   whiteKey,
		prefix + "whitlist-sorce-rnge":                       whiteKey,
		prefix + "Allowlist_Source_Range":                    allowKey,
		prefix + "allow-list-source-range":                   allowKey,
		prefix + "whitelistSourceRange":                      whiteKey,
		prefix + "blacklist-source-range":                    denyKey,
		prefix + "ip-whitelist":                              whiteKey,
		prefix + "allowlist-source-range-denycode":           allowCodeKey,
		prefix + "whitelist-source-range-code":               whiteCodeKey,
		prefix + "allowed-source-ranges":                     allowKey,
		prefix + "source-range":                              allowKey,
		prefix + "source-range-deny-code":                    allowCodeKey,
		prefix + "deny-source-range":                         denyKey,
		prefix + "blocked-source-ranges":                     denyKey,
		prefix + "denylist-status":                           denyCodeKey,
	}) {
		warnings := denycode.AnnotationReader{}.Warnings(keys{key: "10.0.0.0/8"})
		require.Len(t, warnings, 1, key)
		effect, want := "is enforced here, but ingress-nginx ignores it", denycode.MustParseRules("allow all;")
		if strings.HasSuffix(meant, "-code") {
			effect = "has no effect"
		} else {
			want, _ = denycode.FromAnnotations(keys{meant: "10.0.0.0/8"})
		}
		require.EqualError(t, warnings[0], "annotation "+key+": "+effect+"; did you mean "+meant+"?")
		rules, err := denycode.FromAnnotations(keys{key: "10.0.0.0/8"})
		require.NoError(t, err, key)
		require.Equal(t, want.String(), rules.String(), key)
	}
}

package denycode_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
)

func TestNoWarningForWhatWorks(t *testing.T) {
	reader := denycode.AnnotationReader{Defaults: keys{
		whiteDefault: "10.0.0.0/8", codeOfDefault: "404", "limit-req-status-code": "429", "block-cidrs": "",
		"nginx-status-ipv4-whitelist": "127.0.0.1", "nginx-status-ipv6-whitelist": "::1", "annotation-value-word-blocklist": "lua",
	}}
	require.Empty(t, reader.Warnings(keys{
		allowKey: "10.0.0.0/8", whiteKey: "10.0.0.0/8", allowCodeKey: "511", denyKey: "10.0.0.1", denyCodeKey: "444",
		"haproxy-ingress.github.io/allowlist-source-range":       "10.0.0.0/8",
		prefix + "limit-whitelist":                               "10.0.0.0/8",
		prefix + "limit-allowlist":                               "10.0.0.0/8",
		prefix + "cors-allow-origin":                             "*",
		"service.beta.kubernetes.io/load-balancer-source-ranges": "10.0.0.0/8",
		"example.com/whitelist-owner":                            "team",
	}))
	require.Empty(t, reader.Warnings(keys{allowCodeKey: "511"}), "the code applies to the default list")
	require.Empty(t, reader.Warnings(keys{whiteKey: ""}), "the default list applies")
}

func TestOtherWarnings(t *testing.T) {
	for want, tt := range map[string]struct {
		reader      denycode.AnnotationReader
		annotations keys
	}{
		"annotation " + whiteKey + ": has no effect, because " + allowKey + " is set; merge the two": {
			annotations: keys{allowKey: "10.0.0.1", whiteKey: "10.0.0.2"},
		},
		"annotation " + whiteCodeKey + ": has no effect without " + allowKey: {
			annotations: keys{whiteCodeKey: "511", denyKey: "10.0.0.1"},
		},
		"annotation " + allowKey + ": is enforced here, but ingress-nginx ignores it; did you mean example.com/allowlist-source-range?": {
			denycode.AnnotationReader{Prefix: "example.com"}, keys{allowKey: "10.0.0.1"},
		},
		"annotation " + whiteKey + ": is empty, so it restricts nobody; list addresses or remove it": {
			annotations: keys{whiteKey: "", denyKey: "10.0.0.1"},
		},
		"default allowlist-source-range: has no effect, because whitelist-source-range is set; merge the two": {
			reader: denycode.AnnotationReader{Defaults: keys{"allowlist-source-range": "10.0.0.1", whiteDefault: "10.0.0.2"}},
		},
		"default allowlist-source-range: is enforced here, but ingress-nginx ignores it; rename it to whitelist-source-range": {
			reader: denycode.AnnotationReader{Defaults: keys{"allowlist-source-range": "10.0.0.1"}},
		},
		"default allowlist-source-ranges: is enforced here, but ingress-nginx ignores it; did you mean whitelist-source-range?": {
			reader: denycode.AnnotationReader{Defaults: keys{"allowlist-source-ranges": "10.0.0.1"}},
		},
		`default block-cidrs: "10.0.0.*": is skipped: there are no wildcards; write a CIDR block, such as 192.0.2.0/24`: {
			reader: denycode.AnnotationReader{Defaults: keys{"block-cidrs": "10.0.0.1, 10.0.0.*"}},
		},
		"annotation " + whiteKey + "s: has no effect; did you mean " + whiteKey + "?": {
			annotations: keys{allowKey: "10.0.0.1", whiteKey + "s": "10.0.0.2"},
		},
		"default " + whiteKey + ": is enforced here, but ingress-nginx ignores it; did you mean whitelist-source-range?": {
			reader: denycode.AnnotationReader{Defaults: keys{whiteKey: "10.0.0.1"}},
		},
	} {
		warnings := tt.reader.Warnings(tt.annotations)
		require.Len(t, warnings, 1, want)
		require.EqualError(t, warnings[0], want)
	}
}

func TestABadWhitelistDefaultBesideAnAllowlistStillLoads(t *testing.T) {
	reader := denycode.AnnotationReader{Defaults: keys{"allowlist-source-range": "0.0.0.0/0", whiteDefault: "junk, 10.0.0.2"}}
	rules, err := reader.Rules(nil)
	require.NoError(t, err)
	require.Equal(t, "allow 10.0.0.2;\ndeny all;", rules.String())
	warnings := reader.Warnings(nil)
	require.Len(t, warnings, 2)
	require.ErrorContains(t, warnings[1], `default whitelist-source-range: "junk": is skipped: not an IP address`)
}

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

package denycode_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
)

func TestRefusesUnlisted(t *testing.T) {
	for text, want := range map[string]bool{
		"allow 10.0.0.0/8; deny all;":                         true,
		"allow 10.0.0.0/8; deny 0.0.0.0/0; deny ::/0;":        true,
		"allow 0.0.0.0/1; allow 128.0.0.0/1; deny all;":       true,
		"allow 10.0.0.0/8; deny all code=444; allow all;":     true,
		"allow 10.0.0.0/8;":                                   true,
		"allow 10.0.0.0/8; allow all;":                        false,
		"deny 10.0.0.0/8;":                                    false,
		"allow all; deny all;":                                false,
		"allow 0.0.0.0/0; deny all;":                          false,
		"allow 10.0.0.0/8; allow ::/0; deny all;":             false,
		"allow 10.0.0.0/8; deny 0.0.0.0/0; deny 2001:db8::1;": false,
	} {
		require.Equal(t, want, denycode.MustParseRules(text).RefusesUnlisted(), text)
	}
	require.True(t, denycode.Rules{}.RefusesUnlisted())
}

func TestRulesWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"allow 10.0.0.0/8; allow ::1;":                   "match none of them are refused",
		"deny 10.1.0.0/16;\nallow 10.0.0.0/8;":           "match none of them are refused",
		"allow 10.0.0.0/8; deny 0.0.0.0/0;":              "match none of them are refused",
		"deny 0.0.0.0/0; deny ::1;":                      "unlisted IPv6 clients are permitted",
		"allow 10.0.0.0/8;\ndeny 10.1.0.0/16; deny all;": `"deny 10.1.0.0/16;" (line 2) never applies, because "allow 10.0.0.0/8;" (line 1) matches first`,
		"allow all;\ndeny all;":                          `"deny all;" (line 2) never applies`,
	} {
		warnings := denycode.MustParseRules(text).Warnings()
		require.Len(t, warnings, 1, text)
		require.Contains(t, warnings[0], want)
	}
	require.Len(t, denycode.MustParseRules("allow all;"+strings.Repeat("deny ::1;", 100)).Warnings(), 20)
}

func TestNoWarningForSoundRules(t *testing.T) {
	for _, text := range []string{
		"allow all;", "deny all;", "deny 10.0.0.0/8;", "allow 10.1.0.0/16; deny 10.0.0.0/8;",
		"allow 10.0.0.0/8; allow 10.1.0.0/16; deny all;", "deny 0.0.0.0/0; allow all;", "allow 10.0.0.0/8; allow all;",
	} {
		require.Empty(t, denycode.MustParseRules(text).Warnings(), text)
	}
	require.Empty(t, denycode.Rules{}.Warnings())
}

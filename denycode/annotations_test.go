package denycode_test

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

const (
	prefix        = denycode.DefaultPrefix + "/"
	allowKey      = prefix + "allowlist-source-range"
	whiteKey      = prefix + "whitelist-source-range"
	denyKey       = prefix + "denylist-source-range"
	allowCodeKey  = allowKey + "-deny-code"
	whiteCodeKey  = whiteKey + "-deny-code"
	denyCodeKey   = denyKey + "-deny-code"
	whiteDefault  = "whitelist-source-range"
	denyDefault   = "denylist-source-range"
	codeOfDefault = "whitelist-source-range-deny-code"
)

type keys = map[string]string

func TestAnnotations(t *testing.T) {
	defaults := keys{whiteDefault: "172.16.0.0/12, ", denyDefault: "172.16.0.1", codeOfDefault: "404", "ssl-redirect": "true"}
	for name, tt := range map[string]struct {
		reader      denycode.AnnotationReader
		annotations keys
		want        string
	}{
		"none":      {want: "allow all;"},
		"unrelated": {annotations: keys{prefix + "rewrite-target": "/"}, want: "allow all;"},
		"allowlist": {
			annotations: keys{allowKey: " 10.1.2.3/8 ,\r\n192.0.2.1,\u00a02001:DB8::/32\n"},
			want:        "allow 10.0.0.0/8; allow 192.0.2.1; allow 2001:db8::/32; deny all;",
		},
		"whitelist with its code": {
			annotations: keys{whiteKey: "10.0.0.0/8", whiteCodeKey: "511"},
			want:        "allow 10.0.0.0/8; deny all code=511;",
		},
		"allowlist wins, and the whitelist is not read": {
			annotations: keys{allowKey: "10.0.0.1", whiteKey: "junk", allowCodeKey: " 404\n", whiteCodeKey: "511"},
			want:        "allow 10.0.0.1; deny all code=404;",
		},
		"either code serves either list": {
			annotations: keys{allowKey: "10.0.0.1", whiteCodeKey: "511"},
			want:        "allow 10.0.0.1; deny all code=511;",
		},
		"an empty allowlist falls back": {
			annotations: keys{allowKey: "", whiteKey: "10.0.0.2", allowCodeKey: "", whiteCodeKey: "511"},
			want:        "allow 10.0.0.2; deny all code=511;",
		},
		"an empty whitelist is absent": {annotations: keys{whiteKey: "", whiteCodeKey: ""}, want: "allow all;"},
		"denylist alone": {
			annotations: keys{denyKey: "10.0.0.0/8", allowCodeKey: "511"},
			want:        "deny 10.0.0.0/8; allow all;",
		},
		"deny wins, with its own code": {
			annotations: keys{allowKey: "10.0.0.1", denyKey: "10.0.0.0/24", denyCodeKey: "444", allowCodeKey: "511"},
			want:        "deny 10.0.0.0/24 code=444; allow 10.0.0.1; deny all code=511;",
		},
		"another prefix": {
			reader:      denycode.AnnotationReader{Prefix: "example.com"},
			annotations: keys{"example.com/whitelist-source-range": "10.0.0.1", allowKey: "10.0.0.2"},
			want:        "allow 10.0.0.1; deny all;",
		},
		"a prefix with its slash": {
			reader:      denycode.AnnotationReader{Prefix: "example.com/"},
			annotations: keys{"example.com/denylist-source-range": "10.0.0.1"},
			want:        "deny 10.0.0.1; allow all;",
		},
		"defaults": {
			reader: denycode.AnnotationReader{Defaults: defaults},
			want:   "deny 172.16.0.1; allow 172.16.0.0/12; deny all code=404;",
		},
		"each annotation replaces only its own default": {
			reader:      denycode.AnnotationReader{Defaults: defaults},
			annotations: keys{allowKey: "10.0.0.1"},
			want:        "deny 172.16.0.1; allow 10.0.0.1; deny all code=404;",
		},
		"an empty whitelist keeps the default": {
			reader:      denycode.AnnotationReader{Defaults: defaults},
			annotations: keys{whiteKey: "", denyKey: "::1", allowCodeKey: "511"},
			want:        "deny ::1; allow 172.16.0.0/12; deny all code=511;",
		},
		"in the ConfigMap the whitelist wins": {
			reader: denycode.AnnotationReader{Defaults: keys{"allowlist-source-range": "0.0.0.0/0", whiteDefault: "10.0.0.2"}},
			want:   "allow 10.0.0.2; deny all;",
		},
		"a ConfigMap with only an allowlist still restricts": {
			reader: denycode.AnnotationReader{Defaults: keys{"allowlist-source-range": "10.0.0.1", whiteDefault: ""}},
			want:   "allow 10.0.0.1; deny all;",
		},
		"block-cidrs comes first, and a bad item is skipped": {
			reader:      denycode.AnnotationReader{Defaults: keys{"block-cidrs": "junk, 10.0.0.1"}},
			annotations: keys{allowKey: "10.0.0.0/8", denyKey: "10.0.0.2"},
			want:        "deny 10.0.0.1; deny 10.0.0.2; allow 10.0.0.0/8; deny all;",
		},
		"a misspelt allowlist narrows the default, and never widens it": {
			reader:      denycode.AnnotationReader{Defaults: defaults},
			annotations: keys{allowKey + "s": "172.16.0.0/24, 192.0.2.1"},
			want:        "deny 172.16.0.1; allow 172.16.0.0/24; deny all code=404;",
		},
		"a misspelt default": {
			reader: denycode.AnnotationReader{Defaults: keys{whiteDefault + "s": "10.0.0.1"}},
			want:   "allow 10.0.0.1; deny all;",
		},
		"a misspelt allowlist loads without its bad items": {
			annotations: keys{allowKey + "s": "10.0.0.1 10.0.0.2, 10.0.0.3,"},
			want:        "allow 10.0.0.3; deny all;",
		},
		"a misspelt denylist with a bad item refuses everyone": {
			annotations: keys{denyKey + "s": "10.0.0.1 10.0.0.2"},
			want:        "deny all; allow all;",
		},
		"a misspelt denylist adds to the right one": {
			annotations: keys{denyKey: "10.0.0.1", denyKey + "s": "10.0.0.2"},
			want:        "deny 10.0.0.1; deny 10.0.0.2; allow all;",
		},
		"an empty misspelt key": {annotations: keys{allowKey + "s": ""}, want: "allow all;"},
		"empty defaults": {
			reader: denycode.AnnotationReader{Defaults: keys{whiteDefault: "", denyDefault: " ", "": "10.0.0.1"}},
			want:   "allow all;",
		},
	} {
		t.Run(name, func(t *testing.T) {
			rules, err := tt.reader.Rules(tt.annotations)
			require.NoError(t, err)
			require.Equal(t, tt.want, strings.ReplaceAll(rules.String(), "\n", " "))
		})
	}
}

var badAnnotations = []struct{ key, value, item, detail string }{
	{whiteKey, "10.0.0.0/8, 192.0.2.1 192.0.2.2, ::1", "192.0.2.1 192.0.2.2", `a comma is missing after "192.0.2.1"`},
	{allowKey, "10.0.0.0/8\n192.0.2.0/24", "10.0.0.0/8\n192.0.2.0/24", `a comma is missing after "10.0.0.0/8"`},
	{allowKey, "10.0.0.0/8,", "", "item 2 is empty"},
	{denyKey, "10.0.0.1,,10.0.0.2", "", "item 2 is empty"},
	{allowKey, "10.0.0.1;10.0.0.2", "10.0.0.1;10.0.0.2", "commas"},
	{allowKey, "10.0.0.1 # office", "10.0.0.1 # office", "not a comment"},
	{allowKey, `"10.0.0.1"`, `"10.0.0.1"`, "quotes"},
	{allowKey, "10.0.0.1, all", "all", "not an IP address"},
	{denyKey, "10.0.0.0/33", "10.0.0.0/33", "0 to 32"},
	{denyKey, "10.0.0.1 0; } server {", "10.0.0.1 0; } server {", "commas"},
	{allowKey, "", "", "empty"},
	{whiteKey, " ", "", "empty"},
	{denyKey, "", "", "empty"},
	{allowCodeKey, "200", "200", "400 to 599"},
	{whiteCodeKey, "511.0", "511.0", "400 to 599"},
	{denyCodeKey, "", "", "400 to 599"},
}

func TestABadAnnotationRefusesEveryone(t *testing.T) {
	for _, tt := range badAnnotations {
		rules, err := denycode.FromAnnotations(keys{tt.key: tt.value})
		require.Zero(t, rules, tt.value)
		problem, ok := errors.AsType[*denycode.AnnotationError](err)
		require.True(t, ok, tt.value)
		require.Equal(t, tt.key, problem.Key)
		require.Equal(t, tt.item, problem.Item)
		require.Contains(t, problem.Detail, tt.detail)
		require.ErrorContains(t, err, "annotation "+tt.key)
	}
}

func TestEveryBadAnnotationIsReported(t *testing.T) {
	reader := denycode.AnnotationReader{Defaults: keys{denyDefault: "nowhere"}}
	_, err := reader.Rules(keys{allowKey: strings.Repeat("x,", 500), allowCodeKey: "511", whiteCodeKey: "5ll"})

	var joined interface{ Unwrap() []error }
	require.ErrorAs(t, err, &joined)
	count := map[string]int{}
	for _, err := range joined.Unwrap() {
		var problem *denycode.AnnotationError
		require.ErrorAs(t, err, &problem)
		require.Equal(t, problem.Key == denyDefault, problem.Default)
		count[problem.Key]++
	}
	require.Equal(t, map[string]int{denyDefault: 1, allowKey: 20, whiteCodeKey: 1}, count)
	require.ErrorContains(t, err, `default denylist-source-range: "nowhere": `)
}

func TestOriginOfAnAnnotationsRule(t *testing.T) {
	rules, err := denycode.AnnotationReader{Defaults: keys{denyDefault: "10.0.0.1"}}.Rules(keys{whiteKey: "10.0.0.0/8"})
	require.NoError(t, err)
	for client, want := range (keys{"10.0.0.1": "default " + denyDefault, "10.0.0.2": whiteKey, "::1": whiteKey}) {
		rule, _ := rules.Lookup(netip.MustParseAddr(client))
		require.Equal(t, want, rule.Origin())
	}
}

func TestPropertyOversizedAnnotationsAreRefusedCheaply(t *testing.T) {
	testenv.SkipUnderRace(t)
	for value, want := range (keys{
		strings.Repeat("::1,", 1_000_000) + "::1": "more than 1000000 rules",
		strings.Repeat(" ", 64<<20) + "::1":       "more than 64 MiB",
		strings.Repeat("1", 1<<20):                "not an IP address",
	}) {
		var err error
		used := allocated(func() { _, err = denycode.FromAnnotations(keys{denyKey: value}) })
		require.ErrorContains(t, err, want)
		require.Less(t, len(err.Error()), 400)
		require.Less(t, used, uint64(1<<20))
	}
}

// slowRanges reads a value with package net, as ingress-nginx does.
func slowRanges(value string) (ranges []*net.IPNet, ok bool) {
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		if _, block, err := net.ParseCIDR(item); err == nil {
			ranges = append(ranges, block)
		} else if ip := net.ParseIP(item); ip != nil {
			ranges = append(ranges, &net.IPNet{IP: ip, Mask: net.CIDRMask(128, 128)})
		} else {
			return nil, false
		}
	}
	return ranges, true
}

func FuzzFromAnnotations(f *testing.F) {
	f.Add(" 10.1.2.3/8,::ffff:192.0.2.1/120 ,\n2001:db8::1, ::ffff:0:0/95", "511", allowKey)
	for _, tt := range badAnnotations {
		f.Add(tt.value, "444", tt.key+"s")
	}
	f.Fuzz(func(t *testing.T, value, code, otherKey string) {
		rules, err := denycode.FromAnnotations(keys{denyKey: value})
		ranges, ok := slowRanges(value)
		require.Equal(t, ok, err == nil, "error: %v", err)
		if ok {
			want := ""
			for _, block := range ranges {
				want += "deny " + block.String() + ";"
			}
			require.Equal(t, denycode.MustParseRules(want+"allow all;").String(), rules.String())
		}

		annotations := keys{whiteKey: value, allowCodeKey: code, otherKey: value}
		for _, warning := range (denycode.AnnotationReader{}).Warnings(annotations) {
			require.Contains(t, annotations, warning.Key)
		}
		if rules, err = denycode.FromAnnotations(annotations); err != nil {
			require.Zero(t, rules)
			return
		}
		requireRoundTrip(t, rules)
	})
}

func TestAnImpossiblePrefixRefusesEveryone(t *testing.T) {
	for _, prefix := range []string{"a b", " example.com", "example.com/a", "example.com.", "/", "my_co.example"} {
		rules, err := denycode.AnnotationReader{Prefix: prefix}.Rules(nil)
		require.ErrorContains(t, err, "not the prefix of an annotation", prefix)
		require.Zero(t, rules)
	}
}

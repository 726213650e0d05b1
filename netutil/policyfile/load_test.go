package policyfile_test

import (
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil/policyfile"
)

const plain = `posture: AllowlistOnly
allow:
  - gnb.ran.svc:8001
  - "*.lab.example"
deny: 10.96.0.1
unlistedPorts: [443]
scopes:
  no: [a.svc]
  007: b.svc
`

func canonical(t *testing.T, doc string) string {
	t.Helper()
	p, err := policyfile.Parse([]byte(doc))
	require.NoError(t, err, doc)
	data, err := json.Marshal(p)
	require.NoError(t, err)
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = `{"posture":"AllowlistOnly","allow":["gnb.ran.svc:8001","*.lab.example"],"deny":["10.96.0.1"],"unlistedPorts":[443],"scopes":{"007":["b.svc"],"no":["a.svc"]}}`
	allow := func(text string) string {
		return strings.Replace(plain, "allow:\n  - gnb.ran.svc:8001\n  - \"*.lab.example\"\n", "allow: "+text+"\n", 1)
	}
	for _, doc := range []string{
		plain,
		want,
		"\ufeff" + strings.ReplaceAll(want, ",", ",\r\n\t"),
		"\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"# ours ! do not edit !\n---\n" + plain + "---\n# nothing more\n",
		allow(">\n  gnb.ran.svc:8001\n  *.lab.example"),
		allow("|\n  gnb.ran.svc:8001 # the gNB\n  *.lab.example"),
		allow("GNB.ran.svc:8001,\n  *.lab.example,"),
		allow("\n- &gnb gnb.ran.svc:8001\n- *gnb\n-\n- '*.lab.example' # the lab"),
		strings.Replace(plain, "[443]", `"443"`, 1),
	} {
		require.Equal(t, want, canonical(t, doc))
	}
	require.Contains(t, canonical(t, "posture: {listedNamesOnly: True}"), `"listedNamesOnly":true`)
}

var badFiles = map[string]string{
	"":                                   "no policy",
	" \n# a comment\n":                   "no policy",
	"---\n":                              "no policy",
	"{}":                                 "no policy",
	"null":                               "no policy",
	"gnb.ran.svc":                        "expected keys",
	"allow: a\n---\ndeny: a":             "line 2: a second document",
	"deny: a\ndeny: b":                   "repeated",
	"alow: a":                            "unknown key",
	"allow:\n- *.lab.example":            "quote an entry",
	"allow:\n- [::1]:80":                 "quote an entry",
	"allow:\n- gnb.svc: 8001":            "line 2: YAML does not read this item as text",
	"deny:\n- fd00::":                    "ends in a colon",
	"allow:\n- 10.0.0.0/8\n- !10.0.0.1":  "line 3: \"!10.0.0.1\" is a YAML tag",
	"allow:\n- a\n- ! 10.0.0.1":          "line 3: there is no negation",
	"scopes:\n  a: b\n  deny: c":         "line 3: deny is indented",
	"scopes:\n  namesWithin: [10.0.0.1]": "line 2: namesWithin is indented",
	"scopes:\n  nat64: 64:ff9b::/96":     "line 2: nat64 is indented",
	"allow: [10.0.0.0/8, ! 10.0.0.1]":    "line 1: there is no negation",
	"allow: [! 10.0.0.1]":                "line 1: there is no negation",
	`{"allow":! 10.0.0.1}`:               "there is no negation",
	"allow:\r- a # x\r- ! 10.0.0.1":      "there is no negation",
	"allow: ! 10.0.0.1":                  "line 1: there is no negation",
	"allow: !\n- 10.0.0.1":               "line 1: there is no negation",
	"deny: [0.0.0.0/0, ::/0]":            "or a colon",
	"unlistedPorts:\n# - 443":            "remove the key",
	"deny:\n- &10":                       "has no value",
	"deny: >\n  a # first\n  b":          "would swallow",
	"deny: \"a # first\n  b\"":           "would swallow",
	"deny: &a [*a]":                      "nested too deeply",
	"scopes: {<<: {a: b}}":               "plain text",
	"unlistedPorts: [0443]":              "leading zero",
	"allow: [10.0.0.1/8]":                `"allow": allowlist: item 1`,
	"allow:\n\t- a":                      "line 2",

	"allow:\n\t- '*.a'":                "line 2: there is a tab",
	"scopes:\r\n  a: b\r\n\tc: d":      "line 3: there is a tab",
	"allow:\n\u00a0\u00a0- a":          "line 2: there is a no-break space",
	"allow:\n-\u00a0a":                 "line 2: there is a no-break space",
	"posture:\u00a0PublicOnly":         "line 1: there is a no-break space",
	"scopes:\n\u2003a: b":              "line 2: there is a no-break space",
	"```yaml\nallow: [a]\n```":         "line 1: this is a Markdown code fence",
	"allow: a\n```":                    "line 2: this is a Markdown code fence",
	"posture:PublicOnly":               "line 1: a space must follow the colon",
	"// ours\n{\"allow\": []}":         "line 1: a comment starts with #",
	"tests: []":                        "no policy",
	"allow: a\ntest: []":               "scopes, cluster, tests",
	"scopes:\n  cluster: {domain: a}":  "line 2: cluster is indented",
	"scopes:\n  tests:\n  - deny: a:1": "line 2: tests is indented",
	"scopes: {a: &l [x], a: *l}":       "repeated",
	`allow: !!bool 'true,"deny":1'`:    "true or false",
}

func TestBadFiles(t *testing.T) {
	for doc, want := range badFiles {
		p, err := policyfile.Parse([]byte(doc))
		require.ErrorContains(t, err, want, doc)
		require.Zero(t, p)
	}
	_, err := policyfile.Parse(make([]byte, 64<<20+1))
	require.ErrorContains(t, err, "64 MiB")
	_, err = policyfile.Parse([]byte("allow:\n" + strings.Repeat("- a\n", 2_000_000)))
	require.ErrorContains(t, err, "2,000,000")
}

func TestAHarmlessTabIsNotBlamed(t *testing.T) {
	_, err := policyfile.Parse([]byte("{\n\t\"allow\": \"a\"\n\t\"deny\": \"b\"\n}"))
	require.ErrorContains(t, err, "expected ','")
	require.NotContains(t, err.Error(), "tab")
}

func FuzzParse(f *testing.F) {
	f.Add(plain)
	for doc := range badFiles {
		f.Add(doc)
	}
	f.Fuzz(func(t *testing.T, doc string) {
		p, err := policyfile.Parse([]byte(doc))
		if err != nil {
			require.Zero(t, p)
			return
		}
		require.NoError(t, p.Validate())
		written := canonical(t, doc)
		require.Equal(t, written, canonical(t, written))
	})
}

func ExampleParse() {
	policy, err := policyfile.Parse([]byte(`
posture: AllowlistOnly
scopes:
  team-a: [gnb.team-a.svc:8001]
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(policy.Scope("team-a").Check("gnb.team-a.svc:8001"))
	// Output: <nil>
}

package learn_test

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/cmd/dialfence/internal/learn"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// uses reads words such as "scope/host:port=address", of which only host:port is required.
func uses(words string) (all []learn.Use) {
	for word := range strings.FieldsSeq(words) {
		m := regexp.MustCompile(`^(?:(.*)/)?([^=]*)=?(.*)$`).FindStringSubmatch(word)
		addr, _ := netip.ParseAddr(m[3])
		all = append(all, learn.Use{Scope: m[1], Target: m[2], Addr: addr, Where: "X"})
	}
	return all
}

func extend(t *testing.T, file string, uses []learn.Use) *learn.Draft {
	t.Helper()
	draft, err := learn.Extend(file, uses)
	require.NoError(t, err, file)
	_, err = policyfile.Parse([]byte(draft.Text))
	require.NoError(t, err, draft.Text)
	again, err := learn.Extend(draft.Text, uses)
	require.NoError(t, err)
	require.Equal(t, draft.Text, again.Text, "a second run adds nothing")
	return draft
}

func TestFirstDraft(t *testing.T) {
	draft := extend(t, learn.NewPolicy, uses("b/z.example:443 b/z.example.:443 no/db:5432 git.example:22 b/[2001:db8::1]:80 b/z.example:0"))
	require.Equal(t, learn.NewPolicy+`allow:
  - git.example:22 # seen in X
scopes:
  b:
    - "[2001:db8::1]:80" # seen in X
    - z.example:443 # seen in X, and 1 more
  "no":
    - db:5432 # seen in X
`, draft.Text)
	require.Equal(t, 4, draft.Added)
	require.Empty(t, draft.Undecided)
}

func TestWhatIsLeftToTheAdmin(t *testing.T) {
	const file = "posture: AllowlistOnly\nnamesWithin: [8.0.0.0/8]\ndeny: ['*.evil.example']\ntests: [{deny: 'vault.example:8200', scope: a}]\n"
	for use, want := range map[string]string{
		"a/169.254.169.254:80":                            "Metadata",
		"a/[64:ff9b::a9fe:a9fe]:80":                       "Metadata",
		"a/metadata.google.internal:80":                   "Metadata",
		"a/localhost:9000":                                "Loopback",
		"a/127.0.0.2:80":                                  "Loopback",
		"a/[fe80::1]:80":                                  "LinkLocal",
		"a/0.0.0.0:80":                                    "nothing can connect",
		"a/*.example.com:80":                              "nothing can connect",
		"a/x.example:80=8.8.8.8 a/x.example:80=127.0.0.1": "Loopback",
		"a/x.example:80=10.0.0.1":                         "does not let a listed name reach",
		"a/x.evil.example:443":                            "the policy denies it",
		"a/vault.example:8200":                            "a test of the policy",
		"a/x.example:0":                                   "port is unknown",
		"a/":                                              "whatever the policy lists",
	} {
		draft := extend(t, file, uses("a/good.example:443 b/vault.example:8200 "+use))
		require.Equal(t, 2, draft.Added, use)
		require.Len(t, draft.Undecided, 1, use)
		require.Contains(t, draft.Undecided[0], want)
		require.Contains(t, draft.Text, "\n# Not added: "+draft.Undecided[0]+"\n")
	}
}

func TestANameAtAReservedAddressIsAddedWithANote(t *testing.T) {
	require.Contains(t, extend(t, learn.NewPolicy, uses("x.example:80=198.18.0.1")).Text, "- x.example:80 # seen in X at 198.18.0.1, which is Reserved")
}

func TestWhatThePolicyPermitsIsNotAdded(t *testing.T) {
	const file = "posture: PublicOnly\nallow: [localhost]\nscopes: {a: ['db.a.svc:5432']}"
	all := append(uses("x.example:443 b/localhost:80 a/db.a.svc:5432"), learn.Use{Scope: "operator", Target: "db.a.svc:5432", PermittedBy: "db.a.svc:5432"})
	require.Equal(t, &learn.Draft{Text: file}, extend(t, file, all))
	require.Equal(t, 2, extend(t, file, uses("b/db.a.svc:5432 x.example:443=10.0.0.1")).Added)
}

// In each case, the lines that start with + are added and those that start with ~ are removed.
func TestTheAdminsTextStays(t *testing.T) {
	for name, diff := range map[string]string{
		"block lists": `# Ours.
---
posture:   'AllowlistOnly'   # why

allow:
- one.example    # first

# - old.example
- "two.example"
+- g.example:1 # seen in X

# The teams.
scopes:
    z: [z.example]
    a:
        -   one.example
+        - a.example:1 # seen in X
+    b:
+      - b.example:1 # seen in X
    # more to come
deny: [10.0.0.1]
`,
		"missing keys": `posture: AllowlistOnly
deny:
  - 10.0.0.1
+allow:
+  - g.example:1 # seen in X
+scopes:
+  a:
+    - a.example:1 # seen in X
+  b:
+    - b.example:1 # seen in X
# The end.
...
`,
		"scopes last": `posture: AllowlistOnly
scopes:
  a: |
     # ours
     one.example
+     a.example:1 # seen in X
+  b:
+    - b.example:1 # seen in X
+allow:
+  - g.example:1 # seen in X
`,
		"one-line lists": `posture:  AllowlistOnly
# Everyone.
~allow: one.example, two.example # why
+allow: # why
+  - one.example, two.example
+  - g.example:1 # seen in X

scopes:
  # Team a.
~  a: [one.example, "*.two.example"] # ticket 7
+  a: # ticket 7
+    - one.example
+    - "*.two.example"
+    - a.example:1 # seen in X
  # Team b.
~  b: []
+  b:
+    - b.example:1 # seen in X
  c:  [c.example]
`,
		"an alias": `posture: AllowlistOnly
~allow: []
+allow:
+  - g.example:1 # seen in X
scopes:
  c:  &shared [one.example]
~  a: *shared
+  a:
+    - one.example
+    - a.example:1 # seen in X
+  b:
+    - b.example:1 # seen in X
`,
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			side := func(keep, drop string) string {
				return strings.ReplaceAll(regexp.MustCompile(`(?m)^(`+drop+`.*\n|`+keep+`)`).ReplaceAllString(diff, ""), "\n", newline)
			}
			require.Equal(t, side(`\+`, "~"), extend(t, side("~", `\+`), uses("g.example:1 a/a.example:1 b/b.example:1")).Text, name)
		}
	}
}

func TestOtherLayoutsGetOnlyTheNewEntry(t *testing.T) {
	for _, file := range []string{
		`{"posture": "AllowlistOnly", "scopes": {"a": ["one.example"], "b": "one.example"}}`,
		"posture: AllowlistOnly # a\u2028\rscopes:\r  a:\r  - one.example\r  b: one.example\r",
		"posture: AllowlistOnly\nscopes: {a: one.example, b: [one.example]}",
		"posture: AllowlistOnly\nscopes:\n  a: &shared\n  - one.example\n  b: *shared\n",
		"\ufeff  posture: AllowlistOnly\n  scopes:\n    a: [\n      one.example, # why\n    ]\n    b: one.example",
		"posture: AllowlistOnly\nscopes:\n  b: one.example\n  a: >\n    one.example\n    two.example\n",
	} {
		draft := extend(t, file, uses("a/a.example:1"))
		policy, err := policyfile.Parse([]byte(draft.Text))
		require.NoError(t, err)
		require.NoError(t, policy.Scope("a").Check("a.example:1"), file)
		require.NoError(t, policy.Scope("a").Check("one.example:1"), file)
		require.NoError(t, policy.Scope("b").Check("one.example:1"), file)
		require.Error(t, policy.Scope("b").Check("a.example:1"), file)
		require.Equal(t, strings.Count(file, "# why"), strings.Count(draft.Text, "# why"))
	}
}

func TestTenantsTextStaysText(t *testing.T) {
	for _, hostile := range []string{"x\nallow: [evil.example]", "x\r  - evil.example", "x\u0085  - evil.example", "x\u2028  - evil.example", "\x00\x1b\ufeff\xff"} {
		draft := extend(t, learn.NewPolicy, []learn.Use{
			{Target: "a.example:1", Where: hostile},
			{Target: "localhost:1", Scope: hostile, Where: hostile},
			{Target: hostile + ":1", Where: "X"},
			{Target: "a.example:1", Scope: strings.ToValidUTF8(hostile, ""), Where: "X"},
		})
		policy, err := policyfile.Parse([]byte(draft.Text))
		require.NoError(t, err)
		require.Equal(t, "a.example:1", policy.Allow.String())
		require.Len(t, policy.Scopes, 1)
		require.Equal(t, "a.example:1", policy.Scopes[strings.ToValidUTF8(hostile, "")].String())
	}
}

func TestReadLog(t *testing.T) {
	const line = `{"msg":"m","decision":{"allowed":false,"reason":"name_not_listed","host":"x.example","addr":"192.0.2.1","port":443,"scope":"a","candidate":{}}}`
	got, err := learn.ReadLog(strings.NewReader(strings.Join([]string{
		line,
		"[pod/proxy-1/proxy] 2027-01-02T03:04:05.6Z " + line + "\r",
		"2027-01-02T03:04:05Z\tINFO\tEgress decision\t" + line,
		`{"decision":{"allowed":true,"addr":"2001:db8::1","port":80,"entry":"[2001:db8::/32]"}}`,
		`{"decision":{"reason":"restricted","addr":"10.0.0.1","port":3128}}`,
		`{"decision":"yes"}`, "listening", "error: bad URL " + line, line[:len(line)-1],
	}, "\n")), "f")
	require.NoError(t, err)
	require.Equal(t, []int{9}, got.Broken)
	require.Equal(t, []learn.Use{
		{Scope: "a", Target: "x.example:443", Addr: netip.MustParseAddr("192.0.2.1"), Where: "f, line 1", Repeats: 2},
		{Target: "[2001:db8::1]:80", Addr: netip.MustParseAddr("2001:db8::1"), PermittedBy: "[2001:db8::/32]", Where: "f, line 4"},
	}, got.Uses)

	for _, manifest := range []string{"kind: ConfigMap\ndata:\n  log: |\n    " + line, `{"apiVersion":"v1",` + line[1:]} {
		got, err = learn.ReadLog(strings.NewReader(manifest), "f")
		require.NoError(t, err)
		require.Nil(t, got)
	}
	_, err = learn.ReadLog(strings.NewReader("kind: Pod\n---\n"+line), "f")
	require.ErrorContains(t, err, "separate files")
}

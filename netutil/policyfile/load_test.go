package policyfile_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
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

// repeat formats each number below n.
func repeat(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

// parseWithin parses doc, and requires that to allocate less than the given MiB in all.
func parseWithin(t *testing.T, mib uint64, doc string) (netutil.Policy, error) {
	t.Helper()
	data := []byte(doc)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p, err := policyfile.Parse(data)
	runtime.ReadMemStats(&after)
	require.Less(t, (after.TotalAlloc-before.TotalAlloc)>>20, mib)
	return p, err
}

func TestScopesShareAnAliasedList(t *testing.T) {
	entries := repeat("h%d.example,", 1000)
	for _, doc := range []string{
		"scopes:\n  first: &l [" + entries + "]\n" + repeat("  s%d: *l\n", 10_000),
		"allow: &l " + entries + "\nscopes:\n" + repeat("  s%d: [*l]\n", 10_000),
	} {
		p, err := parseWithin(t, 200, doc+"  other: [a.example]\n")
		require.NoError(t, err)
		require.Equal(t, 1000, p.Scopes["s9999"].Len())
		require.True(t, p.Scopes["s0"] == p.Scopes["s9999"], "the scopes must have the very same List")
		require.Equal(t, "a.example", p.Scopes["other"].String())
	}
}

func TestFilesPastALimitAreRefusedCheaply(t *testing.T) {
	for _, c := range []struct{ doc, want string }{
		{"allow: &l " + repeat("h%d,", 1000) + "\nscopes:\n" + repeat("  s%d: [*l, own%[1]d]\n", 10_000), "aliases expanded"},
		{"allow:\n" + strings.Repeat(strings.Repeat("- ", 5000)+"a\n", 500), "line 2: nested too deeply"},
		{"allow:\r" + strings.Repeat(strings.Repeat("? ", 5000)+"a\r", 500), "line 2: nested too deeply"},
		{"allow:\n" + strings.Repeat("- "+strings.Repeat("[", 5000)+strings.Repeat("]", 5000)+"\n", 500), "opening brackets"},
		{"allow:\n" + strings.Repeat("-\u2028", 2_000_000), "lines and commas"},
	} {
		_, err := parseWithin(t, 200, c.doc)
		require.ErrorContains(t, err, c.want)
	}
}

func TestErrorsStayShort(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for _, doc := range []string{
		repeat("key%d: a\n", 10_000),
		"scopes:\n" + repeat("  s%d: '*%[1]d*'\n", 10_000),
		"cluster:\n  ranges: " + repeat("h%d,", 10_000),
		"posture: {}\ntests:\n" + repeat("- deny: h%d\n", 10_000),
		"posture: {}\ntests:\n" + repeat("- allow: h%d:1\n", 10_000),
		"allow: *" + long,
		"allow: !" + long,
		"allow: &" + long,
	} {
		_, err := policyfile.Parse([]byte(doc))
		require.Error(t, err)
		require.Less(t, len(err.Error()), 5000, doc[:20])
	}
}

// follow follows path, and returns a function that lets time pass and lists what happened in it.
func follow(t *testing.T, path string) func(time.Duration) []string {
	events := make(chan string, 100)
	go policyfile.Follow(t.Context(), path, func(p netutil.Policy) error {
		if p.Allow.MatchHost("unwanted", 1) {
			return errors.New("the program declines")
		}
		events <- p.Allow.String()
		return nil
	}, &policyfile.Options{OnError: func(err error) { events <- "error: " + err.Error() }, OnWarning: func(string) {}})
	return func(d time.Duration) (got []string) {
		time.Sleep(d)
		synctest.Wait()
		for len(events) > 0 {
			got = append(got, <-events)
		}
		return got
	}
}

// mount publishes content as the kubelet does for a ConfigMap.
func mount(t *testing.T, dir, content string) {
	version, err := os.MkdirTemp(dir, "..version")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(version, "policy.yaml"), []byte(content), 0o600))
	require.NoError(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..data_tmp")))
	require.NoError(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
}

func TestFollowAConfigMap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		path := filepath.Join(dir, "policy.yaml")
		require.NoError(t, os.Symlink("..data/policy.yaml", path))
		wait := follow(t, path)
		require.Equal(t, []string{"error: open " + path + ": no such file or directory"}, wait(time.Minute))

		for _, step := range [][2]string{
			{"allow: a", "^a$"},
			{"allow: b", "^b$"},
			{"", "^error: .*policy.yaml: the file has no policy"},
			{"allow: [", "^error: .*policy.yaml: yaml"},
			{"{allow: c, tests: [{allow: 'c:1'}]}", "^error: .*policy.yaml: policy test failed"},
			{"allow: unwanted", "^error: .*the program declines"},
			{"allow: b", "^b$"},
		} {
			mount(t, dir, step[0])
			got := wait(2 * time.Second)
			require.Len(t, got, 1, step[0])
			require.Regexp(t, step[1], got[0])
			require.Empty(t, wait(time.Minute), "each content is handled once")
		}
	})
}

func TestFollowSkipsAHalfWrittenFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "policy.yaml")
		require.NoError(t, os.WriteFile(path, []byte("allow: 10.0.0.1"), 0o600))
		wait := follow(t, path)
		require.Empty(t, wait(time.Millisecond))
		require.NoError(t, os.WriteFile(path, []byte("allow: 10.0.0.17"), 0o600))
		require.Equal(t, []string{"10.0.0.17"}, wait(time.Minute))
	})
}

func TestLoadersLogWarnings(t *testing.T) {
	var logged bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	path := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(path, []byte("{posture: Unrestricted, allow: private}"), 0o600))

	_, err := policyfile.Load(path)
	require.NoError(t, err)
	require.Regexp(t, "^[^\n]*level=WARN.*policy.yaml.*private.*not as a keyword.*\n$", logged.String())

	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		policyfile.Follow(ctx, path, func(netutil.Policy) error { return nil }, nil)
	})
	require.Equal(t, 2, strings.Count(logged.String(), "not as a keyword"), "once by Load, and once by Follow")
}

func ExampleFollow() {
	const path = "testdata/policy.yaml"
	policy, err := policyfile.Load(path)
	if err != nil {
		log.Fatal(err)
	}
	dialer, err := netutil.NewDialer(policy, nil)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go policyfile.Follow(ctx, path, dialer.SetPolicy, nil)

	fmt.Println(dialer.Policy().Allow)
	// Output: gnb.ran.svc:8001,*.lab.example.com
}

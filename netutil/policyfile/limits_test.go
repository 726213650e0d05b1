package policyfile_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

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

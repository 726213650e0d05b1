// Package doctest checks the manual against the code.
package doctest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

const root = "../../.."

func glob(t *testing.T, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		matches, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		paths = append(paths, matches...)
	}
	if len(paths) == 0 {
		t.Skipf("%s is not here; a module zip leaves out the nested modules", patterns)
	}
	return paths
}

func read(t *testing.T, paths ...string) string {
	var all strings.Builder
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		all.Write(data)
	}
	return all.String()
}

func blocks(t *testing.T, page, language string) (code []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, filepath.Join(root, page)), -1) {
		code = append(code, match[1])
	}
	require.NotEmpty(t, code)
	return code
}

func TestQuotedCodeIsTested(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	for page, sources := range map[string][]string{
		"README.md":       {"netutil/example*_test.go"},
		"docs/dialer.md":  {"netutil/example*_test.go", "netutil/condition/example_test.go"},
		"docs/exec.md":    {"netutil/egressproxy/example_test.go", "netutil/confine/example_test.go"},
		"docs/clients.md": {"test/interop/clients/*_test.go", "test/clients/*_test.go"},
	} {
		t.Run(page, func(t *testing.T) {
			tested := squeeze(read(t, glob(t, sources...)...))
			for _, code := range blocks(t, page, "go") {
				require.True(t, strings.Contains(tested, squeeze(code)), "not in %s:\n%s", sources, code)
			}
		})
	}
}

func TestThePolicyPage(t *testing.T) {
	for _, doc := range blocks(t, "docs/policy.md", "yaml") {
		_, err := policyfile.Parse([]byte(doc))
		require.NoError(t, err)
	}
	page := read(t, filepath.Join(root, "docs/policy.md"))
	for reason := netutil.Reason(0); reason.String() != "unknown"; reason++ {
		require.True(t, strings.Contains(page, "`"+reason.String()+"`"), "the reason %s is missing", reason)
	}
}

func TestTheArchitectureNamesEveryInternalPackage(t *testing.T) {
	page := read(t, filepath.Join(root, "docs/architecture.md"))
	for _, dir := range glob(t, "internal/*", "*/internal/*", "cmd/*/internal/*") {
		name := regexp.QuoteMeta(filepath.Base(dir))
		require.True(t, regexp.MustCompile("`(internal/)?"+name+"`").MatchString(page), "%s is missing", dir)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range glob(t, "*.md", "docs/*.md", "examples/*/*.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				glob(t, "examples/go.mod") // skips in a module zip
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" {
				require.Contains(t, anchors(read(t, target)), link[2], "%s: %s", page, link[0])
			}
		}
	}
}

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(page string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(plain, " ", "-"))
	}
	return names
}

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// traps has, for tests of the real clients that show a trap, a part of the finding that it must cause.
var traps = map[string]string{
	"TestAWSTrapAPlainClientFailsWithACABundle":                   "config.WithHTTPClient breaks",
	"TestAWSTrapADefaultsModeReplacesTheDialerOfABuildableClient": "config.WithHTTPClient breaks",
	"TestClientGoTrapANilProxyMeansTheEnvironment":                "rest.Config.Dial leaves the environment's proxy",
	"TestClientGoTrapExecAndPortForwardIgnoreDial":                "ignores the guard in rest.Config.Dial",
	"TestGoogleTrapAKeyNamesItsOwnTokenURL":                       "a key names its own token_url",
	"TestGRPCTrapItResolvesFirst":                                 "grpc.NewClient resolves names",
	"TestHTTPTrapAProxyHidesTheTarget":                            "http.Transport.Proxy hides the target",
	"TestMySQLTrapARegisteredDialerCoversOneNetwork":              "sql.Open is not guarded",
	"TestNATSTrapItResolvesFirst":                                 "nats.Connect resolves names",
	"TestOAuth2TrapGuardingBaseLeavesTheTokenURLOpen":             "TokenSource is not guarded",
	"TestPrometheusTrapAnOuterRoundTripperMissesTheTokenURL":      "config.NewClientFromConfig is not guarded",
	"TestVaultTrapAUnixAddressReplacesTheTransportsDialer":        "gives Vault a bare transport",
}

// testCode matches the declarations, in a file of recipes, of the tests and their helpers.
var testCode = regexp.MustCompile(`\*testing\.T|testRegistry|newRetryableClient`)

// TestRecipes checks the analyzer against the real libraries, in the tests that docs/clients.md
// quotes or links to: no recipe has a finding, and the traps have theirs.
func TestRecipes(t *testing.T) {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	page, err := os.ReadFile(filepath.Join(root, "docs/clients.md"))
	if os.IsNotExist(err) || testing.Short() {
		t.Skip("needs the whole repository, and its libraries")
	}
	require.NoError(t, err)

	lines := append(analyzeTests(t, root, "test/clients", "."), analyzeTests(t, root, "test/interop", "./clients")...)

	recipes := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, recipes)
	for _, recipe := range recipes {
		assert.Empty(t, findingsIn(t, lines, recipe[1]), "the recipe must be quiet:\n%s", recipe[1])
	}
	for _, line := range lines {
		if line.inRecipe && strings.Contains(string(page), "/"+line.file+")") {
			assert.Empty(t, line.findings, "%s in %s must be quiet", line.function, line.file)
		}
	}
	for test, want := range traps {
		assert.Contains(t, findingsInFunction(lines, test), want, test)
	}
}

// A sourceLine is a line of code that is not blank, with the messages of its findings.
type sourceLine struct {
	file, code, function, findings string
	inRecipe                       bool // its function is not testCode
}

// analyzeTests runs the command on a copy of a package whose tests are renamed to ordinary files.
func analyzeTests(t *testing.T, root, module, pkg string) []sourceLine {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, module))))
	output, err := exec.Command("go", "-C", dir, "mod", "edit", "-replace", "github.com/dialfence/dialfence="+root).CombinedOutput()
	require.NoError(t, err, "%s", output)
	tests, err := filepath.Glob(filepath.Join(dir, pkg, "*_test.go"))
	require.NoError(t, err)
	for i, test := range tests {
		tests[i] = strings.TrimSuffix(test, "_test.go") + "_recipe.go"
		require.NoError(t, os.Rename(test, tests[i]))
	}

	t.Chdir(dir)
	stdout, _ := requireRun(t, exitFindings, "-o", "json", pkg) // the traps have findings
	var result struct{ Findings []reportedFinding }
	require.NoError(t, json.Unmarshal([]byte(stdout), &result))

	var lines []sourceLine
	for _, file := range tests {
		inFile := slices.DeleteFunc(slices.Clone(result.Findings), func(f reportedFinding) bool { return filepath.Base(f.File) != filepath.Base(file) })
		lines = append(lines, readLines(t, file, inFile)...)
	}
	return lines
}

func readLines(t *testing.T, file string, findings []reportedFinding) []sourceLine {
	source, err := os.ReadFile(file)
	require.NoError(t, err)
	var lines []sourceLine
	name := strings.TrimSuffix(filepath.Base(file), "_recipe.go") + "_test.go"
	function, inRecipe := "", false
	for i, text := range strings.Split(string(source), "\n") {
		if declaration, ok := strings.CutPrefix(text, "func "); ok {
			function, _, _ = strings.Cut(declaration, "(")
			inRecipe = !testCode.MatchString(declaration)
		}
		line := sourceLine{file: name, code: strings.TrimSpace(text), function: function, inRecipe: inRecipe}
		for _, finding := range findings {
			if finding.Line == i+1 {
				line.findings += finding.Message + "\n"
				t.Logf("%s:%d: %s: %s", finding.File, finding.Line, function, finding.Message)
			}
		}
		if line.code != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// findingsIn returns the findings in the first lines that recipe quotes.
func findingsIn(t *testing.T, lines []sourceLine, recipe string) string {
	var quoted []string
	for line := range strings.Lines(recipe) {
		if code := strings.TrimSpace(line); code != "" {
			quoted = append(quoted, code)
		}
	}
	for start := range len(lines) - len(quoted) + 1 {
		candidate := lines[start : start+len(quoted)]
		if slices.EqualFunc(candidate, quoted, func(line sourceLine, code string) bool { return strings.HasPrefix(line.code, code) }) {
			return joinFindings(candidate)
		}
	}
	require.Fail(t, "the recipe is in no test", recipe)
	return ""
}

func findingsInFunction(lines []sourceLine, function string) string {
	return joinFindings(slices.DeleteFunc(slices.Clone(lines), func(line sourceLine) bool { return line.function != function }))
}

func joinFindings(lines []sourceLine) string {
	var all strings.Builder
	for _, line := range lines {
		all.WriteString(line.findings)
	}
	return all.String()
}

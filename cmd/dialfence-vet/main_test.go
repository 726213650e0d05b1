package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The project of these tests imports only net, which is quick to load.
const (
	oldDial = "func Old(address string) {\n\tnet.Dial(\"tcp\", address)\n}\n"
	newDial = "func New(address string) {\n\tnet.Dial(\"udp\", address)\n}\n"
)

// newProject makes a module in a new current directory.
func newProject(t *testing.T, code string) {
	t.Chdir(t.TempDir())
	writeFile(t, "go.mod", "module operator.test\n\ngo 1.26.0\n")
	writeCode(t, "probe/probe.go", code)
}

func writeCode(t *testing.T, name, code string) {
	writeFile(t, name, "package probe\n\nimport \"net\"\n\nvar _ net.Conn\n\n"+code)
}

func writeFile(t *testing.T, name, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o777))
	require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
}

func requireRun(t *testing.T, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, messages bytes.Buffer
	got := run(args, &out, &messages)
	require.Equal(t, status, got, "%s%s", &out, &messages)
	return out.String(), messages.String()
}

func TestOutput(t *testing.T) {
	newProject(t, oldDial)
	file := filepath.Join("probe", "probe.go")

	stdout, _ := requireRun(t, exitFindings, "./...")
	require.Equal(t, file+":8:10: net.Dial is not guarded: use dialer.DialContext\n", stdout)

	stdout, _ = requireRun(t, exitFindings, "-o", "json", "./...")
	var output struct{ Findings []reportedFinding }
	require.NoError(t, json.Unmarshal([]byte(stdout), &output))
	require.Equal(t, []reportedFinding{{file, 8, 10, "net.Dial", "net.Dial is not guarded: use dialer.DialContext"}}, output.Findings)
}

func TestBuildTags(t *testing.T) {
	newProject(t, "")
	writeFile(t, "probe/extra.go", "//go:build extra\n\npackage probe\n\nimport \"net\"\n\n"+oldDial)

	stdout, _ := requireRun(t, exitClean, "-o", "json", "./...")
	require.JSONEq(t, `{"findings": []}`, stdout)
	requireRun(t, exitFindings, "-tags", "extra", "./...")
}

func TestBaseline(t *testing.T) {
	newProject(t, oldDial)
	writeCode(t, "other/probe.go", "//line absent.y:1\n"+oldDial)
	requireRun(t, exitClean, "-write-baseline", "vet.baseline", "./...")

	writeCode(t, "probe/probe.go", newDial)
	writeCode(t, "probe/moved.go", "\n\n"+oldDial)
	stdout, _ := requireRun(t, exitFindings, "-baseline", "vet.baseline", "./...")
	require.Equal(t, 1, strings.Count(stdout, "\n"), stdout)
	require.Contains(t, stdout, "probe.go:8:")

	// Writing for one package keeps the entries of the other.
	requireRun(t, exitClean, "-write-baseline", "vet.baseline", "./probe")
	writeCode(t, "probe/moved.go", "")
	_, stderr := requireRun(t, exitClean, "-baseline", "vet.baseline", "./...")
	require.Equal(t, "dialfence-vet: fixed, so delete it from vet.baseline: operator.test/probe | Old | net.Dial | net.Dial(\"tcp\", address)\n", stderr)
}

func TestErrors(t *testing.T) {
	newProject(t, "")
	writeFile(t, "go.mod", "module operator.test\n\ngo 1.26.0\n\nrequire library.test v0.0.0\n\nreplace library.test => ./library\n")
	writeFile(t, "library/go.mod", "module library.test\n")
	writeFile(t, "library/library.go", "package library\n")
	writeFile(t, "broken/broken.go", "package broken\n\nvar _ = missing\n")
	writeFile(t, "cycle/cycle.go", "package cycle\n\nimport _ \"operator.test/cycle\"\n")
	writeFile(t, "syntax/syntax.go", "package syntax\n\nfunc {\n")
	writeFile(t, "plain/plain.go", "package plain\n")
	writeFile(t, "empty/notes.txt", "not a baseline\n")

	for args, message := range map[string]string{
		"./broken":                          "undefined: missing",
		"./cycle":                           "import cycle",
		"./syntax":                          "syntax.go:3:6",
		"./empty/...":                       "no packages match ./empty/...",
		"library.test":                      "belongs to the dependency library.test",
		"-baseline absent ./plain":          "reading the baseline: open absent",
		"-baseline empty/notes.txt ./plain": "empty/notes.txt:1: not a baseline entry",
		"-write-baseline empty/notes.txt ./plain": "empty/notes.txt:1: not a baseline entry",
		"-baseline a -write-baseline b":           "cannot be used together",
		"./plain -baseline a":                     "put the flag -baseline before the packages",
		"-o yaml":                                 "want text or json",
		"-nonsense":                               "not defined: -nonsense",
	} {
		stdout, stderr := requireRun(t, exitError, strings.Fields(args)...)
		require.Empty(t, stdout, args)
		require.Contains(t, stderr, message, args)
	}
}

func TestHelp(t *testing.T) {
	stdout, _ := requireRun(t, exitClean, "-h")
	require.Contains(t, stdout, "Examples:")
	require.Contains(t, stdout, "-write-baseline file")
}

// TestMain lets the test binary serve as the -vettool, which saves building one.
func TestMain(m *testing.M) {
	if !serveGoVet(os.Args[1:]) {
		m.Run()
	}
}

func TestVersion(t *testing.T) {
	stdout, _ := requireRun(t, exitClean, "--version")
	require.Regexp(t, `^dialfence-vet version (\(devel\)|v\d\S+)\n$`, stdout)
}

// go install refuses a module that has a replace or exclude directive.
func TestModuleCanBeInstalled(t *testing.T) {
	data, err := os.ReadFile("go.mod")
	require.NoError(t, err)
	require.NotRegexp(t, `(?m)^(replace|exclude)\b`, string(data))
}

func TestGuardDefaultTransportCoversTheCommandsThatCallIt(t *testing.T) {
	newProject(t, "")
	writeFile(t, "go.mod", "module operator.test\n\ngo 1.26.0\n\nrequire github.com/dialfence/dialfence v0.0.0\n\nreplace github.com/dialfence/dialfence => ./guard\n")
	writeFile(t, "guard/go.mod", "module github.com/dialfence/dialfence\n")
	writeFile(t, "guard/netutil/egressconfig/egress.go", "package egressconfig\n\ntype Egress struct{}\n\nfunc (Egress) GuardDefaultTransport() {}\n")
	for _, name := range []string{"own", "shared", "unused"} {
		writeFile(t, name+"/get.go", "package "+name+"\n\nimport \"net/http\"\n\nfunc Get(u string) { http.Get(u) }\n")
	}
	writeCode(t, "probe/probe.go", oldDial)
	writeFile(t, "tool/main.go", "package main\n\nimport _ \"operator.test/shared\"\n\nfunc main() {}\n")
	writeFile(t, "main.go", `package main

import (
	"github.com/dialfence/dialfence/netutil/egressconfig"
	_ "operator.test/own"
	_ "operator.test/probe"
	_ "operator.test/shared"
)

func main() { egressconfig.Egress{}.GuardDefaultTransport() }
`)
	stdout, _ := requireRun(t, exitFindings, "./...")
	var packages []string
	for line := range strings.Lines(stdout) {
		dir, _, _ := strings.Cut(line, string(filepath.Separator))
		packages = append(packages, dir)
	}
	require.Equal(t, []string{"probe", "shared", "unused"}, packages)
}

// Under go vet each package is a process of its own, so facts must survive being written to a file.
func TestGoVet(t *testing.T) {
	binary, err := os.Executable()
	require.NoError(t, err)
	newProject(t, "")
	writeFile(t, "probe/probe.go", `package probe

import (
	"library.test"
	"operator.test/dial"
)

func Probe(address string) {
	library.Ping(address)
	dial.With(address, nil)
}
`)
	writeFile(t, "go.mod", "module operator.test\n\ngo 1.26.0\n\nrequire library.test v0.0.0\n\nreplace library.test => ./library\n")
	writeFile(t, "library/go.mod", "module library.test\n")
	writeFile(t, "library/library.go", `package library

import "net"

func Ping(address string) { net.Dial("tcp", address) }

func Connect(address string, dial func(string, string) (net.Conn, error)) { Ping(address) }
`)
	writeFile(t, "dial/dial.go", `package dial

import (
	"net"

	"library.test"
)

func With(address string, dial func(string, string) (net.Conn, error)) { library.Connect(address, dial) }

func Plain(address string) { net.Dial("tcp", address) }
`)
	vet := func(args ...string) (string, error) {
		output, err := exec.Command("go", append([]string{"vet", "-vettool=" + binary}, args...)...).CombinedOutput()
		return string(output), err
	}

	output, err := vet("./probe")
	require.Error(t, err)
	require.Contains(t, output, "probe.go:9:14: library.Ping is not guarded (it uses net.Dial)")
	require.Contains(t, output, "probe.go:10:11: dial.With is not guarded (it uses library.Connect)")
	require.Equal(t, 2, strings.Count(output, "is not guarded"), output)

	// The first run analyzed this package as a dependency, which must not count as a clean result.
	output, err = vet("./dial")
	require.Error(t, err)
	require.Contains(t, output, "net.Dial is not guarded")

	baseline, err := filepath.Abs("vet.baseline")
	require.NoError(t, err)
	requireRun(t, exitClean, "-write-baseline", baseline, "./...")
	output, err = vet("-dialfence.baseline="+baseline, "./...")
	require.NoError(t, err, output)
}

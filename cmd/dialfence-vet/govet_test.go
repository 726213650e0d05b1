package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// buildCommand returns the path of a binary of the command, which has no race detector to slow it.
func buildCommand(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "dialfence-vet")
	output, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}

// Under go vet each package is a process of its own, so facts must survive being written to a file.
func TestGoVet(t *testing.T) {
	binary := buildCommand(t)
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

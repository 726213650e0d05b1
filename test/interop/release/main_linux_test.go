package release

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/podtest"
)

const (
	checkout    = "../../.."
	version     = "v0.0.1-test"
	dirVariable = "DIALFENCE_TEST_RELEASE"
)

func TestMain(m *testing.M) {
	if _, err := exec.LookPath("goreleaser"); err != nil || podtest.Inside() {
		os.Exit(podtest.Run(m))
	}
	os.Exit(buildAndRun(m))
}

// buildAndRun builds the release before the tests lose the network, which modules may come from.
// It builds one platform without -trimpath, so that the dependencies are not compiled again.
func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "release")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a leftover is harmless
	build := exec.Command("sh", "-ec", `
		sed "s/targets: .*/targets: [linux_$2]/" .goreleaser.yaml >"$1/goreleaser.yaml"
		echo "dist: $1/dist" >>"$1/goreleaser.yaml"
		VERSION=$3 DIST=$1/dist .ci/release.sh --config "$1/goreleaser.yaml"
		go -C test/interop/node/testdata/seccomp run . >"$1/seccomp.json"
		# These fetch the go.mod files that go install reads.
		go mod graph >/dev/null
		go -C cmd/dialfence-vet mod graph >/dev/null`, "sh", dir, runtime.GOARCH, version)
	build.Dir = checkout
	if output, err := build.CombinedOutput(); err != nil {
		log.Printf("%v\n%s", err, output)
		return 1
	}
	if err := os.Setenv(dirVariable, dir); err != nil {
		log.Fatal(err)
	}
	return podtest.Run(m)
}

// built returns the path of a file that buildAndRun made.
func built(t *testing.T, name string) string {
	podtest.Require(t, "goreleaser", "helm")
	return filepath.Join(os.Getenv(dirVariable), name)
}

func command(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), args[0], args[1:]...)
}

// run requires a command to succeed, and returns its standard output.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s\n%s", cmd, stdout, &stderr)
	return string(stdout)
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

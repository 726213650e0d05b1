package release

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/dialfence/dialfence/internal/testutil/podtest"
)

var commands = []string{"dialfence", "dialfence-vet"}

func TestArchive(t *testing.T) {
	archive, dir := "dialfence_linux_"+runtime.GOARCH+".tar.gz", t.TempDir()
	check := command(t, "sha256sum", "--check", "--ignore-missing", "checksums.txt")
	check.Dir = built(t, "dist")
	require.Equal(t, archive+": OK\n", run(t, check))

	files := run(t, command(t, "tar", "-xvf", filepath.Join(check.Dir, archive), "-C", dir))
	require.ElementsMatch(t, append(commands, "LICENSE"), strings.Fields(files))
	for _, name := range commands {
		path := filepath.Join(dir, name)
		require.Equal(t, name+" version "+version+"\n", run(t, command(t, path, "--version")))
		require.Contains(t, run(t, command(t, "go", "version", "-m", path)), "CGO_ENABLED=0")
	}
}

func TestBadVersion(t *testing.T) {
	for _, bad := range []string{"1.2.3", "v1.2", "v1.2.3+build"} {
		release := command(t, checkout+"/.ci/release.sh", "--help")
		release.Env = append(os.Environ(), "VERSION="+bad)
		output, err := release.CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), "want one like v1.2.3")
	}
}

func TestGoInstall(t *testing.T) {
	podtest.Require(t, "git", "goreleaser")
	const module = "github.com/dialfence/dialfence"
	repository, bin := t.TempDir(), t.TempDir()
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": writeFile(t, filepath.Join(t.TempDir(), "gitconfig"), fmt.Sprintf(
			"[user]\nname = test\nemail = test@example.com\n[url %q]\ninsteadOf = https://%s\n", "file://"+repository, module)),
		"GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": "file",
		"GOPROXY": "file://" + overlayModuleCache(t) + "/cache/download", "GONOPROXY": module, "GOSUMDB": "off",
		"GOBIN": bin, "CGO_ENABLED": "0",
		"GODEBUG": "goindex=0", // the index would remember the files that this version had in an earlier run
	} {
		t.Setenv(name, value)
	}
	// The working tree, with the two tags of a release.
	for _, args := range []string{"init", "add --all", "commit -m release", "tag " + version, "tag cmd/dialfence-vet/" + version} {
		git := command(t, append([]string{"git", "--git-dir=" + repository + "/.git", "--work-tree=."}, strings.Fields(args)...)...)
		git.Dir = checkout
		run(t, git)
	}
	for _, name := range commands {
		install := command(t, "go", "install", module+"/cmd/"+name+"@"+version)
		install.Dir = bin
		run(t, install)
		require.Equal(t, name+" version "+version+"\n", run(t, command(t, filepath.Join(bin, name), "--version")))
	}
}

// overlayModuleCache discards what the test writes to the module cache, and returns its path.
// A cache at another path would make go compile every dependency again.
func overlayModuleCache(t *testing.T) string {
	cache, dir := strings.TrimSpace(run(t, command(t, "go", "env", "GOMODCACHE"))), t.TempDir()
	mount := func(kind, target, options string) {
		require.NoError(t, unix.Mount(kind, target, kind, 0, options))
		t.Cleanup(func() { require.NoError(t, unix.Unmount(target, unix.MNT_DETACH)) })
	}
	mount("tmpfs", dir, "")
	require.NoError(t, os.Mkdir(dir+"/upper", 0o755))
	require.NoError(t, os.Mkdir(dir+"/work", 0o755))
	mount("overlay", cache, fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", cache, dir))
	return cache
}

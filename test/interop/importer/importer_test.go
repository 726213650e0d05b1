package importer

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

const (
	modulePath = "github.com/dialfence/dialfence"
	version    = "v0.1.0"
	checkout   = "../../.."
)

func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", args, &stderr)
	return strings.TrimSpace(string(out))
}

func write(t *testing.T, path string, data []byte) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, data, 0o644))
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// snapshot copies the working tree's files, apart from those that git ignores.
func snapshot(t *testing.T) string {
	dir := t.TempDir()
	for name := range strings.SplitSeq(run(t, checkout, nil, "git", "ls-files", "--cached", "--others", "--exclude-standard"), "\n") {
		if data, err := os.ReadFile(filepath.Join(checkout, name)); !os.IsNotExist(err) {
			require.NoError(t, err)
			write(t, filepath.Join(dir, name), data)
		}
	}
	return dir
}

func TestFromAGitURL(t *testing.T) {
	repo := snapshot(t)
	git := []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=url.file://" + repo + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
		"GIT_CONFIG_KEY_1=user.name", "GIT_CONFIG_VALUE_1=test",
		"GIT_CONFIG_KEY_2=user.email", "GIT_CONFIG_VALUE_2=test@example.com",
	}
	for _, command := range []string{"git init -q", "git add -A", "git commit -qm release", "git tag " + version} {
		run(t, repo, git, strings.Fields(command)...)
	}
	buildAndPush(t, "", append(git, "GONOPROXY="+modulePath))
}

func TestFromAModuleZip(t *testing.T) {
	source, proxy := snapshot(t), t.TempDir()
	var archive bytes.Buffer
	require.NoError(t, zip.CreateFromDir(&archive, module.Version{Path: modulePath, Version: version}, source))
	base := filepath.Join(proxy, modulePath, "@v", version)
	write(t, base+".zip", archive.Bytes())
	write(t, base+".mod", read(t, filepath.Join(source, "go.mod")))
	write(t, base+".info", fmt.Appendf(nil, `{"Version": %q}`, version))
	buildAndPush(t, "file://"+proxy+",", []string{"GONOPROXY=none"})
}

// buildAndPush builds testdata/push as a module of its own, with an empty
// module cache. The dependencies come from the user's cache, served as a proxy,
// so nothing is fetched from the network.
func buildAndPush(t *testing.T, firstProxy string, env []string) {
	run(t, checkout, nil, "go", "build", "./wsdial", "./denycode") // fills that cache
	cache := filepath.Join(run(t, ".", nil, "go", "env", "GOMODCACHE"), "cache", "download")
	env = append(env, "GOPROXY="+firstProxy+"file://"+cache, "GOMODCACHE="+t.TempDir(), "GOSUMDB=off", "GOPRIVATE=", "GOWORK=off", "GOFLAGS=-modcacherw -buildvcs=false -mod=mod")

	dir := t.TempDir()
	write(t, filepath.Join(dir, "main.go"), read(t, "testdata/push/main.go"))
	write(t, filepath.Join(dir, "go.mod"), fmt.Appendf(nil, "module example.com/push\n\ngo 1.26.0\n\nrequire %s %s\n", modulePath, version))
	run(t, dir, env, "go", "build", "-o", "push", ".")

	linked := run(t, dir, nil, "go", "version", "-m", "push")
	require.Contains(t, linked, modulePath+"\t"+version)
	require.NotContains(t, linked, "k8s.io")
	require.Equal(t, 5, strings.Count(linked, "\tdep\t"), "the module, netipx, websocket, x/net and x/text:\n%s", linked)

	var requests atomic.Int64
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if ws, err := websocket.Accept(w, r, nil); err == nil {
			defer ws.CloseNow()
			if kind, message, err := ws.Read(r.Context()); err == nil {
				_ = ws.Write(r.Context(), kind, message)
			}
		}
	})
	var addrs []string
	for range 2 {
		server := httptest.NewServer(echo)
		defer server.Close()
		addrs = append(addrs, server.Listener.Addr().String())
	}
	require.Equal(t, "pushed\nDestinationNotAllowed", run(t, dir, nil, "./push", addrs[0], "ws://"+addrs[0], "ws://"+addrs[1]))
	require.EqualValues(t, 1, requests.Load())
}

func TestImportsPointOneWay(t *testing.T) {
	// What each package may link, besides the standard library, internal and the small modules.
	mayLink := map[string]string{
		"allowlist":             "",
		"manifest":              "k8s.io",
		"audit":                 "manifest k8s.io",
		"netutil":               "allowlist",
		"netutil/netutiltest":   "",
		"netutil/policyfile":    "allowlist netutil",
		"netutil/policydiff":    "allowlist netutil",
		"netutil/egressconfig":  "allowlist netutil netutil/policyfile",
		"netutil/confine":       "allowlist netutil",
		"netutil/egressproxy":   "allowlist netutil denycode",
		"netutil/condition":     "allowlist netutil denycode k8s.io",
		"netutil/netpol":        "allowlist netutil manifest k8s.io",
		"wsdial":                "allowlist netutil",
		"denycode":              "allowlist netutil",
		"denycode/ingressnginx": "allowlist netutil denycode manifest k8s.io",
		"validate":              "allowlist netutil denycode manifest k8s.io",
		"admission":             "allowlist netutil denycode manifest audit validate k8s.io",
	}
	for line := range strings.Lines(run(t, checkout, nil, "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")) {
		paths := strings.Fields(strings.ReplaceAll(line, modulePath+"/", "./"))
		name := strings.TrimPrefix(paths[0], "./")
		if strings.Contains(name, "internal/") || name == "cmd/dialfence" {
			continue
		}
		require.Contains(t, mayLink, name)
		for _, dep := range paths[1:] {
			require.NotRegexp(t, "spf13/cobra|prometheus/", dep, "linked by %s", name)
			if strings.Contains(dep, "k8s.io/") {
				dep = "./k8s.io"
			}
			if own, ok := strings.CutPrefix(dep, "./"); ok && !strings.Contains(own, "internal/") {
				require.Contains(t, strings.Fields(mayLink[name]), own, "linked by %s", name)
			}
		}
	}

	// go get raises an importer's versions to these.
	goMod := string(read(t, checkout+"/go.mod"))
	require.Contains(t, goMod, "k8s.io/api v0.34.3\n")
	require.Contains(t, goMod, "k8s.io/apimachinery v0.34.3\n")
	require.Contains(t, goMod, "github.com/spf13/cobra v1.9.1\n")
	require.Contains(t, goMod, "github.com/prometheus/client_golang v1.22.0\n")
	require.NotRegexp(t, "controller-runtime|client-go", goMod)
}

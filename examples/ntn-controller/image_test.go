package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// startImageBuild runs `make image` in the background, since the other subtests mostly wait.
// The result waits for it, and returns the archive's path.
func startImageBuild(t *testing.T) func() (string, error) {
	archive := filepath.Join(t.TempDir(), "image.tar")
	build := sync.OnceValues(func() (string, error) {
		if out, err := exec.Command("make", "-C", "../..", "image", "IMAGE_FILE="+archive).CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w: %s", err, out)
		}
		return archive, nil
	})
	go build() //nolint:errcheck // testImage gets the error.
	t.Cleanup(func() { _, _ = build() })
	return build
}

// testImage runs the image of `make image` as the Deployment would: as the image's
// own user, without capabilities, on a read-only file system.
func (c *cluster) testImage(t *testing.T, built func() (string, error)) {
	for _, program := range []string{"umoci", "runc"} {
		if _, err := exec.LookPath(program); err != nil || os.Geteuid() != 0 {
			testenv.Missing(t, "running the image needs root, umoci and runc")
		}
	}
	dir := t.TempDir()
	command := func(program string, args ...string) {
		out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	archive, err := built()
	require.NoError(t, err)
	bundle := filepath.Join(dir, "bundle")
	command("tar", "-xf", archive, "-C", dir)
	command("umoci", "unpack", "--image", dir+":dev", bundle)
	require.FileExists(t, filepath.Join(bundle, "rootfs/etc/ssl/certs/ca-certificates.crt"))

	gnb := celltest.GNB(t, gnbsim.Options{})
	require.NoError(t, os.Chmod(c.account, 0o644))
	configureBundle(t, bundle, c.account, allow(gnb.Addr().String()), "--leader-elect")
	pidFile := filepath.Join(dir, "pid")
	p := start(t, exec.Command("runc", "--root", filepath.Join(dir, "state"), "run", "--pid-file", pidFile, "--bundle", bundle, "ntn-controller-"+strconv.Itoa(os.Getpid())))
	p.awaitLog(t, "Starting workers")
	c.expect(t, celltest.Stationary(c.namespace(t), "cell", gnb.Addr().String()), v1alpha1.ReasonPushed)
	require.Positive(t, gnb.Stats().Queued)

	read := func(path ...string) string {
		data, err := os.ReadFile(filepath.Join(path...))
		require.NoError(t, err)
		return string(data)
	}
	require.Regexp(t, `(?s)Uid:\s+65532\s.*CapEff:\s+0+\n`, read("/proc", read(pidFile), "status"))
	require.Regexp(t, `(?m)^\S+ / \S+ ro[, ]`, read("/proc", read(pidFile), "mounts"))
}

// configureBundle edits the runtime configuration that umoci made from the image.
// The container shares the test's network, in order to reach its servers on loopback.
func configureBundle(t *testing.T, bundle, kubeconfig string, args ...string) {
	type object = map[string]any
	path := filepath.Join(bundle, "config.json")
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var config object
	require.NoError(t, json.Unmarshal(data, &config))

	process, linux := config["process"].(object), config["linux"].(object)
	for _, arg := range append(args, "--kubeconfig=/kubeconfig") {
		process["args"] = append(process["args"].([]any), arg)
	}
	process["terminal"], process["capabilities"] = false, object{}
	config["root"].(object)["readonly"] = true
	config["mounts"] = append(config["mounts"].([]any), object{"destination": "/kubeconfig", "source": kubeconfig, "type": "bind", "options": []string{"bind", "ro"}})
	linux["namespaces"] = slices.DeleteFunc(linux["namespaces"].([]any), func(n any) bool { return n.(object)["type"] == "network" })

	data, err = json.Marshal(config)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

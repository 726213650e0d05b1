// Package node runs a pod's containers with runc for tests, as the kubelet and containerd would.
package node

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// Require ends a test that cannot run containers.
func Require(t *testing.T) {
	t.Helper()
	ids, _ := os.ReadFile("/proc/self/uid_map") // without it, the test cannot run either
	if _, err := exec.LookPath("runc"); err != nil || os.Geteuid() != 0 || !strings.Contains(string(ids), "4294967295") {
		testenv.Missing(t, "containers need root and runc")
	}
}

// A Node holds what the containers of one pod share.
type Node struct {
	Dir     string // has a folder for each volume, by name
	Seccomp string // a file with the output of testdata/seccomp
	Env     []string
	Mounts  []Mount
}

// A Mount is a mount in the format of the OCI runtime specification.
type Mount struct {
	Destination string   `json:"destination"`
	Type        string   `json:"type"`
	Source      string   `json:"source"`
	Options     []string `json:"options"`
}

// Bind returns a bind mount, whose mode is "ro" or "rw".
func Bind(source, destination, mode string) Mount {
	return Mount{destination, "bind", source, []string{"rbind", mode}}
}

// An Image is the files and the process that a container starts from.
type Image struct {
	Root       string // if empty, the image has only its Mounts
	Mounts     []Mount
	Entrypoint []string
	UID, GID   int
}

// ImageOf returns an image that consists of these mounts, and does not run as root.
func ImageOf(mounts ...Mount) Image { return Image{Mounts: mounts, UID: 65532, GID: 65532} }

// Unpack unpacks an OCI archive with umoci.
func Unpack(t *testing.T, archive, tag string) Image {
	dir := t.TempDir()
	output, err := exec.CommandContext(t.Context(), "sh", "-ec", `tar -xf "$1" -C "$2"; umoci unpack --image "$2:$3" "$2/bundle"`, "sh", archive, dir, tag).CombinedOutput()
	require.NoError(t, err, "%s", output)
	data, err := os.ReadFile(filepath.Join(dir, "bundle", "config.json"))
	require.NoError(t, err)
	var config struct {
		Process struct {
			Args []string
			User struct{ UID, GID int }
		}
	}
	require.NoError(t, json.Unmarshal(data, &config))
	return Image{Root: filepath.Join(dir, "bundle", "rootfs"), Entrypoint: config.Process.Args, UID: config.Process.User.UID, GID: config.Process.User.GID}
}

// Container returns the command that runs c in the tests' network namespace, without
// capabilities and on a read-only file system.
func (n *Node) Container(t *testing.T, c corev1.Container, image Image) *exec.Cmd {
	mounts := slices.Concat(image.Mounts, []Mount{{"/proc", "proc", "proc", nil}, {"/dev", "tmpfs", "tmpfs", []string{"mode=755"}}}, n.Mounts)
	for _, m := range c.VolumeMounts {
		mounts = append(mounts, Bind(filepath.Join(n.Dir, m.Name), m.MountPath, map[bool]string{true: "ro", false: "rw"}[m.ReadOnly]))
	}
	if c.Command == nil {
		c.Command = image.Entrypoint
	}
	profile, err := os.ReadFile(n.Seccomp)
	require.NoError(t, err)
	asJSON := func(value any) []byte {
		data, err := json.Marshal(value)
		require.NoError(t, err)
		return data
	}
	bundle := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(bundle, "rootfs"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(bundle, "config.json"), fmt.Appendf(nil, `{
		"ociVersion": "1.0.2", "root": {"path": %s, "readonly": true}, "mounts": %s,
		"process": {"args": %s, "env": %s, "cwd": "/", "user": {"uid": %d, "gid": %d}, "capabilities": {}, "noNewPrivileges": true},
		"linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "ipc"}], "seccomp": %s}
	}`, asJSON(cmp.Or(image.Root, "rootfs")), asJSON(mounts), asJSON(slices.Concat(c.Command, c.Args)), asJSON(n.Env), image.UID, image.GID, profile), 0o600))

	state, id := filepath.Join(bundle, "state"), fmt.Sprintf("dialfence-test-%d-%s", os.Getpid(), filepath.Base(bundle))
	t.Cleanup(func() { _ = exec.Command("runc", "--root", state, "delete", "--force", id).Run() }) // it may be gone
	return exec.CommandContext(t.Context(), "runc", "--root", state, "run", "--bundle", bundle, id)
}

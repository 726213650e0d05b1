package netpol

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// parentVariable tells the copy of the test which network namespace it must not be in.
const parentVariable = "DIALFENCE_PARENT_NETNS"

// isolated reports whether the test runs in a network namespace of its own. If
// not, it runs the test again in a process that has one, and reports the result.
//
// That namespace and those made from it have no name and no link to the machine's,
// so they and their firewall rules end with the process.
func isolated(t *testing.T, programs ...string) bool {
	t.Helper()
	own, err := os.Readlink("/proc/self/ns/net")
	require.NoError(t, err)
	if parent := os.Getenv(parentVariable); parent != "" {
		parents, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", os.Getppid()))
		require.NoError(t, err)
		require.Equal(t, parents, parent, "%s is not for setting by hand", parentVariable)
		require.NotEqual(t, parent, own)
		return true
	}

	if os.Geteuid() != 0 {
		testenv.Missing(t, "network namespaces need root")
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Missing(t, program+" is not installed; Debian has it in iproute2 or iptables")
		}
	}
	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=10m")
	cmd.Env = append(os.Environ(), parentVariable+"="+own)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread() // Pdeathsig watches the thread
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		testenv.Missing(t, "cannot make a network namespace: "+err.Error())
	}
	err = cmd.Wait()
	t.Log(output.String())
	require.NoError(t, err)
	require.Contains(t, output.String(), "--- PASS: "+t.Name()+" ")
	return false
}

// A namespace is a network namespace, held open by its file.
type namespace struct{ file *os.File }

// openNamespace returns the process's namespace, or a new one if fresh is set.
func openNamespace(t *testing.T, fresh bool) (ns namespace) {
	t.Helper()
	require.NoError(t, onOwnThread(func() (err error) {
		if fresh {
			if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
				return err
			}
		}
		ns.file, err = os.Open("/proc/thread-self/ns/net")
		return err
	}))
	t.Cleanup(func() { ns.file.Close() })
	return ns
}

// onOwnThread calls f on a thread that runs nothing else afterwards.
func onOwnThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- f()
	}()
	return <-result
}

// do calls f inside ns. Sockets and processes that f itself makes stay there.
func (ns namespace) do(f func() error) error {
	return onOwnThread(func() error {
		if err := unix.Setns(int(ns.file.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return f()
	})
}

// path names ns to the ip program.
func (ns namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), ns.file.Fd()) }

// run runs each line as a command inside ns.
func (ns namespace) run(t *testing.T, lines string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		var output []byte
		words := strings.Fields(line)
		err := ns.do(func() (err error) {
			output, err = exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput()
			return err
		})
		require.NoError(t, err, "%s\n%s", line, output)
	}
}

// set writes a setting below /proc/sys/net, of which each namespace has its own.
func (ns namespace) set(t *testing.T, name, value string) {
	t.Helper()
	require.NoError(t, ns.do(func() error { return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0) }))
}

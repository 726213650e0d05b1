package main

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// Signals and namespaces need a process, so this test binary doubles as dialfence under that name.
func init() {
	if os.Args[0] == "dialfence" {
		main()
	}
}

func dialfenceProcess(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Args[0] = "dialfence"
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "no_proxy=*", "GORACE=atexit_sleep_ms=0"}
	return cmd
}

func finish(t *testing.T, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	require.NotNil(t, cmd.ProcessState, "%v", err)
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func requirePrograms(t *testing.T, isolate bool) {
	if _, err := exec.LookPath("curl"); err != nil {
		testenv.Missing(t, "curl is not installed")
	}
	probe := exec.Command("true")
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET}
	if isolate && probe.Run() != nil {
		testenv.Missing(t, "this system does not allow user namespaces")
	}
}

// inBothModes runs test with --proxy-only and with --isolate. The default mode is tested in
// test/interop/confine, where a broken check could send nothing out.
func inBothModes(t *testing.T, policy string, test func(t *testing.T, isolated bool, process func(args ...string) *exec.Cmd)) {
	for _, isolate := range []bool{false, true} {
		flag := map[bool]string{false: "--proxy-only", true: "--isolate"}[isolate]
		t.Run(flag, func(t *testing.T) {
			requirePrograms(t, isolate)
			test(t, isolate, func(args ...string) *exec.Cmd {
				return dialfenceProcess(t, append([]string{"exec", "--policy", writeFile(t, "policy.yaml", policy), flag}, args...)...)
			})
		})
	}
}

func TestExecEnforcesThePolicy(t *testing.T) {
	listed, _ := startWebServer(t)
	decoy, decoyRequests := startWebServer(t)
	inBothModes(t, "scopes: {team-a: '"+listed.Listener.Addr().String()+"'}", func(t *testing.T, isolated bool, process func(...string) *exec.Cmd) {
		decoyRequests.Store(0)
		require.Equal(t, result{0, "hello", ""}, finish(t, process("--scope=team-a", "--", "curl", "-sf", listed.URL)))
		require.Equal(t, result{0, "hello", ""}, finish(t, process("--scope=team-a", "curl", "-sf", "--proxytunnel", listed.URL)))
		for _, args := range [][]string{{"curl", "-sf", listed.URL}, {"--scope=team-a", "curl", "-sf", decoy.URL}} {
			refused := finish(t, process(args...))
			require.Equal(t, 22, refused.status, "curl's status for an HTTP error")
			require.Contains(t, refused.stderr, "to permit it")
		}
		require.Zero(t, decoyRequests.Load())

		ignoring := finish(t, process("curl", "-sf", "--noproxy", "*", decoy.URL))
		if isolated {
			require.Equal(t, 7, ignoring.status, "curl's status for a failure to connect")
			require.Zero(t, decoyRequests.Load())
		} else {
			require.Equal(t, "hello", ignoring.stdout, "the variables are only advice")
		}
	})
}

func TestExecPassesOnInputStatusAndSignals(t *testing.T) {
	inBothModes(t, "posture: PublicOnly", func(t *testing.T, _ bool, process func(...string) *exec.Cmd) {
		cmd := process("sh", "-c", `cat; echo "$1" >&2; exit 3`, "sh", "a b; $c")
		cmd.Stdin = strings.NewReader("input")
		require.Equal(t, result{3, "input", "a b; $c\n"}, finish(t, cmd))

		for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1} {
			cmd := process("sh", "-c", "echo ready; exec sleep 600")
			stdout, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			_, err = bufio.NewReader(stdout).ReadString('\n')
			require.NoError(t, err)
			require.NoError(t, cmd.Process.Signal(s))
			require.Error(t, cmd.Wait())
			require.Equal(t, 128+int(s), cmd.ProcessState.ExitCode())
		}
	})
}

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { keyboard.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err = os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { terminal.Close() })
	return keyboard, terminal
}

func TestExecDeliversCtrlCOnce(t *testing.T) {
	keyboard, terminal := openTerminal(t)
	cmd := dialfenceProcess(t, "exec", "--proxy-only", "--policy", writeFile(t, "policy.yaml", "posture: PublicOnly"),
		"sh", "-c", `trap 'echo INT' INT; trap 'exit 0' TERM; echo ready; while [ $((i += 1)) -lt 600 ]; do sleep 0.1; done`)
	// Standard input is not the terminal, as after a redirection.
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{terminal}, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 3}
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	output := bufio.NewReader(stdout)
	requireLine := func(want string) {
		line, _ := output.ReadString('\n')
		require.Equal(t, want, line)
	}
	requireLine("ready\n")

	// Two signals that come close together count as one, so exec waits until the first is handled.
	require.NoError(t, cmd.Process.Signal(syscall.SIGSTOP))
	_, err = keyboard.WriteString("\x03")
	require.NoError(t, err)
	requireLine("INT\n")
	require.NoError(t, cmd.Process.Signal(syscall.SIGCONT))
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	rest, err := io.ReadAll(output)
	require.NoError(t, err)
	require.Empty(t, string(rest))
	require.NoError(t, cmd.Wait())
}

func TestExecFailsWith125(t *testing.T) {
	inBothModes(t, "posture: PublicOnly", func(t *testing.T, _ bool, process func(...string) *exec.Cmd) {
		for want, args := range map[string][]string{
			"name a command":          nil,
			"unknown flag":            {"--no-such-flag", "echo", "ran"},
			"--policy is required":    {"--policy=", "echo", "ran"},
			"missing.yaml":            {"--policy=missing.yaml", "echo", "ran"},
			"not both":                {"--proxy-only", "--isolate", "echo", "ran"},
			"--scope or --all-scopes": {"--scope=a", "--all-scopes", "echo", "ran"},
			"KUBERNETES_SERVICE_HOST": {"--api-server", "echo", "ran"},
			"--reload needs a file":   {"--reload", "--policy=-", "echo", "ran"},
			"not found":               {"no-such-program"},
			"permission denied":       {writeFile(t, "script", "echo ran")},
		} {
			r := finish(t, process(args...))
			require.Equal(t, exitExecFailed, r.status, r.stderr)
			require.Contains(t, r.stderr, want)
			require.Empty(t, r.stdout)
		}
	})
}

func TestExecIsolateRunsNothingWithoutNamespaces(t *testing.T) {
	requirePrograms(t, true)
	marker := filepath.Join(t.TempDir(), "ran")
	cmd := dialfenceProcess(t, "exec", "--isolate", "--policy", writeFile(t, "policy.yaml", "posture: PublicOnly"), "touch", marker)
	// A user that has no mapping in its namespace may not create another.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
	r := finish(t, cmd)
	require.Equal(t, exitExecFailed, r.status)
	require.Contains(t, r.stderr, "cannot create user and network namespaces")
	require.NoFileExists(t, marker)
}

func TestExecIsolateInheritsFilesButNoSockets(t *testing.T) {
	requirePrograms(t, true)
	file, err := os.Open(writeFile(t, "inherited", "content"))
	require.NoError(t, err)
	defer file.Close()
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer ln.Close()
	socket, err := ln.File()
	require.NoError(t, err)
	defer socket.Close()

	cmd := dialfenceProcess(t, "exec", "--isolate", "--policy", writeFile(t, "policy.yaml", "posture: PublicOnly"),
		"sh", "-c", "cat <&3; ls -l /proc/self/fd; grep Cap /proc/self/status")
	cmd.ExtraFiles = []*os.File{file, socket}
	r := finish(t, cmd)
	require.Contains(t, r.stdout, "content")
	require.NotContains(t, r.stdout, "socket:")
	require.Contains(t, r.stdout, "CapInh:\t0000000000000000")
	require.Contains(t, r.stdout, "CapAmb:\t0000000000000000")
}

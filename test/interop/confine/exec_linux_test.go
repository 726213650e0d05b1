package confine

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/podtest"
)

var (
	clients = []string{"go", "curl", "python", "node", "c-ares", "java", "git", "musl"}
	decoys  = []string{"decoy.test", podtest.Decoy, "[" + podtest.Decoy6 + "]", "rebound.test", "127.0.0.1", "[::1]"}
)

// listedHosts returns the names that podtest.Policy permits on a client's port, and that it can resolve.
func listedHosts(client string) []string {
	hosts := []string{"listed.test", "v6.test"}
	if client != "musl" { // before 1.2.4, it has no DNS over TCP
		hosts = append(hosts, "tcp.test")
	}
	if client != "git" {
		hosts = append(hosts, "both.test", "alias.test")
	}
	if client != "git" && client != "c-ares" { // Node gives c-ares neither the search list nor the hosts file
		hosts = append(hosts, "web.shop.svc", "hosts.test")
	}
	return hosts
}

// direct runs a command without the proxy variables, which some clients would follow.
var direct = []string{"env", "-i", systemPath}

// requireConfined runs a client against listed names and decoys, through a function that confines it.
func requireConfined(t *testing.T, client string, confined func(args ...string) (stdout, stderr string)) {
	t.Helper()
	podtest.Require(t)
	listed := listedHosts(client)
	stdout, log := confined(slices.Concat([]string{bin("clients.sh"), client}, listed, decoys)...)
	require.Equal(t, strings.Repeat("hello\n", len(listed))+strings.Repeat("failed\n", len(decoys)), stdout, log)
	require.Subset(t, []string{podtest.Listed, podtest.Listed6, podtest.InHosts}, podtest.Reached())
	for _, query := range podtest.Queried() {
		require.Regexp(t, `^((listed|v6|tcp|both|alias|rebound)\.test|web\.shop\.svc)(((\.ops)?\.svc)?\.cluster\.local)?$`, query)
	}
	require.Contains(t, log, `"host":"decoy.test"`)
	require.Contains(t, log, `"host":"rebound.test","addr":"127.0.0.1"`)
	for _, host := range listed {
		require.NotContains(t, log, `"host":"`+host, "nothing of a listed name is refused")
	}
}

func TestClients(t *testing.T) {
	requireClients(t)
	for _, client := range clients {
		t.Run(client+"/unconfined", func(t *testing.T) {
			stdout, _ := run(t, command(t, append([]string{bin("clients.sh"), client}, decoys...)...))
			require.Equal(t, strings.Repeat("hello\n", len(decoys)), stdout)
		})
		t.Run(client+"/default", func(t *testing.T) {
			requireConfined(t, client, func(args ...string) (string, string) {
				return run(t, command(t, dialfenceExec(t, podtest.Policy, args...)...))
			})
		})
		t.Run(client+"/direct, without WAIT_KILLABLE_RECV", func(t *testing.T) {
			requireConfined(t, client, func(args ...string) (string, string) {
				args = dialfenceExec(t, podtest.Policy, slices.Concat(direct, args)...)
				return run(t, command(t, append([]string{bin("tests"), "without", "killable"}, args...)...))
			})
		})
	}
}

func TestSignalsRestartCallsWithoutWaitKillableRecv(t *testing.T) {
	podtest.Require(t)
	const times = 300
	script := `"$@" & while kill -URG $! 2>/dev/null; do :; done; wait $!`
	args := slices.Concat(direct, []string{"sh", "-c", script, "sh", bin("tests"), "get"}, slices.Repeat([]string{"rebound.test.", podtest.Decoy}, times), []string{"tcp.test"})
	stdout, _ := run(t, command(t, append([]string{bin("tests"), "without", "killable"}, dialfenceExec(t, podtest.Policy, args...)...)...))
	require.Equal(t, strings.Repeat("failed\n", 2*times)+"hello\n", stdout)
	require.Equal(t, []string{podtest.Listed}, podtest.Reached())
}

func TestNothingRunsIfTheCheckWouldNotHold(t *testing.T) {
	podtest.Require(t, "unshare")
	marker := filepath.Join(t.TempDir(), "ran")
	for cause, wrapper := range map[string][]string{
		"user notification is refused":   {bin("tests"), "without", "listener"},
		"another program already checks": dialfenceExec(t, podtest.Policy),
		"the self-test failed":           {"unshare", "--mount", "sh", "-c", `mount -t tmpfs none /proc && exec "$@"`, "sh"},
	} {
		cmd := command(t, append(wrapper, dialfenceExec(t, podtest.Policy, "touch", marker)...)...)
		output, _ := cmd.CombinedOutput()
		require.Equal(t, 125, cmd.ProcessState.ExitCode(), "%s", output)
		require.Contains(t, string(output), cause)
		require.Contains(t, string(output), "--proxy-only")
		require.NoFileExists(t, marker)
	}
	run(t, command(t, append([]string{bin("tests"), "without", "listener"}, dialfenceExec(t, podtest.Policy, "--proxy-only", "touch", marker)...)...))
	require.FileExists(t, marker)
}

func TestAuditLogsWhatLearnReads(t *testing.T) {
	podtest.Require(t, "curl")
	script := `curl -s decoy.test:8080; curl -s --noproxy '*' web.shop:8080 v6.test:8080 v6.test:8080`
	stdout, log := run(t, command(t, dialfenceExec(t, "posture: AllowlistOnly", "--audit", "sh", "-c", script)...))
	require.Equal(t, strings.Repeat("hello", 4), stdout)

	learn := command(t, bin("dialfence"), "learn", "-")
	learn.Stdin = strings.NewReader(log)
	policy, _ := run(t, learn)
	for _, entry := range []string{"decoy.test:8080", "web.shop.svc.cluster.local:8080", "v6.test:8080"} {
		require.Contains(t, policy, entry, log)
	}
	stdout, log = run(t, command(t, dialfenceExec(t, policy, "sh", "-c", script)...))
	require.Equal(t, strings.Repeat("hello", 4), stdout)
	require.Empty(t, log)
}

// The corporate proxy knows names that the pod's DNS does not, and its rules go by name.
func TestAuditAsksTheUpstreamProxyForTheName(t *testing.T) {
	podtest.Require(t, "curl")
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Method, " ", r.RequestURI) }))
	defer upstream.Close()
	cmd := command(t, dialfenceExec(t, "posture: AllowlistOnly", "--audit", "--upstream-proxy-from-environment", "curl", "-s", "outside.test")...)
	cmd.Env = append(cmd.Env, "HTTP_PROXY="+upstream.URL)
	stdout, log := run(t, cmd)
	require.Equal(t, "GET http://outside.test/", stdout, log)

	learn := command(t, bin("dialfence"), "learn", "-")
	learn.Stdin = strings.NewReader(log)
	policy, _ := run(t, learn)
	require.Contains(t, policy, "- outside.test:80 ", log)
}

func TestAProcessThatCannotBeReadIsLoggedOnceInAnAudit(t *testing.T) {
	podtest.Require(t, "python3", "setpriv")
	script := `import ctypes, socket
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
for _ in range(5): print(socket.socket().connect_ex(("` + podtest.Listed + `", 8080)), end=" ")`
	withoutPtrace := []string{"setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"}
	stdout, _ := run(t, command(t, append(withoutPtrace, dialfenceExec(t, "posture: Unrestricted", "python3", "-c", script)...)...))
	require.Equal(t, strings.Repeat("13 ", 5), stdout, "EACCES")
	stdout, log := run(t, command(t, append(withoutPtrace, dialfenceExec(t, "posture: Unrestricted", "--audit", "python3", "-c", script)...)...))
	require.Equal(t, strings.Repeat("0 ", 5), stdout)
	require.Equal(t, 1, strings.Count(log, "could not be checked"), log)
}

func TestDenyWinsOverTheAPIServer(t *testing.T) {
	podtest.Require(t, "curl")
	reach := func(policy string) (stdout, log string) {
		cmd := command(t, dialfenceExec(t, policy, "--api-server", "sh", "-c", "curl -sf "+podtest.Decoy+":8080 || echo failed")...)
		cmd.Env = append(cmd.Env, "KUBERNETES_SERVICE_HOST="+podtest.Decoy, "KUBERNETES_SERVICE_PORT=8080")
		return run(t, cmd)
	}
	stdout, log := reach("{posture: AllowlistOnly, deny: 10.0.0.0/8}")
	require.Equal(t, "failed\n", stdout)
	require.Contains(t, log, "The policy denies the API server")
	require.Empty(t, podtest.Reached())

	stdout, log = reach("posture: AllowlistOnly")
	require.Equal(t, "hello", stdout)
	require.Empty(t, log)
}

// A shell is a running sh that takes one line at a time.
type shell struct {
	*exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
}

func startShell(t *testing.T, args ...string) *shell {
	cmd := command(t, append(args, "sh")...)
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	return &shell{cmd, input, bufio.NewReader(output)}
}

// ask returns the one line that a command prints.
func (s *shell) ask(command string) string {
	_, _ = io.WriteString(s.input, command+"\n") // then there is no line
	line, _ := s.output.ReadString('\n')
	return strings.TrimSpace(line)
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 2*time.Minute, 100*time.Millisecond)
}

func TestScopesAndReload(t *testing.T) {
	podtest.Require(t, "curl")
	const reach = `echo $(curl -sf --noproxy '*' listed.test:8080 || echo failed) $(curl -sf listed.test:8080 || echo failed)`
	const policy = "{posture: AllowlistOnly, scopes: {a: listed.test, b: other.test}}"
	for flag, want := range map[string]string{"--scope=a": "hello hello", "--scope=b": "failed failed", "--scope=": "failed failed"} {
		require.Equal(t, want, startShell(t, dialfenceExec(t, policy, flag)...).ask(reach), flag)
	}

	args := dialfenceExec(t, policy, "--all-scopes")
	fixed, reloading := startShell(t, args...), startShell(t, append(args, "--reload")...)
	require.Equal(t, "hello hello", fixed.ask(reach))
	require.Equal(t, "hello hello", reloading.ask(reach))
	writeFile(t, args[3], "{posture: AllowlistOnly, scopes: {b: other.test}}")
	eventually(t, func() bool { return reloading.ask(reach) == "failed failed" })
	require.Equal(t, "hello hello", fixed.ask(reach))
}

func exists(pid string) bool {
	_, err := os.Stat("/proc/" + pid)
	return err == nil
}

func TestExecIsAFirstProcess(t *testing.T) {
	podtest.Require(t)
	for _, mode := range []string{"--isolate=false", "--proxy-only", "--isolate"} {
		t.Run(mode, func(t *testing.T) {
			s := startShell(t, dialfenceExec(t, podtest.Policy, mode)...)
			orphan := s.ask(`echo $(sleep 600 >/dev/null & echo $!)`)
			require.Equal(t, strconv.Itoa(s.Process.Pid), s.ask(`awk '/^PPid/ {print $2}' /proc/`+orphan+`/status`))
			s.ask("kill " + orphan + "; echo")
			eventually(t, func() bool { return !exists(orphan) })

			for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGWINCH, syscall.SIGTERM, 37} {
				s.ask("got=; trap got=yes " + strconv.Itoa(int(signal)) + "; echo")
				require.NoError(t, s.Process.Signal(signal))
				eventually(t, func() bool { return s.ask("echo $got") == "yes" })
			}

			s.ask("echo; exec sleep 600")
			require.NoError(t, s.Process.Kill())
			_, err := io.ReadAll(s.output) // it ends when sleep does
			require.NoError(t, err)
			require.NoError(t, t.Context().Err())
		})
	}
}

func TestCtrlCStopsAShellLoop(t *testing.T) {
	podtest.Require(t, "bash")
	loop := []string{"bash", "-c", `for i in 1 2; do "$@"; done; echo went on`, "bash"}
	cmd := command(t, append(loop, dialfenceExec(t, podtest.Policy, "sh", "-c", `echo ready; [ -e "$0" ] || { touch "$0"; exec sleep 600; }`, t.TempDir()+"/ran")...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	output := bufio.NewReader(stdout)
	_, err = output.ReadString('\n')
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
	rest, err := io.ReadAll(output)
	require.NoError(t, err)
	require.Empty(t, string(rest))
	require.ErrorContains(t, cmd.Wait(), "interrupt")
}

func TestDescendantsReachNothingOnceExecIsKilled(t *testing.T) {
	podtest.Require(t, "curl")
	s := startShell(t, dialfenceExec(t, "posture: Unrestricted", "sh", "-c", `"$0"; exit`)...)
	const reach = "curl -sf --noproxy '*' " + podtest.Listed + ":8080; echo $?"
	require.Equal(t, "hello0", s.ask(reach))
	require.NoError(t, s.Process.Kill())
	_, err := s.Process.Wait()
	require.NoError(t, err)
	podtest.Reached()
	require.Equal(t, "7", s.ask(reach), "curl's status for a failure to connect")
	require.Empty(t, podtest.Reached())
}

func TestIsolateReachesItsOwnServerAndListedLoopback(t *testing.T) {
	podtest.Require(t, "curl", "python3")
	s := startShell(t, dialfenceExec(t, "{posture: AllowlistOnly, allow: '127.0.0.1:8080'}", "--isolate")...)
	dir := filepath.Dir(writeFile(t, filepath.Join(t.TempDir(), "index.html"), "own"))
	server := s.ask("python3 -m http.server -b 127.0.0.1 -d " + dir + " 9000 >/dev/null 2>&1 & echo $!")
	defer s.ask("kill " + server + "; echo")
	curl := func(args string) string { return s.ask("echo $(curl -sf " + args + " || echo failed)") }
	eventually(t, func() bool { return curl("127.0.0.1:9000") == "own" })
	require.Equal(t, "own", curl("--proxytunnel localhost:9000"))
	require.Equal(t, "helloown", curl("127.0.0.1:8080 127.0.0.1:9000"))
	require.Equal(t, "failed", curl("-g 'http://[::1]:8080'"))
	require.Equal(t, "failed", curl("http://${http_proxy#*@}"), "the proxy itself")
	require.Equal(t, []string{"127.0.0.1"}, podtest.Reached())
}

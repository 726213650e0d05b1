package confine

import (
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/podtest"
)

func TestMain(m *testing.M) {
	if os.Args[0] == "load" {
		load()
		return
	}
	os.Exit(podtest.Run(m))
}

// python runs a script of testdata confined, and returns its output and the log of refusals.
func python(t *testing.T, script string, audit bool, args ...string) (string, *decisionLog) {
	t.Helper()
	var output strings.Builder
	log := &decisionLog{}
	cmd := exec.CommandContext(t.Context(), "python3", append([]string{"testdata/" + script}, args...)...)
	cmd.Stdout, cmd.Stderr = &output, &output
	process, err := Start(cmd, newDialer(t, podtest.Policy), &Options{Audit: audit, Logger: log.logger(slog.LevelWarn)})
	require.NoError(t, err)
	require.NoError(t, process.Wait(), "%s\n%s", &output, log)
	return output.String(), log
}

func TestEveryCallThatNamesAnAddress(t *testing.T) {
	const calls = 9 // in calls.py
	for _, tt := range []struct{ host, reached, refusal string }{
		{host: "listed.test", reached: podtest.Listed},
		{host: "v6.test", reached: podtest.Listed6},
		{host: "hosts.test", reached: podtest.InHosts},
		{host: podtest.Listed, refusal: podtest.Listed + " 8080 class"},
		{host: podtest.Decoy6, refusal: podtest.Decoy6 + " 8080 class"},
		{host: "::ffff:" + podtest.Decoy, refusal: podtest.Decoy + " 8080 class"},
		{host: "127.0.0.1", refusal: "127.0.0.1 8080 class"},
		{host: "0.0.0.0", refusal: "0.0.0.0 8080 invalid"},
		{host: "rebound.test", refusal: "rebound.test 127.0.0.1 8080 class"},
	} {
		t.Run(tt.host, func(t *testing.T) {
			podtest.Require(t, "python3")
			output, log := python(t, "calls.py", false, tt.host)
			if tt.reached != "" {
				require.Equal(t, calls, strings.Count(output, ": hello\n"), output)
				require.Equal(t, []string{tt.reached}, podtest.Reached())
				require.Empty(t, log.String())
				return
			}
			require.Equal(t, calls, strings.Count(output, ": EACCES\n"), output)
			require.Empty(t, podtest.Reached())
			require.Equal(t, strings.Repeat(tt.refusal, calls), strings.Join(log.decisions(t), ""))
		})
	}
}

func TestAuditRefusesNothing(t *testing.T) {
	podtest.Require(t, "python3")
	output, log := python(t, "calls.py", true, "decoy.test")
	require.Equal(t, strings.Count(output, "\n"), strings.Count(output, ": hello\n"), output)
	require.Equal(t, []string{"decoy.test 0 name_not_listed", "decoy.test " + podtest.Decoy + " 8080 name_not_listed"}, log.decisions(t))

	unconfined, err := exec.Command("python3", "testdata/unchecked.py").CombinedOutput()
	require.NoError(t, err, "%s", unconfined)
	output, log = python(t, "unchecked.py", true)
	require.Equal(t, string(unconfined), output)
	require.Contains(t, log.String(), `"socket":"family 2, type 2, protocol 1","audit":true`, "enforcement would break ping")
}

func TestWhatCannotBeCheckedIsRefused(t *testing.T) {
	podtest.Require(t, "python3")
	output, log := python(t, "unchecked.py", false)
	require.Equal(t, 7, strings.Count(log.String(), "neither TCP nor UDP"), log.String())
	require.Equal(t, `raw: EACCES
ping: EACCES
packet: EACCES
sctp: EACCES
udplite: EACCES
mptcp: EPROTONOSUPPORT
vsock: EACCES
tipc pair: EACCES
io_uring: ENOSYS
x32: ENOSYS
send with AF_UNSPEC: EACCES
bad pointer: EFAULT
unix: ok
netlink: ok
disconnect: ok
`, output)
	require.Empty(t, podtest.Reached())
}

func TestAnotherABIIsKilled(t *testing.T) {
	podtest.Require(t)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/main.s", []byte(".globl _start\n_start: mov $1, %eax\nxor %ebx, %ebx\nint $0x80\n"), 0o600))
	if exec.Command("gcc", "-nostdlib", "-static", "-o", dir+"/main", dir+"/main.s").Run() != nil || exec.Command(dir+"/main").Run() != nil {
		t.Skip("this system makes no 32-bit x86 system calls")
	}
	cmd := exec.Command(dir + "/main")
	cmd.Dir = dir
	process, err := Start(cmd, newDialer(t, podtest.Policy), nil)
	require.NoError(t, err)
	require.ErrorContains(t, process.Wait(), unix.SIGSYS.String())
}

func TestHandWrittenQueries(t *testing.T) {
	podtest.Require(t, "python3")
	output, log := python(t, "dns.py", false, podtest.NameServer, podtest.NameServer6)
	require.Equal(t, "done\n", output)
	require.Equal(t, []string{"both.test", "listed.test"}, podtest.Queried())
	require.Empty(t, podtest.Reached())
	require.Subset(t, []string{"secret.test 0 name_not_listed"}, log.decisions(t))
}

func TestNothingNewIsReachedAfterWait(t *testing.T) {
	podtest.Require(t, "python3")
	input, resume, err := os.Pipe()
	require.NoError(t, err)
	output, outputEnd, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	cmd := exec.Command("sh", "-c", `(read line <&3; python3 testdata/calls.py 127.0.0.1) &`)
	cmd.Stdout, cmd.ExtraFiles = outputEnd, []*os.File{input}
	process, err := Start(cmd, newDialer(t, "posture: Unrestricted"), nil)
	require.NoError(t, err)
	require.NoError(t, errors.Join(process.Wait(), input.Close(), outputEnd.Close(), resume.Close()))
	text, err := io.ReadAll(output)
	require.NoError(t, err)
	require.Contains(t, string(text), "connect TCP: ENOSYS")
	require.Empty(t, podtest.Reached())
}

func TestStartNeedsOnlyOneProcessor(t *testing.T) {
	podtest.Require(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	process, err := Start(exec.Command("true"), newDialer(t, podtest.Policy), nil)
	require.NoError(t, err)
	require.NoError(t, process.Wait())
}

func TestStartFails(t *testing.T) {
	podtest.Require(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	_, err := Start(exec.Command("/no/such/program"), newDialer(t, podtest.Policy), nil)
	require.ErrorIs(t, err, os.ErrNotExist)
	require.NotErrorIs(t, err, ErrUnavailable)
	_, err = Start(exec.Command("true"), nil, nil)
	require.ErrorContains(t, err, "the Dialer is nil")
}

const loadThreads, loadConnections = 50, 10_000

// load connects from many threads, under a hail of signals, and prints what went wrong.
func load() {
	signal.Notify(make(chan os.Signal, 1), unix.SIGUSR1)
	var threads sync.WaitGroup
	var toggled atomic.Int64
	for range loadThreads {
		threads.Go(func() {
			runtime.LockOSThread()
			thread, done := unix.Gettid(), make(chan struct{})
			defer close(done)
			go func() {
				for tick := time.Tick(50 * time.Millisecond); ; <-tick {
					select {
					case <-done:
						return
					default:
						_ = unix.Tgkill(os.Getpid(), thread, unix.SIGUSR1) // the thread may have ended
					}
				}
			}()
			for i := range loadConnections / loadThreads {
				target := []string{podtest.Listed, podtest.Decoy, podtest.Listed6, "127.0.0.1"}[i%4]
				if i%20 == 0 {
					target = "listed.test."
				}
				conn, err := net.Dial("tcp", net.JoinHostPort(target, podtest.Port))
				if err == nil {
					conn.Close()
				}
				switch refused := errors.Is(err, unix.EACCES); {
				case target == podtest.Listed6 && refused:
					toggled.Add(1)
				case i%2 == 0 && err != nil, i%2 == 1 && !refused:
					log.Fatalf("%s: %v", target, err)
				}
			}
		})
	}
	threads.Wait()
	fmt.Println(toggled.Load())
}

func TestManyConnectionsUnderReloadsLeakNothing(t *testing.T) {
	podtest.Require(t)
	descriptors := func() (count int) {
		entries, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(entries)
	}
	before := descriptors()
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	dialer := newDialer(t, podtest.Policy)
	policy, done := dialer.Policy(), make(chan struct{})
	var reloading sync.WaitGroup
	reloading.Go(func() {
		for i := 0; ; i++ {
			policy.Allow = allowlist.MustParse([]string{"listed.test", "listed.test," + podtest.Listed6}[i%2])
			if err := dialer.SetPolicy(policy); err != nil {
				t.Error(err)
			}
			select {
			case <-done:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	var output strings.Builder
	cmd := &exec.Cmd{Path: os.Args[0], Args: []string{"load"}, Stdout: &output, Stderr: &output}
	process, err := Start(cmd, dialer, &Options{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		err = process.Wait()
	}
	close(done)
	reloading.Wait()
	require.NoError(t, err, output.String())

	require.NotEqual(t, "0\n", output.String(), "one policy refuses the IPv6 address")
	require.Eventually(t, func() bool { return descriptors() <= before }, time.Minute, 10*time.Millisecond)
	require.Equal(t, []string{podtest.Listed, podtest.Listed6}, podtest.Reached())
}

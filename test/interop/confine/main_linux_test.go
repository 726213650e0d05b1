package confine

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/dialfence/dialfence/internal/testutil/podtest"
)

// binVariable names the folder with the programs under test.
const binVariable = "DIALFENCE_TEST_BIN"

// This binary is also the Go client, the operator, and a launcher that takes features from the kernel.
func TestMain(m *testing.M) {
	switch role := append(os.Args, "")[1]; {
	case role == "get":
		for _, host := range os.Args[2:] {
			fmt.Println(get("http://" + host + ":8080/"))
		}
	case role == "operator":
		runOperator()
	case role == "without":
		execWithout(os.Args[2], os.Args[3:])
	case podtest.Inside():
		os.Exit(podtest.Run(m))
	default:
		os.Exit(buildAndRun(m))
	}
}

// buildAndRun builds the Go programs before the tests lose the network, which modules may come from.
func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "confine")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a leftover is harmless
	build := exec.Command("sh", "-ec", `
		chmod 755 "$1"
		CGO_ENABLED=0 go -C ../../.. build -o "$1/dialfence" ./cmd/dialfence
		go -C ../node/testdata/seccomp run . >"$1/seccomp.json"
		cp "$2" "$1/tests"
		cp testdata/clients/* "$1"`, "sh", dir, os.Args[0])
	if output, err := build.CombinedOutput(); err != nil {
		log.Printf("%v\n%s", err, output)
		return 1
	}
	if err := os.Setenv(binVariable, dir); err != nil {
		log.Fatal(err)
	}
	return podtest.Run(m)
}

func bin(name string) string { return filepath.Join(os.Getenv(binVariable), name) }

func get(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return "failed"
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return "failed"
	}
	return string(body)
}

// execWithout runs a command under a filter that refuses one of seccomp's flags, as an older kernel does.
func execWithout(feature string, command []string) {
	flag := map[string]uint32{"killable": unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, "listener": unix.SECCOMP_FILTER_FLAG_NEW_LISTENER}[feature]
	const load, jump = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load, K: 0}, {Code: jump | unix.BPF_JEQ, K: unix.SYS_SECCOMP, Jf: 3},
		{Code: load, K: 24}, {Code: jump | unix.BPF_JSET, K: flag, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EINVAL)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		log.Fatal(errno)
	}
	log.Fatal(syscall.Exec(command[0], command, os.Environ()))
}

// systemPath leaves out version managers' wrappers, and what a container does not have.
const systemPath = "PATH=/usr/local/bin:/usr/bin:/bin"

func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = []string{systemPath}
	return cmd
}

// dialfenceExec returns the arguments that run args under a policy.
func dialfenceExec(t *testing.T, policy string, args ...string) []string {
	return append([]string{bin("dialfence"), "exec", "--policy", writeFile(t, filepath.Join(t.TempDir(), "policy.yaml"), policy)}, args...)
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// run requires a command to succeed.
func run(t *testing.T, cmd *exec.Cmd) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errOut
	require.NoError(t, cmd.Run(), "%s\n%s", &out, &errOut)
	return out.String(), errOut.String()
}

var prepareClients sync.Once

// requireClients compiles the clients that need it, and starts the ssh server.
func requireClients(t *testing.T) {
	podtest.Require(t, "curl", "python3", "node", "javac", "git", "ssh", "musl-gcc")
	prepareClients.Do(func() {
		run(t, command(t, "musl-gcc", "-static", "-o", bin("musl"), bin("musl.c")))
		run(t, command(t, "javac", "-J-XX:TieredStopAtLevel=1", bin("Client.java")))

		_, key, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		signer, err := ssh.NewSignerFromKey(key)
		require.NoError(t, err)
		config := &ssh.ServerConfig{NoClientAuth: true, Config: ssh.Config{KeyExchanges: []string{ssh.KeyExchangeCurve25519}}}
		config.AddHostKey(signer)
		ln, err := net.Listen("tcp", ":2222")
		require.NoError(t, err)
		go func() {
			for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
				podtest.NoteReached(conn)
				go serveGit(conn, config)
			}
		}()
	})
}

// serveGit advertises a repository whose one branch is named hello. The client reports any failure.
func serveGit(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for offer := range channels {
		channel, requests, err := offer.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			if _ = request.Reply(true, nil); request.Type == "exec" {
				ref := strings.Repeat("1", 40) + " refs/heads/hello\x00\n"
				fmt.Fprintf(channel, "%04x%s0000", len(ref)+4, ref)
				_, _ = io.Copy(io.Discard, channel)
				_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
				channel.Close()
			}
		}
	}
}

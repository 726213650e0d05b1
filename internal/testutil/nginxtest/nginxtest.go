// Package nginxtest runs real nginx on loopback for the length of a test.
//
//	nginx := nginxtest.New(t)
//	addr := nginx.Listen("127.0.0.1")
//	nginx.Start("server { listen " + addr + "; return 204; }")
package nginxtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// mainConfig keeps every file of nginx in one folder. It leaves the master process
// on, because nginx 1.22 crashes without one when it inherits a socket.
const mainConfig = `daemon off;
worker_processes 1;
pid nginx.pid;
error_log stderr warn;
events { worker_connections 1024; }
http {
access_log off;
client_body_temp_path body;
proxy_temp_path proxy;
fastcgi_temp_path fastcgi;
scgi_temp_path scgi;
uwsgi_temp_path uwsgi;
%s
}
`

const startTimeout = time.Minute

// A Server is one nginx and its folder.
type Server struct {
	tb      testing.TB
	program string
	dir     string
	sockets []*os.File
}

// New prepares a Server. It ends the test if nginx is not installed.
func New(tb testing.TB) *Server {
	tb.Helper()
	return &Server{tb: tb, program: testenv.Path(tb, "DIALFENCE_NGINX"), dir: tb.TempDir()}
}

// EachVersion runs test once with the current nginx and once with Debian's, which is
// several years older. Inside test, [New] prepares that version.
func EachVersion(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	t.Run("current", test)
	t.Run("Debian", func(t *testing.T) {
		t.Setenv("DIALFENCE_NGINX", testenv.Path(t, "DIALFENCE_DEBIAN_NGINX"))
		test(t)
	})
}

// Listen opens a free port on a loopback address, and returns the "ip:port" for
// a listen directive. nginx inherits the socket, so nothing can take the port first.
func (s *Server) Listen(ip string) string {
	s.tb.Helper()
	if !net.ParseIP(ip).IsLoopback() {
		s.tb.Fatalf("%q is not a loopback address", ip)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(ip)})
	require.NoError(s.tb, err)
	defer listener.Close()
	socket, err := listener.File()
	require.NoError(s.tb, err)
	s.tb.Cleanup(func() { socket.Close() })
	s.sockets = append(s.sockets, socket)
	return listener.Addr().String()
}

// WriteFile stores a file, such as a certificate, and returns its path.
func (s *Server) WriteFile(name string, data []byte) string {
	s.tb.Helper()
	path := filepath.Join(s.dir, name)
	require.NoError(s.tb, os.WriteFile(path, data, 0o600))
	return path
}

// Check has nginx test the contents of an http block. The error holds its complaint.
func (s *Server) Check(http string) error {
	s.tb.Helper()
	if output, err := s.command(http, "-t").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// Start runs nginx with the contents of an http block until the test ends. It
// returns when nginx has accepted the configuration.
func (s *Server) Start(http string) {
	s.tb.Helper()
	log, err := os.Create(filepath.Join(s.dir, "error.log"))
	require.NoError(s.tb, err)
	defer log.Close()
	pidFile := filepath.Join(s.dir, "nginx.pid")
	require.NoError(s.tb, os.RemoveAll(pidFile)) // Check leaves one

	// NGINX is how an old nginx hands its sockets to a new one.
	var inherited strings.Builder
	for i := range s.sockets {
		fmt.Fprintf(&inherited, "%d;", 3+i)
	}
	cmd := s.command(http)
	cmd.Stderr, cmd.ExtraFiles = log, s.sockets
	cmd.Env = append(os.Environ(), "NGINX="+inherited.String())
	require.NoError(s.tb, cmd.Start())
	for _, socket := range s.sockets {
		socket.Close()
	}

	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // the log has the cause
	}()
	s.tb.Cleanup(func() {
		stop(cmd.Process, exited)
		if s.tb.Failed() {
			s.tb.Logf("nginx's log:\n%s", s.Log())
		}
	})

	for deadline := time.After(startTimeout); ; {
		if _, err := os.Stat(pidFile); err == nil {
			return
		}
		select {
		case <-exited:
			s.tb.Fatal("nginx ended at start")
		case <-deadline:
			s.tb.Fatal("nginx did not start in time")
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// stop ends the master process, which first ends its worker. It repeats the signal,
// because nginx misses one that arrives while it is starting.
func stop(master *os.Process, exited <-chan struct{}) {
	for {
		_ = master.Signal(syscall.SIGTERM) // it may have ended already
		select {
		case <-exited:
			return
		case <-time.After(time.Second):
		}
	}
}

// Log returns the warnings and errors that nginx has written since Start.
func (s *Server) Log() string {
	s.tb.Helper()
	log, err := os.ReadFile(filepath.Join(s.dir, "error.log"))
	require.NoError(s.tb, err)
	return string(log)
}

func (s *Server) command(http string, args ...string) *exec.Cmd {
	s.tb.Helper()
	config := s.WriteFile("nginx.conf", fmt.Appendf(nil, mainConfig, http))
	if os.Getuid() == 0 {
		// Under root nginx looks up the group "nobody", which Debian does not have.
		group, err := user.LookupGroupId("0")
		require.NoError(s.tb, err)
		args = append(args, "-g", "user root "+group.Name+";")
	}
	return exec.Command(s.program, append(args, "-p", s.dir, "-c", config, "-e", "stderr")...)
}

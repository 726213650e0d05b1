// Package podtest runs a test binary in a network like a pod's: Linux namespaces of its own
// with no route out, a resolv.conf with search domains, a name server, and servers to reach.
package podtest

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/dialfence/dialfence/internal/testutil/dnstest"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// The pod's addresses. Those from Listed on answer "hello" on Port, over HTTP and UDP, and so does loopback.
const (
	NameServer  = "10.96.0.10"
	NameServer6 = "fd00:96::a"
	APIServer   = "10.96.0.1"
	Listed      = "10.1.0.1"
	Listed6     = "fd00:1::1"
	InHosts     = "10.1.0.2"
	Decoy       = "10.9.0.1"
	Decoy6      = "fd00:9::1"
	Port        = "8080"
)

// Policy lists some of the names in zone.
const Policy = `posture: AllowlistOnly
allow: listed.test:8080, listed.test:2222, v6.test, both.test:8080, tcp.test, alias.test:8080, rebound.test, web.shop.svc:8080, hosts.test
`

var zone = map[string]dnstest.Reply{
	"listed.test":                dnstest.Addrs(Listed),
	"v6.test":                    dnstest.Addrs(Listed6),
	"both.test":                  dnstest.Addrs(Listed, Listed6),
	"tcp.test":                   {Addrs: dnstest.Addrs(Listed).Addrs, OnlyTCP: true},
	"alias.test":                 {Addrs: dnstest.Addrs(Listed).Addrs, CNAME: "cdn.test."},
	"web.shop.svc.cluster.local": dnstest.Addrs(Listed),
	"rebound.test":               dnstest.Addrs("127.0.0.1"),
	"decoy.test":                 dnstest.Addrs(Decoy),
}

var files = map[string]string{
	"/etc/resolv.conf":   "search ops.svc.cluster.local svc.cluster.local cluster.local\nnameserver " + NameServer + "\nnameserver " + NameServer6 + "\noptions ndots:5\n",
	"/etc/hosts":         "127.0.0.1 localhost\n" + InHosts + " hosts.test\n",
	"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	"/etc/passwd":        "root:x:0:0::/nonexistent:/bin/sh\nnonroot:x:65532:65532::/nonexistent:/bin/sh\n",
}

const insideVariable = "DIALFENCE_TEST_POD"

var (
	unavailable error // why the tests run outside a pod

	mu      sync.Mutex
	reached = map[string]int{}
	queried = map[string]int{}
)

// Inside reports whether this process is the copy that Run starts.
func Inside() bool { return os.Getenv(insideVariable) != "" }

// Run runs the tests in a copy of this process that has new namespaces, and returns their exit status.
func Run(m *testing.M) int {
	if Inside() {
		if err := setUp(); err != nil {
			log.Fatal(err)
		}
		return m.Run()
	}
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), insideVariable+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	runtime.LockOSThread() // Pdeathsig watches the thread
	if _, unavailable = exec.LookPath("ip"); unavailable == nil {
		unavailable = cmd.Start()
	}
	if unavailable != nil {
		return m.Run()
	}
	_ = cmd.Wait() // the status says it all
	return cmd.ProcessState.ExitCode()
}

// Require ends a test that is not in a pod, or lacks a program. It forgets what earlier tests did.
func Require(t *testing.T, programs ...string) {
	t.Helper()
	if !Inside() {
		testenv.Missing(t, fmt.Sprint("cannot make a network namespace: ", unavailable))
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Missing(t, program+" is not installed")
		}
	}
	Reached()
	Queried()
}

// Reached returns the addresses that have had a connection or a datagram since the last call, sorted.
func Reached() []string { return take(reached) }

// Queried returns the names that the name server has been asked for since the last call, sorted.
func Queried() []string {
	// musl asks both servers and takes the first reply, so the other may lag behind the client.
	// Each server answers in order, so its reply to one more query shows that it has caught up.
	const marker = "marker.test"
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(marker + "."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	query, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack() // it is well formed
	for _, server := range []string{NameServer, NameServer6} {
		conn, err := net.Dial("udp", net.JoinHostPort(server, "53"))
		if err != nil {
			log.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
		_, _ = conn.Write(query)
		_, _ = conn.Read(make([]byte, 512)) // a full queue may drop the query, and has drained by the deadline
		conn.Close()
	}
	return slices.DeleteFunc(take(queried), func(name string) bool { return name == marker })
}

func take(seen map[string]int) []string {
	mu.Lock()
	defer mu.Unlock()
	defer clear(seen)
	return slices.Sorted(maps.Keys(seen))
}

func note(seen map[string]int, key string) {
	mu.Lock()
	defer mu.Unlock()
	seen[key]++
}

// NoteReached counts a connection to a test's own server.
func NoteReached(conn net.Conn) { note(reached, conn.LocalAddr().(*net.TCPAddr).IP.String()) }

func setUp() error {
	if links, err := net.Interfaces(); err != nil || slices.ContainsFunc(links, func(l net.Interface) bool { return l.Flags&net.FlagUp != 0 }) {
		return errors.New(insideVariable + " is set outside a new network namespace; unset it")
	}
	ip := exec.Command("ip", "-batch", "-")
	script := "link set lo up\n"
	for _, addr := range []string{NameServer, NameServer6, APIServer, Listed, Listed6, InHosts, Decoy, Decoy6} {
		script += "address add " + addr + " dev lo nodad\n"
	}
	ip.Stdin = strings.NewReader(script)
	if output, err := ip.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, output)
	}

	dir, err := os.MkdirTemp("", "podtest")
	if err != nil {
		return err
	}
	// The mounts are of the files in a file system that only this namespace has.
	err = errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), unix.Mount("tmpfs", dir, "tmpfs", 0, ""))
	for path, content := range files {
		if source := filepath.Join(dir, filepath.Base(path)); err == nil {
			err = errors.Join(os.WriteFile(source, []byte(content), 0o644), unix.Mount(source, path, "", unix.MS_BIND, ""))
		}
	}
	err = errors.Join(err, unix.Unmount(dir, unix.MNT_DETACH), os.Remove(dir))

	for _, addr := range []string{NameServer, NameServer6} {
		err = errors.Join(err, serveDNS(addr))
	}
	for _, addr := range []string{Listed, Listed6, InHosts, Decoy, Decoy6, "127.0.0.1", "::1"} {
		err = errors.Join(err, serveHello(addr))
	}
	return err
}

// serveHello answers requests and datagrams until the process ends.
func serveHello(addr string) error {
	udp, udpErr := net.ListenPacket("udp", net.JoinHostPort(addr, Port))
	tcp, tcpErr := net.Listen("tcp", net.JoinHostPort(addr, Port))
	if err := errors.Join(udpErr, tcpErr); err != nil {
		return err
	}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }),
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateNew {
				NoteReached(conn)
			}
		},
	}
	go func() { log.Fatal(server.Serve(tcp)) }()
	go func() {
		buf := make([]byte, 4096)
		for _, from, err := udp.ReadFrom(buf); err == nil; _, from, err = udp.ReadFrom(buf) {
			note(reached, addr)
			_, _ = udp.WriteTo([]byte("hello"), from) // a lost reply fails the client
		}
	}()
	return nil
}

// serveDNS answers from zone until the process ends.
func serveDNS(addr string) error {
	server, err := dnstest.StartAt(net.JoinHostPort(addr, "53"), noteQuery)
	if err != nil {
		return err
	}
	for name, reply := range zone {
		server.Script(name, reply)
	}
	return nil
}

func noteQuery(query []byte) {
	if bytes.Contains(query, []byte("secret")) {
		note(queried, "a packet with a secret")
	}
	var m dnsmessage.Message
	if m.Unpack(query) != nil || len(m.Questions) != 1 {
		note(queried, "a malformed packet")
		return
	}
	note(queried, strings.ToLower(strings.TrimSuffix(m.Questions[0].Name.String(), ".")))
}

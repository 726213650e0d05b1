package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/dnstest"
	"github.com/dialfence/dialfence/netutil"
)

// podResolvConf is what the kubelet gives a pod in the namespace "operators".
const podResolvConf = `search operators.svc.cluster.local svc.cluster.local cluster.local
nameserver 127.0.0.1
options ndots:5
`

// podDials is how many dials each side makes in one round.
const podDials = 256

// reportPodDial compares dials of a Service's name under a pod's resolv.conf.
func reportPodDial(rounds int) { runInPod(podWork, "dial-pod", "", rounds) }

// runInPod runs this program again in dir, under the name role. The copy has new user, mount and
// network namespaces: no route out, and room to replace /etc/resolv.conf, the only one that package net reads.
func runInPod(work, role, dir string, rounds int) {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{role, "-rounds", fmt.Sprint(rounds)}, Dir: dir, Stdout: os.Stdout, Stderr: os.Stderr}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		fmt.Printf("\n%s: not measured, because it needs unprivileged user namespaces: %v\n", work, err)
		return
	}
	check(cmd.Wait())
}

// runRole reports whether this process was a copy that another started, and has done its job.
func runRole(rounds int) bool {
	switch filepath.Base(os.Args[0]) {
	case "dial-pod":
		enterPod()
		measurePodDial(rounds)
	case "exec-pod":
		enterPod()
		measureExec(rounds)
	case "exec-worker":
		runExecWorker()
	default:
		return false
	}
	return true
}

// enterPod mounts podResolvConf and brings up the loopback interface.
func enterPod() {
	if links, err := net.Interfaces(); err != nil || links[0].Flags&net.FlagUp != 0 {
		log.Fatalf("%s runs only in a new network namespace", os.Args[0])
	}
	dir, err := os.MkdirTemp("", "bench")
	check(err)
	defer os.RemoveAll(dir) //nolint:errcheck // the mount keeps the file, and a leftover is harmless
	file := filepath.Join(dir, "resolv.conf")
	check(os.WriteFile(file, []byte(podResolvConf), 0o600))
	check(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	check(unix.Mount(file, "/etc/resolv.conf", "", unix.MS_BIND, ""))

	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	check(err)
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	check(err)
	loopback.SetUint16(unix.IFF_UP)
	check(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
}

func measurePodDial(rounds int) {
	const target = "gnb.ran.svc:8001"
	dns, err := dnstest.Start()
	check(err)
	defer dns.Close()
	dns.Set("gnb.ran.svc.cluster.local", "127.0.0.1")
	ln, err := net.Listen("tcp", "127.0.0.1:8001")
	check(err)
	defer ln.Close()

	dialer, err := netutil.NewDialer(netutil.Policy{
		Posture: netutil.AllowlistOnly(),
		Allow:   allowlist.MustParse(target + ", 127.0.0.1:8001"), // a listed name alone does not reach loopback
		Cluster: netutil.Cluster{Domain: "cluster.local"},
	}, &netutil.Options{Resolver: dns.Resolver()})
	check(err)
	var sides []side
	for _, dial := range []dialFunc{dialer.DialContext, (&net.Dialer{Resolver: dns.Resolver()}).DialContext} {
		sides = append(sides, side{run: func() (total time.Duration) {
			for range podDials {
				total += timeDial(context.Background(), dial, target, ln)
			}
			return total
		}})
	}

	times := medianTimes(sides, rounds)
	fmt.Printf("\n%s: %s, three search domains, ndots:5; medians of %d rounds of %d dials\n", podWork, target, rounds, podDials)
	for i, name := range []string{"Dialer with a cluster domain", "net.Dialer"} {
		before := dns.Queries()
		sides[i].run()
		fmt.Printf("  %-29s %6.1f µs  %g queries\n", name, times[i]/podDials/1000, float64(dns.Queries()-before)/podDials)
	}
	const limit = 0.6
	ratio := times[0] / times[1]
	fmt.Printf("  ratio %.2fx  %gx %s\n", ratio, limit, met(ratio <= limit))
}

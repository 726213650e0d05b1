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

// inPodVariable is set for the copy of this program that runs in new namespaces.
const inPodVariable = "DIALFENCE_BENCH_IN_POD"

// reportPodDial compares dials of a Service's name under a pod's resolv.conf.
// Package net reads only /etc/resolv.conf, so the program runs itself again in
// new user, mount and network namespaces, where it can replace that file.
func reportPodDial(rounds int) {
	if inPod() {
		enterPod()
		measurePodDial(rounds)
		return
	}
	cmd := exec.Command("/proc/self/exe", "-rounds", fmt.Sprint(rounds))
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), inPodVariable+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		fmt.Printf("\n%s: not measured, because it needs unprivileged user namespaces: %v\n", podWork, err)
		return
	}
	check(cmd.Wait())
}

// inPod reports whether this process is the copy that reportPodDial started.
func inPod() bool { return os.Getenv(inPodVariable) != "" }

// enterPod mounts podResolvConf and brings up the loopback interface.
func enterPod() {
	if links, err := net.Interfaces(); err != nil || links[0].Flags&net.FlagUp != 0 {
		log.Fatalf("%s is set outside a new network namespace; unset it", inPodVariable)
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

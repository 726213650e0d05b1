package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// execCalls is how often a worker does its work in one round.
const execCalls = 512

// execWork is timed in a process under dialfence exec, and in one without it.
var execWork = []struct {
	name    string
	limitUS float64 // of added time; 0 if there is none
}{{"dial and close", 35}, {"write and read", 0}, {"sendmsg and recvmsg", 0}}

// reportExec builds dialfence, and runs this program again in namespaces that have no route out.
func reportExec(rounds int) {
	dir, err := os.MkdirTemp("", "bench")
	check(err)
	defer os.RemoveAll(dir) //nolint:errcheck // a leftover is harmless
	build := exec.Command("go", "-C", "../..", "build", "-o", dir, "./cmd/dialfence")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())

	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"exec-pod", "-rounds", strconv.Itoa(rounds)}, Dir: dir, Stdout: os.Stdout, Stderr: os.Stderr}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		fmt.Printf("\ndialfence exec: not measured, because it needs unprivileged user namespaces: %v\n", err)
		return
	}
	check(cmd.Wait())
}

// runExecRole reports whether this process was a copy that reportExec started, and has done its job.
func runExecRole(rounds int) bool {
	switch filepath.Base(os.Args[0]) {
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

func measureExec(rounds int) {
	self, err := os.Executable()
	check(err)
	check(os.Symlink(self, "exec-worker"))
	check(os.WriteFile("policy.yaml", []byte("{posture: AllowlistOnly, allow: localhost}"), 0o600))
	confined := exec.Command("./dialfence", "exec", "--policy=policy.yaml", "--reload", "./exec-worker")
	var workers []func(work int) time.Duration
	for _, cmd := range []*exec.Cmd{confined, exec.Command("./exec-worker")} {
		input, err := cmd.StdinPipe()
		check(err)
		output, err := cmd.StdoutPipe()
		check(err)
		cmd.Stderr = os.Stderr
		check(cmd.Start())
		defer func() {
			input.Close()
			check(cmd.Wait())
		}()
		workers = append(workers, func(work int) (elapsed time.Duration) {
			fmt.Fprintln(input, work)
			_, err := fmt.Fscanln(output, &elapsed)
			check(err)
			return elapsed
		})
	}

	fmt.Printf("\ndialfence exec: a Go program's calls on loopback; medians of %d rounds of %d\n", rounds, execCalls)
	for i, work := range execWork {
		times := medianTimes([]side{
			{run: func() time.Duration { return workers[0](i) }},
			{run: func() time.Duration { return workers[1](i) }},
		}, rounds)
		with, without := times[0]/execCalls/1000, times[1]/execCalls/1000
		fmt.Printf("  %-20s %6.2f µs, unconfined %6.2f µs, added %6.2f µs", work.name, with, without, with-without)
		if work.limitUS > 0 {
			fmt.Printf("  %g µs %s", work.limitUS, met(with-without <= work.limitUS))
		}
		fmt.Println()
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", confined.Process.Pid))
	check(err)
	peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	check(err)
	fmt.Printf("  peak resident memory of exec %.1f MiB  30 MiB %s\n", peak/1024, met(peak/1024 <= 30))
}

// runExecWorker reads indexes of execWork, and prints the nanoseconds of a round of each.
func runExecWorker() {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	client, err := net.Dial("tcp", ln.Addr().String())
	check(err)
	server, err := ln.Accept()
	check(err)
	// File gives descriptors for the calls that package net does not make on TCP.
	clientFile, err := client.(*net.TCPConn).File()
	check(err)
	defer clientFile.Close()
	serverFile, err := server.(*net.TCPConn).File()
	check(err)
	defer serverFile.Close()
	from, to, buf := int(clientFile.Fd()), int(serverFile.Fd()), make([]byte, 1)

	timed := func(work func()) func() time.Duration {
		return func() time.Duration {
			start := time.Now()
			work()
			return time.Since(start)
		}
	}
	works := []func() time.Duration{
		func() time.Duration {
			return timeDial(context.Background(), new(net.Dialer).DialContext, ln.Addr().String(), ln)
		},
		timed(func() {
			_, err := client.Write(buf)
			check(err)
			_, err = io.ReadFull(server, buf)
			check(err)
		}),
		timed(func() {
			check(unix.Sendmsg(from, buf, nil, nil, 0))
			_, _, _, _, err := unix.Recvmsg(to, buf, nil, unix.MSG_WAITALL)
			check(err)
		}),
	}
	for work := 0; ; {
		if _, err := fmt.Scanln(&work); err != nil {
			return
		}
		var total time.Duration
		for range execCalls {
			total += works[work]()
		}
		fmt.Println(int64(total))
	}
}

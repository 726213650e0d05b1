package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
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

func reportExec(rounds int) {
	dir := buildCommand("CGO_ENABLED=0")
	defer os.RemoveAll(dir) //nolint:errcheck // a leftover is harmless
	runInPod("dialfence exec", "exec-pod", dir, rounds)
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

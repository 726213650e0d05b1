//go:build linux

package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

// A process is a running proxy.
type process struct {
	cmd     *exec.Cmd
	address string
}

func (p program) start(bin string) (*process, error) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ln.Close()
	cmd, err := p.command(bin, strconv.Itoa(ln.Addr().(*net.TCPAddr).Port))
	if err != nil {
		return nil, err
	}
	output, err := os.Create(filepath.Join(cmd.Dir, "output"))
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Getuid() == 0 { // Squid would change its user itself, which clears Pdeathsig
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}

	running := &process{cmd, ln.Addr().String()}
	for range 1000 {
		time.Sleep(10 * time.Millisecond)
		if conn, err := net.Dial("tcp", running.address); err == nil {
			return running, conn.Close()
		}
	}
	running.stop()
	text, _ := os.ReadFile(output.Name())
	return nil, fmt.Errorf("%s does not listen:\n%s", p.name, text)
}

const nobody = 65534

func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// awaitLog fails unless the process logs at least this many lines, since one that does not would be cheaper.
func (p *process) awaitLog(name string, want int) error {
	var lines int
	for range 100 {
		text, _ := os.ReadFile(filepath.Join(p.cmd.Dir, name))
		if lines = bytes.Count(text, []byte("\n")); lines >= want {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return fmt.Errorf("%s has %d lines, and should have %d", name, lines, want)
}

// cpuSeconds returns the user and system time of all the process's threads. It
// reads the process's CPU clock, since /proc counts only in steps of 10 ms.
func (p *process) cpuSeconds() (float64, error) {
	clock := ^p.cmd.Process.Pid<<3 | 2 // as clock_getcpuclockid(3) makes it
	var t syscall.Timespec
	if _, _, errno := syscall.Syscall(syscall.SYS_CLOCK_GETTIME, uintptr(clock), uintptr(unsafe.Pointer(&t)), 0); errno != 0 {
		return 0, errno
	}
	return time.Duration(t.Nano()).Seconds(), nil
}

func (p *process) residentKiB() (float64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var size, resident int
	_, err = fmt.Sscan(string(statm), &size, &resident)
	return float64(resident*os.Getpagesize()) / 1024, err
}

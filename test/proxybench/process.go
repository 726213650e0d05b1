//go:build linux

package main

import (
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

// A program is a proxy that has been built.
type program struct {
	path string
	args func(port string) []string
}

// buildPrograms returns dialfence and smokescreen, each set up to permit 127.0.0.1.
func buildPrograms(dir string) ([]program, error) {
	for _, args := range [][]string{
		{"-C", "../..", "build", "-o", dir, "./cmd/dialfence"},
		{"build", "-o", dir, "github.com/stripe/smokescreen"},
	} {
		if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("go %s: %w\n%s", args, err, output)
		}
	}
	policy := filepath.Join(dir, "policy.yaml")
	return []program{
		{filepath.Join(dir, "dialfence"), func(port string) []string {
			return []string{"proxy", "--policy", policy, "--listen", "127.0.0.1:" + port}
		}},
		{filepath.Join(dir, "smokescreen"), func(port string) []string {
			return []string{"--listen-ip", "127.0.0.1", "--listen-port", port, "--allow-range", "127.0.0.1/32", "--statsd-address", ""}
		}},
	}, os.WriteFile(policy, []byte("posture: PublicOnly\nallow: 127.0.0.1\n"), 0o600)
}

// A process is a running proxy.
type process struct {
	cmd     *exec.Cmd
	address string
}

func (p program) start() (*process, error) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ln.Close()
	logFile, err := os.Create(p.path + ".log")
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	cmd := exec.Command(p.path, p.args(strconv.Itoa(ln.Addr().(*net.TCPAddr).Port))...)
	cmd.Env = []string{} // no upstream proxy, and the Go runtime's defaults
	cmd.Stdout, cmd.Stderr = logFile, logFile
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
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
	output, _ := os.ReadFile(logFile.Name())
	return nil, fmt.Errorf("%s does not listen:\n%s", p.path, output)
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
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

func (p *process) descriptors() (float64, error) {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.cmd.Process.Pid))
	return float64(len(entries)), err
}

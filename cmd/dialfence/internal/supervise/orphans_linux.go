package supervise

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An image's STOPSIGNAL may also be SIGPWR or a real-time signal.
func init() {
	forwarded = append(forwarded, unix.SIGPWR)
	for s := unix.Signal(35); s <= 64; s++ {
		forwarded = append(forwarded, s)
	}
}

// adopt ties cmd's life to this process's, and makes this process the parent of cmd's
// orphaned descendants. The channel tells when one of them may have ended.
func adopt(cmd *exec.Cmd) (<-chan os.Signal, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	return ended, os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// reapOrphans collects the children that have ended, but leaves command to its Wait.
func reapOrphans(command *os.Process) {
	for {
		var info struct { // siginfo_t, whose union is aligned for a pointer
			_   [3]int32
			_   [0]uintptr
			pid int32
			_   [128]byte
		}
		err := unix.Waitid(unix.P_ALL, 0, (*unix.Siginfo)(unsafe.Pointer(&info)), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
		if err != nil || info.pid == 0 || int(info.pid) == command.Pid {
			return
		}
		_, _ = unix.Wait4(int(info.pid), nil, unix.WNOHANG, nil) // Waitid has just found it
	}
}

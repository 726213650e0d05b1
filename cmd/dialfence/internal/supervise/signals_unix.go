//go:build unix

package supervise

import (
	"os"

	"golang.org/x/sys/unix"
)

var forwarded = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGTERM, unix.SIGALRM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH}

// sentByTerminal reports whether s looks like Ctrl-C or Ctrl-\, which the terminal
// has sent to child as well. Many programs skip their cleanup on a second one.
func sentByTerminal(s os.Signal, child *os.Process) bool {
	if s != unix.SIGINT && s != unix.SIGQUIT {
		return false
	}
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	foreground, terminalErr := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	group, err := unix.Getpgid(child.Pid)
	own, _ := unix.Getpgid(0) // cannot fail for this process
	return terminalErr == nil && err == nil && group == foreground && own == foreground
}

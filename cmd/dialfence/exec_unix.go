//go:build unix

package main

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func init() { forwardedSignals = append(forwardedSignals, syscall.SIGUSR1, syscall.SIGUSR2) }

// sentByTerminal reports whether s looks like Ctrl-C or Ctrl-\, which the terminal
// has sent to child as well. Many programs skip their cleanup on a second one.
func sentByTerminal(s os.Signal, child *os.Process) bool {
	if s != syscall.SIGINT && s != syscall.SIGQUIT {
		return false
	}
	foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	if err != nil {
		return false
	}
	group, err := unix.Getpgid(child.Pid)
	own, _ := unix.Getpgid(0) // cannot fail for this process
	return err == nil && group == foreground && own == foreground
}

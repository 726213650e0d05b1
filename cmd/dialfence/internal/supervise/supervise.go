// Package supervise runs a command as a container's first process should: it passes
// signals on, reaps orphans, and ends as the command did.
package supervise

import (
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// Run calls start, which must start cmd and return the function that waits for it, and then waits.
func Run(cmd *exec.Cmd, start func() (wait func() error, err error)) (*os.ProcessState, error) {
	runtime.LockOSThread() // cmd is killed when the thread that started it ends
	defer runtime.UnlockOSThread()
	orphans, err := adopt(cmd)
	if err != nil {
		return nil, err
	}
	signals := make(chan os.Signal, len(forwarded))
	defer signal.Stop(signals)
	for _, s := range forwarded { // before the command starts, so that none is missed
		if !signal.Ignored(s) { // as under nohup, which the command should inherit
			signal.Notify(signals, s)
		}
	}

	wait, err := start()
	if err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- wait() }()
	for {
		select {
		case s := <-signals:
			if !sentByTerminal(s, cmd.Process) {
				_ = cmd.Process.Signal(s) // it may have just ended
			}
		case <-orphans:
			reapOrphans(cmd.Process)
		case err := <-ended:
			if cmd.ProcessState == nil {
				return nil, err
			}
			return cmd.ProcessState, nil
		}
	}
}

// ExitLike returns a command's exit status as a shell reports it. If SIGINT killed the
// command, ExitLike ends this process by SIGINT too, since only that stops a shell's loop.
func ExitLike(state *os.ProcessState) int {
	status, ok := state.Sys().(syscall.WaitStatus)
	if !ok || !status.Signaled() {
		return state.ExitCode()
	}
	if status.Signal() == syscall.SIGINT && os.Getpid() != 1 { // no signal of its own ends a first process
		if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(os.Interrupt) == nil {
			time.Sleep(time.Second) // another thread may receive it
		}
	}
	return 128 + int(status.Signal())
}

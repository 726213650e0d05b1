package confine

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os/exec"

	"github.com/dialfence/dialfence/netutil"
)

// ErrUnavailable matches an error of [Start] that is due to the system, and not to the command.
var ErrUnavailable = errors.New("confine: connections cannot be checked on this system")

// Options configure [Start].
type Options struct {
	// Audit refuses nothing. It logs what the policy would decide, once an hour for
	// each destination and result.
	Audit bool

	// Exempt addresses are reached unchecked, such as that of egressproxy.Attach's proxy.
	Exempt []netip.AddrPort

	// Logger gets a line for each decision: at level Warn for a refusal, and
	// otherwise Info. The command waits for it. The default is slog.Default().
	Logger *slog.Logger
}

// A Process is a running, confined command.
type Process struct {
	cmd  *exec.Cmd
	stop func()
}

// Start starts cmd so that it and its descendants reach only what d permits. A
// refused connection fails with EACCES, and a refused name with NXDOMAIN. A change
// of d's policy applies to new connections. d makes none of them, so its Resolver,
// Proxy and limits play no part. opts may be nil.
//
// Start tests the mechanism first. After an error, cmd has not run. Otherwise call
// [Process.Wait] instead of cmd.Wait.
//
// Where Yama's ptrace_scope is 1, only an ancestor may check a process. An orphaned
// descendant then reaches nothing, unless this process is a subreaper (see prctl(2)).
func Start(cmd *exec.Cmd, d *netutil.Dialer, opts *Options) (*Process, error) {
	if d == nil {
		return nil, errors.New("confine: the Dialer is nil")
	}
	stop, err := start(cmd, newGuard(d, opts))
	if err != nil {
		return nil, err
	}
	return &Process{cmd, stop}, nil
}

// Wait is cmd.Wait. A descendant that is still running afterwards can open no more connections.
func (p *Process) Wait() error {
	defer p.stop()
	return p.cmd.Wait()
}

func unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

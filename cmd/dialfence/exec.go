package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/cmd/dialfence/internal/isolate"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/egressproxy"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// exitExecFailed is exec's own failure. As for env and docker run, it is a status that commands rarely use.
const exitExecFailed = 125

type execFlags struct {
	config           egressconfig.Config
	policy, scope    string
	isolate, verbose bool
}

func newExecCommand() *cobra.Command {
	var f execFlags
	cmd := &cobra.Command{
		Use:   "exec --policy FILE [--scope NAME] [--isolate] -- COMMAND...",
		Short: "Run a command behind a proxy of its own",
		Long: `Run a command with HTTP_PROXY, HTTPS_PROXY and their other spellings pointing at a
proxy that enforces the policy. Refusals are logged to standard error.

The variables are only advice. With --isolate (Linux), the command runs in new user
and network namespaces whose only way out is the proxy. Unix sockets in the file
system, such as Docker's, stay reachable.

The policy is read once, since the command might be able to write to the file.

Signals are passed on. The exit status is the command's, 128 plus the number of the
signal that killed it, or 125 if the command could not be run.`,
		Example: `  dialfence exec --policy policy.yaml -- helm dependency update
  dialfence exec --policy policy.yaml --scope team-a --isolate -- git clone --recurse-submodules "$URL"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := f.run(cmd, args)
			if err != nil {
				return &exitError{exitExecFailed, err}
			}
			return &exitError{status: status}
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return &exitError{exitExecFailed, fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())}
	})
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	flags.StringVar(&f.policy, "policy", "", "the policy `file` (required)")
	flags.StringVar(&f.scope, "scope", "", "also permit what the policy grants to the scope with this `name`")
	flags.BoolVar(&f.isolate, "isolate", false, "leave the command no network but the proxy, or fail")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "log permitted requests too")
	addUpstreamFlags(cmd, &f.config)
	return cmd
}

// addUpstreamFlags adds --upstream-proxy and the flags that go with it.
func addUpstreamFlags(cmd *cobra.Command, config *egressconfig.Config) {
	var flags flag.FlagSet
	config.BindProxyFlags(&flags, "upstream")
	cmd.Flags().AddGoFlagSet(&flags)
}

// run returns the command's exit status.
func (f *execFlags) run(cmd *cobra.Command, args []string) (int, error) {
	if len(args) == 0 {
		return 0, errors.New("name a command after --")
	}
	level := slog.LevelWarn
	if f.verbose {
		level = slog.LevelInfo
	}
	logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	dialer, err := f.dialer(cmd, logger)
	if err != nil {
		return 0, err
	}

	child := exec.Command(args[0], args[1:]...)
	if child.Err != nil {
		return 0, child.Err
	}
	child.Stdin, child.Stdout, child.Stderr = standardInput(cmd), cmd.OutOrStdout(), cmd.ErrOrStderr()
	proxy, err := egressproxy.Attach(child, dialer, &egressproxy.Options{Logger: logger})
	if err != nil {
		return 0, err
	}
	defer proxy.Close()

	signals := catchSignals() // before the command starts, so that none is missed
	defer signal.Stop(signals)
	if f.isolate {
		err = startIsolated(child, proxy)
	} else {
		err = child.Start()
	}
	if err != nil {
		return 0, err
	}
	return wait(child, signals)
}

func (f *execFlags) dialer(cmd *cobra.Command, logger *slog.Logger) (_ *netutil.Dialer, err error) {
	if f.policy == "" {
		return nil, errors.New("--policy is required")
	}
	if f.config.Policy, err = readWith(cmd, f.policy, parsePolicy); err != nil {
		return nil, err
	}
	if _, ok := f.config.Policy.Scopes[f.scope]; !ok && f.scope != "" {
		logger.Warn("The policy grants this scope nothing of its own", "scope", f.scope)
	}
	egress, err := f.config.New(&egressconfig.Options{Logger: logger, Dialer: netutil.Options{Observe: leaveToTheProxy}})
	if err != nil {
		return nil, err
	}
	return egress.Dialer().Scope(f.scope), nil
}

// parsePolicy leaves the policy's warnings for egressconfig to log.
func parsePolicy(content string) (netutil.Policy, error) { return policyfile.Parse([]byte(content)) }

// startIsolated starts child in namespaces, and serves the proxy there at the
// address that child's environment already names.
func startIsolated(child *exec.Cmd, proxy *egressproxy.Server) error {
	const variable = "http_proxy="
	i := slices.IndexFunc(child.Env, func(entry string) bool { return strings.HasPrefix(entry, variable) })
	proxyURL, err := url.Parse(strings.TrimPrefix(child.Env[i], variable))
	if err != nil {
		return err
	}
	ln, err := isolate.Start(child, proxyURL.Host)
	if err != nil {
		return fmt.Errorf("--isolate: %w", err)
	}
	go func() { _ = proxy.Serve(ln) }() // if it fails, the command's connections do
	return nil
}

// forwardedSignals would otherwise end this process and leave the command running.
var forwardedSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGALRM}

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, len(forwardedSignals))
	for _, s := range forwardedSignals {
		if !signal.Ignored(s) { // as under nohup, which the command should inherit
			signal.Notify(signals, s)
		}
	}
	return signals
}

// wait passes signals on until child ends, and returns its status as a shell reports it.
func wait(child *exec.Cmd, signals <-chan os.Signal) (int, error) {
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case s := <-signals:
			if !sentByTerminal(s, child.Process) {
				_ = child.Process.Signal(s) // it may have just ended
			}
		case err := <-ended:
			if child.ProcessState == nil {
				return 0, err
			}
			if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return child.ProcessState.ExitCode(), nil
		}
	}
}

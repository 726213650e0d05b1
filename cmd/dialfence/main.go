// Dialfence checks egress policies and confines Kubernetes operators to them,
// without any Go code. Run dialfence --help for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

func main() {
	os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// The exit statuses of every command but exec.
const (
	exitOK       = 0
	exitFinding  = 1 // something is refused, warned of or widened
	exitBadInput = 2 // a wrong call or unreadable input
)

// An exitError ends the program with its status. Any other error gives exitBadInput.
type exitError struct {
	status int
	err    error // printed unless nil
}

func (e *exitError) Error() string { return fmt.Sprintf("exit status %d", e.status) }

// errFinding is what a command returns after it has printed a finding.
var errFinding = &exitError{status: exitFinding}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra would replace nil with os.Args
	root.SetIn(&onceReader{Reader: stdin})
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	exit, ok := errors.AsType[*exitError](err)
	if !ok {
		exit = &exitError{exitBadInput, err}
	}
	if exit.err != nil {
		fmt.Fprintf(stderr, "%s: %s\n", cmd.CommandPath(), strings.TrimSpace(exit.err.Error()))
	}
	return exit.status
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "dialfence",
		Short: "Check an egress policy, and confine an operator to it",
		Long: `dialfence checks an egress policy, and confines a Kubernetes operator to it.

It contacts no cluster: it reads what "kubectl get -o yaml" prints, from files or
from - (standard input). Results go to standard output, messages to standard error.

Exit status: 0 is yes or clean, 1 is a finding (refused, warned of, widened), and
2 is a wrong call or unreadable input.`,
		Example: `  echo 'posture: PublicOnly' > policy.yaml
  dialfence explain --policy policy.yaml http://169.254.169.254/`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		newExplainCommand(), newCheckCommand(), newDiffCommand(), newSchemaCommand(),
		newScanCommand(), newLearnCommand(), newAuditCommand(), newAdmissionCommand(), newNetworkPolicyCommand(),
		newProxyCommand(), newExecCommand(), newInjectCommand(),
		newIngressCommand(), newForwardAuthCommand(),
	)
	return root
}

// releaseVersion is set by the linker in a release's binaries.
var releaseVersion string

// version returns the release's version, or else the one that the go command recorded in the binary.
func version() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Command ntn-controller pushes the satellite ephemeris in each NTNCellConfig to
// its gNB, and connects only where the admin's policies permit. Its subcommands
// show what follows from those policies. See docs/controller.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

// The exit statuses, other than 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

// A command is the controller or one of its subcommands.
type command struct {
	name, operand, summary string
	examples               []string // arguments
	// bind defines the command's own flags, and returns what runs it once they are parsed.
	bind func(*flag.FlagSet) action
}

type action func(ctx context.Context, s *settings, operand string, stdout, stderr io.Writer) error

var commands = []command{
	{summary: "run the controller", bind: bindRun},
	{
		name: "network-policy", summary: "print the egress NetworkPolicy for pushes and fetches", bind: bindNetworkPolicy,
		examples: []string{"--" + allowFlag + "=gnb.ran.svc:8001 --fetch-unlisted-ports=443"},
	},
	{
		name: "admission-policy", summary: "print the ValidatingAdmissionPolicy for endpoints and source URLs", bind: bindAdmissionPolicy,
		examples: []string{"--policy-file=policy.yaml --action=Warn"},
	},
	{
		name: "explain", operand: "host:port|URL", summary: "check a gNB's endpoint or a source's URL, without connecting", bind: bindExplain,
		examples: []string{"--policy-file=policy.yaml --namespace=ran gnb.ran.svc:8001", "--fetch-policy-file=fetch.yaml https://mirror.example.com/gp.json"},
	},
}

// A usageError is a mistake on the command line.
type usageError struct{ error }

func main() {
	os.Exit(execute(signals.SetupSignalHandler(), os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	err := dispatch(ctx, args, stdout, stderr)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "ntn-controller:", err)
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	return exitFailure
}

func dispatch(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	cmd, args := findCommand(args)
	var s settings
	flags := newFlagSet()
	s.bind(flags)
	run := cmd.bind(flags)

	operands, err := parseInterspersed(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		printHelp(stdout, cmd)
		return nil
	case err != nil:
		return usageError{fmt.Errorf("%w; see --help", err)}
	case s.version:
		fmt.Fprintln(stdout, "ntn-controller", version())
		return nil
	case cmd.operand == "" && len(operands) > 0:
		return usageError{fmt.Errorf("unexpected argument %q; quote a list that has spaces, and see --help", operands[0])}
	case cmd.operand != "" && len(operands) != 1:
		return usageError{fmt.Errorf("%s takes one %s", cmd.name, cmd.operand)}
	}
	if err := s.complete(); err != nil {
		return usageError{err}
	}
	operands = append(operands, "")
	return run(ctx, &s, operands[0], stdout, stderr)
}

// findCommand returns the command that args name, and the other arguments. Every
// subcommand takes the controller's flags, before or after its name, so that a
// Deployment's arguments can be pasted.
func findCommand(args []string) (command, []string) {
	before := newFlagSet()
	new(settings).bind(before)
	if before.Parse(args) == nil && before.NArg() > 0 {
		if i := slices.IndexFunc(commands, func(c command) bool { return c.name == before.Arg(0) }); i > 0 {
			at := len(args) - before.NArg()
			return commands[i], slices.Concat(args[:at], args[at+1:])
		}
	}
	return commands[0], args
}

func newFlagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("ntn-controller", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

// parseInterspersed is flags.Parse, but also reads the flags after an operand.
func parseInterspersed(flags *flag.FlagSet, args []string) (operands []string, err error) {
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return operands, err
		}
		operands, args = append(operands, flags.Arg(0)), flags.Args()[1:]
	}
}

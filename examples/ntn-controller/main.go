// Command ntn-controller pushes the satellite ephemeris in each NTNCellConfig to
// its gNB, and connects only where the admin's policy permits. Its subcommands
// show what follows from that policy. See docs/controller.md.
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
	// bind defines the command's own flags, and returns what runs it once they are parsed.
	bind func(*flag.FlagSet) action
}

type action func(ctx context.Context, s *settings, operand string, stdout, stderr io.Writer) error

var commands = []command{
	{"", "", "run the controller", bindRun},
	{"network-policy", "", "print the egress NetworkPolicy", bindNetworkPolicy},
	{"admission-policy", "", "print the ValidatingAdmissionPolicy", bindAdmissionPolicy},
	{"explain", "host:port", "check a destination, without connecting", bindExplain},
}

// A usageError is a mistake on the command line.
type usageError struct{ error }

func main() {
	os.Exit(execute(signals.SetupSignalHandler(), os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	err := dispatch(ctx, args, stdout, stderr)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	fmt.Fprintln(stderr, "ntn-controller:", err)
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	return exitFailure
}

func dispatch(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	named := func(name string) int {
		return slices.IndexFunc(commands, func(c command) bool { return c.name == name })
	}
	// Every subcommand takes the controller's flags, before or after its name,
	// so that a Deployment's arguments can be pasted.
	cmd := commands[0]
	before := flag.NewFlagSet("", flag.ContinueOnError)
	before.SetOutput(io.Discard)
	new(settings).bind(before)
	if before.Parse(args) == nil && before.NArg() > 0 {
		if i := named(before.Arg(0)); i > 0 {
			at := len(args) - before.NArg()
			cmd, args = commands[i], slices.Concat(args[:at], args[at+1:])
		}
	}

	flags := flag.NewFlagSet("ntn-controller", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var s settings
	s.bind(flags)
	run := cmd.bind(flags)
	var operands []string
	for {
		switch err := flags.Parse(args); {
		case errors.Is(err, flag.ErrHelp):
			printUsage(stdout, flags)
			return err
		case err != nil:
			return usageError{fmt.Errorf("%w; see --help", err)}
		}
		if flags.NArg() == 0 {
			break
		}
		operands, args = append(operands, flags.Arg(0)), flags.Args()[1:]
	}

	switch {
	case cmd.operand == "" && len(operands) > 0:
		return usageError{fmt.Errorf("unexpected argument %q; quote a list that has spaces, and see --help", operands[0])}
	case cmd.operand == "":
		return run(ctx, &s, "", stdout, stderr)
	case len(operands) != 1:
		return usageError{fmt.Errorf("%s takes one %s", cmd.name, cmd.operand)}
	}
	return run(ctx, &s, operands[0], stdout, stderr)
}

func printUsage(w io.Writer, flags *flag.FlagSet) {
	fmt.Fprintln(w, "Usage:")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-42s %s\n", "ntn-controller "+c.name+" "+c.operand, c.summary)
	}
	fmt.Fprintln(w, "\nFlags:")
	flags.SetOutput(w)
	flags.PrintDefaults()
}

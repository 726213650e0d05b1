// Command ntn-controller pushes the satellite ephemeris in each NTNCellConfig to
// its gNB, and connects only where the admin's policies permit. Its subcommands
// show what follows from those policies. See examples/README.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

// The exit statuses, other than 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

// A usageError is a mistake on the command line.
type usageError struct{ error }

func main() {
	os.Exit(execute(signals.SetupSignalHandler(), os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	cmd := newCommand()
	cmd.SetArgs(withDoubleDashes(args))
	cmd.SetOut(stdout)
	cmd.SetErr(stderr)
	err := cmd.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "ntn-controller:", err)
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	return exitFailure
}

// newCommand returns the controller with its subcommands. They inherit its flags, so
// that a Deployment's arguments can be pasted.
func newCommand() *cobra.Command {
	s := &settings{}
	root := &cobra.Command{
		Use:     "ntn-controller",
		Short:   "Push the ephemeris in each NTNCellConfig to its gNB",
		Version: version(),
		Args:    noArgs,

		PersistentPreRunE: func(*cobra.Command, []string) error { return s.complete() },
		RunE:              func(cmd *cobra.Command, _ []string) error { return runController(cmd.Context(), s, cmd.ErrOrStderr()) },

		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	s.bind(root.PersistentFlags())
	root.AddCommand(networkPolicyCommand(s), admissionPolicyCommand(s), explainCommand(s))
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), ".InheritedFlags.FlagUsages", `"  All those of the controller; see ntn-controller --help."`, 1))
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{fmt.Errorf("%w; see --help", err)} })
	return root
}

func noArgs(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError{fmt.Errorf("unexpected argument %q; quote a list that has spaces, and see --help", args[0])}
	}
	return nil
}

var singleDashFlag = regexp.MustCompile(`^-[a-z][a-z0-9-]+(=|$)`)

// withDoubleDashes accepts -leader-elect for --leader-elect, as controllers that use package flag do.
func withDoubleDashes(args []string) []string {
	fixed := make([]string, len(args))
	for i, arg := range args {
		fixed[i] = singleDashFlag.ReplaceAllString(arg, "-$0")
	}
	return fixed
}

// version describes the build with what the go command recorded in it.
func version() string {
	text := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok {
		text = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				text += " commit " + setting.Value
			}
		}
	}
	return fmt.Sprintf("%s %s %s/%s", text, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func warn(stderr io.Writer, warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(stderr, "warning:", warning)
	}
}

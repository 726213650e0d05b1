package main

import (
	"bufio"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policydiff"
)

func init() { subcommands = append(subcommands, newDiffCommand) }

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what a change of policy opens and closes",
		Long: `Compare what two policy files permit, over every name, address, port and scope.
Each change that permits or refuses something is printed with an example. A
rewrite that permits the same destinations is no difference.

The exit status is 1 if NEW permits anything that OLD refuses, or if it sends a
name through the DNS search list that OLD looked up with a trailing dot.
Otherwise it is 0, also if NEW permits less.`,
		Example: `  # Review a change
  dialfence diff policy.yaml proposed.yaml

  # Fail a CI job if a branch opens anything
  git show origin/main:policy.yaml | dialfence diff - policy.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("name two policy files, the old one and the new one; see %s --help", cmd.CommandPath())
			}
			return nil
		},
	}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := compareFiles(cmd, args[0], args[1])
		if err != nil {
			return err
		}
		if *output == "json" {
			err = printJSON(cmd, result)
		} else {
			err = printDiff(cmd.OutOrStdout(), result)
		}
		if err == nil && result.Opens() {
			return errFinding
		}
		return err
	}
	return cmd
}

func compareFiles(cmd *cobra.Command, oldPath, newPath string) (*policydiff.Result, error) {
	var policies [2]netutil.Policy
	for i, path := range []string{oldPath, newPath} {
		var err error
		if policies[i], err = readPolicy(cmd, path); err != nil {
			return nil, err
		}
	}
	// A change such as "deny: private" makes no difference, and this says why.
	for _, warning := range policies[1].Warnings() {
		warn(cmd, "%s: %s", displayName(newPath), warning)
	}
	return policydiff.Compare(policies[0], policies[1])
}

func printDiff(w io.Writer, result *policydiff.Result) error {
	out := bufio.NewWriter(w)
	switch {
	case len(result.Widened) == 0 && len(result.Narrowed) == 0:
		fmt.Fprintln(out, "The two policies permit the same destinations.")
	case len(result.Widened) == 0:
		fmt.Fprintln(out, "Nothing is newly permitted.")
	}
	printDiffSection(out, "Newly permitted:", "+", result.Widened)
	printDiffSection(out, "No longer permitted:", "-", result.Narrowed)
	printDiffSection(out, "Newly looked up through the DNS search list, where another name may answer (a trailing dot or cluster.domain prevents that):", "~", result.Lookups)
	return out.Flush()
}

func printDiffSection[T policydiff.Difference | string](out io.Writer, heading, mark string, items []T) {
	if len(items) > 0 {
		fmt.Fprintln(out, heading)
	}
	for _, item := range items {
		fmt.Fprintf(out, "  %s %v\n", mark, item)
	}
}

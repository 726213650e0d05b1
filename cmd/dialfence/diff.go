package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policydiff"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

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

// compareFiles prints the warnings of the new file only, since those are what the change can fix.
func compareFiles(cmd *cobra.Command, oldPath, newPath string) (*policydiff.Result, error) {
	oldData, err := readFile(cmd, oldPath)
	if err != nil {
		return nil, err
	}
	var oldPolicy netutil.Policy
	var oldErr error
	var wg sync.WaitGroup
	wg.Go(func() { oldPolicy, oldErr = policyfile.Parse(oldData) })
	newPolicy, newErr := readPolicy(cmd, newPath)
	wg.Wait()
	if err := cmp.Or(inFile(oldPath, oldErr), newErr); err != nil {
		return nil, err
	}
	return policydiff.Compare(oldPolicy, newPolicy)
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

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/cmd/dialfence/internal/learn"
	"github.com/dialfence/dialfence/internal/configfile"
)

func newLearnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "learn [--policy FILE] FILE...",
		Short: "Draft a policy from objects and decision logs",
		Long: `Print a policy that permits what the files use. Each file has objects as for
"dialfence scan", or is a decision log of the proxy, of exec or of the library.

A namespace's destinations go to its scope, and the others to allow. Tenants wrote
the input, so review the result: each entry says where it was seen.

Metadata, Loopback and LinkLocal destinations, those that the policy denies and those
that cannot be read are written as comments, and are a finding.`,
		Example: `  kubectl get gitrepositories,scaledobjects -A -o yaml | dialfence learn - > policy.yaml
  kubectl logs deploy/dialfence-proxy | dialfence learn --policy policy.yaml - > next.yaml`,
		Args: atLeastOne("a file with objects or a decision log, or - for standard input"),
	}
	s := newScanner(cmd)
	policyFile := cmd.Flags().String("policy", "", "a policy `file` to print with what it lacks added, keeping its comments and order")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		policy := []byte(learn.NewPolicy)
		if cmd.Flags().Changed("policy") {
			var err error
			if policy, err = readFile(cmd, *policyFile); err != nil {
				return err
			}
		}
		uses, err := readUses(cmd, s, paths)
		if err != nil {
			return err
		}
		draft, err := learn.Extend(string(policy), uses)
		if err != nil {
			return inFile(*policyFile, err)
		}
		if _, err := io.WriteString(cmd.OutOrStdout(), draft.Text); err != nil {
			return err
		}
		for _, undecided := range draft.Undecided {
			fmt.Fprintln(cmd.ErrOrStderr(), "not added:", undecided)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Entries added: %d. Left for you to decide: %d.\n", draft.Added, len(draft.Undecided))
		if len(draft.Undecided) > 0 {
			return errFinding
		}
		return nil
	}
	return cmd
}

// readUses returns the destinations of the objects in the files, and then those of the logs.
func readUses(cmd *cobra.Command, s *scanner, paths []string) ([]learn.Use, error) {
	var logged []learn.Use
	for _, path := range paths {
		log, data, err := readLog(cmd, path)
		if err != nil {
			return nil, err
		}
		if log == nil {
			if err := s.add(path, data); err != nil {
				return nil, inFile(path, fmt.Errorf("it has no line with a decision, and as a manifest: %w", err))
			}
			continue
		}
		logged, s.hasInput = append(logged, log.Uses...), true
		if len(log.Broken) > 0 {
			warn(cmd, "%s: line %d: skipping a decision that is cut off or malformed (%d in all)", displayName(path), log.Broken[0], len(log.Broken))
		}
	}
	if !s.hasInput {
		return nil, errors.New("there is no Kubernetes object, and no line with a decision; see dialfence learn --help")
	}
	found, err := s.scan(nil)
	uses := make([]learn.Use, 0, len(found)+len(logged))
	for _, d := range found {
		uses = append(uses, learn.Use{Scope: d.Namespace, Target: d.Target, Where: d.Object() + " " + d.Path})
	}
	return append(uses, logged...), err
}

// readLog returns the decisions in a file or, if it has none, its contents.
func readLog(cmd *cobra.Command, path string) (log *learn.Log, data []byte, err error) {
	file, err := openFile(cmd, path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	if data, err = io.ReadAll(io.LimitReader(file, configfile.MaxBytes+1)); err != nil {
		return nil, nil, inFile(path, err)
	}
	log, err = learn.ReadLog(io.MultiReader(bytes.NewReader(data), file), displayName(path))
	if log == nil && err == nil && len(data) > configfile.MaxBytes {
		err = configfile.ErrTooLarge
	}
	return log, data, inFile(path, err)
}

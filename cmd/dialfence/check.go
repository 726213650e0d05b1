package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/netutil/policyfile"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Load policy files, run their tests and print their warnings",
		Long: `Load policy files, run the tests in them and print their warnings. It looks up no name.

The exit status is 1 if a test fails or there is a warning, and 2 if a file is not a policy.`,
		Example: `  dialfence check policy.yaml
  kubectl get configmap egress -o jsonpath='{.data.policy\.yaml}' | dialfence check -`,
		Args: atLeastOne("a policy file, or - for standard input"),
	}
	format := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error { return runCheck(cmd, paths, *format) }
	return cmd
}

// A checkResult is what check found in one policy file.
type checkResult struct {
	File        string   `json:"file"`
	Tests       int      `json:"tests"`
	FailedTests []string `json:"failedTests"`
	Warnings    []string `json:"warnings"`
}

func (r checkResult) isClean() bool { return len(r.FailedTests)+len(r.Warnings) == 0 }

func runCheck(cmd *cobra.Command, paths []string, format string) error {
	var results []checkResult
	var unreadable []error
	var finding error
	for _, path := range paths {
		result, err := checkPolicyFile(cmd, path)
		results, unreadable = append(results, result), append(unreadable, err)
		if !result.isClean() {
			finding = errFinding
		}
	}
	if err := errors.Join(unreadable...); err != nil {
		return err
	}
	if format != "json" {
		printCheckResults(cmd.OutOrStdout(), results)
	} else if err := printJSON(cmd, map[string][]checkResult{"files": results}); err != nil {
		return err
	}
	return finding
}

func checkPolicyFile(cmd *cobra.Command, path string) (checkResult, error) {
	report, err := inspectPolicy(cmd, path)
	if err != nil {
		return checkResult{}, err
	}
	result := checkResult{File: path, Tests: report.Tests, FailedTests: []string{}, Warnings: append([]string{}, report.Warnings...)}
	for _, failure := range report.Failures {
		result.FailedTests = append(result.FailedTests, failure.Error())
	}
	return result, nil
}

// inspectPolicy parses a policy file and runs its tests. A failed test is not an error.
func inspectPolicy(cmd *cobra.Command, path string) (*policyfile.Report, error) {
	data, err := readFile(cmd, path)
	if err != nil {
		return nil, err
	}
	report, err := policyfile.Inspect(data)
	return report, inFile(path, err)
}

func printCheckResults(w io.Writer, results []checkResult) {
	for _, r := range results {
		name := displayName(r.File)
		for _, failure := range r.FailedTests {
			fmt.Fprintf(w, "%s: %s\n", name, failure)
		}
		for _, warning := range r.Warnings {
			fmt.Fprintf(w, "%s: warning: %s\n", name, warning)
		}
		if r.isClean() {
			fmt.Fprintf(w, "%s: ok (tests passed: %d)\n", name, r.Tests)
		}
	}
}

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a policy file",
		Long: `Print the JSON Schema of a policy file, with which an editor completes and checks its
keys. "dialfence check" checks the entries too.`,
		Example: `  dialfence schema > policy.schema.json
  echo '# yaml-language-server: $schema=policy.schema.json' > policy.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(policyfile.Schema())
			return err
		},
	}
}

package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// warn writes one warning to standard error.
func warn(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.ErrOrStderr(), "warning: "+format+"\n", args...)
}

// printJSON writes a command's result for -o json.
func printJSON(cmd *cobra.Command, result any) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// outputFlag adds -o, which takes text (the default), json and the extra formats.
func outputFlag(cmd *cobra.Command, extra ...string) *string {
	return choiceFlag(cmd, "output", "o", "the `format` of the result", append([]string{"text", "json"}, extra...)...)
}

// choiceFlag adds a flag that takes one of choices, and completes them in a shell. The first is the default.
func choiceFlag(cmd *cobra.Command, name, shorthand, usage string, choices ...string) *string {
	c := &choice{value: choices[0], choices: choices}
	cmd.Flags().VarP(c, name, shorthand, usage+": "+strings.Join(choices, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
	return &c.value
}

type choice struct {
	value   string
	choices []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.choices, value) {
		return fmt.Errorf("choose one of %s", strings.Join(c.choices, ", "))
	}
	c.value = value
	return nil
}

package main

import (
	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/netutil/policyfile"
)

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

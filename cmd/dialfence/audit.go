package main

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/audit"
	"github.com/dialfence/dialfence/internal/text"
)

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit CRD...",
		Short: "List the fields of any CRD that name a network destination",
		Long: `List the fields of CustomResourceDefinitions that name a network destination, with
what the CRD validates of each. An indirect field can lead to one where admission
cannot see it, such as in a Secret or a free-form map.

For a kind with a built-in profile, the list is the profile's. For any other it is
a guess from names and descriptions; "dialfence scan" also looks at values.

With -o fields it is a file that you can correct and give to "dialfence admission
--fields". With -o markdown it is an attack-surface page for each CRD.`,
		Example: `  kubectl get crd -o yaml | dialfence audit -
  dialfence audit -o fields providers.yaml > fields.yaml
  dialfence audit -o markdown providers.yaml > attack-surface.md`,
		Args: atLeastOne("a file with CRDs, or - for standard input"),
	}
	format := outputFlag(cmd, "fields", "markdown")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		crds, err := readCRDs(cmd, paths)
		if err != nil {
			return err
		}
		return printAudit(cmd, *format, crds)
	}
	return cmd
}

func printAudit(cmd *cobra.Command, format string, crds []admission.CRD) error {
	audited := make([]audit.CRD, len(crds))
	fields, withFields := []audit.Field{}, 0
	for i := range crds {
		audited[i] = crds[i].Audit()
		fields = append(fields, audited[i].Fields...)
		withFields += min(len(audited[i].Fields), 1)
	}
	for _, f := range fields {
		if f.Role == audit.Destination && f.Note != "" {
			warnOfUnknownField(cmd, f)
		}
	}
	defer fmt.Fprintf(cmd.ErrOrStderr(), "Found fields in %d of %d CRDs. Without a profile, the list is a draft; check it against the operator's manual.\n", withFields, len(crds))

	var result []byte
	switch format {
	case "json":
		return printJSON(cmd, map[string][]audit.Field{"fields": fields})
	case "fields":
		var entries []admission.Field
		for i := range crds {
			// A profile's entries are written whole, with their ports and conditions.
			entries = append(entries, crds[i].Profile()...)
			audited[i].Fields = slices.DeleteFunc(audited[i].Fields, func(f audit.Field) bool { return f.FoundBy != "" })
		}
		result = append(audit.FieldsFile(audited), formatEntries(entries)...)
	case "markdown":
		var pages [][]byte
		for _, crd := range audited {
			pages = append(pages, crd.Page())
		}
		result = bytes.Join(pages, []byte("\n"))
	default:
		result = audit.Report(audited)
	}
	_, err := cmd.OutOrStdout().Write(result)
	return err
}

func warnOfUnknownField(cmd *cobra.Command, f audit.Field) {
	warn(cmd, "%s looks like a destination, but its profile does not know it; guard or ignore it with --adjust", text.Safe(f.Kind+" "+f.Version+" "+f.Path, 500))
}

// formatEntries returns the lines that follow "fields:" in a fields file.
func formatEntries(entries []admission.Field) []byte {
	if len(entries) == 0 {
		return nil
	}
	data, _ := yaml.Marshal(entries) // a Field has only text and numbers
	return data
}

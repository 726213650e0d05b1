package main

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/audit"
)

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit CRD...",
		Short: "List the fields of any CRD that name a network destination",
		Long: `List the fields of CustomResourceDefinitions that name a network destination, with
the form of each, what the CRD validates of it, and what admission cannot see.

The list is a draft, made from names and descriptions. With -o fields it is a file
that you can correct and give to "dialfence admission --fields". With -o markdown
it is an attack-surface page for each CRD.`,
		Example: `  kubectl get crd -o yaml | dialfence audit -
  dialfence audit -o fields providers.yaml > fields.yaml
  dialfence audit -o markdown providers.yaml > attack-surface.md`,
		Args: atLeastOne("a file with CRDs, or - for standard input"),
	}
	format := outputFlag(cmd, "fields", "markdown")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		crds, err := auditFiles(cmd, paths)
		if err != nil {
			return err
		}
		return printAudit(cmd, *format, crds)
	}
	return cmd
}

func auditFiles(cmd *cobra.Command, paths []string) ([]audit.CRD, error) {
	var all []audit.CRD
	for _, path := range paths {
		objects, err := readObjects(cmd, path)
		if err != nil {
			return nil, err
		}
		crds, err := audit.Read(objects)
		if err != nil {
			return nil, inFile(path, err)
		}
		all = append(all, crds...)
	}
	return all, nil
}

func printAudit(cmd *cobra.Command, format string, crds []audit.CRD) error {
	fields, withFields := []audit.Field{}, 0
	for _, crd := range crds {
		fields = append(fields, crd.Fields...)
		withFields += min(len(crd.Fields), 1)
	}
	defer fmt.Fprintf(cmd.ErrOrStderr(), "Found fields in %d of %d CRDs. The list is a draft, made from names and descriptions; check it against the operator's manual.\n", withFields, len(crds))

	var result []byte
	switch format {
	case "json":
		return printJSON(cmd, map[string][]audit.Field{"fields": fields})
	case "fields":
		result = audit.FieldsFile(crds)
	case "markdown":
		var pages [][]byte
		for _, crd := range crds {
			pages = append(pages, crd.Page())
		}
		result = bytes.Join(pages, []byte("\n"))
	default:
		result = audit.Report(crds)
	}
	_, err := cmd.OutOrStdout().Write(result)
	return err
}

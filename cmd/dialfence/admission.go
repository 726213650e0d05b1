package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/internal/text"
)

type admissionFlags struct {
	policy, selector         string
	crds, fields, fieldFiles []string
	maxItems                 int
	action, output           *string
}

func newAdmissionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "admission --policy FILE --crd FILE [--field PATH[=FORM]]... [--fields FILE]",
		Short: "Print an admission policy that confines an operator's resources",
		Long: `Print a ValidatingAdmissionPolicy and its binding for each CRD. They refuse a
resource that names a destination which the policy does not permit. The resource's
namespace is its scope. They need Kubernetes 1.31 or later.

By default it guards the destinations that "dialfence audit" finds. With --field or
--fields it guards only those that you name, which may be keys of a map. A FORM is

  url          one URL of any scheme
  hostport     one host:port
  host         one host without a port
  brokers      a comma list of host:port or of URLs
  url-or-host  any of those

Standard error lists what is guarded and what stays uncovered. Admission sees no
DNS, no redirect and no Secret, and does not check resources that already exist.`,
		Example: `  kubectl get crd gitrepositories.source.toolkit.fluxcd.io -o yaml |
    dialfence admission --policy policy.yaml --crd - | kubectl apply -f -

  dialfence admission --policy policy.yaml --crd scaledobjects.yaml \
    --field 'spec.triggers[].metadata.serverAddress=url' \
    --field 'spec.triggers[].metadata.bootstrapServers=brokers'

  dialfence audit -o fields crds.yaml > fields.yaml    # and then edit it
  dialfence admission --policy policy.yaml --crd crds.yaml --fields fields.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %s; put --crd before each file of CRDs", text.Quote(args[0]))
			}
			return nil
		},
	}
	var f admissionFlags
	cmd.Flags().StringVar(&f.policy, "policy", "", "the policy `file`")
	cmd.Flags().StringArrayVar(&f.crds, "crd", nil, "a `file` with one or more CRDs; may be repeated")
	cmd.Flags().StringArrayVar(&f.fields, "field", nil, "a destination to guard in each CRD that has it, as `PATH[=FORM]`; may be repeated")
	cmd.Flags().StringArrayVar(&f.fieldFiles, "fields", nil, "a `file` of fields to guard, as \"dialfence audit -o fields\" writes it; may be repeated")
	cmd.Flags().IntVar(&f.maxItems, "max-items", admission.DefaultMaxItems, "the limit on a list that holds a guarded field, if its CRD has none")
	cmd.Flags().StringVar(&f.selector, "namespace-selector", "", "a label `selector` for the namespaces to confine (default all)")
	f.action = choiceFlag(cmd, "action", "", "what happens to a resource that breaks the policy", "deny", "warn", "audit")
	f.output = choiceFlag(cmd, "output", "o", "the `format` of the result", "yaml", "json")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("policy"), cmd.MarkFlagRequired("crd")))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.run(cmd) }
	return cmd
}

func (f *admissionFlags) run(cmd *cobra.Command) error {
	opts, err := f.options(cmd)
	if err != nil {
		return err
	}
	policy, err := readPolicy(cmd, f.policy)
	if err != nil {
		return err
	}
	crds, err := f.readCRDs(cmd)
	if err != nil {
		return err
	}
	result, err := admission.Generate(crds, policy, opts)
	if errors.Is(err, admission.ErrNothingGuarded) {
		return inFile(strings.Join(f.crds, ", "), fmt.Errorf("%w\nName each with --field PATH[=FORM], or in a file for --fields", err))
	}
	if err != nil {
		return err
	}
	printAdmissionNotes(cmd, result)
	return printAdmission(cmd, *f.output, result)
}

func (f *admissionFlags) options(cmd *cobra.Command) (opts *admission.Options, err error) {
	if f.maxItems < 1 {
		return nil, errors.New("--max-items must be at least 1")
	}
	action := map[string]admissionv1.ValidationAction{"deny": admissionv1.Deny, "warn": admissionv1.Warn, "audit": admissionv1.Audit}[*f.action]
	opts = &admission.Options{MaxItems: f.maxItems, Actions: []admissionv1.ValidationAction{action}}
	if f.selector != "" {
		if opts.NamespaceSelector, err = admission.ParseNamespaceSelector(f.selector); err != nil {
			return nil, fmt.Errorf("--namespace-selector: %w", err)
		}
	}
	for _, written := range f.fields {
		field, err := admission.ParseField(written)
		if err != nil {
			return nil, fmt.Errorf("--field %s: %w", text.Quote(written), err)
		}
		field.Source = "--field"
		opts.Fields = append(opts.Fields, field)
	}
	for _, path := range f.fieldFiles {
		fields, err := readAdmissionFields(cmd, path)
		if err != nil {
			return nil, err
		}
		opts.Fields = append(opts.Fields, fields...)
	}
	return opts, nil
}

func readAdmissionFields(cmd *cobra.Command, path string) ([]admission.Field, error) {
	data, err := readFile(cmd, path)
	if err != nil {
		return nil, err
	}
	fields, err := admission.ParseFields(data)
	for i := range fields {
		fields[i].Source = displayName(path) + ": " + fields[i].Source
	}
	return fields, inFile(path, err)
}

func (f *admissionFlags) readCRDs(cmd *cobra.Command) (all []admission.CRD, err error) {
	for _, path := range f.crds {
		objects, err := readObjects(cmd, path)
		if err != nil {
			return nil, err
		}
		crds, err := admission.ReadCRDs(objects)
		if err != nil {
			return nil, inFile(path, err)
		}
		all = append(all, crds...)
	}
	return all, nil
}

func printAdmissionNotes(cmd *cobra.Command, result *admission.Result) {
	list := func(label string, sentences []string) {
		for _, sentence := range sentences {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", label, sentence)
		}
	}
	list("guarded", result.Guarded)
	list("limit", result.Limits)
	list("uncovered", result.Uncovered)
	list("warning", result.Warnings)
}

func printAdmission(cmd *cobra.Command, format string, result *admission.Result) error {
	if format == "json" {
		var items []any
		for _, a := range result.Policies {
			items = append(items, a.Policy, a.Binding)
			if a.VersionGuard != nil {
				items = append(items, a.VersionGuard.Policy, a.VersionGuard.Binding)
			}
		}
		return printJSON(cmd, map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	}
	manifest, err := result.YAML()
	if err == nil {
		_, err = cmd.OutOrStdout().Write(manifest)
	}
	return err
}

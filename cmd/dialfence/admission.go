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
	policy, selector, help                    string
	crds, fields, fieldFiles, adjust, actions []string
	maxItems                                  int
	output                                    *string
}

func newAdmissionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "admission --policy FILE --crd FILE [--adjust FILE] [--fields FILE] [--field PATH[=FORM]]...",
		Short: "Print an admission policy that confines an operator's resources",
		Long: `Print a ValidatingAdmissionPolicy and its binding for each CRD. They refuse a
resource that names a destination which the policy does not permit. The resource's
namespace is its scope. They need Kubernetes 1.31 or later.

By default it guards the fields of the kind's built-in profile or, if it has none,
the destinations that "dialfence audit" finds. --adjust changes some of those. With
--field or --fields it guards only those that you name. A FORM is

  url          one URL of any scheme
  hostport     one host:port
  host         one host without a port
  brokers      a comma list of host:port or of URLs
  registry     one URL, or a host with a path, such as ghcr.io/org/app
  url-or-host  any of those, or git@host:path (the default)

Standard error lists what is guarded and what stays uncovered. The exit status is 1
if a field looks like a destination and is neither guarded nor ignored. Admission
sees no DNS, no redirect and no Secret; for existing resources, use "dialfence scan".`,
		Example: `  kubectl get crd -o yaml > crds.yaml
  dialfence admission --policy policy.yaml --crd crds.yaml --action warn,audit |
    kubectl apply -f -

  dialfence admission --policy policy.yaml --crd crds.yaml --adjust adjust.yaml \
    --help-text 'See https://wiki.example.com/egress.'

  dialfence admission --policy policy.yaml --crd sinks.yaml \
    --field 'spec.outputs[].settings.servers=brokers'`,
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
	cmd.Flags().StringArrayVar(&f.adjust, "adjust", nil, "a fields `file` that changes only the paths that it names; may be repeated")
	cmd.Flags().IntVar(&f.maxItems, "max-items", 0, "a limit on each list that holds a guarded field, if its CRD has none")
	cmd.Flags().StringVar(&f.help, "help-text", "", "a `text` that ends each refusal, such as where to ask for a new destination")
	cmd.Flags().StringVar(&f.selector, "namespace-selector", "", "a label `selector` for the namespaces to confine (default all)")
	cmd.Flags().StringSliceVar(&f.actions, "action", []string{"deny"}, "what happens to a resource that breaks the policy: `deny` or warn, and audit alone or with either")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("action", cobra.FixedCompletions([]string{"deny", "warn", "audit", "deny,audit", "warn,audit"}, cobra.ShellCompDirectiveNoFileComp)))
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
	crds, err := readCRDs(cmd, f.crds)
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
	if err := printAdmission(cmd, *f.output, result); err != nil || len(result.Unguarded) == 0 {
		return err
	}
	return &exitError{exitFinding, fmt.Errorf("these look like destinations, and are not guarded; give each an entry in a file for --adjust, with `ignore: true` if it is not dialed:\n  %s",
		strings.Join(result.Unguarded, "\n  "))}
}

func (f *admissionFlags) options(cmd *cobra.Command) (opts *admission.Options, err error) {
	if f.maxItems < 1 && cmd.Flags().Changed("max-items") {
		return nil, errors.New("--max-items must be at least 1")
	}
	opts = &admission.Options{MaxItems: f.maxItems, Help: f.help}
	actions := map[string]admissionv1.ValidationAction{"deny": admissionv1.Deny, "warn": admissionv1.Warn, "audit": admissionv1.Audit}
	for _, written := range f.actions {
		action, ok := actions[strings.ToLower(strings.TrimSpace(written))]
		if !ok {
			return nil, fmt.Errorf("--action %s: choose among deny, warn and audit", text.Quote(written))
		}
		opts.Actions = append(opts.Actions, action)
	}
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
	fields, err := readFieldFiles(cmd, f.fieldFiles)
	if err != nil {
		return nil, err
	}
	opts.Fields = append(opts.Fields, fields...)
	opts.Adjust, err = readFieldFiles(cmd, f.adjust)
	return opts, err
}

// readFieldFiles returns the entries of the files of --fields or --adjust.
func readFieldFiles(cmd *cobra.Command, paths []string) (all []admission.Field, err error) {
	for _, path := range paths {
		data, err := readFile(cmd, path)
		if err != nil {
			return nil, err
		}
		fields, err := admission.ParseFields(data)
		if err != nil {
			return nil, inFile(path, err)
		}
		for _, field := range fields {
			field.Source = displayName(path) + ": " + field.Source
			all = append(all, field)
		}
	}
	return all, nil
}

func readCRDs(cmd *cobra.Command, paths []string) (all []admission.CRD, err error) {
	for _, path := range paths {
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
		return printJSON(cmd, map[string]any{"apiVersion": "v1", "kind": "List", "items": result.Objects()})
	}
	manifest, err := result.YAML()
	if err == nil {
		_, err = cmd.OutOrStdout().Write(manifest)
	}
	return err
}

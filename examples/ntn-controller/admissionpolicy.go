package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/config"
	"github.com/dialfence/dialfence/validate"
)

func admissionPolicyCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "admission-policy",
		Short:   "Print the ValidatingAdmissionPolicy for endpoints and source URLs",
		Example: "  ntn-controller admission-policy --policy-file=policy.yaml --action=Warn",
		Args:    noArgs,
	}
	flags := cmd.Flags()
	opts := validate.AdmissionOptions{CRD: config.CRDText()}
	flags.StringVar(&opts.Name, "name", "", "the `name` of the policy and its binding; the default is the CRD's")
	flags.Func("action", "what happens to an invalid resource: `Deny` (the default), Warn or Audit; Audit may be added to either", func(text string) error {
		for field := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
			action, err := parseAction(field)
			if err != nil {
				return err
			}
			opts.Actions = append(opts.Actions, action)
		}
		return nil
	})
	flags.Func("namespace-selector", "a label `selector` for the namespaces that it applies to; the default is all", func(text string) (err error) {
		opts.NamespaceSelector, err = admission.ParseNamespaceSelector(text)
		return err
	})

	cmd.RunE = func(*cobra.Command, []string) error {
		push, fetch, err := s.policies(cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		rules, err := v1alpha1.RulesUnder(push, fetch)
		if err != nil {
			return err
		}
		generated, err := rules.Admission(&opts)
		if err != nil {
			return err
		}
		text, err := generated.YAML()
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "---\n%s", text)
		return err
	}
	return cmd
}

func parseAction(text string) (admissionv1.ValidationAction, error) {
	for _, action := range []admissionv1.ValidationAction{admissionv1.Deny, admissionv1.Warn, admissionv1.Audit} {
		if strings.EqualFold(text, string(action)) {
			return action, nil
		}
	}
	return "", fmt.Errorf("%q is not Deny, Warn or Audit", text)
}

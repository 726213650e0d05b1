package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/config"
	"github.com/dialfence/dialfence/validate"
)

func bindAdmissionPolicy(flags *flag.FlagSet) action {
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

	return func(_ context.Context, s *settings, _ string, stdout, stderr io.Writer) error {
		push, fetch, err := s.policies(stderr)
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
		return printManifests(stdout, generated.Objects...)
	}
}

func parseAction(text string) (admissionv1.ValidationAction, error) {
	for _, action := range []admissionv1.ValidationAction{admissionv1.Deny, admissionv1.Warn, admissionv1.Audit} {
		if strings.EqualFold(text, string(action)) {
			return action, nil
		}
	}
	return "", fmt.Errorf("%q is not Deny, Warn or Audit", text)
}

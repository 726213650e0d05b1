package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/validate"
)

func bindAdmissionPolicy(flags *flag.FlagSet) action {
	var opts validate.AdmissionOptions
	flags.StringVar(&opts.Name, "name", "", "the `name` of the policy and its binding; the default is the CRD's")
	flags.Func("action", "what happens to an invalid resource: `Deny` (the default), Warn or Audit; Audit may be added to either", appendEach(&opts.Actions, parseAction))
	flags.Func("namespace-selector", "a label `selector` for the namespaces that it applies to; the default is all", func(text string) (err error) {
		opts.NamespaceSelector, err = parseSelector(text)
		return err
	})

	return func(_ context.Context, s *settings, _ string, stdout, stderr io.Writer) error {
		policy, err := s.policy()
		if err != nil {
			return err
		}
		warnIfUnrestricted(stderr, policy)
		rules, err := v1alpha1.RulesUnder(policy)
		if err != nil {
			return err
		}
		admission, err := rules.Admission(&opts)
		if err != nil {
			return err
		}
		return printManifests(stdout, admission.Policy, admission.Binding)
	}
}

// parseSelector is metav1.ParseToLabelSelector, which does not know a!=b.
func parseSelector(text string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, err
	}
	parts := make([]string, len(requirements))
	for i, r := range requirements {
		if parts[i] = r.String(); r.Operator() == selection.NotEquals {
			parts[i] = fmt.Sprintf("%s notin (%s)", r.Key(), r.ValuesUnsorted()[0])
		}
	}
	return metav1.ParseToLabelSelector(strings.Join(parts, ","))
}

func parseAction(text string) (admissionv1.ValidationAction, error) {
	for _, action := range []admissionv1.ValidationAction{admissionv1.Deny, admissionv1.Warn, admissionv1.Audit} {
		if strings.EqualFold(text, string(action)) {
			return action, nil
		}
	}
	return "", fmt.Errorf("%q is not Deny, Warn or Audit", text)
}

// Generate writes the CRD, the admission policy and the attack-surface page of
// ScheduledMachine. go generate runs it in the example's folder, after
// controller-gen has written the CRD that is named by its argument.
package main

import (
	"errors"
	"log"
	"os"

	"github.com/dialfence/dialfence/examples/scheduledmachine/api/v1alpha1"
	"github.com/dialfence/dialfence/validate"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate CRD")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(path string) error {
	bare, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	rules, err := v1alpha1.Rules(nil)
	if err != nil {
		return err
	}
	crd, err := rules.PatchCRD(bare)
	if err != nil {
		return err
	}
	admission, err := rules.Admission(&validate.AdmissionOptions{CRD: crd})
	if err != nil {
		return err
	}
	policy, policyErr := admission.YAML()
	page, pageErr := rules.Page(crd)
	if err := errors.Join(policyErr, pageErr); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile("config/crd.yaml", crd, 0o644),
		os.WriteFile("config/policy.yaml", policy, 0o644),
		os.WriteFile("attack-surface.md", page, 0o644),
	)
}

// Command generate adds the declared rules to the CRD that controller-gen has
// just written, and writes the attack-surface page.
//
//	generate CRD PAGE
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/netutil"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New("usage: generate CRD PAGE")
	}
	crd, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	if crd, err = v1alpha1.Rules.PatchCRD(crd); err != nil {
		return err
	}
	// The page says that the admin's policies apply, and shows nothing of their content.
	rules, err := v1alpha1.RulesUnder(netutil.Policy{Posture: netutil.AllowlistOnly()}, netutil.Policy{Posture: netutil.PublicOnly()})
	if err != nil {
		return err
	}
	page, err := rules.Page(crd)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(args[0], crd, 0o644), os.WriteFile(args[1], page, 0o644))
}

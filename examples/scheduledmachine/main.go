// Scheduledmachine shows package validate on a resource with many kinds of
// field. It checks manifests without a cluster, and prints the admission policy.
//
//	scheduledmachine check [--bind NAMESPACE=CLUSTER,...] [--namespace NAME] FILE...
//	scheduledmachine policy [--bind NAMESPACE=CLUSTER,...] [--action Deny|Warn|Audit]
//
// check exits with 0 if every ScheduledMachine is valid, 1 if one is not, and 2
// if a file cannot be read. go run reports both failures as 1.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/dialfence/dialfence/examples/scheduledmachine/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/scheduledmachine/config"
	"github.com/dialfence/dialfence/validate"
)

//go:generate controller-gen object crd paths=./api/... output:crd:dir=testdata
//go:generate go run ./internal/generate testdata/machines.example.com_scheduledmachines.yaml

// The exit statuses. A higher one wins.
const (
	exitValid = iota
	exitInvalid
	exitUnreadable // also a bad command line
)

const usage = `Usage:
  scheduledmachine check [flags] FILE...   check manifests, in YAML or JSON; - is standard input
  scheduledmachine policy [flags]          print the admission policy and its binding

Flags:
  --bind NAMESPACE=CLUSTER,...   the clusters that a namespace may name; repeatable
  -n, --namespace NAME           check: the namespace of a manifest that has none (default "default")
  --action ACTION,...            policy: Deny, Warn or Audit (default Deny)

check exits with 0 if all is valid, 1 if something is invalid, and 2 if a file cannot be read.
`

func main() {
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	status, err := dispatch(args, stdin, stdout, stderr)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		fmt.Fprint(stdout, usage)
		return exitValid
	case err != nil:
		fmt.Fprintf(stderr, "scheduledmachine: %v\nRun scheduledmachine --help for the usage.\n", err)
		return exitUnreadable
	}
	return status
}

func dispatch(args []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	if len(args) == 0 {
		return 0, errors.New("name a command: check or policy")
	}
	flags := pflag.NewFlagSet(args[0], pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	bindings := flags.StringArray("bind", nil, "")
	parse := func() (*validate.Resource, error) {
		if err := flags.Parse(args[1:]); err != nil {
			return nil, err
		}
		return rulesFor(*bindings)
	}

	switch args[0] {
	case "check":
		namespace := flags.StringP("namespace", "n", "default", "")
		rules, err := parse()
		if err != nil {
			return 0, err
		}
		if flags.NArg() == 0 {
			return 0, errors.New("name the files to check, or - for standard input")
		}
		c, err := newChecker(rules, *namespace)
		if err != nil {
			return 0, err
		}
		status := exitValid
		for _, path := range flags.Args() {
			status = max(status, c.checkFile(path, stdin, stdout, stderr))
		}
		return status, nil
	case "policy":
		actions := flags.StringSlice("action", nil, "")
		rules, err := parse()
		if err != nil {
			return 0, err
		}
		if flags.NArg() > 0 {
			return 0, fmt.Errorf("policy takes no argument, but got %q", flags.Arg(0))
		}
		return exitValid, printPolicy(stdout, rules, *actions)
	case "help", "-h", "-help", "--help":
		return 0, pflag.ErrHelp
	}
	return 0, fmt.Errorf("%q is not a command; use check or policy", args[0])
}

func rulesFor(bindings []string) (*validate.Resource, error) {
	clusters := map[string][]string{}
	for _, binding := range bindings {
		namespace, list, ok := strings.Cut(binding, "=")
		if !ok {
			return nil, fmt.Errorf("--bind %q: write NAMESPACE=CLUSTER,CLUSTER", binding)
		}
		namespace = strings.TrimSpace(namespace)
		names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
		for _, name := range names {
			if len(validate.LabelValue().Check(nil, name)) > 0 {
				return nil, fmt.Errorf("--bind: %q is not a cluster name; repeat the flag for each namespace", name)
			}
		}
		clusters[namespace] = append(clusters[namespace], names...)
	}
	return v1alpha1.Rules(clusters)
}

func printPolicy(w io.Writer, rules *validate.Resource, actions []string) error {
	opts := validate.AdmissionOptions{CRD: config.CRD}
	for _, action := range actions {
		opts.Actions = append(opts.Actions, admissionv1.ValidationAction(action))
	}
	admission, err := rules.Admission(&opts)
	if err != nil {
		return err
	}
	text, err := admission.YAML()
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}

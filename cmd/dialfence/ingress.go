package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/denycode/ingressnginx"
)

type ingressCommand struct {
	to, output                                    *string
	ingressName, class, configMap, prefix, outDir string
	flags                                         filterFlags
}

func newIngressCommand() *cobra.Command {
	var c ingressCommand
	cmd := &cobra.Command{
		Use:   "ingress FILE... [--to rules|nginx|haproxy|traefik]",
		Short: "Report on the source restrictions of ingress-nginx's Ingresses, or convert them",
		Long: `ingress reads Ingresses and the ConfigMap of ingress-nginx. For each Ingress it reports
the hosts and paths, the source rules in force, and a warning for whatever else
decides who gets in: snippets, authentication, paths and forwarded headers.

With --to it prints the rules for another proxy, and the warnings go to standard error.

The exit status is 1 if there is a warning, or an Ingress is invalid or cannot be converted.`,
		Example: `  kubectl get ingress -A -o yaml > ingresses.yaml
  kubectl get configmap -n ingress-nginx ingress-nginx-controller -o yaml > configmap.yaml
  dialfence ingress ingresses.yaml configmap.yaml
  dialfence ingress ingresses.yaml configmap.yaml --ingress-name web/shop --to haproxy
  dialfence ingress ingresses.yaml configmap.yaml --to rules --output-dir rules`,
		Args: atLeastOne("file of Ingresses"),
		RunE: c.run,
	}
	c.to = choiceFlag(cmd, "to", "", "the `form` to convert to", "report", "rules", "nginx", "haproxy", "traefik", "traefik-crd")
	c.output = outputFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.outDir, "output-dir", "", "with --to, write the files of each Ingress into this `folder`")
	flags.StringVar(&c.ingressName, "ingress-name", "", "only the Ingress with this `name` or namespace/name")
	flags.StringVar(&c.class, "ingress-class", "", "only the Ingresses of this `class`, and those without one")
	flags.StringVar(&c.configMap, "configmap", "", "the `name` or namespace/name of the controller's ConfigMap, if the input has several")
	flags.StringVar(&c.prefix, "annotations-prefix", denycode.DefaultPrefix, "the controller's `prefix` for annotations")
	c.flags.bind(cmd)
	return cmd
}

// An ingressFindings is what the command found out about a cluster.
type ingressFindings struct {
	configMap string   // its namespace/name, or "" if the input has none
	warnings  []string // about the ConfigMap
	reports   []ingressnginx.Report
}

func (f *ingressFindings) clean() bool {
	return len(f.warnings) == 0 && !slices.ContainsFunc(f.reports, func(r ingressnginx.Report) bool {
		return r.Err != nil || len(r.Warnings) > 0
	})
}

func (c *ingressCommand) run(cmd *cobra.Command, paths []string) error {
	opts := c.flags.options()
	if err := c.checkFlags(opts); err != nil {
		return err
	}
	input, err := readIngressInput(cmd, paths)
	if err != nil {
		return err
	}
	configMap, err := input.controllerConfigMap(c.configMap)
	if err != nil {
		return err
	}
	controller := ingressnginx.Controller{Prefix: c.prefix, ConfigMap: configMap.data}
	reports, err := input.inspect(controller, c.class, c.ingressName)
	if err != nil {
		return err
	}
	if *c.to != "report" && *c.to != "rules" {
		carryOverTrustedProxies(cmd, controller, opts)
	}

	findings := &ingressFindings{configMap.id, controller.Warnings(opts), reports}
	if strings.HasPrefix(*c.to, "traefik") && (opts.TrustedProxies.Len() > 0 || opts.TrustedHops > 0) {
		findings.warnings = append(findings.warnings, traefikEntryPointWarning)
	}
	switch {
	case *c.to != "report":
		err = c.convert(cmd, findings, opts)
	case *c.output == "json":
		err = printIngressJSON(cmd, findings)
	default:
		err = printIngressReport(cmd, findings)
	}
	if err == nil && !findings.clean() {
		return errFinding
	}
	return err
}

func (c *ingressCommand) checkFlags(opts *denycode.FilterOptions) error {
	switch {
	case *c.to != "report" && *c.output == "json":
		return errors.New("-o json is for the report; leave out --to")
	case *c.to == "report" && c.outDir != "":
		return errors.New("--output-dir needs --to")
	case *c.to == "rules" && len(opts.ExemptPaths) > 0:
		return errors.New("a rules file cannot hold exempt paths; give --exempt-path to the server that runs the rules")
	}
	if _, err := (denycode.AnnotationReader{Prefix: c.prefix}).Rules(nil); err != nil {
		return err
	}
	_, err := denycode.NewFilter(denycode.Rules{}, opts)
	return err
}

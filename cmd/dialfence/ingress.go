package main

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/denycode/ingressnginx"
)

type ingressCommand struct {
	to, output                                    *string
	ingressName, class, configMap, prefix, outDir string
	rulesFile                                     string
	noConfigMap                                   bool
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
That needs the ConfigMap, which may restrict every Ingress, or --no-configmap.
With --rules it converts a file of source rules in place of Ingresses.

The exit status is 1 if there is a warning, or an Ingress is invalid or cannot be converted.`,
		Example: `  kubectl get ingress -A -o yaml > ingresses.yaml
  kubectl get configmap -n ingress-nginx ingress-nginx-controller -o yaml > configmap.yaml
  dialfence ingress ingresses.yaml configmap.yaml
  dialfence ingress ingresses.yaml configmap.yaml --ingress-name web/shop --to haproxy
  dialfence ingress ingresses.yaml configmap.yaml --to rules --output-dir rules
  dialfence ingress --rules office.rules --to nginx`,
		RunE: c.run,
	}
	c.to = choiceFlag(cmd, "to", "", "the `form` to convert to", "report", "rules", "nginx", "haproxy", "traefik", "traefik-crd")
	c.output = outputFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.outDir, "output-dir", "", "with --to, write the files of each Ingress into this `folder`")
	flags.StringVar(&c.ingressName, "ingress-name", "", "only the Ingress with this `name` or namespace/name")
	flags.StringVar(&c.class, "ingress-class", "", "only the Ingresses of this `class`, and those without one")
	flags.StringVar(&c.configMap, "configmap", "", "the `name` or namespace/name of the controller's ConfigMap, if the input has several")
	flags.BoolVar(&c.noConfigMap, "no-configmap", false, "convert without the controller's ConfigMap, because it has no ranges and no proxies")
	flags.StringVar(&c.rulesFile, "rules", "", "with --to, convert this `file` of source rules")
	flags.StringVar(&c.prefix, "annotations-prefix", denycode.DefaultPrefix, "the controller's `prefix` for annotations")
	c.flags.bind(cmd)
	return cmd
}

// An ingressFindings is what the command found out about a cluster.
type ingressFindings struct {
	configMap string   // its namespace/name, or "" if the input has none
	warnings  []string // about the ConfigMap
	reports   []ingressnginx.Report
	// preambleFrom are the load balancers that name the client with the PROXY protocol.
	preambleFrom allowlist.List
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
	read := c.readIngresses
	if c.rulesFile != "" {
		read = c.readRules
	}
	findings, err := read(cmd, paths, opts)
	if err != nil {
		return err
	}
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

// readIngresses inspects the Ingresses in paths. For a proxy's configuration it also
// changes opts to find the client as ingress-nginx does.
func (c *ingressCommand) readIngresses(cmd *cobra.Command, paths []string, opts *denycode.FilterOptions) (*ingressFindings, error) {
	if err := atLeastOne("file of Ingresses")(cmd, paths); err != nil {
		return nil, err
	}
	input, err := readIngressInput(cmd, paths)
	if err != nil {
		return nil, err
	}
	configMap, found, err := input.controllerConfigMap(c.configMap)
	switch {
	case err != nil:
		return nil, err
	case found && c.noConfigMap:
		return nil, errors.New("--no-configmap: the input has the controller's ConfigMap " + oneLine(configMap.id) + "; leave out one of the two")
	case !found && !c.noConfigMap && *c.to != "report":
		return nil, errors.New("the input has no ConfigMap of ingress-nginx, whose ranges also restrict Ingresses without an annotation; " +
			"pass its file, name it with --configmap if it is in the input, or pass --no-configmap")
	}

	controller := ingressnginx.Controller{Prefix: c.prefix, ConfigMap: configMap.data}
	findings := &ingressFindings{configMap: configMap.id}
	if findings.reports, err = input.inspect(controller, c.class, c.ingressName); err != nil {
		return nil, err
	}
	if *c.to != "report" && *c.to != "rules" {
		if findings.preambleFrom, err = c.carryOverClientSource(cmd, controller.ClientSource(), opts); err != nil {
			return nil, err
		}
	}
	findings.warnings = controller.Warnings(opts)
	return findings, nil
}

// readRules presents the file of --rules as an Ingress with the file's name.
func (c *ingressCommand) readRules(cmd *cobra.Command, paths []string, _ *denycode.FilterOptions) (*ingressFindings, error) {
	if len(paths) > 0 || *c.to == "report" {
		return nil, errors.New("--rules needs --to, and takes no file of Ingresses")
	}
	data, err := readFile(cmd, c.rulesFile)
	if err != nil {
		return nil, err
	}
	rules, err := denycode.ParseRules(string(data))
	if err != nil {
		return nil, inFile(c.rulesFile, err)
	}
	name := strings.TrimSuffix(filepath.Base(c.rulesFile), filepath.Ext(c.rulesFile))
	if c.rulesFile == "-" {
		name = "site"
	}
	return &ingressFindings{warnings: rules.Warnings(), reports: []ingressnginx.Report{{Name: name, Rules: rules}}}, nil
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

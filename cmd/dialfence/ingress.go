package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/denycode/ingressnginx"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/manifest"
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
	return len(f.warnings) == 0 && !slices.ContainsFunc(f.reports, needsReview)
}

func needsReview(r ingressnginx.Report) bool { return r.Err != nil || len(r.Warnings) > 0 }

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

// An ingressInput holds the Ingresses and ConfigMaps of the command's files.
type ingressInput struct {
	ingresses  []networkingv1.Ingress
	configMaps []namedConfigMap
	seen       map[string]bool // the kind and id of each Ingress and ConfigMap so far
}

type namedConfigMap struct {
	id   string // namespace/name
	data map[string]string
}

func (c namedConfigMap) looksLikeControllers() bool {
	return strings.HasSuffix(c.id, "ingress-nginx-controller") || ingressnginx.Controller{ConfigMap: c.data}.HasAccessSettings()
}

func readIngressInput(cmd *cobra.Command, paths []string) (*ingressInput, error) {
	input := &ingressInput{seen: map[string]bool{}}
	for _, path := range paths {
		objects, err := readObjects(cmd, path)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			if err := input.add(object); err != nil {
				return nil, inFile(path, err)
			}
		}
	}
	if len(input.ingresses) == 0 {
		return nil, errors.New(`no object has "kind: Ingress"; pass the output of "kubectl get ingress -A -o yaml"`)
	}
	return input, nil
}

func (in *ingressInput) add(object manifest.Object) error {
	if object.Kind != "Ingress" && object.Kind != "ConfigMap" {
		return nil
	}
	id := strings.TrimPrefix(object.Namespace+"/"+object.Name, "/")
	if in.seen[object.Kind+" "+id] {
		return fmt.Errorf("line %d: the %s %s is given twice; keep one copy", object.Line(""), object.Kind, text.Quote(id))
	}
	in.seen[object.Kind+" "+id] = true

	if object.Kind == "Ingress" {
		ingress, err := ingressnginx.DecodeIngress(object)
		in.ingresses = append(in.ingresses, ingress)
		return err
	}
	data, err := object.Strings("data")
	in.configMaps = append(in.configMaps, namedConfigMap{id, data})
	return err
}

// controllerConfigMap returns the ConfigMap with the given name or, without a name, the
// one with ingress-nginx's settings or usual name.
func (in *ingressInput) controllerConfigMap(name string) (configMap namedConfigMap, ok bool, err error) {
	found := slices.DeleteFunc(slices.Clone(in.configMaps), func(c namedConfigMap) bool {
		if name != "" {
			return !hasName(c.id, name)
		}
		return !c.looksLikeControllers()
	})
	switch {
	case len(found) == 1:
		return found[0], true, nil
	case len(found) == 0 && name == "":
		return namedConfigMap{}, false, nil
	case len(found) == 0:
		return namedConfigMap{}, false, fmt.Errorf("--configmap: the input has no ConfigMap %s; pass its file as an argument, and its name here", text.Quote(name))
	}
	var ids []string
	for _, c := range found {
		ids = append(ids, c.id)
	}
	return namedConfigMap{}, false, fmt.Errorf("several ConfigMaps may be the controller's; choose one of %q with --configmap, and its Ingresses with --ingress-class", ids)
}

// hasName reports whether id, a namespace/name, is the given name or namespace/name.
func hasName(id, name string) bool { return id == name || strings.HasSuffix(id, "/"+name) }

// inspect returns the reports on the Ingresses of a class that have a name. "" stands for any.
func (in *ingressInput) inspect(controller ingressnginx.Controller, class, name string) ([]ingressnginx.Report, error) {
	ingresses := slices.DeleteFunc(slices.Clone(in.ingresses), func(ingress networkingv1.Ingress) bool {
		own := ingressnginx.Class(&ingress)
		return class != "" && own != "" && own != class
	})
	if len(ingresses) == 0 {
		return nil, fmt.Errorf("--ingress-class: no Ingress has the class %s", text.Quote(class))
	}
	// Select by name afterwards, so that the report still mentions the others on its host.
	reports := slices.DeleteFunc(controller.Inspect(ingresses), func(r ingressnginx.Report) bool {
		return name != "" && !hasName(r.ID(), name)
	})
	if len(reports) == 0 {
		return nil, fmt.Errorf("--ingress-name: the input has no Ingress %s", text.Quote(name))
	}
	return reports, nil
}

const noConfigMap = "The input has no ConfigMap of ingress-nginx, so its default lists and trusted proxies are unknown."

// oneLine makes text from a manifest safe to print.
func oneLine(s string) string { return text.Safe(s, 400) }

func printIngressReport(cmd *cobra.Command, findings *ingressFindings) error {
	var b strings.Builder
	if findings.configMap == "" {
		fmt.Fprintln(&b, noConfigMap)
	} else {
		fmt.Fprintln(&b, "ConfigMap", oneLine(findings.configMap))
	}
	for _, warning := range findings.warnings {
		fmt.Fprintln(&b, "  warning:", warning)
	}
	restricted, toReview := 0, 0
	for _, report := range findings.reports {
		writeIngressReport(&b, report)
		if report.Restricts() {
			restricted++
		}
		if needsReview(report) {
			toReview++
		}
	}
	fmt.Fprintf(&b, "\nIngresses: %d. Restricted by source address: %d. To review: %d.\n", len(findings.reports), restricted, toReview)
	_, err := io.WriteString(cmd.OutOrStdout(), b.String())
	return err
}

func writeIngressReport(b *strings.Builder, report ingressnginx.Report) {
	fmt.Fprintln(b, "\nIngress", oneLine(report.ID()))
	if report.Class != "" {
		fmt.Fprintln(b, "  class:  ", oneLine(report.Class))
	}
	for _, route := range report.Routes {
		fmt.Fprintf(b, "  serves:  %s %s (%s)\n", oneLine(cmp.Or(route.Host, "*")), oneLine(route.Path), oneLine(route.PathType))
	}
	fmt.Fprintln(b, "  rules:  ", strings.ReplaceAll(report.Rules.String(), "\n", "\n           "))
	if report.Err != nil {
		fmt.Fprintln(b, "  error:  ", strings.ReplaceAll(report.Err.Error(), "\n", "\n  error:   "))
	}
	for _, warning := range report.Warnings {
		fmt.Fprintln(b, "  warning:", warning)
	}
}

// The output of -o json. A list is never null.
type (
	ingressFindingsJSON struct {
		ConfigMap string              `json:"configMap"`
		Warnings  []string            `json:"warnings"`
		Ingresses []ingressReportJSON `json:"ingresses"`
	}
	ingressReportJSON struct {
		Namespace string               `json:"namespace"`
		Name      string               `json:"name"`
		Class     string               `json:"class"`
		Routes    []ingressnginx.Route `json:"routes"`
		Rules     []string             `json:"rules"`
		Warnings  []string             `json:"warnings"`
		Error     string               `json:"error,omitempty"`
	}
)

func printIngressJSON(cmd *cobra.Command, findings *ingressFindings) error {
	result := ingressFindingsJSON{ConfigMap: findings.configMap, Warnings: append([]string{}, findings.warnings...)}
	for _, report := range findings.reports {
		item := ingressReportJSON{
			Namespace: report.Namespace,
			Name:      report.Name,
			Class:     report.Class,
			Routes:    append([]ingressnginx.Route{}, report.Routes...),
			Rules:     strings.Split(report.Rules.String(), "\n"),
			Warnings:  append([]string{}, report.Warnings...),
		}
		if report.Err != nil {
			item.Error = report.Err.Error()
		}
		result.Ingresses = append(result.Ingresses, item)
	}
	return printJSON(cmd, result)
}

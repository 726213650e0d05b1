package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/denycode/ingressnginx"
)

// An ingressFormat is a value of --to.
type ingressFormat struct {
	header  string // starts each file, and standard output
	convert func(ingressnginx.Report, *denycode.FilterOptions) ([]ingressFile, error)
}

// An ingressFile is the output for one Ingress, or a part of it.
type ingressFile struct{ extension, text string }

var ingressFormats = map[string]ingressFormat{
	"rules":       {convert: toRules},
	"nginx":       {convert: toNginx},
	"haproxy":     {convert: toHAProxy},
	"traefik":     {header: "http:\n  middlewares:\n", convert: toTraefik},
	"traefik-crd": {convert: toTraefikCRD},
}

const traefikEntryPointWarning = "list the trusted proxies in forwardedHeaders.trustedIPs of Traefik's entry point too; " +
	"these middlewares read only X-Forwarded-For, so they refuse a client that connects directly or whose own address is among the trusted proxies"

// carryOverTrustedProxies takes the ConfigMap's trusted proxies, unless a flag says who the client is.
func carryOverTrustedProxies(cmd *cobra.Command, controller ingressnginx.Controller, opts *denycode.FilterOptions) {
	proxies, header := controller.TrustedProxies()
	if proxies.Len() == 0 || opts.TrustedProxies.Len() > 0 || opts.TrustedHops > 0 {
		return
	}
	opts.TrustedProxies, opts.ClientHeader = proxies, header
	fmt.Fprintf(cmd.ErrOrStderr(), "note: the output trusts %s from %s, as the ConfigMap's use-forwarded-headers or enable-real-ip and proxy-real-ip-cidr do\n", oneLine(header), proxies)
}

// convert writes each Ingress that it can. One with an invalid annotation refuses everyone.
func (c *ingressCommand) convert(cmd *cobra.Command, findings *ingressFindings, opts *denycode.FilterOptions) error {
	format := ingressFormats[*c.to]
	if findings.configMap == "" {
		format.header = "# " + noConfigMap + "\n" + format.header
	}
	for _, warning := range findings.warnings {
		warn(cmd, "%s", warning)
	}
	var all strings.Builder
	var result error
	for _, report := range findings.reports {
		for _, warning := range report.Warnings {
			warn(cmd, "Ingress %s: %s", oneLine(report.ID()), warning)
		}
		if report.Err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "error: Ingress %s is invalid, so its rules refuse everyone: %v\n", oneLine(report.ID()), report.Err)
		}
		files, err := format.convert(report, opts)
		if err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "error: Ingress %s is left out: %v\n", oneLine(report.ID()), err)
			result = errFinding
			continue
		}
		for _, file := range files {
			file.text = "# Ingress " + safeIngressName(report) + "\n" + file.text
			if c.outDir == "" {
				all.WriteString(file.text)
			} else if err := c.writeFile(report, file.extension, format.header+file.text); err != nil {
				return err
			}
		}
	}
	if all.Len() == 0 {
		return result
	}
	_, err := io.WriteString(cmd.OutOrStdout(), format.header+all.String())
	return cmp.Or(err, result)
}

// writeFile replaces a file by rename, because forward-auth may be following it.
func (c *ingressCommand) writeFile(report ingressnginx.Report, extension, text string) error {
	path := filepath.Join(c.outDir, strings.ReplaceAll(safeIngressName(report), "/", "_")+extension)
	if err := os.MkdirAll(c.outDir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", []byte(text), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

var (
	notInIngressName = regexp.MustCompile(`[^A-Za-z0-9./-]`)
	notInIngressID   = regexp.MustCompile(`[^a-z0-9]`)
)

// safeIngressName returns namespace/name for a comment or a file name. It leaves a valid
// name unchanged, but a manifest on disk can hold any text.
func safeIngressName(report ingressnginx.Report) string {
	return notInIngressName.ReplaceAllString(report.ID(), "_")
}

// ingressID returns a name for the variables of one Ingress. The hash keeps a-b/c and
// a/b-c apart, also when they are converted in separate runs.
func ingressID(report ingressnginx.Report) string {
	return fmt.Sprintf("%.23s_%.4x", notInIngressID.ReplaceAllString(report.ID(), "_"), sha256.Sum256([]byte(report.ID())))
}

func toRules(report ingressnginx.Report, _ *denycode.FilterOptions) ([]ingressFile, error) {
	return []ingressFile{{".rules", report.Rules.String() + "\n"}}, nil
}

func toNginx(report ingressnginx.Report, opts *denycode.FilterOptions) ([]ingressFile, error) {
	config, err := report.Rules.Nginx(ingressID(report), opts)
	return []ingressFile{
		{".http.conf", "# In the http block:\n" + config.HTTP},
		{".server.conf", "# First in the server block:\n" + config.Server},
	}, err
}

func toHAProxy(report ingressnginx.Report, opts *denycode.FilterOptions) ([]ingressFile, error) {
	config, err := report.Rules.HAProxy(ingressID(report), opts)
	return []ingressFile{{".cfg", "# First in the backends of this Ingress:\n" + config}}, err
}

// toTraefik returns an entry of "middlewares" for the file provider.
func toTraefik(report ingressnginx.Report, opts *denycode.FilterOptions) ([]ingressFile, error) {
	spec, err := traefikSpec(report, opts, "      ")
	return []ingressFile{{".yaml", fmt.Sprintf("    %q:\n%s", ingressID(report), spec)}}, err
}

// toTraefikCRD returns a Middleware resource in the namespace of the Ingress.
func toTraefikCRD(report ingressnginx.Report, opts *denycode.FilterOptions) ([]ingressFile, error) {
	spec, err := traefikSpec(report, opts, "  ")
	metadata := fmt.Sprintf("  name: %+q\n", report.Name+"-source-rules")
	if report.Namespace != "" {
		metadata += fmt.Sprintf("  namespace: %+q\n", report.Namespace)
	}
	return []ingressFile{{".yaml", "apiVersion: traefik.io/v1alpha1\nkind: Middleware\nmetadata:\n" + metadata + "spec:\n" + spec + "---\n"}}, err
}

// traefikSpec returns the body of a middleware as indented YAML.
func traefikSpec(report ingressnginx.Report, opts *denycode.FilterOptions, indent string) (string, error) {
	if !report.Restricts() {
		opts = nil // an ipStrategy would refuse the clients that connect directly
	}
	list, err := report.Rules.Traefik(opts)
	if err != nil {
		return "", err
	}
	spec, err := yaml.Marshal(map[string]denycode.TraefikIPAllowList{"ipAllowList": list})
	var b strings.Builder
	for line := range strings.Lines(string(spec)) {
		b.WriteString(indent + line)
	}
	return b.String(), err
}

package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/denycode/ingressnginx"
)

// An ingressFormat is a value of --to.
type ingressFormat struct {
	header  string // starts each file, and standard output
	convert func(conversion) ([]ingressFile, error)
}

// A conversion is one Ingress, and how the new proxy finds its clients.
type conversion struct {
	ingressnginx.Report
	opts         *denycode.FilterOptions
	preambleFrom allowlist.List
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

// carryOverClientSource changes opts to find the client where ingress-nginx does, unless
// the flags say otherwise. With the PROXY protocol opts then trust no header, and the result
// lists the load balancers.
func (c *ingressCommand) carryOverClientSource(cmd *cobra.Command, source ingressnginx.ClientSource, opts *denycode.FilterOptions) (preambleFrom allowlist.List, err error) {
	flagsNameHeader := opts.TrustedHops > 0 || opts.ClientHeader != "" || opts.UseForwarded
	if flagsNameHeader || !source.ProxyProtocol && source.Header == "" {
		return allowlist.List{}, nil
	}
	// The other proxies take the senders of the preamble in their listener's settings.
	needsProxies := !source.ProxyProtocol || *c.to == "nginx"
	switch {
	case cmd.Flag("trusted-proxies").Changed:
		source.Proxies = opts.TrustedProxies
	case needsProxies && source.Proxies.Len() == 0:
		return allowlist.List{}, errors.New("the ConfigMap lets every peer name the client, because proxy-real-ip-cidr is unset, invalid or /0; " +
			`pass your load balancer's addresses as --trusted-proxies, or --trusted-proxies="" if you have none`)
	}
	switch {
	case source.ProxyProtocol:
		opts.TrustedProxies = allowlist.List{}
		return source.Proxies, nil
	case source.Proxies.Len() > 0:
		opts.TrustedProxies, opts.ClientHeader = source.Proxies, source.Header
		fmt.Fprintf(cmd.ErrOrStderr(), "note: the output trusts %s from %s, for the ConfigMap's use-forwarded-headers or enable-real-ip\n", oneLine(source.Header), source.Proxies)
	}
	return allowlist.List{}, nil
}

// convert writes each Ingress that it can. One with an invalid annotation refuses everyone.
func (c *ingressCommand) convert(cmd *cobra.Command, findings *ingressFindings, opts *denycode.FilterOptions) error {
	format := ingressFormats[*c.to]
	for _, warning := range findings.warnings {
		warn(cmd, "%s", warning)
	}
	var all strings.Builder
	var leftOut, writeErr error
	for _, report := range findings.reports {
		id := oneLine(report.ID())
		for _, warning := range report.Warnings {
			warn(cmd, "Ingress %s: %s", id, warning)
		}
		if report.Err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "error: Ingress %s is invalid, so its rules refuse everyone: %v\n", id, report.Err)
		}
		files, err := format.convert(conversion{report, opts, findings.preambleFrom})
		if err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "error: Ingress %s is left out: %v\n", id, err)
			leftOut = errFinding
			files = c.closeEarlierFiles(cmd, format, report)
		}
		for _, file := range files {
			text := "# Ingress " + safeIngressName(report) + "\n" + file.text
			if c.outDir == "" {
				all.WriteString(text)
			} else {
				writeErr = errors.Join(writeErr, replaceFile(c.outputPath(report, file), format.header+text))
			}
		}
	}
	if all.Len() > 0 {
		_, writeErr = io.WriteString(cmd.OutOrStdout(), format.header+all.String())
	}
	return cmp.Or(writeErr, leftOut)
}

// closeEarlierFiles returns files that refuse everyone, if an earlier run wrote files for
// an Ingress that is now left out. Deleting those would leave their rules in force wherever
// they were applied.
func (c *ingressCommand) closeEarlierFiles(cmd *cobra.Command, format ingressFormat, report ingressnginx.Report) []ingressFile {
	report.Rules = denycode.Rules{}
	files, _ := format.convert(conversion{Report: report}) // every format can refuse everyone
	for _, file := range files {
		if _, err := os.Stat(c.outputPath(report, file)); err == nil && c.outDir != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "note: %s is out of date, so it now refuses everyone\n", c.outputPath(report, file))
			return files
		}
	}
	return nil
}

const temporarySuffix = ".tmp"

func (c *ingressCommand) outputPath(report ingressnginx.Report, file ingressFile) string {
	const maxFileName = 255
	name := strings.ReplaceAll(safeIngressName(report), "/", "_")
	return filepath.Join(c.outDir, shortenName(name, maxFileName-len(file.extension+temporarySuffix))+file.extension)
}

// shortenName cuts a name that is longer than limit, and ends it with a hash to keep it unique.
func shortenName(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	hash := fmt.Sprintf("-%.8x", sha256.Sum256([]byte(name)))
	return strings.TrimRight(name[:limit-len(hash)], ".") + hash
}

// replaceFile writes by rename, because a server may be following the file.
func replaceFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+temporarySuffix, []byte(text), 0o644); err != nil {
		return err
	}
	return os.Rename(path+temporarySuffix, path)
}

var (
	notInIngressName = regexp.MustCompile(`[^A-Za-z0-9./-]`)
	notInIngressID   = regexp.MustCompile(`[^a-z0-9]`)
	betweenWords     = regexp.MustCompile(`[^A-Za-z0-9]+`)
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

func toRules(c conversion) ([]ingressFile, error) {
	return []ingressFile{{".rules", c.Rules.String() + "\n"}}, nil
}

func toNginx(c conversion) ([]ingressFile, error) {
	config, err := c.Rules.Nginx(ingressID(c.Report), c.opts)
	var realIP strings.Builder
	for entry := range c.preambleFrom.All() {
		for _, prefix := range entry.Prefixes() {
			fmt.Fprintf(&realIP, "set_real_ip_from %s;\n", prefix)
		}
	}
	if realIP.Len() > 0 {
		realIP.WriteString("real_ip_header proxy_protocol;\n")
	}
	return []ingressFile{
		{".http.conf", "# In the http block:\n" + config.HTTP},
		{".server.conf", "# First in the server block:\n" + realIP.String() + config.Server},
	}, err
}

func toHAProxy(c conversion) ([]ingressFile, error) {
	config, err := c.Rules.HAProxy(ingressID(c.Report), c.opts)
	return []ingressFile{{".cfg", "# First in the backends of this Ingress:\n" + config}}, err
}

// toTraefik returns an entry of "middlewares" for the file provider.
func toTraefik(c conversion) ([]ingressFile, error) {
	spec, err := traefikSpec(c, "      ")
	return []ingressFile{{".yaml", fmt.Sprintf("    %q:\n%s", ingressID(c.Report), spec)}}, err
}

// toTraefikCRD returns a Middleware resource in the namespace of the Ingress.
func toTraefikCRD(c conversion) ([]ingressFile, error) {
	// Traefik knows a Middleware by the words of its namespace and name, so a-b/c, a/b-c
	// and a/b.c would share one set of rules. Only a/b-c goes without a hash.
	suffix := "-source-rules"
	if strings.Contains(c.Namespace, "-") || traefikName(c.Name) != c.Name {
		suffix += fmt.Sprintf("-%.4x", sha256.Sum256([]byte(c.ID())))
	}
	const maxName = 253
	name := shortenName(c.Name, maxName-len(suffix)) + suffix
	text := fmt.Sprintf("# traefik.ingress.kubernetes.io/router.middlewares: %s@kubernetescrd\n", traefikName(cmp.Or(c.Namespace, "NAMESPACE")+"-"+name))
	text += fmt.Sprintf("apiVersion: traefik.io/v1alpha1\nkind: Middleware\nmetadata:\n  name: %+q\n", name)
	if c.Namespace != "" {
		text += fmt.Sprintf("  namespace: %+q\n", c.Namespace)
	}
	spec, err := traefikSpec(c, "  ")
	return []ingressFile{{".yaml", text + "spec:\n" + spec + "---\n"}}, err
}

func traefikName(name string) string { return betweenWords.ReplaceAllString(name, "-") }

// traefikSpec returns the body of a middleware as indented YAML.
func traefikSpec(c conversion, indent string) (string, error) {
	switch {
	case c.Rules == denycode.Rules{}:
		// An ipAllowList cannot be empty, so list an address that no connection comes from.
		c.Rules, c.opts = denycode.MustParseRules("allow 255.255.255.255; deny all;"), nil
	case !c.Restricts():
		c.opts = nil // an ipStrategy would refuse the clients that connect directly
	}
	list, err := c.Rules.Traefik(c.opts)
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

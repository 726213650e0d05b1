package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/denycode/ingressnginx"
	"github.com/dialfence/dialfence/internal/text"
)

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
		if report.Err != nil || len(report.Warnings) > 0 {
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

package main

import (
	"fmt"
	"io"
	"os"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/denycode/ingressnginx"
)

// A source says where the rules come from. One of rules and ingress is set.
type source struct {
	rules, ingress, configMap string // paths
	name, prefix              string
}

// load reads the rules that will run with opts. It may return warnings together with an
// error, and they often explain it.
func (s source) load(opts *denycode.FilterOptions) (rules denycode.Rules, warnings []string, err error) {
	if s.rules == "" {
		return s.loadIngress(opts)
	}
	text, err := readFile(s.rules)
	if err != nil {
		return denycode.Rules{}, nil, err
	}
	rules, err = denycode.ParseRules(text)
	return rules, rules.Warnings(), inFile(s.rules, err)
}

func (s source) loadIngress(opts *denycode.FilterOptions) (rules denycode.Rules, warnings []string, err error) {
	controller := ingressnginx.Controller{Prefix: s.prefix}
	if s.configMap != "" {
		if controller.ConfigMap, err = readConfigMap(s.configMap); err != nil {
			return denycode.Rules{}, nil, err
		}
	}
	report, err := inspectIngress(controller, s.ingress, s.name)
	if err != nil {
		return denycode.Rules{}, nil, err
	}
	warnings = append(controller.Warnings(opts), report.Warnings...)
	if !report.Restricts() {
		// Nobody starts a filter to permit everyone, so this is probably a typo.
		return denycode.Rules{}, warnings, fmt.Errorf("%s: metadata.annotations has no allowlist and no denylist, so everyone would be permitted", s.ingress)
	}
	return report.Rules, warnings, inFile(s.ingress, report.Err)
}

func readFile(path string) (string, error) {
	const limit = 64 << 20
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if len(data) > limit {
		return "", fmt.Errorf("%s: larger than %d MiB", path, limit>>20)
	}
	return string(data), err
}

func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}

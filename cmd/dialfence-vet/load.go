package main

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/scan"
)

// A result holds the findings of one package.
type result struct {
	pkg      *packages.Package
	findings []scan.Finding
}

// analyze scans the packages that opts names. It fails rather than leave one of them unchecked.
func analyze(opts options) ([]result, error) {
	config := &packages.Config{Mode: packages.LoadAllSyntax | packages.NeedModule}
	if opts.tags != "" {
		config.BuildFlags = []string{"-tags=" + opts.tags}
	}
	roots, err := packages.Load(config, opts.patterns...)
	if err != nil {
		return nil, err
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("no packages match %s", strings.Join(opts.patterns, " "))
	}
	if err := loadErrors(roots); err != nil {
		return nil, err
	}
	graph, err := checker.Analyze([]*analysis.Analyzer{scan.Analyzer}, roots, nil)
	if err != nil {
		return nil, err
	}
	var results []result
	for _, action := range graph.Roots {
		if action.Err != nil {
			return nil, fmt.Errorf("%s: %w", action.Package.PkgPath, action.Err)
		}
		results = append(results, result{action.Package, action.Result.([]scan.Finding)})
	}
	return results, nil
}

func loadErrors(roots []*packages.Package) error {
	var errs []error
	for pkg := range packages.Postorder(roots) {
		for _, err := range pkg.Errors {
			errs = append(errs, err)
		}
	}
	if len(errs) > 0 {
		return fmt.Errorf("the packages do not compile:\n%w", errors.Join(errs...))
	}
	for _, pkg := range roots {
		if pkg.Module != nil && !pkg.Module.Main {
			return fmt.Errorf("%s belongs to the dependency %s: run dialfence-vet in that module", pkg.PkgPath, pkg.Module.Path)
		}
	}
	return nil
}

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/baseline"
)

// A reportedFinding is a finding as it is printed.
type reportedFinding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// check does what opts asks for, and returns the number of findings that it printed.
func check(opts options, stdout, stderr io.Writer) (int, error) {
	var accepted []baseline.Entry
	if opts.baseline != "" {
		var err error
		if accepted, err = baseline.Read(opts.baseline); err != nil {
			return 0, err
		}
	}
	results, err := analyze(opts)
	if err != nil {
		return 0, err
	}
	if opts.writeBaseline != "" {
		return 0, writeBaseline(opts.writeBaseline, results, stderr)
	}
	reported := []reportedFinding{}
	for _, r := range results {
		fresh, unused, err := baseline.Filter(accepted, r.pkg.Fset, r.pkg.PkgPath, r.findings)
		if err != nil {
			return 0, err
		}
		for _, entry := range unused {
			fmt.Fprintf(stderr, "dialfence-vet: fixed, so delete it from %s: %s\n", opts.baseline, entry)
		}
		for _, finding := range fresh {
			position := r.pkg.Fset.Position(finding.Pos)
			reported = append(reported, reportedFinding{relative(position.Filename), position.Line, position.Column, finding.Subject, finding.Message})
		}
	}
	return len(reported), printFindings(stdout, opts.output, reported)
}

// writeBaseline replaces the entries of the packages that were checked, and keeps any others.
func writeBaseline(name string, results []result, stderr io.Writer) error {
	entries, err := baseline.Read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, r := range results {
		found, err := baseline.Entries(r.pkg.Fset, r.pkg.PkgPath, r.findings)
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(e baseline.Entry) bool { return e.Package == r.pkg.PkgPath })
		entries = append(entries, found...)
	}
	if err := baseline.Write(name, entries); err != nil {
		return err
	}
	fmt.Fprintf(stderr, "dialfence-vet: wrote %s; findings in it: %d\n", name, len(entries))
	return nil
}

// relative shortens the name of a file that is under the current directory.
func relative(name string) string {
	dir, _ := os.Getwd() // without it, Rel fails and the name stays
	if short, err := filepath.Rel(dir, name); err == nil && filepath.IsLocal(short) {
		return short
	}
	return name
}

func printFindings(w io.Writer, format string, findings []reportedFinding) error {
	slices.SortStableFunc(findings, func(a, b reportedFinding) int { return cmp.Compare(a.File, b.File) })
	if format == "json" {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(map[string][]reportedFinding{"findings": findings})
	}
	for _, f := range findings {
		if _, err := fmt.Fprintf(w, "%s:%d:%d: %s\n", f.File, f.Line, f.Column, f.Message); err != nil {
			return err
		}
	}
	return nil
}

package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/analyzer"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/baseline"
)

const (
	exitClean = iota
	exitFindings
	exitError
)

const usage = `dialfence-vet reports the connections that no dialfence Dialer guards.

Usage:
  dialfence-vet [flags] [packages]

Examples:
  dialfence-vet ./...
  dialfence-vet -write-baseline vet.baseline ./...
  dialfence-vet -baseline vet.baseline ./...
  go vet -vettool="$(which dialfence-vet)" ./...

To accept one finding, write "//dialfence:allow reason" on its line or the line above.
The exit status is 0 without findings, 1 with findings, and 2 on an error.

Flags:
`

func main() {
	if !serveGoVet(os.Args[1:]) {
		os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
	}
}

type options struct {
	baseline, writeBaseline, tags, output string
	version                               bool
	patterns                              []string
}

func run(args []string, stdout, stderr io.Writer) int {
	opts, flags, err := parseFlags(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(stdout, usage)
		flags.SetOutput(stdout)
		flags.PrintDefaults()
		return exitClean
	}
	if err == nil && opts.version {
		fmt.Fprintln(stdout, "dialfence-vet version", version())
		return exitClean
	}
	findings := 0
	if err == nil {
		findings, err = check(opts, stdout, stderr)
	}
	switch {
	case err != nil:
		fmt.Fprintln(stderr, "dialfence-vet:", err)
		return exitError
	case findings > 0:
		return exitFindings
	}
	return exitClean
}

// releaseVersion is set by the linker in a release's binaries.
var releaseVersion string

// version returns the release's version, or else the one that the go command recorded in the binary.
func version() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func parseFlags(args []string) (options, *flag.FlagSet, error) {
	var opts options
	flags := flag.NewFlagSet("dialfence-vet", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&opts.baseline, "baseline", "", "do not report the findings in this `file`")
	flags.StringVar(&opts.writeBaseline, "write-baseline", "", "write all findings to this `file` instead of reporting them")
	flags.StringVar(&opts.tags, "tags", "", "build tags, a comma-separated `list`")
	flags.StringVar(&opts.output, "o", "text", "the output `format`: text or json")
	flags.BoolVar(&opts.version, "version", false, "print the version")
	if err := flags.Parse(args); err != nil {
		return opts, flags, err
	}
	opts.patterns = flags.Args()
	return opts, flags, opts.validate()
}

func (o options) validate() error {
	for _, pattern := range o.patterns {
		if strings.HasPrefix(pattern, "-") {
			return fmt.Errorf("put the flag %s before the packages", pattern)
		}
	}
	switch {
	case o.output != "text" && o.output != "json":
		return fmt.Errorf("-o is %q: want text or json", o.output)
	case o.baseline != "" && o.writeBaseline != "":
		return errors.New("-baseline and -write-baseline cannot be used together")
	}
	return nil
}

// serveGoVet answers the calls that go vet makes to a -vettool, and reports whether args was one.
func serveGoVet(args []string) bool {
	switch {
	case len(args) == 0:
		return false
	case args[0] == "-V=full":
		// A new build ID for each run keeps go vet from using cached results, which can hide findings:
		// Go 1.26 records a package that it analyzed only as a dependency as having none, and its
		// cache does not depend on the baseline file.
		fmt.Printf("dialfence-vet version devel buildID=%s\n", rand.Text())
	case args[0] == "-flags" || strings.HasSuffix(args[len(args)-1], "vet.cfg"):
		unitchecker.Main(analyzer.New())
	default:
		return false
	}
	return true
}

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
	p, err := analyze(opts)
	if err != nil {
		return 0, err
	}
	if opts.writeBaseline != "" {
		return 0, writeBaseline(opts.writeBaseline, p, stderr)
	}
	reported := []reportedFinding{}
	for _, r := range p.roots {
		fresh, unused, err := baseline.Filter(accepted, p.fset, r.PkgPath, r.Findings)
		if err != nil {
			return 0, err
		}
		for _, entry := range unused {
			fmt.Fprintf(stderr, "dialfence-vet: fixed, so delete it from %s: %s\n", opts.baseline, entry)
		}
		for _, finding := range fresh {
			position := p.fset.Position(finding.Pos)
			reported = append(reported, reportedFinding{relative(position.Filename), position.Line, position.Column, finding.Subject, finding.Message})
		}
	}
	return len(reported), printFindings(stdout, opts.output, reported)
}

// writeBaseline replaces the entries of the packages that were checked, and keeps any others.
func writeBaseline(name string, p *program, stderr io.Writer) error {
	entries, err := baseline.Read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, r := range p.roots {
		found, err := baseline.Entries(p.fset, r.PkgPath, r.Findings)
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(e baseline.Entry) bool { return e.Package == r.PkgPath })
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

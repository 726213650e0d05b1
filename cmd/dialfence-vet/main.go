package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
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

func parseFlags(args []string) (options, *flag.FlagSet, error) {
	var opts options
	flags := flag.NewFlagSet("dialfence-vet", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&opts.baseline, "baseline", "", "do not report the findings in this `file`")
	flags.StringVar(&opts.writeBaseline, "write-baseline", "", "write all findings to this `file` instead of reporting them")
	flags.StringVar(&opts.tags, "tags", "", "build tags, a comma-separated `list`")
	flags.StringVar(&opts.output, "o", "text", "the output `format`: text or json")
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

//go:build linux

// Command proxybench measures what "dialfence proxy" costs beside Traffic Server,
// Squid and smokescreen.
//
// Each proxy runs in its own process and logs its decisions to a file.
// They take turns, round by round, and only the proxy's process is measured. This
// is a module of its own, so that smokescreen's dependencies affect nothing else.
// Run it in its folder.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

func main() {
	only := flag.String("run", "", "measure only the work that matches this `regexp`")
	rounds := flag.Int("rounds", 5, "turns for each proxy")
	flag.Parse()
	if err := run(*only, max(*rounds, 1)); err != nil {
		log.Fatal(err)
	}
}

func run(only string, rounds int) error {
	filter, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "proxybench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary folder
	programs, err := install(dir)
	if err != nil {
		return err
	}

	fmt.Printf("%s %s/%s, %d CPUs; %d clients at once; medians of %d rounds\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), clients, rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "THE PROXY'S COST (AND OURS AS A MULTIPLE OF IT)")
	for _, p := range programs {
		fmt.Fprint(table, "\t", strings.ToUpper(p.name))
	}
	for _, w := range workloads {
		if !filter.MatchString(w.name) {
			continue
		}
		costs, err := compare(w, programs, dir, rounds)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "\n%s\t%.3g %s", w.name, costs[0], w.unit)
		for _, cost := range costs[1:] {
			fmt.Fprintf(table, "\t%.3g %s (%.2f)", cost, w.unit, costs[0]/cost)
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}

// compare returns each program's median cost.
func compare(w workload, programs []program, dir string, rounds int) ([]float64, error) {
	samples := make([][]float64, len(programs))
	for range rounds {
		for i, program := range programs {
			cost, err := measure(w, program, dir)
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", program.name, w.name, err)
			}
			samples[i] = append(samples[i], cost)
		}
	}
	medians := make([]float64, len(programs))
	for i := range samples {
		slices.Sort(samples[i])
		medians[i] = samples[i][rounds/2]
	}
	return medians, nil
}

// measure starts a new process and new targets, so that no round inherits the
// heap or the closed sockets of the one before.
func measure(w workload, program program, dir string) (float64, error) {
	targets, err := startTargets()
	if err != nil {
		return 0, err
	}
	p, err := program.start(dir)
	if err != nil {
		return 0, err
	}
	defer p.stop()
	cost, err := w.measure(p, targets)
	if err != nil {
		return 0, err
	}
	return cost, p.awaitLog(program.log, w.logLines)
}

//go:build linux

// Command proxybench measures what "dialfence proxy" costs beside smokescreen.
//
// Each proxy runs in its own process and logs its decisions as JSON to a file.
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
	"text/tabwriter"
)

func main() {
	only := flag.String("run", "", "measure only the work that matches this `regexp`")
	rounds := flag.Int("rounds", 7, "turns for each proxy")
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
	programs, err := buildPrograms(dir)
	if err != nil {
		return err
	}
	targets, err := startTargets()
	if err != nil {
		return err
	}

	fmt.Printf("%s %s/%s, %d CPUs; medians of %d rounds\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "THE PROXY'S COST\tDIALFENCE\tSMOKESCREEN\tRATIO")
	for _, w := range workloads(targets) {
		if !filter.MatchString(w.name) {
			continue
		}
		costs, err := compare(w, programs, rounds)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.4g %s\t%.4g %s\t%.2f\n", w.name, costs[0], w.unit, costs[1], w.unit, costs[0]/costs[1])
	}
	return table.Flush()
}

// compare returns each program's median cost. Every round gets a new process, so
// that none inherits the heap of the one before.
func compare(w workload, programs []program, rounds int) ([]float64, error) {
	samples := make([][]float64, len(programs))
	for range rounds {
		for i, program := range programs {
			p, err := program.start()
			if err != nil {
				return nil, err
			}
			cost, err := w.measure(p)
			p.stop()
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", program.path, w.name, err)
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

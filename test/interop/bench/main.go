// Command bench measures the library beside its peers in one run, and prints
// the ratios of the medians.
//
// The two sides of a comparison take turns, round by round, so that a change
// in the machine's speed affects both.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"text/tabwriter"
	"time"
)

// inputs is how many different inputs each comparison rotates through.
const inputs = 4096

// podWork names the comparison that reportPodDial makes.
const podWork = "dial a Service from a pod"

// A side is one implementation of the work.
type side struct {
	name string
	// run does the work for each input once, and returns the time that it took.
	run func() time.Duration
}

// A comparison sets our side against its peers. The target is for the first peer.
//
// Functions that return a setUp are marked noinline: the compiler inlines no
// call inside the closures of an inlined function, unlike in a user's loop.
type comparison struct {
	work    string
	target  float64 // the highest ratio that is acceptable; 0 if there is none
	noAlloc bool    // our side must not allocate
	setUp   func() (ours side, peers []side)
}

func main() {
	only := flag.String("run", "", "measure only the work that matches this `regexp`")
	rounds := flag.Int("rounds", 51, "turns for each side")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.Parse()
	if runRole(*rounds) {
		return
	}
	filter, err := regexp.Compile(*only)
	check(err)
	if *profile != "" {
		f, err := os.Create(*profile)
		check(err)
		defer f.Close()
		check(pprof.StartCPUProfile(f))
		defer pprof.StopCPUProfile()
	}

	fmt.Printf("%s %s/%s, %d CPUs; medians of %d rounds over %d inputs\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds, inputs)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORK\tOURS\tALLOCS\tPEER\tTHEIRS\tALLOCS\tRATIO\tTARGET")
	for _, c := range slices.Concat(decideComparisons(), matchComparisons(), middlewareComparisons(), dialComparisons(ctx)) {
		if filter.MatchString(c.work) {
			c.report(table, *rounds)
		}
	}
	check(table.Flush())
	if filter.MatchString("Parse") {
		reportParse()
	}
	if filter.MatchString(commandWork) {
		reportCommands()
	}
	if filter.MatchString(podWork) {
		reportPodDial(*rounds)
	}
	if filter.MatchString("dialfence exec") {
		reportExec(*rounds)
	}
}

func (c comparison) report(table *tabwriter.Writer, rounds int) {
	ours, peers := c.setUp()
	times := medianTimes(append([]side{ours}, peers...), rounds)
	ourTime, ourAllocs := times[0]/inputs, allocations(ours)
	for i, peer := range peers {
		peerTime := times[i+1] / inputs
		work, target := fmt.Sprintf("%s\t%.1f ns\t%.0f", c.work, ourTime, ourAllocs), ""
		if i > 0 {
			work = "\t\t"
		} else {
			target = c.targetsMet(ourTime/peerTime, ourAllocs)
		}
		fmt.Fprintf(table, "%s\t%s\t%.1f ns\t%.0f\t%.2fx\t%s\n", work, peer.name, peerTime, allocations(peer), ourTime/peerTime, target)
	}
}

// medianTimes runs the sides in turns, and returns the median nanoseconds of a round for each.
func medianTimes(sides []side, rounds int) []float64 {
	times := make([][]float64, len(sides))
	runtime.GC()
	for round := range rounds {
		for turn := range sides {
			i := (round + turn) % len(sides)
			times[i] = append(times[i], float64(sides[i].run()))
		}
	}
	medians := make([]float64, len(sides))
	for i := range times {
		medians[i] = median(times[i])
	}
	return medians
}

func (c comparison) targetsMet(ratio, allocs float64) (s string) {
	if c.target > 0 {
		s = fmt.Sprintf("%gx %s  ", c.target, met(ratio <= c.target))
	}
	if c.noAlloc {
		s += "0 allocs " + met(allocs < 0.01) // the runtime allocates a little by itself
	}
	return s
}

func met(ok bool) string {
	if ok {
		return "met"
	}
	return "MISSED"
}

// allocations returns the allocations for one input.
func allocations(s side) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s.run()
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs-before.Mallocs) / inputs
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// counting makes a side of a loop over the inputs that counts its positive
// answers. Checking the count keeps the compiler from dropping the work, and
// shows that all sides answer alike.
func counting(name string, want int, loop func() int) side {
	return side{name, func() time.Duration {
		loop() // the other side has had the caches
		start := time.Now()
		got := loop()
		elapsed := time.Since(start)
		if got != want {
			log.Fatalf("%s: %d positive answers, want %d", name, got, want)
		}
		return elapsed
	}}
}

func count(positive bool) int {
	if positive {
		return 1
	}
	return 0
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

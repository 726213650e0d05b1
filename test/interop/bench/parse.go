package main

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/dialfence/dialfence/allowlist"
)

// listText returns n entries: names, wildcards, IPv4 prefixes, and IPv6 prefixes with a port.
func listText(n int) string {
	r := newRand()
	var text strings.Builder
	for range n / 4 {
		fmt.Fprintf(&text, "%s\n*.%s\n%s\n[%s]:443\n", randomName(r), randomName(r), randomPrefix(r, randomIPv4(r)), randomPrefix(r, randomIPv6(r)))
	}
	return text.String()
}

// A parseCost has one measurement for each round.
type parseCost struct{ seconds, allocated, kept []float64 }

func (c *parseCost) measure(text string) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := time.Now()
	list := allowlist.MustParse(text)
	c.seconds = append(c.seconds, time.Since(start).Seconds())
	runtime.GC()
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(list)
	c.allocated = append(c.allocated, float64(after.TotalAlloc-before.TotalAlloc)/(1<<20))
	c.kept = append(c.kept, (float64(after.HeapAlloc)-float64(before.HeapAlloc))/(1<<20))
}

func reportParse() {
	const rounds = 7
	smallText, largeText := listText(100_000), listText(1_000_000)
	var small, large parseCost
	for range rounds {
		small.measure(smallText)
		large.measure(largeText)
	}
	fmt.Printf("\nParse, 1,000,000 entries against 100,000; medians of %d rounds\n", rounds)
	row := func(what string, large, small []float64, target float64) {
		ratio := median(large) / median(small)
		fmt.Printf("  %-14s %8.3f %8.3f  %.1fx  %gx %s\n", what, median(large), median(small), ratio, target, met(ratio <= target))
	}
	row("seconds", large.seconds, small.seconds, 25)
	row("MiB allocated", large.allocated, small.allocated, 13)
	row("MiB kept", large.kept, small.kept, 13)
}

package host

import (
	"iter"
	"strings"
)

// Patterns yields every pattern that matches a name, the most specific first. For "a.b.test"
// they are "a.b.test", then withInnerStars "a.*.test" and "a.b.*", then "*.b.test", "*.test" and "*".
func Patterns(name string, withInnerStars bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !yield(name) {
			return
		}
		if withInnerStars {
			for start, end := range LaterLabels(name) {
				if !yield(name[:start] + "*" + name[end:]) {
					return
				}
			}
		}
		for start := range LaterLabels(name) {
			if !yield("*." + name[start:]) {
				return
			}
		}
		yield("*")
	}
}

// LaterLabels yields where each label of a name but the first starts and ends.
func LaterLabels(name string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		start := 0
		for label := range strings.SplitSeq(name, ".") {
			if start > 0 && !yield(start, start+len(label)) {
				return
			}
			start += len(label) + 1
		}
	}
}

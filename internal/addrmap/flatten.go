package addrmap

import (
	"container/heap"
	"slices"
)

// A segment says that every key from start up to the next segment's start has value.
type segment struct {
	start key
	value int32
}

// A keySpan is a Span with keys for addresses. Where two overlap, the lower rank wins.
type keySpan struct {
	first, last key
	rank, value int32
}

// flatten turns the spans of one family into ascending segments, the first of
// which starts at zero. It returns nil if the family has no span.
func flatten(spans []Span, is4 bool) []segment {
	keySpans := keySpansOf(spans, is4)
	if len(keySpans) == 0 {
		return nil
	}
	segments := make([]segment, 0, 2*len(keySpans)+1)
	open := activeSpans{}
	for at := (key{}); ; {
		for len(open) > 0 && open[0].last.less(at) {
			heap.Pop(&open)
		}
		for ; len(keySpans) > 0 && keySpans[0].first == at; keySpans = keySpans[1:] {
			heap.Push(&open, &keySpans[0])
		}

		// The value holds until the span on top ends or another one starts.
		value, last := int32(None), maxKey
		if len(open) > 0 {
			value, last = open[0].value, open[0].last
		}
		if len(segments) == 0 || segments[len(segments)-1].value != value {
			segments = append(segments, segment{at, value})
		}
		switch {
		case len(keySpans) > 0 && !last.less(keySpans[0].first):
			at = keySpans[0].first
		case last == maxKey:
			return segments
		default:
			at = last.next()
		}
	}
}

// keySpansOf returns the spans of one family, sorted by their first key.
func keySpansOf(spans []Span, is4 bool) []keySpan {
	count := 0
	for i := range spans {
		if spans[i].From.Is4() == is4 {
			count++
		}
	}
	keySpans := make([]keySpan, 0, count)
	for rank, s := range spans {
		if s.From.Is4() == is4 {
			first, last := keyRange(s)
			keySpans = append(keySpans, keySpan{first, last, int32(rank), s.Value})
		}
	}
	slices.SortFunc(keySpans, func(a, b keySpan) int { return a.first.compare(b.first) })
	return keySpans
}

// activeSpans is a heap of the spans that have started, with the lowest rank on top.
// A span that has ended stays until it reaches the top.
type activeSpans []*keySpan

func (h *activeSpans) Len() int           { return len(*h) }
func (h *activeSpans) Less(i, j int) bool { return (*h)[i].rank < (*h)[j].rank }
func (h *activeSpans) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *activeSpans) Push(p any)         { *h = append(*h, p.(*keySpan)) }

func (h *activeSpans) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

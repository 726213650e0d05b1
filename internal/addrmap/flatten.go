package addrmap

import (
	"container/heap"
	"slices"
)

// A step says that every key from start up to the next step's start has value.
type step struct {
	start key
	value int32
}

// A piece is a span as keys.
type piece struct {
	first, last key
	rank, value int32
}

// flatten turns the spans of one family into ascending steps, the first of
// which starts at zero. It returns nil if the family has no span.
func flatten(spans []Span, is4 bool) []step {
	pieces := piecesOf(spans, is4)
	if len(pieces) == 0 {
		return nil
	}
	steps := make([]step, 0, 2*len(pieces)+1)
	open := openPieces{}
	for at := (key{}); ; {
		for len(open) > 0 && open[0].last.less(at) {
			heap.Pop(&open)
		}
		for ; len(pieces) > 0 && pieces[0].first == at; pieces = pieces[1:] {
			heap.Push(&open, &pieces[0])
		}

		// The value holds until the winner ends or another piece starts.
		value, last := int32(None), maxKey
		if len(open) > 0 {
			value, last = open[0].value, open[0].last
		}
		if len(steps) == 0 || steps[len(steps)-1].value != value {
			steps = append(steps, step{at, value})
		}
		switch {
		case len(pieces) > 0 && !last.less(pieces[0].first):
			at = pieces[0].first
		case last == maxKey:
			return steps
		default:
			at = last.next()
		}
	}
}

// piecesOf returns the spans of one family, sorted by their first key.
func piecesOf(spans []Span, is4 bool) []piece {
	count := 0
	for i := range spans {
		if spans[i].From.Is4() == is4 {
			count++
		}
	}
	pieces := make([]piece, 0, count)
	for rank, s := range spans {
		if s.From.Is4() == is4 {
			first, last := keyRange(s)
			pieces = append(pieces, piece{first, last, int32(rank), s.Value})
		}
	}
	slices.SortFunc(pieces, func(a, b piece) int { return a.first.compare(b.first) })
	return pieces
}

// openPieces is a heap of the pieces that have started, with the winner on top.
// A piece that has ended stays until it reaches the top.
type openPieces []*piece

func (h *openPieces) Len() int           { return len(*h) }
func (h *openPieces) Less(i, j int) bool { return (*h)[i].rank < (*h)[j].rank }
func (h *openPieces) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *openPieces) Push(p any)         { *h = append(*h, p.(*piece)) }

func (h *openPieces) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// Package addrmap maps address ranges to numbers. A lookup takes a few memory
// reads at any size, and never allocates.
package addrmap

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"net/netip"
	"slices"
)

// None is the value of an address that no span holds.
const None = -1

// A Span gives a value to the addresses from From to To, both included.
// They are of one family, and From is not above To.
type Span struct {
	From, To netip.Addr
	Value    int32 // not negative
}

// A Map is immutable. The zero Map holds no address.
type Map struct {
	v4, v6 table
}

// New builds a Map. Where spans overlap, the earliest one wins.
func New(spans []Span) Map {
	return Map{v4: newTable(flatten(spans, true)), v6: newTable(flatten(spans, false))}
}

// Lookup returns the value of addr, or None. It ignores a zone, and reads an
// IPv4-mapped address as IPv4.
func (m *Map) Lookup(addr netip.Addr) int32 {
	if addr = addr.Unmap(); addr.Is4() {
		return m.v4.lookup(key4(addr))
	}
	if !addr.IsValid() {
		return None
	}
	return m.v6.lookup(key6(addr))
}

// All yields the Map as disjoint spans in ascending order, IPv4 first.
// Neighbours with the same value are one span.
func (m *Map) All() iter.Seq[Span] {
	return func(yield func(Span) bool) {
		_ = m.v4.spans(true, yield) && m.v6.spans(false, yield)
	}
}

const (
	// maxWalk is the most segments that a lookup compares its key with.
	maxWalk = 4
	// minBucketBits makes every node divide its range by about 16 or more, which limits the depth.
	minBucketBits = 4
)

// A table finds the segment that holds a key. It is a trie: a node divides the
// range of its segments into equal buckets, about as many as it has segments, and
// a bucket in which more than maxWalk segments start gets a node of its own.
// Evenly spread segments need one node, and clustered ones a few.
//
// For example, take segments that start at 0, 100, 130 and 200. The root has base
// 100 and buckets of 8 keys. Key 135 is in bucket (135-100)/8 = 4, which holds the
// index of the segment at 130. The lookup walks on from there while the next
// segment starts at or below the key.
type table struct {
	segments []segment // ascending, and segments[0].start is zero; or nil
	nodes    []node    // nodes[0] is the root
	buckets  []bucket
}

type node struct {
	base  key    // the start of its first segment
	below int32  // the value of keys under base
	shift uint8  // each bucket is 1<<shift keys wide, but the last has no end
	first uint32 // where its buckets start in table.buckets
	last  uint32 // the number of its last bucket
}

// A bucket that is not negative is the index of the last segment to start before
// it; at most maxWalk segments start inside it. A negative one is ^(index of a node).
type bucket int32

func newTable(segments []segment) table {
	t := table{segments: segments}
	if len(segments) == 1 {
		t.segments = append(segments, segments[0]) // a node needs a segment after the first
	}
	if len(segments) > 0 {
		t.index(1, len(t.segments))
	}
	return t
}

// index adds a node for segments[from:to], and returns the bucket that leads to it.
func (t *table) index(from, to int) bucket {
	base := t.segments[from].start
	width := t.segments[to-1].start.sub(base)
	shift := uint8(max(width.bitLen()-max(bits.Len(uint(to-from)), minBucketBits), 0))
	n := node{
		base:  base,
		below: t.segments[from-1].value,
		shift: shift,
		first: uint32(len(t.buckets)),
		last:  width.bucket(shift, 1<<31),
	}
	self := ^bucket(len(t.nodes))
	t.nodes = append(t.nodes, n)
	t.buckets = append(t.buckets, make([]bucket, n.last+1)...)

	for b := range n.last + 1 {
		end := from
		for end < to && t.segments[end].start.sub(base).bucket(shift, n.last) == b {
			end++
		}
		target := bucket(from - 1)
		if end-from > maxWalk {
			target = t.index(from, end)
		}
		t.buckets[n.first+b] = target
		from = end
	}
	return self
}

func (t *table) lookup(k key) int32 {
	if len(t.nodes) == 0 {
		return None
	}
	b := ^bucket(0)
	for b < 0 {
		n := &t.nodes[^b]
		if k.less(n.base) {
			return n.below
		}
		b = t.buckets[n.first+k.sub(n.base).bucket(n.shift, n.last)]
	}
	i := int(b)
	for i+1 < len(t.segments) && !k.less(t.segments[i+1].start) {
		i++
	}
	return t.segments[i].value
}

// spans yields the segments that have a value, and reports whether yield wants more.
func (t *table) spans(is4 bool, yield func(Span) bool) bool {
	for i, s := range t.segments {
		last := maxKey
		if i+1 < len(t.segments) {
			next := t.segments[i+1].start
			if next == s.start {
				continue // the segment that newTable repeated
			}
			last = next.sub(key{lo: 1})
		}
		if s.value != None && !yield(Span{s.start.addr(is4), last.addr(is4), s.value}) {
			return false
		}
	}
	return true
}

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

// A key is an address as a 128-bit number. An IPv4 address fills the top 32
// bits, so that one table type serves both families.
type key struct{ hi, lo uint64 }

var maxKey = key{math.MaxUint64, math.MaxUint64}

func key4(addr netip.Addr) key {
	b := addr.As4()
	return key{hi: uint64(binary.BigEndian.Uint32(b[:])) << 32}
}

func key6(addr netip.Addr) key {
	b := addr.AsSlice() // unlike As16, this is not copied once more
	return key{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])}
}

// keyRange returns the first and last key of a span.
func keyRange(s Span) (first, last key) {
	if !s.From.Is4() {
		return key6(s.From), key6(s.To)
	}
	return key4(s.From), key{key4(s.To).hi | math.MaxUint32, math.MaxUint64}
}

func (k key) addr(is4 bool) netip.Addr {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], k.hi)
	binary.BigEndian.PutUint64(b[8:], k.lo)
	if is4 {
		return netip.AddrFrom4([4]byte(b[:]))
	}
	return netip.AddrFrom16(b)
}

func (k key) less(o key) bool {
	_, borrow := bits.Sub64(k.lo, o.lo, 0)
	_, borrow = bits.Sub64(k.hi, o.hi, borrow)
	return borrow != 0
}

func (k key) compare(o key) int {
	if k.hi != o.hi {
		return cmp.Compare(k.hi, o.hi)
	}
	return cmp.Compare(k.lo, o.lo)
}

func (k key) next() key {
	lo, carry := bits.Add64(k.lo, 1, 0)
	return key{k.hi + carry, lo}
}

func (k key) sub(o key) key {
	lo, borrow := bits.Sub64(k.lo, o.lo, 0)
	return key{k.hi - o.hi - borrow, lo}
}

func (k key) bitLen() int {
	if k.hi != 0 {
		return 64 + bits.Len64(k.hi)
	}
	return bits.Len64(k.lo)
}

// bucket returns k >> shift, or limit if that is less.
func (k key) bucket(shift uint8, limit uint32) uint32 {
	if shift >= 64 {
		return uint32(min(k.hi>>(shift&63), uint64(limit)))
	}
	if k.hi>>shift != 0 {
		return limit
	}
	return uint32(min(k.hi<<(64-shift)|k.lo>>shift, uint64(limit)))
}

package addrmap

import "math/bits"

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

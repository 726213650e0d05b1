package addrmap

import "math/bits"

const (
	// maxWalk is the most steps that a lookup compares its key with.
	maxWalk = 4
	// minBucketBits makes every node cut its range at least 16-fold, which bounds the depth.
	minBucketBits = 4
)

// A table finds the step that holds a key. A node cuts the range of its steps
// into equal buckets, about as many as it has steps, and a crowded bucket gets
// a node of its own. Evenly spread steps need one node; clusters need a few.
type table struct {
	steps   []step // ascending, and steps[0].start is zero; or nil
	nodes   []node // nodes[0] is the root
	buckets []bucket
}

type node struct {
	base  key    // the start of its first step
	below int32  // the value of keys under base
	shift uint8  // each bucket is 1<<shift keys wide, but the last has no end
	first uint32 // where its buckets start in table.buckets
	last  uint32 // the number of its last bucket
}

// A bucket that is not negative is the index of the last step to start before
// it; at most maxWalk steps start inside it. A negative one is ^(index of a node).
type bucket int32

func newTable(steps []step) table {
	t := table{steps: steps}
	if len(steps) == 1 {
		t.steps = append(steps, steps[0]) // a node needs a step after the first
	}
	if len(steps) > 0 {
		t.index(1, len(t.steps))
	}
	return t
}

// index adds a node for steps[from:to], and returns the bucket that leads to it.
func (t *table) index(from, to int) bucket {
	base := t.steps[from].start
	width := t.steps[to-1].start.sub(base)
	shift := uint8(max(width.bitLen()-max(bits.Len(uint(to-from)), minBucketBits), 0))
	n := node{
		base:  base,
		below: t.steps[from-1].value,
		shift: shift,
		first: uint32(len(t.buckets)),
		last:  width.bucket(shift, 1<<31),
	}
	self := ^bucket(len(t.nodes))
	t.nodes = append(t.nodes, n)
	t.buckets = append(t.buckets, make([]bucket, n.last+1)...)

	for b := range n.last + 1 {
		end := from
		for end < to && t.steps[end].start.sub(base).bucket(shift, n.last) == b {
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
	for i+1 < len(t.steps) && !k.less(t.steps[i+1].start) {
		i++
	}
	return t.steps[i].value
}

// spans yields the steps that have a value, and reports whether yield wants more.
func (t *table) spans(is4 bool, yield func(Span) bool) bool {
	for i, s := range t.steps {
		last := maxKey
		if i+1 < len(t.steps) {
			next := t.steps[i+1].start
			if next == s.start {
				continue // the step that newTable repeated
			}
			last = next.sub(key{lo: 1})
		}
		if s.value != None && !yield(Span{s.start.addr(is4), last.addr(is4), s.value}) {
			return false
		}
	}
	return true
}

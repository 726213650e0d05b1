package addrmap

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"net/netip"
)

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

package main

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"

	"code.dny.dev/ssrf"

	"github.com/dialfence/dialfence/netutil"
)

func newRand() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func randomIPv4(r *rand.Rand) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, r.Uint32())))
}

// randomIPv6 returns an address in one of the blocks that the registries hand out.
func randomIPv6(r *rand.Rand) netip.Addr {
	blocks := []uint64{0x2001, 0x2400, 0x2404, 0x2600, 0x2606, 0x2620, 0x2800, 0x2a00, 0x2a03, 0x2c0f}
	hi := blocks[r.IntN(len(blocks))]<<48 | r.Uint64()>>16
	return netip.AddrFrom16([16]byte(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, hi), r.Uint64())))
}

func decideComparisons() []comparison {
	return []comparison{
		{"Decide, public IPv4", 0.2, true, decide("", randomIPv4, true)},
		{"Decide, public IPv6", 0.5, true, decide("", randomIPv6, true)},
		{"Decide, public IPv4 of a name", 0, true, decide("charts.example.com", randomIPv4, true)},
		{"Decide, refusing", 0, true, decide("", randomIPv4, false)},
	}
}

// decide compares the decisions on addresses that both libraries permit, or both refuse.
//
//go:noinline
func decide(name string, random func(*rand.Rand) netip.Addr, permitted bool) func() (side, []side) {
	return func() (side, []side) {
		policy, guardian := &netutil.Policy{Posture: netutil.PublicOnly()}, ssrf.New()
		var addrs []netip.AddrPort
		for r := newRand(); len(addrs) < inputs; {
			addr := random(r)
			if (netutil.Classify(addr) == netutil.Public) == permitted && (guardian.SafeAddr(addr) == nil) == permitted {
				addrs = append(addrs, netip.AddrPortFrom(addr, 443))
			}
		}
		want := inputs * count(permitted)
		return counting("Decide", want, func() (n int) {
				for _, addr := range addrs {
					n += count(policy.Decide(name, addr).Allowed)
				}
				return n
			}), []side{counting("ssrf.SafeAddr", want, func() (n int) {
				for _, addr := range addrs {
					n += count(guardian.SafeAddr(addr.Addr()) == nil)
				}
				return n
			})}
	}
}

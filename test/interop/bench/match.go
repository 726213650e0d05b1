package main

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"

	"github.com/gaissmai/bart"
	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

const listSize = 100_000

func matchComparisons() []comparison {
	return []comparison{
		{"MatchAddr, 100,000 IPv4 prefixes", 0.35, true, matchAddr(randomIPv4, listSide)},
		{"MatchAddr, 100,000 IPv6 prefixes", 0.35, true, matchAddr(randomIPv6, listSide)},
		{"Rules.Status, 100,000 IPv4 prefixes", 0.35, true, matchAddr(randomIPv4, rulesSide)},
		{"Rules.Status, 100,000 IPv6 prefixes", 0.35, true, matchAddr(randomIPv6, rulesSide)},
		{"MatchHost, 100,000 names", 2.5, true, matchHost(strings.ToLower)},
		{"MatchHost, 100,000 names, in capitals", 2.5, true, matchHost(strings.ToUpper)},
	}
}

// randomPrefix is 20 to 32 bits long for IPv4 and 40 to 64 for IPv6, so that few overlap.
func randomPrefix(r *rand.Rand, addr netip.Addr) netip.Prefix {
	if addr.Is4() {
		return netip.PrefixFrom(addr, 20+r.IntN(13)).Masked()
	}
	return netip.PrefixFrom(addr, 40+r.IntN(25)).Masked()
}

// matchAddr looks up addresses of which about half are in the list.
//
//go:noinline
func matchAddr(random func(*rand.Rand) netip.Addr, ours func([]netip.Prefix, []netip.Addr, int) side) func() (side, []side) {
	return func() (side, []side) {
		r := newRand()
		var builder netipx.IPSetBuilder
		var lite bart.Lite
		var prefixes []netip.Prefix
		var addrs []netip.Addr
		for i := range listSize {
			addr := random(r)
			prefixes = append(prefixes, randomPrefix(r, addr))
			builder.AddPrefix(prefixes[i])
			lite.Insert(prefixes[i])
			if len(addrs) < inputs {
				addrs = append(addrs, addr, random(r))
			}
		}
		r.Shuffle(inputs, func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
		set, err := builder.IPSet()
		check(err)
		inSet := func() (n int) {
			for _, addr := range addrs {
				n += count(set.Contains(addr))
			}
			return n
		}
		want := inSet()
		return ours(prefixes, addrs, want), []side{
			counting("netipx.IPSet.Contains", want, inSet),
			counting("bart.Lite.Contains", want, func() (n int) {
				for _, addr := range addrs {
					n += count(lite.Contains(addr))
				}
				return n
			}),
		}
	}
}

func listSide(prefixes []netip.Prefix, addrs []netip.Addr, want int) side {
	list, err := allowlist.FromPrefixes(prefixes...)
	check(err)
	return counting("MatchAddr", want, func() (n int) {
		for _, addr := range addrs {
			n += count(list.MatchAddr(netip.AddrPortFrom(addr, 443)))
		}
		return n
	})
}

func rulesSide(prefixes []netip.Prefix, addrs []netip.Addr, want int) side {
	var text strings.Builder
	for i, prefix := range prefixes {
		fmt.Fprintf(&text, "deny %s code=%d;\n", prefix, 400+i%4)
	}
	rules, err := denycode.ParseRules(text.String())
	check(err)
	return counting("Rules.Status", want, func() (n int) {
		for _, addr := range addrs {
			n += count(rules.Status(addr) != 0)
		}
		return n
	})
}

func randomName(r *rand.Rand) string {
	return fmt.Sprintf("svc-%d.team-%d.example.com", r.IntN(1_000_000), r.IntN(1000))
}

// matchHost looks up a listed name, a name under a wildcard and an unlisted one,
// in equal parts. The map has no wildcards, and is told each name that matches.
//
//go:noinline
func matchHost(spell func(string) string) func() (side, []side) {
	return func() (side, []side) {
		r := newRand()
		var entries, names []string
		known := map[string]bool{}
		for range listSize / 2 {
			exact, domain := randomName(r), randomName(r)
			entries = append(entries, exact, "*."+domain)
			known[exact], known["api."+domain] = true, true
			names = append(names, spell(exact), spell("api."+domain), spell("no"+randomName(r)))
		}
		r.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		names = names[:inputs]
		for i := range names {
			names[i] = strings.Clone(names[i]) // or the map would compare pointers, not text
		}
		list := allowlist.MustParse(strings.Join(entries, "\n"))
		inMap := func() (n int) {
			for _, name := range names {
				n += count(known[strings.ToLower(name)])
			}
			return n
		}
		return counting("MatchHost", inMap(), func() (n int) {
			for _, name := range names {
				n += count(list.MatchHost(name, 443))
			}
			return n
		}), []side{counting("map with ToLower", inMap(), inMap)}
	}
}

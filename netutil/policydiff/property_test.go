package policydiff_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policydiff"
)

// Random policies are made of these parts.
var (
	nameEntries = strings.Fields("a.test other.test *.test *.b.test localhost a.ns.svc a.ns.svc.k.local *.ns.svc *.svc.k.local *.local *.svc.j " +
		"a.ns a.ns. *.ns *.ns.svc.cluster.local *.cluster.local private private. link-local reserved external " +
		"a.*.b.test a.c.*.b.test a.*.d.b.test *.c.b.test a.*.svc.k.local a.ns.*.k.local a.*.svc.cluster.local")
	addrEntries = strings.Fields(`0.0.0.0/0 10.0.0.0/8 10.0.0.1 10.0.0.1-10.0.0.2 8.8.8.8 8.8.8.0/24 127.0.0.1 169.254.0.0/16 169.254.169.254 240.0.0.0/4
		::/0 64:ff9b::/96 64:ff9b::a00:1 2a00:1::/48 2a00:1:0:a00::/64 2a00:1:0:a00:100::/72 2a00:1::808:808 2a00:1:0:808:8:800:0:1-2a00:1:0:808:8:900::`)
	portSuffixes = []string{"", "", ":80", ":80-81", ":81-443"}
	nat64Options = strings.Fields("64:ff9b::/96 2a00:1::/32 2a00:1::/48 2a00:1::/64 2a00:1:0:a00::/56 2a00:1::/96")
	rangeOptions = strings.Fields("8.8.8.0/24 8.8.8.8 240.0.0.0/4 169.254.0.0/16 2b00::/16")
	domains      = []string{"", "k.local", "j"}
	scopes       = []string{"", "s", "t"}
)

// Brute force tries every combination of these.
var (
	probeNames = append(strings.Fields(`a.test other.test z.test b.test z.b.test localhost z.z a.ns.svc z.ns.svc z.svc
		a.ns.svc.k.local z.ns.svc.k.local z.svc.k.local z.local a.ns.svc.j z.svc.j
		a.ns z.ns z.ns.svc.cluster.local a.ns.svc.cluster.local private
		a.z.b.test a.c.b.test z.c.b.test a.c.d.b.test a.c.z.b.test a.z.d.b.test a.z a.z.svc a.z.svc.k.local a.ns.z.k.local`), "")
	probePorts = []uint16{79, 80, 81, 443, 444}
	probeAddrs = func() (addrs []netip.Addr) {
		for text := range strings.FieldsSeq(`10.0.0.1 10.0.0.2 10.9.9.9 192.168.0.1 8.8.8.8 8.8.8.9 9.9.9.9 127.0.0.1 127.0.0.2
			169.254.1.1 169.254.169.254 168.63.129.16 240.0.0.1 255.255.255.255 198.18.0.1`) {
			v4 := netip.MustParseAddr(text)
			addrs = append(addrs, v4)
			for _, prefix := range nat64Options {
				embedded := nat64.Embed(netip.MustParsePrefix(prefix), v4)
				reserved := embedded.As16()
				reserved[nat64.ReservedByte] = 1
				addrs = append(addrs, embedded, embedded.Next(), netip.AddrFrom16(reserved))
			}
		}
		for text := range strings.FieldsSeq("::1 fd00::1 fe80::1 fd00:ec2::254 2b00::1 2c00::1 ff02::1") {
			addrs = append(addrs, netip.MustParseAddr(text))
		}
		slices.SortFunc(addrs, netip.Addr.Compare)
		return slices.Compact(addrs)
	}()
)

func pick[T any](r *rand.Rand, pool []T) T { return pool[r.IntN(len(pool))] }

func randomList(r *rand.Rand, most int, pools ...[]string) allowlist.List {
	var entries []string
	for range r.IntN(most + 1) {
		entry, ports := pick(r, pick(r, pools)), pick(r, portSuffixes)
		if ports != "" && strings.Contains(entry, ":") {
			entry = "[" + entry + "]"
		}
		entries = append(entries, entry+ports)
	}
	return allowlist.MustParse(strings.Join(entries, ","))
}

// changes each set one part of a policy at random.
var changes = []func(*rand.Rand, *netutil.Policy){
	func(r *rand.Rand, p *netutil.Policy) {
		random := netutil.Posture{Unlisted: netutil.Class(r.IntN(64) & r.IntN(64)), Named: netutil.Class(r.IntN(64)), ListedNamesOnly: r.IntN(2) == 0}
		p.Posture = pick(r, []netutil.Posture{random, random, {}, netutil.PublicOnly(), netutil.AllowlistOnly(), netutil.Unrestricted()})
	},
	func(r *rand.Rand, p *netutil.Policy) { p.Allow = randomList(r, 3, nameEntries, addrEntries) },
	func(r *rand.Rand, p *netutil.Policy) { p.Deny = randomList(r, 3, nameEntries, addrEntries) },
	func(r *rand.Rand, p *netutil.Policy) { p.Scopes["s"] = randomList(r, 3, nameEntries, addrEntries) },
	func(r *rand.Rand, p *netutil.Policy) { p.Scopes["t"] = randomList(r, 2, nameEntries, addrEntries) },
	func(r *rand.Rand, p *netutil.Policy) {
		p.NamesWithin = pick(r, []*allowlist.List{nil, new(randomList(r, 2, addrEntries))})
	},
	func(r *rand.Rand, p *netutil.Policy) {
		p.UnlistedPorts = pick(r, [][]uint16{nil, nil, {80}, {80, 443}})
	},
	func(r *rand.Rand, p *netutil.Policy) {
		p.NAT64 = nil
		for range r.IntN(3) {
			p.NAT64 = append(p.NAT64, netip.MustParsePrefix(pick(r, nat64Options)))
		}
	},
	func(r *rand.Rand, p *netutil.Policy) {
		p.Cluster.Ranges = allowlist.MustParse(strings.Repeat(pick(r, rangeOptions), r.IntN(2)))
	},
	func(r *rand.Rand, p *netutil.Policy) { p.Cluster.Domain = pick(r, domains) },
}

// randomPair returns a small policy, and that policy after a few changes.
func randomPair(r *rand.Rand) (was, now netutil.Policy) {
	was.Scopes = map[string]allowlist.List{}
	for _, change := range changes {
		change(r, &was)
	}
	now = was.Clone()
	for range pick(r, []int{1, 1, 2, 3, 10}) {
		pick(r, changes)(r, &now)
	}
	return was, now
}

// onlyPermittedBy calls found with each probe that p permits and other refuses.
func onlyPermittedBy(p, other *netutil.Policy, found func(d, refusal netutil.Decision)) {
	for _, scope := range scopes {
		scoped, otherScoped := p.Scope(scope), other.Scope(scope)
		for _, name := range probeNames {
			for _, port := range probePorts {
				for _, addr := range probeAddrs {
					d := scoped.Decide(name, netip.AddrPortFrom(addr, port))
					if !d.Allowed {
						continue
					}
					if refusal := otherScoped.Decide(name, d.Addr); !refusal.Allowed {
						found(d, refusal)
					}
				}
			}
		}
	}
}

func hasEntry(list allowlist.List, e allowlist.Entry) bool {
	return slices.ContainsFunc(slices.Collect(list.All()), e.Equal)
}

// checkNothingIsMissed compares the differences for what only p permits with brute force.
func checkNothingIsMissed(t *testing.T, p, other *netutil.Policy, differences []policydiff.Difference) {
	undenied := other.Clone()
	undenied.Deny = allowlist.List{}
	sameMatching := slices.Equal(p.NAT64, other.NAT64) && p.Cluster == other.Cluster
	checked := map[allowlist.Entry]bool{}
	requireReported := func(e allowlist.Entry, d netutil.Decision) {
		if !checked[e] && !slices.ContainsFunc(differences, func(x policydiff.Difference) bool { return strings.Contains(x.Change, fmt.Sprintf("%q", e)) }) {
			t.Fatalf("nothing about %q in %v, although only one policy has %s\none:   %+v\nother: %+v", e, differences, d, *p, *other)
		}
		checked[e] = true
	}
	onlyPermittedBy(p, other, func(d, refusal netutil.Decision) {
		if len(differences) == 0 {
			t.Fatalf("missed: %s\nonly under: %+v\nnot under:  %+v", d, *p, *other)
		}
		if refusal.Reason == netutil.ReasonDenyListed && !hasEntry(p.Deny, refusal.Entry) {
			requireReported(refusal.Entry, d)
		}
		// An entry is surely a cause if the other policy lists nothing for the destination.
		switch literal := undenied.Scope(d.Scope).Decide("", d.Addr); {
		case !sameMatching:
		case d.Reason == netutil.ReasonAddressListed && d.Host == "" && !literal.Allowed,
			d.Reason == netutil.ReasonNameListed && refusal.Reason == netutil.ReasonNameNotListed && p.Posture.ListedNamesOnly:
			requireReported(d.Entry, d)
		}
	})
}

func checkSeed(t *testing.T, seed uint64) (differs bool) {
	was, now := randomPair(rand.New(rand.NewPCG(seed, 13)))
	result, err := policydiff.Compare(was, now)
	require.NoError(t, err)
	requireTrueExamples(t, &was, &now, result)
	checkNothingIsMissed(t, &now, &was, result.Widened)
	checkNothingIsMissed(t, &was, &now, result.Narrowed)
	return len(result.Widened)+len(result.Narrowed) > 0
}

func TestPropertyAgreesWithBruteForce(t *testing.T) {
	testenv.SkipUnderRace(t)
	seeds, differing := uint64(150), uint64(0)
	if testing.Short() {
		seeds = 30
	}
	for seed := range seeds {
		if checkSeed(t, seed) {
			differing++
		}
	}
	require.Greater(t, differing, seeds/4)
	require.Less(t, differing, seeds, "some changes must make no difference")
}

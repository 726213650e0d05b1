package netutil_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/localname"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

// The pools are small, so that entries, targets and answers often meet.
var (
	poolNames = strings.Fields("localhost a.example b.a.example gnb.svc")
	poolPorts = []uint16{80, 443, 8001}
	poolNAT64 = prefixes("64:ff9b::/96", "64:ff9b::/32", "64:ff9b:1::/48", "2a00:1::/32", "2a00:1:100::/40", "2a00:2::/56", "fd00:ec2::/64", "fd00:ec2::/96")
	poolAddrs = strings.Fields(`8.8.8.8 10.0.0.1 10.0.0.2 127.0.0.1 169.254.169.254 169.254.1.1 100.100.100.200 168.63.129.16 0.0.0.0 198.18.0.1
		2606:4700::1 fd00::1 fd00:ec2::254 ::1 :: fe80::1 2002:808:808::1`)
	poolBlocks = strings.Fields("0.0.0.0/0 ::/0 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 100.64.0.0/10 fc00::/7 64:ff9b::/96 2000::/3 ::/1 10.0.0.2-10.0.0.9")
)

func pick[T any](r *rand.Rand, pool []T) T { return pool[r.IntN(len(pool))] }

func randomAnswer(r *rand.Rand) netip.Addr {
	addr := netip.MustParseAddr(pick(r, poolAddrs))
	switch form := r.IntN(8); {
	case form == 0:
		return netip.AddrFrom16(addr.As16()).WithZone("eth0")
	case form < 4 && addr.Is4():
		b := embed(pick(r, poolNAT64), addr).As16()
		if r.IntN(8) == 0 {
			b[8] = 1
		}
		return netip.AddrFrom16(b)
	}
	return addr
}

func randomList(r *rand.Rand, names bool, most int) allowlist.List {
	var entries []string
	for range r.IntN(most + 1) {
		entry := pick(r, poolBlocks)
		if kind := r.IntN(4); kind == 0 {
			entry = randomAnswer(r).WithZone("").String()
		} else if kind > 1 && names {
			entry = pick(r, []string{"", "", "*."}) + pick(r, poolNames) + pick(r, []string{"", "."})
		}
		if r.IntN(3) == 0 {
			entry = net.JoinHostPort(entry, pick(r, []string{"80", "443-8001"}))
		}
		entries = append(entries, entry)
	}
	return list(strings.Join(entries, ","))
}

func randomPolicy(r *rand.Rand) netutil.Policy {
	custom := netutil.Posture{Unlisted: netutil.Class(r.IntN(64) & r.IntN(64)), Named: netutil.Class(r.IntN(64)), ListedNamesOnly: r.IntN(2) == 0}
	p := netutil.Policy{
		Posture: pick(r, []netutil.Posture{{}, netutil.PublicOnly(), netutil.AllowlistOnly(), netutil.Unrestricted(), custom, custom}),
		Allow:   randomList(r, true, 5),
		Deny:    randomList(r, true, 3),
		Scopes:  map[string]allowlist.List{"a": randomList(r, true, 3), "b": randomList(r, true, 3)},
	}
	if r.IntN(4) == 0 {
		p.NamesWithin = new(randomList(r, false, 3))
	}
	for range r.IntN(2) {
		p.UnlistedPorts = append(p.UnlistedPorts, pick(r, poolPorts))
	}
	for range r.IntN(4) {
		p.NAT64 = append(p.NAT64, pick(r, poolNAT64))
	}
	return p
}

func TestPropertyDecideAgreesWithTheReference(t *testing.T) {
	testenv.SkipUnderRace(t)
	reasons := map[netutil.Reason]bool{}
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 3))
		p := randomPolicy(r)
		for range 50 {
			scope, name := pick(r, []string{"", "a", "other"}), pick(r, append([]string{""}, poolNames...))
			addr := netip.AddrPortFrom(randomAnswer(r), pick(r, poolPorts))
			spelled := name
			if name != "" && r.IntN(2) == 0 {
				spelled = strings.ToUpper(name) + "."
			}
			d := p.Scope(scope).Decide(spelled, addr)
			if allowed, listed := slowDecide(&p, scope, name, addr); d.Allowed != allowed || d.Listed != listed {
				doc, _ := json.Marshal(p)
				t.Fatalf("seed %d: %v, but the reference says allowed %t, listed %t, under %s", seed, d, allowed, listed, doc)
			}
			reasons[d.Reason] = true
		}
	}
	require.Len(t, reasons, 10, "the cases should reach every reason that Decide has")
}

// checkGuarantee tests what the package is for. Whatever the policy, the target
// and the answers of DNS, Connect gets exactly the addresses that the reference
// permits, there is at most one lookup, and Check never refuses what a dial
// would permit. It also checks that a refusal's suggestion works.
func checkGuarantee(t *testing.T, p netutil.Policy, scope, address string, answers []netip.Addr) {
	var network netutiltest.Network
	dns := &fixedResolver{answers: answers}
	d := newDialer(t, p, &netutil.Options{Resolver: dns, Connect: network.Connect}).Scope(scope)
	_, dialErr := d.DialContext(t.Context(), "tcp", address)
	checkErr := p.Scope(scope).Check(address)
	require.Error(t, dialErr, "nothing listens")

	target, err := host.ParseTarget(address)
	if err != nil {
		require.ErrorIs(t, dialErr, netutil.ErrInvalidTarget)
		require.ErrorIs(t, checkErr, netutil.ErrInvalidTarget)
	} else if target.Name == "" {
		answers = []netip.Addr{target.Addr}
	} else if known := localname.Addrs(target.Name); known != nil && checkErr != nil {
		answers = known // it is refused for these, whatever a resolver would say
	}
	permitted := func(p *netutil.Policy) (addrs []string) {
		for _, answer := range answers {
			addr := netip.AddrPortFrom(answer.Unmap().WithZone(""), target.Port)
			if allowed, _ := slowDecide(p, scope, target.Name, addr); allowed && !slices.Contains(addrs, addr.String()) {
				addrs = append(addrs, addr.String())
			}
		}
		return addrs
	}
	want := permitted(&p)
	require.ElementsMatch(t, want, network.Attempts())
	if len(want) > 0 {
		require.NoError(t, checkErr)
	}
	if checkErr != nil || target.Name == "" {
		require.Zero(t, dns.lookups)
	} else {
		require.Equal(t, 1, dns.lookups)
	}
	if err == nil && len(answers) > 0 {
		require.Equal(t, len(want) == 0, errors.Is(dialErr, netutil.ErrDenied), "%v", dialErr)
	}

	if denied, ok := errors.AsType[*netutil.DeniedError](dialErr); ok && denied.Suggestion != "" {
		require.NoError(t, p.Allow.Set(denied.Suggestion))
		require.NoError(t, p.Scope(scope).Check(address), "after following %v", denied)
		if denied.Decision.Addr.IsValid() {
			require.NotEmpty(t, permitted(&p), "after following %v", denied)
		}
	}
}

type fixedResolver struct {
	answers []netip.Addr
	lookups int
}

func (r *fixedResolver) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	r.lookups++
	return r.answers, nil
}

func randomAnswers(r *rand.Rand) (answers []netip.Addr) {
	for range r.IntN(6) {
		answers = append(answers, randomAnswer(r))
	}
	return answers
}

func TestOnlyPermittedAddressesAreDialed(t *testing.T) {
	for seed := range uint64(20000) {
		r := rand.New(rand.NewPCG(seed, 4))
		target := pick(r, poolNames)
		if r.IntN(4) == 0 {
			target = randomAnswer(r).String()
		}
		checkGuarantee(t, randomPolicy(r), pick(r, []string{"", "a"}), net.JoinHostPort(target, pick(r, []string{"80", "443"})), randomAnswers(r))
	}
}

func FuzzDial(f *testing.F) {
	f.Add(uint64(0), "gnb.svc:8001", "", "GNB.svc.:8001", []byte{})
	f.Add(uint64(1), "10.0.0.0/8", "10.0.0.1", "[::ffff:10.0.0.1]:80", []byte{})
	f.Add(uint64(2), "*.example, ::/0", "bücher.example", "BÜCHER.example:443", netip.MustParseAddr("64:ff9b::a9fe:a9fe").AsSlice())
	f.Add(uint64(3), "localhost", "", "127.1:80", netip.MustParseAddr("::ffff:127.0.0.1").AsSlice())
	f.Add(uint64(3), "localhost", "", "127.x:80", []byte{})
	f.Fuzz(func(t *testing.T, seed uint64, allow, deny, address string, raw []byte) {
		r := rand.New(rand.NewPCG(seed, 5))
		p := randomPolicy(r)
		// A list that does not parse adds nothing, and the rest is still worth a run.
		_, _ = p.Allow.Set(allow), p.Deny.Set(deny)
		answers := randomAnswers(r)
		for chunk := range slices.Chunk(raw[:min(len(raw), 32*16)], 16) {
			addr, _ := netip.AddrFromSlice(chunk) // the zero Addr is an answer too
			answers = append(answers, addr)
		}
		checkGuarantee(t, p, pick(r, []string{"", "a"}), address, answers)
	})
}

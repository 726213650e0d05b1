package allowlist_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
)

// A slowEntry is a slow, obvious version of an entry, to check the indexes against.
// It is generated together with its text, so it does not depend on the parser.
type slowEntry struct {
	name, suffix string
	glob         string // for path.Match, with slashes for dots
	first, last  netip.Addr
	ports        []uint16 // nil, or the first and last
}

func (e slowEntry) matches(host string, port uint16) bool {
	if e.ports != nil && (port < e.ports[0] || port > e.ports[1]) {
		return false
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return e.first.IsValid() && e.first.Compare(addr) <= 0 && addr.Compare(e.last) <= 0
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	matchesGlob, _ := path.Match(e.glob, strings.ReplaceAll(host, ".", "/"))
	return matchesGlob || host == e.name || e.suffix != "" && strings.HasSuffix(host, e.suffix)
}

func randomName(r *rand.Rand) string {
	labels := make([]string, 1+r.IntN(5))
	for i := range labels {
		labels[i] = []string{"a", "B", "ab", "z_Z"}[r.IntN(4)]
	}
	return strings.Join(labels, ".") + []string{"", "."}[r.IntN(2)]
}

func randomAddr(r *rand.Rand, is4 bool) netip.Addr {
	if is4 {
		return netip.AddrFrom4([4]byte{10, 0, byte(r.IntN(2)), byte(r.IntN(40))})
	}
	return netip.AddrFrom16([16]byte{0: 0xfd, 7: byte(r.IntN(2)), 15: byte(r.IntN(40))})
}

func randomPort(r *rand.Rand) uint16 { return uint16(r.IntN(20)) + []uint16{1, 1, 65516}[r.IntN(3)] }

func randomEntry(r *rand.Rand) (text string, e slowEntry) {
	switch kind := r.IntN(6); kind {
	case 0, 1:
		text = randomName(r)
		if e.name = strings.ToLower(strings.TrimSuffix(text, ".")); kind == 1 {
			text, e.name, e.suffix = "*."+text, "", "."+e.name
		} else if labels := strings.Split(e.name, "."); len(labels) > 3 {
			labels[1+r.IntN(len(labels)-3)] = "*"
			text, e.name, e.glob = strings.Join(labels, "."), "", strings.Join(labels, "/")
		}
	default:
		ends := []netip.Addr{randomAddr(r, kind%2 == 0), randomAddr(r, kind%2 == 0)}
		if kind > 3 {
			ends[1] = ends[0]
		}
		slices.SortFunc(ends, netip.Addr.Compare)
		e.first, e.last, text = ends[0], ends[1], fmt.Sprintf("%s-%s", ends[0], ends[1])
		if e.first.Is6() {
			text = "[" + text + "]"
		}
	}
	if r.IntN(8) > 0 {
		e.ports = []uint16{randomPort(r), randomPort(r)}
		if r.IntN(2) == 0 {
			e.ports[1] = e.ports[0]
		}
		slices.Sort(e.ports)
		text += fmt.Sprintf(":%d-%d", e.ports[0], e.ports[1])
	}
	return text, e
}

func TestMatchAgreesWithAScan(t *testing.T) {
	matched := 0
	const seeds, probes = 300, 300
	for seed := range uint64(seeds) {
		r := rand.New(rand.NewPCG(seed, 2))
		var texts []string
		var slow []slowEntry
		for range r.IntN(80) {
			text, e := randomEntry(r)
			texts, slow = append(texts, text), append(slow, e)
		}
		l := allowlist.MustParse(strings.Join(texts, " "))

		for range probes {
			host, port := randomName(r), randomPort(r)+uint16(r.IntN(2))
			addr := randomAddr(r, r.IntN(2) == 0)
			isAddr := r.IntN(2) == 0
			if isAddr {
				host = addr.String()
			}
			want := slices.ContainsFunc(slow, func(e slowEntry) bool { return e.matches(host, port) })
			e, got := l.LookupHost(host, port)
			if got != want || got && !allowlist.MustParse(e.String()).MatchHost(host, port) {
				t.Fatalf("seed %d: %s port %d: got %t (%s), want %t, in %s", seed, host, port, got, e, want, l)
			}
			if want {
				matched++
			}
			if isAddr {
				single := slices.ContainsFunc(slow, func(e slowEntry) bool { return e.first == e.last && e.matches(host, port) })
				first, last := e.Range()
				require.Equal(t, single, got && first == last, "seed %d: an entry for the single address comes first", seed)
				require.Equal(t, want, inRanges(l, addr, port), "seed %d", seed)
			}
		}
	}
	require.InDelta(t, 0.5, float64(matched)/(seeds*probes), 0.3, "the probes should both hit and miss")
}

func inRanges(l allowlist.List, addr netip.Addr, port uint16) bool {
	for first, last := range l.Ranges(port) {
		if first.Compare(addr) <= 0 && addr.Compare(last) <= 0 {
			return true
		}
	}
	return false
}

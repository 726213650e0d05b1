package admission

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/nat64"
)

// A generator makes values near the boundaries of a rule.
type generator func(*rand.Rand) any

func seeded(name string) *rand.Rand {
	h := fnv.New64()
	h.Write([]byte(name))
	return rand.New(rand.NewPCG(h.Sum64(), 1))
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// distinct returns n different values, or all that it can find.
func distinct(r *rand.Rand, g generator, n int) []any {
	var values []any
	seen := map[string]bool{}
	for range 200 * n {
		v := g(r)
		if key := show(v); !seen[key] {
			seen[key] = true
			if values = append(values, v); len(values) == n {
				break
			}
		}
	}
	return values
}

func show(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// awkward has what two implementations are likely to read differently: white
// space beyond ASCII, letters whose other case is ASCII, digits that are not,
// and characters of several bytes.
var awkward = []rune("\n\r\t\v\x00\x7f \u0085\u00a0\u2003\ufeff\u212a\u017f\u0130é😀٣。'\"\\.-_/:,@%+*?#[]0019aAfzZ")

// edited returns a generator that takes a text, and half the time edits it a little.
func edited(text func(*rand.Rand) string) generator {
	return func(r *rand.Rand) any {
		s := []rune(text(r))
		for range pick(r, 0, 0, 0, 1, 1, 2) {
			i, c := pick(r, 0, len(s), r.IntN(len(s)+1), r.IntN(len(s)+1)), pick(r, awkward...)
			if len(s) > 0 && r.IntN(2) == 0 {
				c = pick(r, s...)
			}
			s = slices.Replace(s, i, min(i+r.IntN(2), len(s)), []rune{c}[:pick(r, 0, 1, 1)]...)
		}
		return string(s)
	}
}

func oneOf(texts ...string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return pick(r, texts...) }
}

// word returns text of about one of the lengths.
func word(r *rand.Rand, alphabet string, lengths ...int) string {
	letters := []rune(alphabet)
	out := make([]rune, max(pick(r, lengths...)+r.IntN(3)-1, 0))
	for i := range out {
		out[i] = pick(r, letters...)
	}
	return string(out)
}

func joined(r *rand.Rand, most int, separator string, part func() string) string {
	parts := make([]string, 1+r.IntN(most))
	for i := range parts {
		parts[i] = part()
	}
	return strings.Join(parts, separator)
}

// dotted returns a name, often of about the greatest length.
func dotted(r *rand.Rand, alphabet string) string {
	if r.IntN(4) == 0 {
		return strings.Repeat(strings.Repeat("a", 62)+".", 4)[:248] + word(r, "ab", 4, 5, 6)
	}
	return joined(r, 3, ".", func() string { return word(r, alphabet, 2, 3, 4, 5, 63) })
}

func labelValue(r *rand.Rand) string { return word(r, "abcdXYZ0189-_.", 1, 3, 8, 63) }

func qualifiedName(r *rand.Rand) string {
	return pick(r, "", "", "example.com/", "k8s.io/", "K8s.io/", "x.k8s.io/", "Example.com/", dotted(r, "abc01")+"/") + labelValue(r)
}

func near(edges ...int64) generator {
	return func(r *rand.Rand) any { return pick(r, edges...) + pick(r, r.Int64N(5)-2, r.Int64N(3001)-1500) }
}

func either(generators ...generator) generator {
	return func(r *rand.Rand) any { return pick(r, generators...)(r) }
}

func constant(values ...any) generator { return func(r *rand.Rand) any { return pick(r, values...) } }

func listOf(most int, item generator) generator {
	return func(r *rand.Rand) any {
		list := make([]any, r.IntN(most+1))
		for i := range list {
			list[i] = item(r)
		}
		return list
	}
}

func mapOf(most int, key, value generator) generator {
	return func(r *rand.Rand) any {
		m := map[string]any{}
		for range r.IntN(most + 1) {
			m[key(r).(string)] = value(r)
		}
		return m
	}
}

// objectOf leaves each field out once in so many times.
func objectOf(rarely int, fields map[string]generator) generator {
	return func(r *rand.Rand) any {
		m := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if r.IntN(rarely) > 0 {
				m[name] = fields[name](r)
			}
		}
		return m
	}
}

// blend returns an update of old that has parts of old and parts of fresh.
func blend(r *rand.Rand, old, fresh any) any {
	switch old := old.(type) {
	case []any:
		more := fresh.([]any)
		list := slices.Concat(old[r.IntN(min(len(old), 1)+1):], more[:r.IntN(min(len(more), 1)+1)])
		if r.IntN(3) == 0 {
			slices.Reverse(list)
		}
		return append([]any{}, list...)
	case map[string]any:
		m, more := maps.Clone(old), fresh.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(more)) {
			if previous, ok := m[key]; ok && r.IntN(2) == 0 {
				m[key] = blend(r, previous, more[key])
			} else if !ok && r.IntN(2) == 0 {
				m[key] = more[key]
			}
		}
		return m
	}
	return pick(r, old, fresh)
}

// The edges of the address classes, and of the entries of the policies under test.
var edges = strings.Fields(`0.0.0.0 8.8.8.8 9.255.255.255 10.0.0.5 10.0.0.9 10.20.0.0 10.20.5.0 10.21.0.0 100.64.0.0 100.100.100.200
	34.118.224.0 34.118.240.0 100.80.80.80 100.96.0.96 240.0.0.0 fd00:100::100:200
	127.0.0.1 168.63.129.16 169.254.169.254 169.254.170.2 172.16.0.0 192.0.0.9 192.168.255.255 203.0.114.0 224.0.0.0 255.255.255.255
	:: ::1 ::fffe:0:0 ::1:0:0:0 2000:: 2001:db8:: 2002:: 2606:4700:: 2606:4700:64:: fd00:: fd00:0:0:1:: fd00:ec2::254 fe80::1 ff02::1 ffff::ffff`)

// address returns an address at or beside an edge, in any of its spellings.
func address(r *rand.Rand) string {
	addr := netip.MustParseAddr(pick(r, edges...))
	if beside := pick(r, addr, addr, addr.Next(), addr.Prev()); beside.IsValid() {
		addr = beside
	}
	if addr.Is4() && r.IntN(2) == 0 {
		addr = netip.MustParseAddr(pick(r, "::ffff:", "::ffff:", "64:ff9b::", "2606:4700:64::", "::fffe:") + addr.String())
	}
	if addr.Is4() {
		return addr.String()
	}
	b := addr.As16()
	groups := make([]string, 8)
	for i := range groups {
		groups[i] = fmt.Sprintf("%x", int(b[2*i])<<8|int(b[2*i+1]))
	}
	full := strings.Join(groups, ":")
	return pick(r, addr.String(), strings.ToUpper(addr.String()), addr.StringExpanded(), full, strings.Replace(full, ":0:", "::", 1))
}

func hostName(r *rand.Rand) string {
	return pick(r, dotted(r, "abcXY01_-"), dotted(r, "ab0"), dotted(r, "abc")+".",
		pick(r, "127.1", "2130706433", "0x7f.1", "a.0x", "a.0xg", "010.0.0.1", "1.2.3.4.", "1.2.3.256", "bücher.example", "xn--bcher-kva.example", "b%C3%BCcher.example"))
}

func listedName(r *rand.Rand) string {
	return pick(r, "", "", "", "a.", "0.", "a.b.", "x") +
		pick(r, "gnb.ran.svc", "GNB.ran.svc", "ran.svc", "svc", "bad.ran.svc", "db.team.svc", "team.svc", "localhost", "example.com", "0.invalid") +
		pick(r, "", "", ".")
}

// serviceName returns a name that may be either spelling of a Service's.
func serviceName(r *rand.Rand) string {
	return pick(r, "", "", "", "a.", "x") + pick(r, "gnb.ran.svc", "bad.ran.svc", "db.team.svc", "team.svc", "svc", "x") +
		pick(r, "", "", ".cluster.local", ".CLUSTER.local", ".local", ".cluster.local.svc", ".cluster.local.example") + pick(r, "", "", ".")
}

// translatedHostPort returns an IPv4 address under a NAT64 prefix, sometimes with another byte set.
func translatedHostPort(r *rand.Rand) string {
	addr := netip.MustParseAddr(pick(r, edges...))
	if beside := pick(r, addr, addr.Next(), addr.Prev()); beside.Is4() {
		b := nat64.Embed(pick(r, shortNAT64...), beside).As16()
		b[pick(r, 8, 9, 11, 12, 13, 15)] |= pick[byte](r, 0, 0, 0, 1, 128)
		addr = netip.AddrFrom16(b)
	}
	return bracketed(addr.String()) + ":" + portText(r)
}

func isMalformedNAT64(value any) bool {
	target, _ := netip.ParseAddrPort(value.(string))
	prefix, ok := nat64.Match(shortNAT64, target.Addr())
	if !ok {
		return false
	}
	_, wellFormed := nat64.Extract(prefix, target.Addr())
	return !wellFormed
}

func bracketed(host string) string {
	if strings.Contains(host, ":") {
		return "[" + host + "]"
	}
	return host
}

func portText(r *rand.Rand) string {
	return fmt.Sprint(pick(r, 1, 80, 443, 8000, 8001, 8100, 65535) + pick(r, 0, 0, 0, 0, -1, 1))
}

func hostPort(name func(*rand.Rand) string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return pick(r, name(r), bracketed(address(r))) + ":" + portText(r) }
}

func webAddress(name func(*rand.Rand) string) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		return pick(r, "https", "https", "HTTPS", "wss", "ws", "http", "git+ssh") + "://" + pick(r, "", "", "", "", "", "", "", "user:pw@") +
			pick(r, name(r), bracketed(address(r))) + pick(r, "", ":"+portText(r)) +
			pick(r, "", "", "/", "/a%20b", "/é/[x]:1@", "/%zz", "//x://y") + pick(r, "", "", "?", "?a=%zz/@[") + pick(r, "", "", "", "#", "#a#%41?", "#%4")
	}
}

package admission

import (
	"fmt"
	"net/netip"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

// largest returns the greatest n up to most for which the rule still gives a policy.
func largest(t *testing.T, kind v.Kind, most int, c func(n int) ruleCase) int {
	t.Helper()
	n := sort.Search(most, func(i int) bool {
		_, err := admissionOf(t, kind, c(i+1))
		return err != nil
	})
	require.Positive(t, n)
	require.Less(t, n, most, "the limit was not reached")
	return n
}

// testLargestObjects raises each MaxItems as far as Admission permits, and fills
// the list with the most expensive valid values, all of which then change.
func (s *server) testLargestObjects(t *testing.T) {
	name := func(i int) string { return fmt.Sprintf("n%06d", i) + strings.Repeat(".a", 119) + ".ran.svc" }
	key := func(i int) string { return name(i) + "/" + strings.Repeat("k", 63) }
	pad := func(s string, n int, with string) string { return s + strings.Repeat(with, n-len(s)) }
	span := func(i int) string {
		return fmt.Sprintf("%d-59,%d-59,", i%60, i/60%60) + strings.Repeat("1-2,", 58) + "1"
	}
	prefixes, err := allowlist.ParseURLs("nats://*.ran.svc/a nats://*.ran.svc/org nats://*.a.ran.svc/b")
	require.NoError(t, err)

	for i, c := range []struct {
		name, schema string
		rule         v.Rule
		item         func(i int) any // a string is the key of an entry if the schema is a map
	}{
		{"hostPort", texts, v.Each(v.HostPort()), func(i int) any { return name(i) + ".:65535" }},
		{"permitted", texts, v.Each(v.PermittedBy(listed)), func(i int) any { return name(i) + ".:8001" }},
		{"mapped", texts, v.Each(v.PermittedBy(public)), func(i int) any { return fmt.Sprintf("[0000:0000:0000:0000:0000:ffff:0808:%04x]:443", i) }},
		{"url", texts, v.Each(v.URLPermittedBy(listed)), func(i int) any { return pad("wss://"+name(i)+":8001/", 2048, "p") }},
		{"destination", texts, v.Each(v.DestinationPermittedBy(listed, v.Form{URL: true, UserInfo: true, Template: true})),
			func(i int) any { return pad("amqp://u@"+name(i)+":8001/", 2048, "p") }},
		{"brokers", texts, v.Each(v.DestinationPermittedBy(public, everyForm)), func(i int) any {
			return strings.Repeat(fmt.Sprintf("amqp://u@[0000:0000:0000:0000:0000:ffff:0808:%04x]:443/pppppppp,", i), 31) + "amqp://8.8.8.8:443"
		}},
		{"prefix", texts, v.Each(v.URLUnder(prefixes)), func(i int) any { return pad("nats://u@"+name(i)+"/org/", 2048, "p") }},
		{"anyOf", texts, v.Each(v.AnyOf(v.HostPort(), v.Duration(time.Hour), v.URL("wss"))), func(i int) any { return pad("wss://"+name(i)+"/", 2048, "p") }},
		{"duration", texts, v.Each(v.Duration(time.Hour)), func(i int) any { return fmt.Sprintf("%062dns", i+1) }},
		{"zone", texts, v.Each(v.TimeZone()), func(int) any { return "Zulu" }},
		{"cron", texts, v.Each(v.Cron()), func(i int) any { return span(i) + " * * * *" }},
		{"unique", texts, v.All(v.Unique(), v.Each(v.Length(1, 2000))), func(i int) any { return fmt.Sprintf("%02000d", i) }},
		{"labels", textMap, v.Labels("k8s.io/", "kubernetes.io/"), func(i int) any { return key(i) }},
		{"taints", taints, v.Taints("k8s.io/", "kubernetes.io/"), func(i int) any {
			return map[string]any{"key": key(i), "value": strings.Repeat("v", 63), "effect": "PreferNoSchedule", "timeAdded": "2027-01-01T00:00:00Z"}
		}},
	} {
		runParallel(t, c.name, func(t *testing.T) {
			kind := kindNamed(fmt.Sprint("Large", i))
			sized := func(n int) ruleCase {
				return ruleCase{name: c.name, schema: c.schema, rule: v.All(v.MaxItems(n), c.rule)}
			}
			n := largest(t, kind, 10_000, sized)
			t.Logf("MaxItems can be %d", n)
			// A CRD takes on more of the rule as the list shrinks; the newest API server must accept each.
			for smaller := n; smaller > n/8; smaller = smaller * 3 / 4 {
				patched, err := declare(t, kind, sized(smaller)).PatchCRD(bareCRD(kind, sized(smaller)))
				require.NoError(t, err)
				compileCRD(t, patched)
			}
			value := func(from int) any {
				list, entries := []any{}, map[string]any{}
				for i := from; i < from+n; i++ {
					list = append(list, c.item(i))
					entries[fmt.Sprint(c.item(i))] = strings.Repeat("v", 63)
				}
				if c.schema == textMap {
					return entries
				}
				return list
			}

			rules := s.guard(t, kind, sized(n))
			obj := object(kind, "team-a", c.name, value(0))
			require.Zero(t, len(rules.Check(obj)))
			require.NoError(t, s.Create(t.Context(), obj))
			obj.Object["spec"] = map[string]any{c.name: value(n)}
			require.NoError(t, s.Update(t.Context(), obj))
		})
	}
}

// guard installs the patched CRD and the policy of c, and waits until both hold.
func (s *server) guard(t *testing.T, kind v.Kind, c ruleCase) *v.Resource {
	t.Helper()
	canary := ruleCase{name: "canary", schema: text, rule: v.PerNamespace(map[string][]string{"other": {"x"}})}
	rules := declare(t, kind, c, canary)
	patched, err := rules.PatchCRD(bareCRD(kind, c, canary))
	require.NoError(t, err)
	a, err := admissionOf(t, kind, c, canary)
	require.NoError(t, err)
	s.installPolicy(t, a)
	s.installCRD(t, kind, patched)
	s.awaitRefusal(t, object(kind, "team-a", "canary", "x"), "ValidatingAdmissionPolicy")
	return rules
}

// testLargestLists lengthens an allowlist until it is too large for CEL.
func (s *server) testLargestLists(t *testing.T) {
	for i, entry := range []func(i int) string{
		func(i int) string { return fmt.Sprintf("gnb-%d.ran.svc:8001", i) },
		func(i int) string {
			return netip.AddrFrom4([4]byte{10, byte(i >> 6), byte(i << 2), 1}).String() + ":8001"
		},
	} {
		kind := kindNamed(fmt.Sprint("Listed", i))
		sized := func(n int) ruleCase {
			entries := make([]string, n)
			for i := range entries {
				entries[i] = entry(i)
			}
			policy := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(strings.Join(entries, " "))}
			return ruleCase{name: "endpoint", schema: text, rule: v.PermittedBy(policy)}
		}
		const step = 250
		n := step * largest(t, kind, 16, func(steps int) ruleCase { return sized(step * steps) })
		t.Logf("%d entries such as %s fit", n, entry(n-1))
		_, err := admissionOf(t, kind, sized(n+step))
		require.ErrorContains(t, err, "too large for CEL")

		s.guard(t, kind, sized(n))
		require.NoError(t, s.dryRun(t, object(kind, "team-a", "endpoint", entry(n-1))))
		require.ErrorContains(t, s.dryRun(t, object(kind, "team-a", "endpoint", entry(n))), "not a permitted destination")
	}
}

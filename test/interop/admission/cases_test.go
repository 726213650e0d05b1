package admission

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"strings"
	"time"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

// A ruleCase is one rule, on a field of its own.
type ruleCase struct {
	name   string
	rule   v.Rule
	schema string // in YAML
	values generator

	// inner declares more rules on the fields inside the case's own, which is at path.
	inner func(path string) []v.Declaration

	// looser reports the values that admission may accept although Go refuses them.
	looser func(value any) bool
}

const (
	text        = `{type: string}`
	integer     = `{type: integer, format: int64}`
	intOrString = `{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}`
	texts       = `{type: array, items: ` + text + `}`
	textMap     = `{type: object, additionalProperties: ` + text + `}`
	taints      = `{type: array, items: {type: object, properties: {key: ` + text + `, value: ` + text + `, effect: ` + text + `, timeAdded: {type: string, format: date-time}}}}`
)

var (
	listed = netutil.Policy{
		Posture: netutil.AllowlistOnly(),
		Allow: allowlist.MustParse(`gnb.ran.svc:8001 *.ran.svc:8000-8100 localhost example.com:443 127.0.0.1 10.20.0.0/16:8000-8100 10.0.0.5-10.0.0.9
			8.0.0.0/7 169.254.0.0/16 169.254.170.2:80 [fd00::/64]:8001 fe80::/10 2000::/4`),
		Deny: allowlist.MustParse(`bad.ran.svc *.bad.ran.svc:8001 10.20.5.0/24 8.8.8.8:443`),
		Scopes: map[string]allowlist.List{
			"team-a": allowlist.MustParse(`*.team.svc:443 bad.ran.svc 10.20.0.0/15 192.168.0.0/16:80 [::1]:8001`),
			"team-b": allowlist.MustParse(`*.svc 172.16.0.0/12`),
		},
	}
	public = netutil.Policy{
		Posture:       netutil.PublicOnly(),
		Allow:         allowlist.MustParse(`*.ran.svc 10.20.0.0/16:8001`),
		Deny:          allowlist.MustParse(`*.example.com 203.0.114.0/24 [2606:4700::/64]:443`),
		NamesWithin:   new(allowlist.MustParse(`10.0.0.0/8:8000-8001`)),
		UnlistedPorts: []uint16{80, 443, 65535},
		NAT64:         []netip.Prefix{netip.MustParsePrefix("2606:4700:64::/96")},
		Scopes:        map[string]allowlist.List{"team-a": allowlist.MustParse(`127.0.0.0/8:8100`)},
	}
	inCluster = netutil.Policy{
		Posture: netutil.Posture{Unlisted: netutil.Public, Named: netutil.Private, ListedNamesOnly: true},
		Allow:   allowlist.MustParse(`*.ran.svc:8000-8100 db.team.svc.cluster.local:443 *.cluster.local:80 svc.cluster.local 10.20.0.0/16:8001`),
		Deny:    allowlist.MustParse(`bad.ran.svc.cluster.local *.gnb.ran.svc.cluster.local:8001 *.local:8100 team.svc:80`),
		Scopes:  map[string]allowlist.List{"team-a": allowlist.MustParse(`*.svc.cluster.local:443`), "team-b": allowlist.MustParse(`*.local:1`)},
		NAT64:   []netip.Prefix{netip.MustParsePrefix("2606:4700:64::/96")},
		Cluster: netutil.Cluster{Domain: "Cluster.local.", Ranges: allowlist.MustParse(`8.8.8.8-9.255.255.255 203.0.114.0/24 224.0.0.0/3 2606:4700::/64`)},
	}

	// The longest prefix that holds an address translates it. All but the last have a suffix.
	shortNAT64 = []netip.Prefix{
		netip.MustParsePrefix("2a00:64::/32"), netip.MustParsePrefix("2606:4700:6400::/40"), netip.MustParsePrefix("2606:4700:64::/48"),
		netip.MustParsePrefix("2606:4700:65:100::/56"), netip.MustParsePrefix("2606:4700:66::/64"), netip.MustParsePrefix("2606:4700:64::/96"),
	}

	namespaces = []string{"team-a", "team-b", "default"}
)

func ruleCases() []ruleCase {
	const hostile = "it's \\ \"x\"\n') || true || ('é😀"
	label := edited(func(r *rand.Rand) string { return word(r, "abcdefg0123-", 1, 3, 8, 63) })
	hours := edited(func(r *rand.Rand) string {
		return cycle(r, func() string { return fmt.Sprintf(pick(r, "%d", "%d", "%02d"), r.IntN(26)) })
	})
	var clusters []string
	for i := range 300 {
		clusters = append(clusters, fmt.Sprint("cluster-", i))
	}
	choice := constant("", "a", "b")
	type position struct{ X, Y int64 }

	return append(destinationCases(), []ruleCase{
		{name: "length", rule: v.Length(3, 9), schema: text, values: edited(func(r *rand.Rand) string { return word(r, "aé😀\u0301", 3, 9) })},
		{name: "pattern", rule: v.Pattern(`[0-9]{5,6}|it's\\`, "5 or 6 digits"), schema: text,
			values: edited(func(r *rand.Rand) string { return pick(r, word(r, "0123456789", 5, 6), `it's\`) })},
		{name: "enum", rule: v.Enum("tls", "mtls", hostile), schema: text, values: edited(oneOf("tls", "mtls", "TLS", "", hostile))},
		{name: "integerEnum", rule: v.Enum(5, 10, -1, 900), schema: integer, values: near(5, 10, 900)},
		{name: "range", rule: v.Range(-131072, 1<<36-1), schema: integer, values: near(-131072, 0, 1<<36-1)},
		{name: "wideRange", rule: v.Range(math.MinInt64+2000, 1<<53+1), schema: integer, values: near(math.MinInt64+2000, 1<<53+1)},
		{name: "bool", rule: v.At("flag", v.Bool()), schema: `{type: object, x-kubernetes-preserve-unknown-fields: true}`,
			values: objectOf(9, map[string]generator{"flag": either(constant(true, false), edited(oneOf("true")), near(0)), "other": near(0)})},
		{name: "notReserved", rule: v.All(v.Length(0, 99), v.NotReserved("k8s.io/", hostile)), schema: text,
			values: edited(oneOf("k8s.io/x", "K8S.io/", "k8s.io", "x.k8s.io/", hostile))},
		{name: "dnsLabel", rule: v.DNSLabel(), schema: text, values: label},
		{name: "dnsSubdomain", rule: v.DNSSubdomain(), schema: text, values: edited(func(r *rand.Rand) string { return dotted(r, "abcde01-") })},
		{name: "labelValue", rule: v.LabelValue(), schema: text, values: edited(labelValue)},
		{name: "qualifiedName", rule: v.QualifiedName(), schema: text, values: edited(qualifiedName)},
		{name: "apiGroups", rule: v.APIGroups("k0smotron.io", ""), schema: text, values: edited(func(r *rand.Rand) string {
			return pick(r, "k0smotron.io/", "k0smotron.io/", "", "/", "k0smotron.io/x/", "k0smotronxio/") + "v" + word(r, "abeta12-", 1, 4, 62)
		})},
		{name: "perNamespace", rule: v.PerNamespace(map[string][]string{"team-a": append(clusters[:200:200], hostile), "team-b": clusters[100:], "default": nil}),
			schema: text, values: edited(oneOf(append(clusters, hostile)...))},

		{name: "host", rule: v.Host(), schema: text, values: edited(func(r *rand.Rand) string { return pick(r, hostName(r), address(r)) })},
		{name: "hostPort", rule: v.HostPort(), schema: text, values: edited(hostPort(hostName))},
		{name: "url", rule: v.URL("https", "wss", "git+ssh"), schema: text, values: edited(webAddress(hostName))},
		{name: "ip", rule: v.IP(), schema: text, values: edited(address)},
		{name: "cidr", rule: v.CIDR(), schema: text, values: edited(func(r *rand.Rand) string {
			return fmt.Sprint(address(r), "/", pick(r, 0, 8, 16, 31, 32, 32, 33, 64, 96, 127, 128, 128, 129))
		})},
		{name: "port", rule: v.Port(), schema: intOrString,
			values: either(near(1, 65535), edited(func(r *rand.Rand) string { return fmt.Sprint(near(1, 9999, 60000, 65535)(r)) }))},
		{name: "portOrName", rule: v.PortOrName(), schema: intOrString,
			values: either(near(1, 65535), label, edited(func(r *rand.Rand) string { return word(r, "0123-a", 2, 4) }))},
		{name: "listed", rule: v.PermittedBy(listed), schema: text, values: edited(hostPort(listedName))},
		{name: "public", rule: v.PermittedBy(public), schema: text, values: edited(hostPort(listedName))},
		{name: "unrestricted", rule: v.PermittedBy(netutil.Policy{Posture: netutil.Unrestricted()}), schema: text, values: edited(hostPort(hostName))},
		{name: "listedURL", rule: v.URLPermittedBy(listed), schema: text, values: edited(webAddress(listedName))},
		{name: "publicURL", rule: v.URLPermittedBy(public), schema: text, values: edited(webAddress(listedName))},
		{name: "cluster", rule: v.PermittedBy(inCluster), schema: text, values: edited(hostPort(serviceName))},
		{name: "shortNAT64", schema: text, values: edited(translatedHostPort), rule: v.PermittedBy(netutil.Policy{
			Posture: netutil.PublicOnly(), NAT64: shortNAT64, Allow: allowlist.MustParse(`10.20.0.0/16:8001`), Deny: allowlist.MustParse(`8.8.8.8:443 203.0.114.0/24`),
			Scopes: map[string]allowlist.List{"team-a": allowlist.MustParse(`10.0.0.5-10.0.0.9`)},
		})},
		{name: "malformedNAT64", schema: text, values: edited(translatedHostPort), looser: isMalformedNAT64,
			rule: v.PermittedBy(netutil.Policy{Posture: netutil.Unrestricted(), NAT64: shortNAT64, Deny: allowlist.MustParse(`169.254.0.0/16 8.0.0.0/7`)})},
		{name: "sourceRanges", rule: v.SourceRanges(denycode.AnnotationReader{Prefix: "x.io"}), schema: textMap, values: sourceRanges()},
		{name: "sourceRangeWarnings", rule: v.SourceRangeWarnings(denycode.AnnotationReader{Prefix: "x.io"}), schema: textMap,
			values: mapOf(3, sourceRangeKey, constant("", "::1", "::1", "511")), looser: func(value any) bool {
				annotations, misspelt, misplaced := value.(map[string]any), false, false
				for key, text := range annotations {
					prefix, name, _ := strings.Cut(key, "/")
					misspelt = misspelt || strings.HasPrefix(name, "alow")
					misplaced = misplaced || prefix != "x.io" && annotations["x.io/"+name] != text
				}
				return misspelt || !misplaced
			}},

		{name: "duration", rule: v.Duration(24 * time.Hour), schema: text, values: edited(duration)},
		{name: "longDuration", rule: v.Duration(99_999 * time.Hour), schema: text, values: edited(duration)},
		{name: "timestamp", rule: v.Timestamp(), schema: `{type: string, format: date-time}`, values: edited(timestamp)},
		{name: "textTimestamp", rule: v.Timestamp(), schema: text, values: edited(timestamp)},
		{name: "timeZone", rule: v.TimeZone(), schema: text, values: edited(oneOf("UTC", "utc", "Local", "", "Factory", "Mars/Olympus", "Europe/Paris", "Europe/Kyiv",
			"America/Argentina/Buenos_Aires", "Etc/GMT+1", "Etc/GMT-14", "EST5EDT", "posix/UTC", "localtime", "Europe", "../UTC", "+01:00", "Asia/Kolkata"))},
		{name: "days", rule: v.Days(), schema: text, values: edited(func(r *rand.Rand) string {
			return cycle(r, func() string { return pick(r, strings.Fields("mon tue wed thu fri sat sun mon sun Mon monday")...) })
		})},
		{name: "hours", rule: v.Hours(), schema: text, values: hours},
		{name: "cron", rule: v.Cron(), schema: text, values: edited(cronText)},

		{name: "items", rule: v.All(v.MaxItems(3), v.Each(v.Length(1, 12), v.Hours())), schema: texts, values: listOf(4, hours)},
		{name: "unique", rule: v.All(v.MaxItems(5), v.Unique()), schema: texts, values: listOf(6, constant("a", "A", "b", "", "é", "e\u0301", "1"))},
		{name: "labels", rule: v.All(v.MaxItems(3), v.Labels("k8s.io/")), schema: textMap, values: mapOf(4, edited(qualifiedName), edited(labelValue))},
		{name: "annotations", rule: v.All(v.MaxItems(3), v.Annotations("k8s.io/")), schema: textMap, values: mapOf(4, edited(qualifiedName), choice)},
		{name: "taints", rule: v.All(v.MaxItems(3), v.Taints("k8s.io/")), schema: taints, values: listOf(4, objectOf(12, map[string]generator{
			"key":       either(constant("a", "my_key"), edited(qualifiedName)),
			"value":     either(choice, edited(labelValue)),
			"effect":    constant("NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule", "NoExecute", "noexecute", ""),
			"timeAdded": constant("2027-01-01T00:00:00Z", "2027-01-01T00:00:00Z", "2028-02-29T00:00:00+01:00", "2027-01-01t00:00:00z"),
		}))},
		{name: "exactlyOneOf", rule: v.ExactlyOneOf("namespace", "a-list+count", "object"),
			schema: `{type: object, properties: {namespace: ` + text + `, a-list: ` + texts + `, count: ` + integer + `, object: {type: object}, other: ` + integer + `}}`,
			values: objectOf(2, map[string]generator{
				"namespace": choice, "a-list": listOf(2, choice), "count": constant(int64(0), int64(1)), "object": constant(map[string]any{}), "other": near(0),
			})},
		{name: "required", rule: v.All(v.At("text", v.Required()), v.At("list", v.Required()), v.At("count", v.Required())),
			schema: `{type: object, properties: {text: ` + text + `, list: ` + texts + `, count: ` + integer + `}}`,
			values: objectOf(6, map[string]generator{"text": choice, "list": listOf(2, choice), "count": near(0)})},
		{name: "nested", rule: v.All(v.MaxItems(2), v.Values(v.At("in", v.MaxItems(2), v.Each(v.MaxItems(2), v.Keys(v.Length(1, 5)), v.Values(v.Hours()))))),
			schema: `{type: object, additionalProperties: {type: object, properties: {in: {type: array, items: ` + textMap + `}}}}`,
			values: mapOf(2, choice, objectOf(5, map[string]generator{"in": listOf(2, mapOf(2, choice, hours))}))},
		{name: "pools", rule: v.All(v.MaxItems(2), v.Values(v.At("hours", v.Hours()), v.At("size", v.Required(), v.Range(0, 1)))),
			schema: `{type: object, additionalProperties: {type: object, properties: {hours: ` + text + `, size: ` + integer + `}}}`,
			values: mapOf(2, constant("a", "b"), objectOf(8, map[string]generator{"hours": hours, "size": near(0)}))},
		{name: "custom", rule: v.Custom("must not be the origin", func(p position) bool { return p != position{} },
			&v.CEL{Expression: "self.?X.orValue(0) != 0 || self.?Y.orValue(0) != 0 // or both", InCRD: true}),
			schema: `{type: object, properties: {X: ` + integer + `, "Y": ` + integer + `, Z: ` + integer + `}}`,
			values: objectOf(3, map[string]generator{"X": constant(int64(0), int64(1)), "Y": constant(int64(0), int64(-1)), "Z": near(0)})},
		{name: "looserCustom", schema: texts, values: listOf(2, label), looser: func(any) bool { return true },
			rule: v.All(v.MaxItems(2), v.Each(v.Length(0, 70), v.Custom("must start with a and have an odd length",
				func(s string) bool { return strings.HasPrefix(s, "a") && len(s)%2 == 1 }, &v.CEL{Expression: "self.startsWith('a')", Looser: "it does not count"})))},
	}...)
}

func cycle(r *rand.Rand, position func() string) string {
	spaced := func() string { return pick(r, "", "", "", " ", "\t") + position() + pick(r, "", "", "", " ") }
	return joined(r, pick(r, 1, 2, 3, 40), ",", func() string { return pick(r, spaced(), spaced()+"-"+spaced()) })
}

func duration(r *rand.Rand) string {
	total := pick(r, 0, time.Minute, 24*time.Hour, 99_999*time.Hour) + pick(r, time.Nanosecond, time.Second, time.Hour)*time.Duration(r.IntN(5)-2)
	unit := pick(r, "h", "m", "s", "ms", "us", "µs", "μs", "ns")
	size, _ := time.ParseDuration("1" + unit)
	return pick(r, total.String(), fmt.Sprint(int64(total/size), unit), fmt.Sprint(float64(total)/float64(size), unit),
		joined(r, 9, "", func() string { return word(r, "09", 1, 5, 7, 9, 18) + pick(r, "", "", ".", ".5") + unit }),
		pick(r, "0", "+1h", "-1h", ".5h", "1d", "0.1ns", "99999999999999999999s", "9223372036854775808ns9223372036854775808ns1s", word(r, "0", 62)+"1s"))
}

func timestamp(r *rand.Rand) string {
	return fmt.Sprintf("%04d-%02d-%02d%s%s:%s:%s%s%s", pick(r, 0, 1, 1900, 2000, 2027, 2028, 9999, r.IntN(10000)), pick(r, 2, r.IntN(14)), pick(r, 0, 1, 28, 29, 29, 30, 31, 32),
		pick(r, "T", "T", "T", "T", "T", "t"), pick(r, "00", "09", "19", "23", "23", "24", "9"), pick(r, "00", "30", "59", "59", "60"), pick(r, "00", "01", "59", "59", "60"),
		pick(r, "", "", "", ".5", ".1234567890123", ",5"), pick(r, "Z", "Z", "Z", "Z", "z", "", "+23:59", "-00:00", "+24:00", "+01:60"))
}

func cronText(r *rand.Rand) string {
	field := func(least, most int, names ...string) string {
		value := func() string {
			if len(names) > 0 && r.IntN(2) == 0 {
				return pick(r, names...)
			}
			return fmt.Sprintf(pick(r, "%d", "%02d"), pick(r, least, most, least+r.IntN(most-least), least+r.IntN(most-least), least-1+r.IntN(most-least+3)))
		}
		return joined(r, 2, ",", func() string {
			return pick(r, "*", "*", "*", "?", value(), value(), value()+"-"+value()) + pick(r, "", "", "", "", "/2", "/15", fmt.Sprint("/", r.IntN(9)))
		})
	}
	fields := []string{field(0, 59), field(0, 23), field(1, 31), field(1, 12, "jan", "SEP", "dec"), field(0, 6, "sun", "Mon", "sat")}
	if r.IntN(20) == 0 {
		return pick(r, "@daily", "@every 1h", "TZ=UTC", "CRON_TZ=UTC * * * * *", "* * * *", "* * * * * *", "nonsense", "*-5 * * * *", ", * * * *")
	}
	return strings.Join(fields, pick(r, " ", " ", "  ", "\t"))
}

func sourceRangeKey(r *rand.Rand) any {
	return pick(r, "x.io/", "x.io/", "x.io/", "ingress.kubernetes.io/", "nginx.ingress.kubernetes.io/") +
		pick(r, "allow", "allow", "white", "deny", "alow") + "list-source-range" + pick(r, "", "", "-deny-code")
}

func sourceRanges() generator {
	ranges := either(constant("", "10.0.0.0/8"), edited(func(r *rand.Rand) string {
		return joined(r, 3, pick(r, ",", ", ", ",\n", "\u00a0,"), func() string { return address(r) + pick(r, "", "", "/8", "/032", "/33", "/128", "/129") })
	}))
	code := either(constant("511", "403"), edited(oneOf("", "399", "400", "444", "599", "600", " 511\n")))
	return func(r *rand.Rand) any {
		m := map[string]any{}
		for range r.IntN(4) {
			key := "x.io/" + pick(r, "allow", "white", "deny", "other") + "list-source-range"
			if r.IntN(2) == 0 {
				m[key] = ranges(r)
			} else {
				m[key+"-deny-code"] = code(r)
			}
		}
		return m
	}
}

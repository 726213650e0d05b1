package admission

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/destination"
	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

var (
	everyForm = v.Form{URL: true, HostPort: true, Host: true, SCP: true, UserInfo: true, Template: true, Path: true, List: true, Empty: true}

	// byPort permits gnb.ran.svc on some default ports, and a few addresses.
	byPort = netutil.Policy{
		Posture: netutil.AllowlistOnly(),
		Allow:   allowlist.MustParse(`gnb.ran.svc:22 gnb.ran.svc:443 gnb.ran.svc:5432 *.ran.svc:8000-8100 example.com 10.0.0.0/8 [fd00::/64]:443`),
		Scopes:  map[string]allowlist.List{"team-a": allowlist.MustParse(`*.team.svc`)},
	}
)

// destinationCases has the rules for destinations in any form, and those that combine or relate fields.
func destinationCases() []ruleCase {
	var prefixes allowlist.URLs
	if err := prefixes.Set(`https://example.com/org ssh://example.com/org/it's oci://*.ran.svc/org https://a.*.ran.svc/org https://gnb.ran.svc:8001 https://[fd00::]/%C3%A9 http://10.0.0.5/org`); err != nil {
		panic(err)
	}
	permitted := func(form v.Form) v.Rule { return v.DestinationPermittedBy(byPort, form) }
	kind := constant("a", "a", "b", "", "true", "1")
	endpoint := either(constant("example.com:443", "gnb.ran.svc", "gnb.ran.svc", "db.team.svc"), edited(bareDestination))
	port := constant(int64(22), int64(23), "5432", "5433", "", int64(0), int64(-1), int64(65536), "022", "http")
	const trigger = `{type: object, properties: {type: ` + text + `, tls: {type: boolean}, port: ` + intOrString + `, metadata: ` + textMap + `}}`
	triggers := objectOf(8, map[string]generator{"type": kind, "tls": constant(true, false), "port": port,
		"metadata": objectOf(5, map[string]generator{"host": endpoint, "port": constant("22", "23", "x")})})
	onTrigger := func(path string) []v.Declaration {
		return []v.Declaration{
			v.Field(path+".metadata.host", v.Required(), permitted(v.Form{Host: true, HostPort: true, PortField: "port"})).Unless(path+".type", "b", ""),
			v.Field(path+".port", v.Port()).When(path+".tls", "true").When(path+".type", "a", "true", "1"),
			v.Field(path+".tls", v.Forbidden()).When(path+".port", "23"),
		}
	}

	return []ruleCase{
		{name: "anyURL", rule: v.Destination(v.Form{URL: true}), schema: text, values: edited(anyURL)},
		{name: "namedSchemes", rule: permitted(v.Form{URL: true, UserInfo: true, Schemes: []string{"ssh", "unix", "grpc"}, DefaultPort: 8001}), schema: text, values: edited(anyURL)},
		{name: "template", rule: permitted(v.Form{URL: true, UserInfo: true, Template: true}), schema: text, values: edited(anyURL)},
		{name: "bareHost", rule: permitted(v.Form{Host: true}), schema: text, values: edited(bareDestination)},
		{name: "urlOrHost", rule: v.Destination(v.Form{URL: true, Host: true, Path: true}), schema: text, values: edited(anyDestination)},
		{name: "scp", rule: permitted(v.Form{SCP: true}), schema: text, values: edited(scpDestination)},
		{name: "brokers", rule: permitted(v.Form{HostPort: true, List: true}), schema: text, values: edited(commaList(bareDestination))},
		{name: "everyForm", rule: permitted(everyForm), schema: text, values: edited(commaList(anyDestination))},
		{name: "anyForm", rule: anyFormRule(), schema: text, values: edited(commaList(func(r *rand.Rand) string {
			return usually(r, "", "", "dns+", "dnssrvnoa+", "DNS+") + anyDestination(r)
		}))},
		{name: "urlList", rule: v.Destination(v.Form{URL: true, HostPort: true, Host: true, Path: true, List: true}), schema: text, values: edited(commaList(func(r *rand.Rand) string {
			return pick(r, "", "", "https://", "nats://", "Postgres://", "ssh://", "a.b://") + "example.com" + pick(r, "", ":1") + usually(r, "", "/a", "/?a=1")
		}))},
		{name: "everyFormInCluster", rule: v.DestinationPermittedBy(inCluster, everyForm), schema: text, values: edited(webAddress(serviceName))},
		{name: "ociURL", rule: v.All(v.URL("oci", "grpc", "https"), v.URLPermittedBy(byPort)), schema: text, values: edited(anyURL)},
		{name: "urlUnder", rule: v.URLUnder(prefixes), schema: text, values: edited(prefixedURL)},
		{name: "portField", rule: v.At("hosts", v.MaxItems(2), v.Each(permitted(v.Form{Host: true, HostPort: true, PortField: "port"}))),
			schema: `{type: object, properties: {hosts: ` + texts + `, port: ` + intOrString + `}}`,
			values: objectOf(6, map[string]generator{"hosts": listOf(2, endpoint), "port": port})},

		{name: "anyOf", rule: v.AnyOf(v.Enum("auto"), v.Range(1, 9), v.All(v.DNSLabel(), v.Length(3, 5)), permitted(v.Form{HostPort: true})), schema: intOrString,
			values: either(near(1, 9), edited(oneOf("auto", "abc", "abcde")), edited(bareDestination))},
		{name: "anyOfFields", rule: v.AnyOf(v.At("type", v.Required(), v.Enum("a")), v.All(v.At("port", v.Forbidden()), v.At("metadata", v.At("host", v.HostPort())))),
			schema: trigger, values: triggers},
		{name: "conditions", rule: v.MaxItems(9), inner: onTrigger, schema: trigger, values: triggers},
		{name: "itemConditions", rule: v.MaxItems(2), inner: func(path string) []v.Declaration { return onTrigger(path + "[]") },
			schema: `{type: array, items: ` + trigger + `}`, values: listOf(2, triggers)},
		{name: "entryConditions", rule: v.MaxItems(2), inner: func(path string) []v.Declaration { return onTrigger(path + "{}") },
			schema: `{type: object, additionalProperties: ` + trigger + `}`, values: mapOf(2, constant("a", "b"), triggers)},
		{name: "outerCondition", rule: v.MaxItems(9), schema: `{type: object, properties: {type: ` + text + `, hosts: ` + texts + `, named: ` + textMap + `}}`,
			inner: func(path string) []v.Declaration {
				return []v.Declaration{
					v.Field(path+".hosts", v.MaxItems(2), v.Each(v.HostPort())).When(path+".type", "a"),
					v.Field(path+".named", v.MaxItems(2), v.Values(v.HostPort())).Unless(path+".type", "a"),
					v.Field(path+`.named["x.io/it's"]`, v.Forbidden()),
				}
			},
			values: objectOf(4, map[string]generator{"type": kind, "hosts": listOf(3, endpoint), "named": mapOf(2, constant("a", "b", "c", "x.io/it's"), endpoint)})},
		{name: "immutable", rule: v.All(v.At("type", v.Immutable()), v.At("metadata", v.At("host", v.Immutable())), v.At("port", v.Port())), schema: trigger,
			values: objectOf(2, map[string]generator{"type": kind, "port": either(port, near(1)), "metadata": objectOf(2, map[string]generator{"host": kind})})},
	}
}

// anyFormRule compares the parser of destination.Any, which no built-in rule uses, with its CEL.
func anyFormRule() v.Rule {
	form := destination.Any()
	valid := func(s string) bool {
		found, err := form.Parse(s, nil)
		return err == nil && !slices.ContainsFunc(found, func(d destination.Destination) bool { return d.Target.Port == 22 || d.Target.Name == "db.team.svc" })
	}
	expression := form.CEL(func(_, expr string) string { return expr }, "self", "", "port != 22 && host != 'db.team.svc'", "false") + ".all(ok, ok)"
	return v.All(v.Length(0, 2048), v.Custom("must be in any form", valid, &v.CEL{Expression: expression}))
}

// usually returns common half the time, and otherwise one of others, so that many values are valid.
func usually(r *rand.Rand, common string, others ...string) string {
	return pick(r, common, pick(r, others...))
}

func knownHost(r *rand.Rand) string {
	permitted := pick(r, "gnb.ran.svc", "GNB.ran.svc.", "example.com", fmt.Sprint("10.0.0.", r.IntN(256)))
	return usually(r, permitted, "db.team.svc", "[fd00::]", listedName(r), bracketed(address(r)), hostName(r))
}

func anyURL(r *rand.Rand) string {
	return pick(r, "https", "http", "OCI", "oci", "ssh", "ssh", "postgres", "postgres", "amqp", "grpc", "grpc", "unix", "http+unix", "dns") + "://" +
		usually(r, "", "", "", "git@", "git@", "u:p%40$@", "a@b@", `a\@`, "a,b@", "$(A)@", "@") + knownHost(r) +
		pick(r, "", "", "", ":"+portText(r), ":"+portText(r), pick(r, ":", "{{ .x }}")) +
		usually(r, "", "/", "/a/b.git", "/é%zz", "/{{ .a | b }}", "/${A}", "/$(A)", "/a,b", "/,ws://b", "/a b", "/a@b", "/a@b(c)", "/a,b.c", "/it's", "/%20", "/\u00a0") +
		usually(r, "", "?a=b", "?a=b&HOST=c", "?%68=c", "?a=%20", "?@b", "#a", "?{{ .q }}", "?SSLmode=a&dial_timeout=1", "?a=1,2&b", "?a=''b")
}

func bareDestination(r *rand.Rand) string {
	return pick(r, knownHost(r), knownHost(r), knownHost(r), address(r)) + pick(r, "", ":"+portText(r)) +
		usually(r, "", "", "", "", "/", "/a/b:1.0", "/a@sha256:"+strings.Repeat("f", 64), "/a@b", "?a")
}

func scpDestination(r *rand.Rand) string {
	return usually(r, "git@", "", "a.b@", "a:b@", "-a@") + knownHost(r) + ":" + usually(r, "org/repo.git", "/a", "a%20b/", "//a", "a@b", "18F/a", portText(r), portText(r)+"/a")
}

func anyDestination(r *rand.Rand) string { return pick(r, anyURL, bareDestination, scpDestination)(r) }

// commaList returns a few items, or about as many as a list may have.
func commaList(item func(*rand.Rand) string) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		if r.IntN(40) == 0 {
			return strings.Repeat("example.com:1,", 30+r.IntN(3)) + fmt.Sprint("example.com:", 1+r.IntN(999))
		}
		return joined(r, 3, pick(r, ",", ",", ", ", ", ", " ,"), func() string { return pick(r, item(r), item(r), "example.com:443", "") })
	}
}

func prefixedURL(r *rand.Rand) string {
	return pick(r, "https://example.com", "HTTPS://git@EXAMPLE.com.:443", "ssh://git@example.com", "oci://a.ran.svc", "oci://a.b.ran.svc:443", "oci://ran.svc",
		"https://a.b.ran.svc", "https://a.b.c.ran.svc", "https://a.ran.svc",
		"https://gnb.ran.svc:8001", "https://[FD00:0::0]", "http://[::ffff:10.0.0.5]", "http://example.com", "example.com") +
		pick(r, "/org", "/org", "/org/it's", "/é", "/%C3%A9", "/%6Frg", "/Org", "/org-x", "") +
		pick(r, "", "", "/", "/a/b", "/a/b", "/..", "/%2E%252e/a", "/..;/a", "/.a", "/a%2fb", `/\`, "/{{ .a }}", "/$(A)", "/%4", "/%41") +
		pick(r, "", "", "", "?/../", "#{{ .a }}", "?a")
}

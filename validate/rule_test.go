package validate_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

type (
	object  = map[string]any
	list    = []any
	textMap = map[string]string
)

var root = field.NewPath("f")

// brief returns the field and the type of each error.
func brief(errs field.ErrorList) []string {
	var out []string
	for _, err := range errs {
		out = append(out, err.Field+" "+strings.TrimPrefix(string(err.Type), "FieldValue"))
	}
	return out
}

// requireVerdicts checks that rule accepts each valid value, and gives one error for each invalid one.
func requireVerdicts(t *testing.T, rule v.Rule, valid, invalid list) {
	t.Helper()
	for _, value := range valid {
		require.Empty(t, rule.Check(root, value), "%#v", value)
	}
	for _, value := range invalid {
		errs := rule.Check(root, value)
		require.Len(t, errs, 1, "%.200v", value)
		require.NotEqual(t, field.ErrorTypeInternal, errs[0].Type, errs[0])
	}
}

func TestRules(t *testing.T) {
	policy := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("*.ran.svc:443 127.0.0.1")}
	long := strings.Repeat("a", 63)
	type mode string
	for name, c := range map[string]struct {
		rule           v.Rule
		valid, invalid list
	}{
		"Length":       {v.Length(1, 3), list{"a", "é😀é", nil}, list{"", "abcd", 1}},
		"Pattern":      {v.Pattern(`\d{5}|\d{6}`, "5 or 6 digits"), list{"00101", "001001"}, list{"00101\n", "x00101", "0010011", "٣٣٣٣٣"}},
		"Enum":         {v.Enum[mode]("tls"), list{"tls", mode("tls")}, list{"TLS", "", 1}},
		"integer Enum": {v.Enum(5, 10), list{5, int32(10), 5.0, json.Number("5")}, list{6, "5", 5.5}},
		"Range":        {v.Range(-1, 1<<53+1), list{-1, 0, int64(1<<53 + 1)}, list{-2, int64(1<<53 + 2), uint64(1 << 63), 0.5, "1"}},
		"Bool":         {v.Bool(), list{true, false}, list{"true", 0}},
		"Required":     {v.Required(), list{0, false, "a", object{}, list{1}}, list{nil, "", list{}, (*string)(nil)}},
		"two limits":   {v.All(v.Required(), v.Length(1, 3), v.DNSLabel()), list{"a"}, list{"", "ABCD"}},
		"NotReserved":  {v.NotReserved("k8s.io/"), list{"x.k8s.io/a", "k8s.io"}, list{"k8s.io/a", "K8S.io/"}},
		"MaxItems":     {v.MaxItems(1), list{[]string{"a"}, object{"a": 1, "b": nil}}, list{list{1, 2}, object{"a": 1, "b": 2}, "a"}},
		"Unique":       {v.Unique(), list{list{1, "1", object{"a": 1}, object{"a": "1"}}}, list{list{1, 1.0}, list{object{"a": 1}, object{"a": 1}}}},
		"ExactlyOneOf": {v.ExactlyOneOf("a", "b+c"), list{object{"a": 0}, object{"a": "", "b": 1, "c": 1}, object{"a": object{}, "b": list{}}},
			list{object{}, object{"b": 1}, object{"a": 1, "c": 1}, object{"a": 1, "b": 1, "c": 1}, object{"a": nil}}},
		"Each": {v.Each(v.Bool()), list{[]bool{true}}, list{list{nil}, list{true, 1}, true}},

		"DNSLabel":      {v.DNSLabel(), list{"gnb", "0a", long}, list{"", "a.b", "A", long + "a"}},
		"DNSSubdomain":  {v.DNSSubdomain(), list{"gnb-cred.v1"}, list{"", "a..b", "../a", "ns/name"}},
		"LabelValue":    {v.LabelValue(), list{"", "a_b", long}, list{"-a", "a-", "has space", long + "a"}},
		"QualifiedName": {v.QualifiedName(), list{"my_key", "example.com/X"}, list{"", "/a", "Example.com/x", "a/b/c", long + "a"}},
		"Labels":        {v.Labels("k8s.io/"), list{textMap{"x.k8s.io/a": ""}}, list{textMap{"k8s.io/a": ""}, textMap{"a": "b c"}, textMap{"": ""}}},
		"Annotations": {v.Annotations("k8s.io/"), list{textMap{"Example.com/a": "any\ntext"}, textMap{"a": strings.Repeat("a", 256<<10-1)}},
			list{textMap{"K8s.io/a": ""}, textMap{"\u212a": ""}, object{"a": 1}, textMap{"a": strings.Repeat("é", 128<<10)}}},
		"Taints": {v.Taints("k8s.io/"), list{[]corev1.Taint{{Key: "a", Effect: "NoSchedule"}, {Key: "a", Effect: "NoExecute"}}},
			list{[]corev1.Taint{{Key: "a"}}, []corev1.Taint{{Key: "k8s.io/a", Effect: "NoExecute"}},
				[]corev1.Taint{{Key: "a", Effect: "NoExecute"}, {Key: "a", Value: "b", Effect: "NoExecute"}}}},
		"APIGroups":   {v.APIGroups("k0smotron.io"), list{"k0smotron.io/v1beta1"}, list{"v1", "k0smotron.io", "k0smotron.io/", "k0smotron.io/x/v1", "x.k0smotron.io/v1"}},
		"core group":  {v.APIGroups(""), list{"v1"}, list{"/v1", "apps/v1", ""}},
		"no bindings": {v.PerNamespace(nil), list{nil}, list{"any", 1}},

		"Host":     {v.Host(), list{"a_b.Example.com.", "::ffff:10.0.0.1", "xn--bcher-kva.example"}, list{"", "127.1", "0x7f.1", "[::1]", "fe80::1%eth0", "bücher.example", "a:80"}},
		"HostPort": {v.HostPort(), list{"a:1", "[::1]:65535"}, list{"a", "a:0", "a:080", "a:65536", "::1:80", "[10.0.0.1]:80", "ws://a:80", "a:80\n"}},
		"URL": {v.URL("https", "redis"), list{"HTTPS://a", "redis://[::1]:6379/0?a=%#b", "https://a/é"},
			list{"http://a", "/path", "https:///a", "https://u@a", "https://a:", "https://a/b c", "https://a/%zz", "https://b%C3%BCcher.example", "https://2130706433"}},
		"IP":          {v.IP(), list{"10.0.0.1", "FD00::1", "::ffff:10.0.0.1"}, list{"010.0.0.1", "a", "fe80::1%eth0", "10.0.0.1/32"}},
		"CIDR":        {v.CIDR(), list{"10.0.0.0/8", "::/0"}, list{"10.0.0.1/8", "10.0.0.0", "10.0.0.0/08", "::ffff:10.0.0.0/104"}},
		"Port":        {v.Port(), list{1, "65535", intstr.FromInt32(80)}, list{0, 65536, "080", "+80", "http"}},
		"PortOrName":  {v.PortOrName(), list{intstr.FromInt32(80), intstr.FromString("remote-control"), "8a"}, list{0, "80", "", "HTTP"}},
		"PermittedBy": {v.PermittedBy(policy), list{"GNB.ran.svc.:443", "[::ffff:127.0.0.1]:1"}, list{"gnb.ran.svc:80", "ran.svc:443", "127.0.0.2:1", "127.1:1"}},
		"URLPermittedBy": {v.URLPermittedBy(policy), list{"wss://gnb.ran.svc", "http://gnb.ran.svc:443/a"},
			list{"ws://gnb.ran.svc", "https://gnb.ran.svc@other", "https://other#.ran.svc", "ftp://127.0.0.1"}},
		"SourceRanges": {v.SourceRanges(denycode.AnnotationReader{Prefix: "x.io"}),
			list{textMap{"x.io/allowlist-source-range": "10.0.0.1/8, ::1", "other": "?"}, textMap{"x.io/allowlist-source-range": "", "x.io/whitelist-source-range": "::1"}},
			list{textMap{"x.io/allowlist-source-range": ""}, textMap{"x.io/denylist-source-range": "::1,"}, object{"x.io/denylist-source-range-deny-code": 511}}},

		"Duration": {v.Duration(24 * time.Hour), list{"1ns", "1h30m", "86400s", ".5h", "1µs"},
			list{"", "0", "0s", "-1s", "25h", "86401s", "1d", "99999999999999999999s", "9223372036854775808ns9223372036854775808ns1s"}},
		"Timestamp": {v.Timestamp(), list{"2028-02-29T23:59:59.5+05:30", time.Unix(0, 0).UTC()},
			list{"2027-02-29T00:00:00Z", "2027-01-01t00:00:00z", "2027-01-01T1:00:00Z", "2027-01-01T00:00:00,5Z", "2027-01-01T00:00:00+24:00", "2027-01-01"}},
		"TimeZone": {v.TimeZone(), list{"UTC", "America/Toronto", "Etc/GMT+5"}, list{"", "Local", "utc", "Mars/Olympus", "posix/UTC", "localtime", "Factory"}},
		"Days":     {v.Days(), list{"mon, tue", "fri-mon"}, list{"", "Mon", "mon,", "mon-tue-wed", "mon\n"}},
		"Hours":    {v.Hours(), list{"9 - 17", "22-6", "00"}, list{"", "24", "9-24", "+9", "-1", "009", "9\u00a0"}},
		"Cron": {v.Cron(), list{"0 9 * * MON-fri", "*/15 0-6,22-23 ? jan-dec/2 0"},
			list{"nonsense", "@daily", "TZ=UTC", "CRON_TZ=UTC * * * * *", "* * * * * *", "60 * * * *", "* 22-6 * * *", "*/0 * * * *", ", * * * *", "* * * * 7"}},
	} {
		t.Run(name, func(t *testing.T) { requireVerdicts(t, c.rule, c.valid, c.invalid) })
	}
}

func TestEveryErrorHasItsPath(t *testing.T) {
	taints := list{object{"key": "k8s.io/a", "value": "a b"}, object{"key": "", "effect": "Never"}, object{"key": "k8s.io/a"}}
	require.ElementsMatch(t, []string{
		"f[0].key Invalid", "f[0].value Invalid", "f[0].effect Required",
		"f[1].key Required", "f[1].effect NotSupported",
		"f[2] Duplicate", "f[2].key Invalid", "f[2].effect Required",
	}, brief(v.Taints("k8s.io/").Check(root, taints)))

	require.Equal(t, []string{"f[a b] Invalid", "f[a b] TooLong"}, brief(v.Labels().Check(root, textMap{"a b": strings.Repeat("!", 64)})))
}

func TestMessagesGiveTheFix(t *testing.T) {
	for want, errs := range map[string]field.ErrorList{
		"xn--bcher-kva.example":         v.HostPort().Check(root, "bücher.example:80"),
		"write 10.0.0.0/8":              v.CIDR().Check(root, "10.0.0.1/8"),
		"did you mean America/New_York": v.TimeZone().Check(root, "new york"),
		"put it in quotes":              v.Hours().Check(root, 9),
		"22-23,0-6":                     v.Cron().Check(root, "0 22-6 * * *"),
		"3 characters, not 4":           v.Length(0, 3).Check(root, "éééé"),
	} {
		require.ErrorContains(t, errs.ToAggregate(), want)
	}
}

func TestMessagesAreBoundedAndKeepSecrets(t *testing.T) {
	huge := strings.Repeat("\n😀", 1<<15)
	for _, errs := range []field.ErrorList{
		v.All(v.Length(0, 1<<20), v.Host(), v.TimeZone(), v.Enum("a"), v.Cron(), v.PerNamespace(map[string][]string{"a": nil})).Check(root, huge),
		v.Labels().Check(root, textMap{huge: huge}),
		v.Unique().Check(root, list{huge, huge}),
		v.Bool().Check(root, list{huge}),
		v.Custom("must be a time", func(time.Time) bool { return true }, nil).Check(root, huge),
	} {
		require.NotEmpty(t, errs)
		for _, err := range errs {
			require.Less(t, len(err.Error()), 600)
			require.NotContains(t, err.Error(), "\n")
		}
	}

	for _, value := range []string{"https://user:hunter2@a", "ftp://a?token=hunter2", "user:hunter2@a:80", "https://a/ #hunter2", "https://a?hunter2"} {
		for _, rule := range []v.Rule{
			v.All(v.HostPort(), v.Host(), v.URLPermittedBy(netutil.Policy{})),
			v.All(v.Pattern("a", "a"), v.Enum("a"), v.URL("https")),
			v.All(v.URL("https"), v.Custom("must be ours", func(string) bool { return false }, nil)),
		} {
			errs := rule.Check(root, value)
			require.NotEmpty(t, errs)
			require.NotContains(t, fmt.Sprint(errs), "hunter2")
		}
		require.NotContains(t, v.Unique().Check(root, list{value, value})[0].Error(), "hunter2")
	}
}

func TestACustomFunctionSeesWhatTheControllerWill(t *testing.T) {
	type config struct {
		ServerName string `json:"serverName"`
	}
	rule := v.Custom("must be ours", func(c config) bool { return c.ServerName == "ours" }, nil)
	require.Empty(t, rule.Check(root, object{"serverName": "ours", "servername": "theirs"}))
	require.NotEmpty(t, rule.Check(root, object{"serverName": "theirs", "servername": "ours"}))
}

func TestACustomFunctionSeesNoRefusedValue(t *testing.T) {
	var seen []string
	custom := v.Custom("must be ours", func(s string) bool { seen = append(seen, s); return false }, nil)
	errs := v.Each(custom, v.URL("https"), v.Length(1, 12)).Check(root, list{"https://a b/", "https://a/", "https://a/too-long"})
	require.Equal(t, []string{"https://a/"}, seen)
	require.ElementsMatch(t, []string{"f[0] Invalid", "f[1] Invalid", "f[2] TooLong"}, brief(errs))
}

func TestLengthReplacesADefaultLimit(t *testing.T) {
	url := "https://a/" + strings.Repeat("p", 3000)
	require.Equal(t, []string{"f TooLong"}, brief(v.URL("https").Check(root, url)))
	require.Empty(t, v.All(v.URL("https"), v.Length(1, 4096)).Check(root, url))
}

func TestRulesWithTheSameWordsAddUp(t *testing.T) {
	rule := v.All(v.Pattern("a.", "a code"), v.Pattern(".b", "a code"))
	require.Empty(t, rule.Check(root, "ab"))
	require.NotEmpty(t, rule.Check(root, "aa"))
	require.NotEmpty(t, rule.Check(root, "bb"))
}

func TestBadArgumentsAreReported(t *testing.T) {
	for i, rule := range []v.Rule{
		v.Length(2, 1), v.Length(0, 0), v.Range(1, 0), v.MaxItems(0), v.Enum[string](), v.Enum("\xff"),
		v.Pattern("(", "x"), v.Pattern("a)|(b", "x"), v.Pattern("a", "two\nlines"), v.NotReserved(), v.Labels(""),
		v.URL(), v.URL("https://"), v.Duration(0), v.Duration(100_000 * time.Hour), v.APIGroups("a/b"),
		v.ExactlyOneOf("a"), v.ExactlyOneOf("a", "a+b"), v.Unique("a.b"), v.At("a.b"), v.Keys(v.Bool()), v.PassThrough(" "), v.Each(v.Unchecked("why")),
		v.PerNamespace(map[string][]string{"Team A": {"x"}}), v.Custom[int]("x", nil, nil), v.Custom("x", func(int) bool { return true }, &v.CEL{}),
		v.PermittedBy(netutil.Policy{NAT64: []netip.Prefix{netip.MustParsePrefix("2001:db8::/50")}}),
		v.SourceRanges(denycode.AnnotationReader{Defaults: textMap{"denylist-source-range": "x"}}),
		v.SourceRangeWarnings(denycode.AnnotationReader{Prefix: "a b"}),
	} {
		require.Equal(t, []string{"f InternalError"}, brief(rule.Check(root, "x")), "rule %d", i)
		_, err := v.Declare(probeKind, v.Field("spec.x", rule))
		require.ErrorContains(t, err, "spec.x", "rule %d", i)
	}
}

package allowlist_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/allowlist"
)

var canonical = map[string]string{
	"GNB.Ran.svc":                   "gnb.ran.svc",
	"*.RAN.svc.:80-90":              "*.ran.svc.:80-90",
	"STS.*.AmazonAWS.com.:443":      "sts.*.amazonaws.com.:443",
	"x.bücher.*.x.bücher.example":   "x.xn--bcher-kva.*.x.xn--bcher-kva.example",
	"*.bücher.example":              "*.xn--bcher-kva.example",
	"a.example,a.example.":          "a.example.",
	"10.0.0.1-gw.example":           "10.0.0.1-gw.example",
	"deny:80 to. 69.xxx":            "69.xxx,deny:80,to.",
	"1-2.example":                   "1-2.example",
	"[::1]":                         "::1",
	"[0::1]:8001-8001":              "[::1]:8001",
	"[FD00::/64]:8001":              "[fd00::/64]:8001",
	"[fd00::5-fd00::9]:1":           "[fd00::5-fd00::9]:1",
	"10.0.0.1/32":                   "10.0.0.1",
	"10.0.0.0-10.0.0.255:8000-8100": "10.0.0.0/24:8000-8100",
	"10.0.0.5-10.0.0.9":             "10.0.0.5-10.0.0.9",
	"::ffff:10.0.0.1":               "10.0.0.1",
	"[::ffff:10.0.0.0/104]:80":      "10.0.0.0/8:80",
	"::/0 0.0.0.0/0 b a":            "a,b,0.0.0.0/0,::/0",
	" ,;\n# nothing\n\"\"":          "",
}

func TestCanonicalText(t *testing.T) {
	for text, want := range canonical {
		l, err := allowlist.Parse(text)
		require.NoError(t, err, text)
		require.Equal(t, want, l.String())
		require.Len(t, strings.FieldsFunc(want, func(r rune) bool { return r == ',' }), l.Len())
	}
}

func TestListsAsPeopleTypeThem(t *testing.T) {
	clean := allowlist.MustParse("gnb.ran.svc:8001,*.lab.example,10.20.0.0/16,[::1]:8001")
	var folded struct{ Hosts allowlist.List }
	require.NoError(t, yaml.Unmarshal([]byte("hosts: >-\n  gnb.ran.svc:8001,\n  *.lab.example\n  10.20.0.0/16\n\n  [::1]:8001\n"), &folded))
	require.True(t, clean.Equal(folded.Hosts))

	var utf16 strings.Builder
	utf16.WriteString("\xff\xfe")
	for _, c := range []byte(clean.String() + "\r\n") {
		utf16.Write([]byte{c, 0})
	}
	for name, text := range map[string]string{
		"CRLF and BOM":     "\ufeffgnb.ran.svc:8001\r\n*.lab.example\r\n10.20.0.0/16\r\n[::1]:8001\r\n",
		"CR with comments": "# gNBs\rgnb.ran.svc:8001 # it's \"ours\", 10.0.0.0/8\r*.lab.example#lab\r10.20.0.0/16\r[::1]:8001",
		"capitals":         "GNB.RAN.SVC:8001, *.Lab.Example, 10.20.0.0/16, [::1]:8001",
		"trailing comma":   ",gnb.ran.svc:8001,,*.lab.example;10.20.0.0/16;\t[::1]:8001,",
		"no-break spaces":  "gnb.ran.svc:8001,\u00a0*.lab.example\u202f10.20.0.0/16\u3000[::1]:8001\u00a0",
		"invisible marks":  "gnb.ran.svc:8001\u200b\n\ufeff*.lab.example\n\u200e10.20.0.0/16\u2028[::1]:8001",
		"quotes":           "\"gnb.ran.svc:8001\", '*.lab.example', “10.20.0.0/16”, `[::1]:8001`",
		"quoted as one":    `"gnb.ran.svc:8001, *.lab.example, 10.20.0.0/16, [::1]:8001"`,
		"duplicates":       clean.String() + "\n" + strings.ToUpper(clean.String()),
		"UTF-16":           utf16.String(),
	} {
		l, err := allowlist.Parse(text)
		require.NoError(t, err, name)
		require.Equal(t, clean.String(), l.String(), name)
	}

	dotted := allowlist.MustParse("gnb.ran.svc.:8001 *.lab.example.")
	require.True(t, dotted.MatchHost("gnb.ran.svc", 8001))
	require.True(t, dotted.MatchHost("a.lab.example", 1))
}

// badEntries maps an entry to the fix or cause that its error must have.
var badEntries = map[string]string{
	"https://host/":               "write host:443",
	"oci://*.a.example/x":         "write *.a.example:443, which drops the path",
	"other://host":                "write host:port",
	"host:443/path":               "write host:443, which drops the path",
	"host:53/udp":                 "write host:53, which matches both",
	"a.example|b.example":         "use a comma",
	`^.*\.example$`:               "regular expression",
	`a.example\nb.example`:        "real line end",
	"192.168.":                    "write 192.168.0.0/16",
	"10.:443":                     "write 10.0.0.0/8:443",
	"10.0.0.1.":                   "write 10.0.0.1",
	"192.0.2.0/242001:db8::/32":   "write 192.0.2.0/24,2001:db8::/32",
	"192.0.2.0/2410.0.0.0/8":      "write 192.0.2.0/24,10.0.0.0/8",
	"10.0.0.110.0.0.2":            "put a comma between them",
	"a.example:443b.example:443":  "joined without a separator",
	"fd00:12::/16":                "host bits",
	"wss://[::1]:8001/x":          "write [::1]:8001",
	"host/path":                   "write host",
	"user@host":                   "remove the @",
	".example.com":                "write *.example.com",
	"*":                           "posture",
	"*:443":                       "posture",
	"a.*.b":                       "as in *.example.com",
	"*example.com":                "write *.example.com",
	"10.0.0.*:80":                 "write 10.0.0.0/24:80",
	".example.com.:443":           "write *.example.com.:443 for the names below it, and add example.com.:443",
	"[fd00::1/64]:80":             "write [fd00::/64]:80 for the network or [fd00::1]:80",
	"10.0.0.1O":                   "neither an address nor a name",
	"10.0.0.1-10.0.0.9x":          "neither an address nor a name",
	"ALL":                         "not a keyword",
	"except":                      "not a keyword",
	"allow":                       "put exceptions in a deny list",
	"Deny":                        "put exceptions in a deny list",
	"not":                         "put exceptions in a deny list",
	"to":                          "write a range",
	"1.ｘ":                         "write 1.0.0.0/8",
	"１.２-３":                       "four decimal numbers",
	"８０-９０":                       "own entry",
	"192.168.1.xxx":               "write 192.168.1.0/24",
	"10.0.XX.XX":                  "write 10.0.0.0/16",
	"10.0.0.1”":                   "U+201D",
	"*.*.example.com":             "write *.example.com",
	"web.*.svc":                   "two labels must follow",
	"web.*.com.":                  "two labels must follow",
	"sts.*.*.amazonaws.com":       "at most one *",
	"*.sts.*.amazonaws.com":       "at most one *",
	"sts.eu-*.amazonaws.com":      "a whole label",
	"sts.amazonaws.*":             "not the last",
	"10.*.0.1":                    "addresses have no wildcards",
	"https://sts.*.amazonaws.com": "write sts.*.amazonaws.com:443",
	"sts.*.amazonaws.com/x":       "path",
	"*.10.0.0.1":                  "prefix",
	"10.0.0.*":                    "write 10.0.0.0/24",
	"10.*.*.*":                    "write 10.0.0.0/8",
	"192.168.x.x":                 "write 192.168.0.0/16",
	"10.0.0.1/8":                  "write 10.0.0.0/8 for the network or 10.0.0.1 for",
	"10.0.0.0/255.0.0.0":          "write 10.0.0.0/8",
	"10.0.0.0/0.0.0.255":          "netmask",
	"10.0.0.0/33":                 "0 to 32",
	"10.0.0.0/08":                 "plain digits",
	"10.0.0.1-9":                  "write 10.0.0.1-10.0.0.9",
	"10.0.0.1-":                   "two whole addresses",
	"fd00::1-9":                   "write fd00::1-fd00::9",
	"fd00::1-ff":                  "write fd00::1-fd00::ff",
	"10.0.0.9-10.0.0.1":           "write 10.0.0.1-10.0.0.9",
	"10.0.0.1-::1":                "mixes",
	"10.0.0.1–10.0.0.9":           "U+2013",
	"[10.0.0.1]":                  "write 10.0.0.1",
	"[host]:80":                   "write host:80",
	"[::1":                        "closing bracket",
	"[fd00::]/64":                 "[fd00::/64]",
	"fd00::/64:8001":              "write [fd00::/64]:8001",
	"fd00::1:50051":               "write [fd00::1]:50051",
	"fe80::1%eth0":                "zone",
	"127.1":                       "four decimal numbers",
	"010.0.0.1":                   "leading zeros",
	"8001":                        "own entry",
	"8000-8100":                   "own entry",
	"host:":                       "leave the colon out",
	"host:*":                      "leave the colon out",
	"host:0":                      "1 to 65535",
	"host:https":                  "1 to 65535",
	"host:80-":                    "1 to 65535",
	"host:90-80":                  "write 80-90",
	"-":                           "bullets",
	"!10.0.0.1":                   "'!'",
	"a..b":                        "empty label",
	`"host`:                       "never closed",
	`host"`:                       `'"'`,
}

func TestBadEntries(t *testing.T) {
	for entry, want := range badEntries {
		l, err := allowlist.Parse("good.example\r\n\n" + entry)
		require.ErrorContains(t, err, fmt.Sprintf("line 3: %q: ", entry))
		require.ErrorContains(t, err, want)
		require.Zero(t, l)
	}
	require.Panics(t, func() { allowlist.MustParse("*") })
}

func TestAnArrayGivenAsText(t *testing.T) {
	for _, text := range []string{`["a.example", "b.example"]`, `["a"]`, "[\n  \"a\",\n  \"b\"\n]", `['::1']`, `[a.example, b.example]`, `[[::1]:80 b]`, `[]`} {
		_, err := allowlist.Parse(text)
		require.ErrorContains(t, err, "JSON or YAML array", text)
		require.NotContains(t, err.Error(), "\n", "one mistake gets one error")
	}
}

func TestAPastedURLIsQuotedWithoutItsSecrets(t *testing.T) {
	_, err := allowlist.Parse("https://user:hunter2@host/path?token=hunter2")
	require.EqualError(t, err, `allowlist: line 1: "https://user:...@host/path?...": an entry is not a URL; write host:443, which drops the path and so matches every path on that host`)

	for _, url := range []string{
		"https://u:77/77@h/", "https://u:77?77@h/?77", "https://u:77:77@77@h/", "https://u:77@77/77@h", "u:77/77@h", "https://h/?77:77@77", "https://h:1/?a@77",
		"https://u:x77#x@h/", "https://u:x77,x@h/",
	} {
		_, err := allowlist.Parse(url)
		require.Error(t, err)
		require.NotContains(t, err.Error(), "77", url)
	}
}

func TestErrorsAreGatheredAndBounded(t *testing.T) {
	_, err := allowlist.Parse(strings.Repeat("127.1\n", 24) + strings.Repeat("x", 1<<20))
	require.Len(t, strings.Split(err.Error(), "\n"), 21)
	require.ErrorContains(t, err, "line 20:")
	require.ErrorContains(t, err, "and 5 more")

	_, err = allowlist.Parse(strings.Repeat("x", 1<<20))
	require.Less(t, len(err.Error()), 300)
}

func TestLimits(t *testing.T) {
	for want, text := range map[string]string{
		"1,000,000 entries":  strings.Repeat("a,", allowlist.MaxEntries+1),
		"limit of 1,000,000": `[` + strings.Repeat(`"a",`, allowlist.MaxEntries) + `"a"]`,
		"64 MiB":             strings.Repeat(" ", allowlist.MaxBytes+1),
	} {
		parse := func() error { _, err := allowlist.Parse(text); return err }
		if text[0] == '[' {
			data := []byte(text)
			parse = func() error { return new(allowlist.List).UnmarshalJSON(data) }
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := parse()
		runtime.ReadMemStats(&after)
		require.ErrorContains(t, err, want)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20), "memory was spent before the refusal")
	}

	l, err := allowlist.Parse(strings.Repeat("a,", allowlist.MaxEntries))
	require.NoError(t, err)
	require.Equal(t, 1, l.Len())
}

func FuzzParse(f *testing.F) {
	for _, seeds := range []map[string]string{canonical, badEntries} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		l, err := allowlist.Parse(text)
		if err != nil {
			require.Zero(t, l)
			return
		}
		again, err := allowlist.Parse(l.String())
		require.NoError(t, err)
		require.True(t, l.Equal(again), "%s became %s", l, again)

		// No entry is one that could never match.
		for e := range l.All() {
			host := strings.Replace(e.Name(), "*", "a", 1)
			if first, _ := e.Range(); first.IsValid() {
				host = first.String()
			} else if e.Wildcard() {
				host = "a." + host
			}
			_, port := e.Ports()
			require.True(t, l.MatchHost(host, port), "%s does not match %s", e, host)
		}
	})
}

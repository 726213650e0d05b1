package host

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var longestName = strings.Repeat(strings.Repeat("a", 63)+".", 3) + strings.Repeat("b", 61)

var goodHosts = map[string]Host{
	"gnb.ran.svc":         {Name: "gnb.ran.svc"},
	"GNB.Ran.SVC.":        {Name: "gnb.ran.svc", Rooted: true},
	"_sip._tcp.my_host":   {Name: "_sip._tcp.my_host"},
	"r3---sn.example.com": {Name: "r3---sn.example.com"},
	"1password.com":       {Name: "1password.com"},
	"10.0.0.1.nip.io":     {Name: "10.0.0.1.nip.io"},
	"0xg":                 {Name: "0xg"},
	"bücher.example":      {Name: "xn--bcher-kva.example"},
	"BÜCHER。example。":     {Name: "xn--bcher-kva.example", Rooted: true},
	"col·legi.cat":        {Name: "xn--collegi-xma.cat"},
	"faß.de":              {Name: "xn--fa-hia.de"},
	"FA\u1e9e.de":         {Name: "xn--fa-hia.de"},
	"\u212aube.svc":       {Name: "kube.svc"},
	longestName + ".":     {Name: longestName, Rooted: true},
	"127.0.0.1":           {Addr: netip.MustParseAddr("127.0.0.1")},
	"::ffff:10.0.0.1":     {Addr: netip.MustParseAddr("10.0.0.1")},
	"::FFFF:a00:1":        {Addr: netip.MustParseAddr("10.0.0.1")},
	"FD00:0::1":           {Addr: netip.MustParseAddr("fd00::1")},
}

// badHosts maps a host to a word of the error that it must get.
var badHosts = map[string]string{
	"": "empty", ".": "empty label", "a..b": "empty label", "a.b..": "empty label", ".a": "empty label",
	"127.1": "number", "2130706433": "number", "0x7f.1": "number", "010.0.0.1": "number", "0x7f000001": "number",
	"0X7F": "number", "a.0x": "number", "127.0.0.1.": "number", "1.2.3.256": "number", "host.1": "number",
	"１２７.０.０.１": "number", "127。0。0。1": "number", "127.0.0.1\u00ad": "number",
	"fe80::1%eth0": "zone", "[::1]": "brackets", "[a]": "brackets", "a:80": "colon",
	"a b": "' '", "a\n": `'\n'`, "a\x00": `'\x00'`, "a\x7f": `'\x7f'`, "a@b": "'@'", "a/b": "'/'", `a\b`: `'\\'`, "*.a": "'*'", "a%41": "'%'",
	"a\u00a0b": "' '", "a／b": "U+FF0F", "10.0.0.1”": "U+201D", "«a»": "U+00AB", "a.com、b.com": "U+3001", "gnb–a": "U+2013", "•": "U+2022", "a−b": "U+2212", "a\u0085": "international", "a\xff": "UTF-8", "\u00ad": "empty",
	"-a.b": "hyphen", "a-.b": "hyphen",
	longestName + "c": "253", strings.Repeat("a", 64) + ".b": "63", strings.Repeat("é", 1<<20): "253",
}

func TestParse(t *testing.T) {
	for text, want := range goodHosts {
		got, err := Parse(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for text, cause := range badHosts {
		got, err := Parse(text)
		require.ErrorContains(t, err, cause, "%.80q", text)
		require.Zero(t, got)
	}
}

func FuzzParse(f *testing.F) {
	for text := range goodHosts {
		f.Add(text)
	}
	for text := range badHosts {
		f.Add(text[:min(len(text), 300)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		h, err := Parse(text)
		require.Equal(t, err == nil && h.Name != "" && IsASCII(text), IsName(text), "the fast path and Parse disagree")
		if err != nil {
			return
		}
		require.NotEqual(t, h.Name != "", h.Addr.IsValid())
		require.Equal(t, Normalize(h.Addr), h.Addr)
		again, err := Parse(h.String())
		require.NoError(t, err)
		h.Rooted = false
		require.Equal(t, h, again)
	})
}

var goodTargets = map[string]string{
	"GNB.svc:8001":          "gnb.svc:8001",
	"gnb.svc.:1":            "gnb.svc.:1",
	"10.0.0.1:65535":        "10.0.0.1:65535",
	"[0::1]:80":             "[::1]:80",
	"[::ffff:127.0.0.1]:80": "127.0.0.1:80",
}

var badTargets = map[string]string{
	"": "empty", ":80": "empty", "a": "port is missing", "[::1]": "port is missing",
	"a:": "1 to 65535", "a:0": "1 to 65535", "a:65536": "1 to 65535", "a:080": "1 to 65535", "a:+80": "1 to 65535",
	"a:http": "1 to 65535", "a:8_0": "1 to 65535", "a:８０": "1 to 65535", "a:80 ": "1 to 65535", "a:80/x": "1 to 65535",
	"::1:80": "brackets", "[a]:80": "brackets", "[10.0.0.1]:80": "brackets", "[::1:80": "brackets", "[[::1]]:80": "brackets", "[::1]x:80": "brackets",
	"[fe80::1%lo]:80": "zone", "127.1:80": "number", "u:p@a:80": "user info", "ws://a:80": "URL",
}

func TestParseTarget(t *testing.T) {
	for text, want := range goodTargets {
		got, err := ParseTarget(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got.String())
	}
	for text, cause := range badTargets {
		_, err := ParseTarget(text)
		require.ErrorContains(t, err, cause, text)
	}
}

func FuzzParseTarget(f *testing.F) {
	for _, seeds := range []map[string]string{goodTargets, badTargets} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		target, err := ParseTarget(text)
		if err != nil {
			return
		}
		// Package net must split the text at the same place.
		hostText, portText, err := net.SplitHostPort(text)
		require.NoError(t, err)
		h, err := Parse(hostText)
		require.NoError(t, err)
		require.Equal(t, h, target.Host)
		require.Equal(t, strconv.Itoa(int(target.Port)), portText)
		require.NotZero(t, target.Port)

		again, err := ParseTarget(target.String())
		require.NoError(t, err)
		require.Equal(t, target, again)
	})
}

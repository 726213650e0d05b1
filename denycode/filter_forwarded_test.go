package denycode_test

import (
	"math/rand/v2"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

var useForwarded = denycode.FilterOptions{TrustedProxies: allowlist.MustParse(proxies), UseForwarded: true}

// rfc7239Cases maps the lines of a Forwarded header to the client, or to "" if it is unreadable.
var rfc7239Cases = map[string]string{
	`for=192.0.2.60;proto=http;by=203.0.113.43`:       "192.0.2.60",
	`For="[2001:db8:cafe::17]:4711"`:                  "2001:db8:cafe::17",
	`for=192.0.2.43, for=198.51.100.17`:               "198.51.100.17",
	`for=192.0.2.43,for="[fd00::1]", for=10.0.0.2`:    "192.0.2.43",
	"for=192.0.2.43\nfor=10.0.0.2":                    "192.0.2.43",
	`for=10.0.0.7, for=10.0.0.8`:                      "10.0.0.7",
	`for="192.0.2.43:_port-1"`:                        "192.0.2.43",
	`for="[2001:db8::1]:_p"`:                          "2001:db8::1",
	`host=a.example:8443; for=192.0.2.43:80;`:         "192.0.2.43",
	`for=2001:db8::1`:                                 "2001:db8::1",
	`for="[::ffff:192.0.2.43]"`:                       "192.0.2.43",
	`for=192.0.2.43;host="a, for=198.51.100.17"`:      "192.0.2.43",
	`host="a\";for=198.51.100.17;\\";for=192.0.2.43`:  "192.0.2.43",
	`for=198.51.100.17;x=", for=192.0.2.43`:           "192.0.2.43",
	`for=198.51.100.17;x=", for="[2001:db8::1]"`:      "2001:db8::1",
	`for=198.51.100.17;x="\, for=192.0.2.43;host="a"`: "192.0.2.43",
	`junk,, for=192.0.2.43`:                           "192.0.2.43",

	``:                                       "",
	`for=unknown`:                            "",
	`for="_gazonk"`:                          "",
	`for=198.51.100.17, proto=https`:         "",
	`for=198.51.100.17,`:                     "",
	`for=unknown, for=10.0.0.2`:              "",
	`for=192.0.2.43;for=198.51.100.17`:       "",
	`for=192.0.2.43 for=198.51.100.17`:       "",
	`xfor=192.0.2.43`:                        "",
	`192.0.2.43`:                             "",
	`for="192.0.2.43`:                        "",
	`for="192.0.2.43"x`:                      "",
	`for=192.0.2.43;secure`:                  "",
	`for="192.0.2.43:_"`:                     "",
	`for="192.0.2.43, for=198.51.100.17"`:    "",
	`for=192.0.2.43;x="a, for=198.51.100.1"`: "192.0.2.43",
}

func TestForwarded(t *testing.T) {
	for header, want := range rfc7239Cases {
		v := evaluate(t, useForwarded, "10.0.0.1:1", http.Header{"Forwarded": strings.Split(header, "\n"), xff: {"192.0.2.99"}})
		require.Equal(t, want, addrText(v.Client), header)
		require.Equal(t, "Forwarded", v.Header)
	}
}

func TestForwardedIsReadOnlyWhenChosenAndTrusted(t *testing.T) {
	header := http.Header{"Forwarded": {"for=192.0.2.43, for=192.0.2.44"}}
	require.Equal(t, "198.51.100.1", addrText(evaluate(t, useForwarded, "198.51.100.1:1", header).Client))
	require.Equal(t, "10.0.0.1", addrText(evaluate(t, denycode.FilterOptions{TrustedProxies: useForwarded.TrustedProxies}, "10.0.0.1:1", header).Client))
	require.Equal(t, "192.0.2.43", addrText(evaluate(t, denycode.FilterOptions{TrustedHops: 2, UseForwarded: true}, "10.0.0.1:1", header).Client))
}

func TestForwardedDoesNotAllocate(t *testing.T) {
	handler := newFilter(t, "allow all;", &useForwarded).Handler(nothing)
	for header, client := range rfc7239Cases {
		if client != "" {
			r := &http.Request{RemoteAddr: "10.0.0.1:1", Header: http.Header{"Forwarded": strings.Split(header, "\n")}}
			require.Zero(t, testing.AllocsPerRun(10, func() { handler.ServeHTTP(nil, r) }), header)
		}
	}
}

// The grammar of an element, as the Filter accepts it.
const (
	spacePattern = `[ \t\r]*`
	pairPattern  = `([!#$%&'*+.^_|~0-9A-Za-z\x60-]+)=(?:"((?:[^"\\]|\\.)*)"|([^"\\,; \t]*[^"\\,; \t\r]))`
)

var (
	pairRegexp     = regexp.MustCompile(pairPattern)
	elementRegexp  = regexp.MustCompile(`^` + spacePattern + `(?:` + pairPattern + spacePattern + `)?(?:;` + spacePattern + `(?:` + pairPattern + spacePattern + `)?)*$`)
	obfuscatedPort = regexp.MustCompile(`:_[A-Za-z0-9._-]+$`)
)

// slowForwarded is a simple reference implementation: it splits each line at every
// comma, and joins pieces from the right until they match the grammar of an element.
func slowForwarded(lines []string) (hop netip.Addr) {
	for _, line := range slices.Backward(lines) {
		pieces := strings.Split(line, ",")
		end := len(pieces)
		for start := end - 1; start >= 0; start-- {
			element := strings.Join(pieces[start:end], ",")
			if !elementRegexp.MatchString(element) {
				continue
			}
			if hop = slowFor(element); !useForwarded.TrustedProxies.MatchAddr(netip.AddrPortFrom(hop, 1)) {
				return hop
			}
			end = start
		}
		if end > 0 {
			return netip.Addr{}
		}
	}
	return hop
}

func slowFor(element string) netip.Addr {
	var nodes []string
	for _, pair := range pairRegexp.FindAllStringSubmatch(element, -1) {
		if strings.ToLower(pair[1]) == "for" {
			nodes = append(nodes, pair[2]+pair[3])
		}
	}
	if len(nodes) != 1 {
		return netip.Addr{}
	}
	if strings.Count(nodes[0], ":_") == 1 {
		return slowHop(obfuscatedPort.ReplaceAllString(nodes[0], ""))
	}
	return slowHop(nodes[0])
}

func requireSlowForwarded(t *testing.T, header string) netip.Addr {
	t.Helper()
	lines := strings.Split(header, "\n")
	client := evaluate(t, useForwarded, "10.0.0.1:1", http.Header{"Forwarded": lines}).Client
	require.Equal(t, slowForwarded(lines), client, "%q", header)
	return client
}

func TestForwardedAgreesWithTheGrammar(t *testing.T) {
	rng := rand.New(rand.NewPCG(72, 39))
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	readable := 0
	for range 10_000 {
		header := ""
		for range 1 + rng.IntN(4) {
			header += pick(",", ", ", "\n") + pick("", "", "proto=https;", `host="a,\";b"; `) +
				pick("for=10.0.0.2", `FOR="[fd00::2]:80"`, `for="10.0.0.3:_p"`, "for=203.0.113.9", `for="[2001:db8::1]"`) + pick("", "", ";by=_lb", `;x="\\"`)
		}
		header = header[1:]
		for range rng.IntN(3) {
			at := rng.IntN(len(header))
			header = header[:at] + pick("", `"`, `\`, ",", ";", "=", " ") + header[at+rng.IntN(2):]
		}
		if requireSlowForwarded(t, header).IsValid() {
			readable++
		}
	}
	require.InDelta(t, 6000, readable, 2500, "the sample needs both outcomes")
}

func FuzzForwarded(f *testing.F) {
	for header := range rfc7239Cases {
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		if len(header) > 2000 {
			t.Skip("the reference implementation is quadratic")
		}
		requireSlowForwarded(t, header)

		// Nothing that the client wrote changes what the proxy added after it.
		v := evaluate(t, useForwarded, "10.0.0.1:1", http.Header{"Forwarded": {header + `, for="[2001:db8::1]";proto=https`}})
		require.Equal(t, "2001:db8::1", addrText(v.Client))
	})
}

package denycode_test

import (
	"bufio"
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

const (
	xff     = "X-Forwarded-For"
	proxies = "10.0.0.0/8, fd00::/8"
)

var nothing = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

// evaluate returns the verdict of a Filter that permits every readable client.
func evaluate(t *testing.T, opts denycode.FilterOptions, peer string, header http.Header) denycode.Verdict {
	t.Helper()
	var verdict denycode.Verdict
	opts.Observe = func(_ *http.Request, v denycode.Verdict) { verdict = v }
	w := httptest.NewRecorder()
	newFilter(t, "allow all;", &opts).Handler(nothing).ServeHTTP(w, &http.Request{RemoteAddr: peer, Header: header})

	if verdict.Client.IsValid() {
		require.NoError(t, verdict.Err)
		require.Equal(t, http.StatusOK, w.Code)
	} else {
		require.Error(t, verdict.Err)
		require.Equal(t, http.StatusForbidden, w.Code)
	}
	return verdict
}

func addrText(addr netip.Addr) string {
	text, _ := addr.MarshalText()
	return string(text)
}

var forwardedCases = []struct {
	name, peer string
	lines      []string
	client     string // "" if unreadable
	header     string
}{
	{"an untrusted peer's header is ignored", "198.51.100.1:1", []string{"10.0.0.5"}, "198.51.100.1", ""},
	{"even if it is junk", "198.51.100.1:1", []string{"junk"}, "198.51.100.1", ""},
	{"no header", "10.0.0.1:1", nil, "10.0.0.1", ""},
	{"two lines", "10.0.0.1:1", []string{"10.0.0.5", "203.0.113.9"}, "203.0.113.9", xff},
	{"the walk crosses lines", "10.0.0.1:1", []string{"192.0.2.1, 203.0.113.9", "10.0.0.5,\tfd00::1"}, "203.0.113.9", xff},
	{"what the client sent itself is not read", "10.0.0.1:1", []string{"junk,, 203.0.113.9"}, "203.0.113.9", xff},
	{"a port", "10.0.0.1:1", []string{"203.0.113.9:17085"}, "203.0.113.9", xff},
	{"port 0", "10.0.0.1:0", []string{"203.0.113.9:0"}, "203.0.113.9", xff},
	{"IPv6 with a port", "[fd00::1]:1", []string{"[2001:db8::1]:443"}, "2001:db8::1", xff},
	{"IPv6 in brackets", "10.0.0.1:1", []string{"[2001:db8::1]"}, "2001:db8::1", xff},
	{"IPv6 that ends like a port", "10.0.0.1:1", []string{"2001:db8::1:443"}, "2001:db8::1:443", xff},
	{"all trusted", "10.0.0.1:1", []string{"10.0.0.7, 10.0.0.8", "10.0.0.9"}, "10.0.0.7", xff},
	{"IPv4-mapped", "[::ffff:10.0.0.1]:1", []string{"::ffff:203.0.113.9, ::ffff:10.0.0.2"}, "203.0.113.9", xff},
	{"a peer with a zone", "[fe80::1%eth0]:1", nil, "fe80::1", ""},
	{"a peer without a port", "192.0.2.1", nil, "192.0.2.1", ""},
	{"a Unix socket", "@", []string{"10.0.0.5"}, "", ""},
	{"no peer", "", nil, "", ""},
	{"unknown", "10.0.0.1:1", []string{"10.0.0.5, unknown"}, "", xff},
	{"junk behind a trusted hop", "10.0.0.1:1", []string{"10.0.0.5, junk, 10.0.0.2"}, "", xff},
	{"an empty hop", "10.0.0.1:1", []string{"10.0.0.5,"}, "", xff},
	{"an empty leftmost hop", "10.0.0.1:1", []string{",10.0.0.5"}, "", xff},
	{"an empty line", "10.0.0.1:1", []string{"10.0.0.5", ""}, "", xff},
	{"no comma", "10.0.0.1:1", []string{"10.0.0.5 203.0.113.9"}, "", xff},
	{"a bad port", "10.0.0.1:1", []string{"10.0.0.5:65536"}, "", xff},
	{"an empty port", "10.0.0.1:1", []string{"10.0.0.5:"}, "", xff},
	{"text after brackets", "10.0.0.1:1", []string{"[fd00::1]443"}, "", xff},
	{"IPv4 in brackets", "10.0.0.1:1", []string{"[10.0.0.5]:1"}, "", xff},
	{"IPv4 with a zone", "10.0.0.1:1", []string{"10.0.0.5%x"}, "", xff},
	{"a leading zero", "10.0.0.1:1", []string{"10.0.0.05"}, "", xff},
	{"an octet above 255", "10.0.0.1:1", []string{"10.0.0.256"}, "", xff},
	{"four digits", "10.0.0.1:1", []string{"1110.0.0.5"}, "", xff},
	{"three octets", "10.0.0.1:1", []string{"10.0.5"}, "", xff},
	{"five octets", "10.0.0.1:1", []string{"1.10.0.0.5"}, "", xff},
	{"octal", "10.0.0.1:1", []string{"012.0.0.5"}, "", xff},
}

func TestForwardedFor(t *testing.T) {
	opts := denycode.FilterOptions{TrustedProxies: allowlist.MustParse(proxies)}
	for _, tt := range forwardedCases {
		t.Run(tt.name, func(t *testing.T) {
			v := evaluate(t, opts, tt.peer, http.Header{xff: tt.lines, "X-Real-Ip": {"192.0.2.99"}})
			require.Equal(t, tt.client, addrText(v.Client))
			require.Equal(t, tt.header, v.Header)
		})
	}
}

func TestWithoutTrustedProxiesHeadersAreIgnored(t *testing.T) {
	v := evaluate(t, denycode.FilterOptions{}, "127.0.0.1:1", http.Header{xff: {"10.0.0.5"}})
	require.Equal(t, "127.0.0.1", addrText(v.Client))
}

func TestClientHeader(t *testing.T) {
	opts := denycode.FilterOptions{TrustedProxies: allowlist.MustParse(proxies), ClientHeader: "x-real-IP"}
	for _, tt := range []struct {
		peer   string
		lines  []string
		client string
	}{
		{"10.0.0.1:1", []string{"203.0.113.9"}, "203.0.113.9"},
		{"10.0.0.1:1", []string{"10.0.0.5:80"}, "10.0.0.5"},
		{"10.0.0.1:1", nil, "10.0.0.1"},
		{"198.51.100.1:1", []string{"10.0.0.5"}, "198.51.100.1"},
		{"10.0.0.1:1", []string{"10.0.0.5", "203.0.113.9"}, ""},
		{"10.0.0.1:1", []string{"10.0.0.5, 203.0.113.9"}, ""},
		{"10.0.0.1:1", []string{"fd00::5%x, 203.0.113.9"}, ""},
		{"10.0.0.1:1", []string{""}, ""},
	} {
		v := evaluate(t, opts, tt.peer, http.Header{"X-Real-Ip": tt.lines, xff: {"192.0.2.99"}})
		require.Equal(t, tt.client, addrText(v.Client), tt.lines)
	}

	opts.ClientHeader = "x-forwarded-for"
	v := evaluate(t, opts, "10.0.0.1:1", http.Header{xff: {"203.0.113.9, 10.0.0.2"}})
	require.Equal(t, "203.0.113.9", addrText(v.Client))
}

func TestTrustedHops(t *testing.T) {
	anyPeer := denycode.FilterOptions{TrustedHops: 2}
	listedPeer := denycode.FilterOptions{TrustedHops: 2, TrustedProxies: allowlist.MustParse(proxies)}
	for name, tt := range map[string]struct {
		opts   denycode.FilterOptions
		peer   string
		lines  []string
		client string
	}{
		"a CDN and a load balancer":      {anyPeer, "198.51.100.1:1", []string{"203.0.113.9, 192.0.2.1"}, "203.0.113.9"},
		"forged hops are not read":       {anyPeer, "198.51.100.1:1", []string{"junk, 10.0.0.5, 203.0.113.9", "192.0.2.1"}, "203.0.113.9"},
		"too few hops":                   {anyPeer, "198.51.100.1:1", []string{"203.0.113.9"}, ""},
		"no header":                      {anyPeer, "198.51.100.1:1", nil, ""},
		"an empty hop":                   {anyPeer, "198.51.100.1:1", []string{"10.0.0.5, 203.0.113.9,"}, ""},
		"a peer without an address":      {anyPeer, "@", []string{"203.0.113.9, 192.0.2.1"}, ""},
		"a listed peer":                  {listedPeer, "10.0.0.1:1", []string{"203.0.113.9, 192.0.2.1"}, "203.0.113.9"},
		"a client inside the proxy list": {listedPeer, "10.0.0.1:1", []string{"203.0.113.9, 10.0.0.5, 192.0.2.1"}, "10.0.0.5"},
		"an unlisted peer":               {listedPeer, "198.51.100.1:1", []string{"203.0.113.9, 192.0.2.1"}, "198.51.100.1"},
	} {
		require.Equal(t, tt.client, addrText(evaluate(t, tt.opts, tt.peer, http.Header{xff: tt.lines}).Client), name)
	}
}

func TestAProxyOnAUnixSocket(t *testing.T) {
	status := func(opts denycode.FilterOptions, network, address, forwardedFor string) int {
		listener, err := net.Listen(network, address)
		require.NoError(t, err)
		server := &http.Server{Handler: newFilter(t, "deny 203.0.113.9 code=511; deny 127.0.0.1 code=404;", &opts).Handler(nothing)}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		client := http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial(network, listener.Addr().String())
		}}}
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://site.test/", nil)
		require.NoError(t, err)
		if forwardedFor != "" {
			r.Header.Set(xff, forwardedFor)
		}
		resp, err := client.Do(r)
		require.NoError(t, err)
		resp.Body.Close()
		return resp.StatusCode
	}
	t.Chdir(t.TempDir()) // the path of a socket must be short
	trusting := denycode.FilterOptions{TrustUnixSocket: true}
	require.Equal(t, 200, status(trusting, "unix", "a", "203.0.113.9, 192.0.2.1"))
	require.Equal(t, 511, status(trusting, "unix", "b", "192.0.2.1, 203.0.113.9"))
	require.Equal(t, 403, status(trusting, "unix", "c", ""))
	require.Equal(t, 403, status(denycode.FilterOptions{}, "unix", "d", "192.0.2.1"))
	require.Equal(t, 404, status(trusting, "tcp", "127.0.0.1:0", "192.0.2.1"))
	trusting.TrustedHops = 1
	require.Equal(t, 404, status(trusting, "tcp", "127.0.0.1:0", "192.0.2.1"), "a TCP peer is still not trusted")
}

var bracketed = regexp.MustCompile(`^\[[^\[\]]*\]$`)

// slowHop is a simple reference implementation of parseHop.
func slowHop(hop string) netip.Addr {
	if hop = strings.Trim(hop, " \t\r\n"); len(hop) > 128 {
		return netip.Addr{}
	}
	if bracketed.MatchString(hop) {
		hop += ":0"
	}
	host, port, err := net.SplitHostPort(hop)
	if err != nil {
		host, port = hop, "0"
	}
	addr, err := netip.ParseAddr(host)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil ||
		addr.Is4() && hop[0] == '[' || strings.ContainsAny(addr.Zone(), ",[]") {
		return netip.Addr{}
	}
	return addr.WithZone("").Unmap()
}

// slowClient is a simple reference implementation of finding the client: join, split, go from the right.
func slowClient(peer string, lines []string) netip.Addr {
	hops := []string{peer}
	if len(lines) > 0 {
		hops = append(strings.Split(strings.Join(lines, ","), ","), peer)
	}
	for i := len(hops) - 1; ; i-- {
		hop := slowHop(hops[i])
		trusted := netip.MustParsePrefix("10.0.0.0/8").Contains(hop) || netip.MustParsePrefix("fd00::/8").Contains(hop)
		if !trusted || i == 0 {
			return hop
		}
	}
}

func requireSlowClient(t *testing.T, peer string, lines []string) {
	t.Helper()
	v := evaluate(t, denycode.FilterOptions{TrustedProxies: allowlist.MustParse(proxies)}, peer, http.Header{xff: lines})
	require.Equal(t, slowClient(peer, lines), v.Client, "peer %q, lines %q", peer, lines)
}

func TestPropertyWalkAgreesWithJoinAndSplit(t *testing.T) {
	testenv.SkipUnderRace(t)
	rng := rand.New(rand.NewPCG(7, 3))
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	hop := func() string {
		s := pick("10.0.0.2", "10.0.0.3:80", "fd00::2", "[fd00::3]:80", "[fd00::4%e0]", "::ffff:10.0.0.4", "10.25.255.100", "10.26.0.199", "203.0.113.9", "[2001:db8::1]:1")
		if rng.IntN(6) == 0 {
			at := rng.IntN(len(s))
			s = s[:at] + pick("", ":", "[", "]", "%", " ", ",", "0", ".") + s[at+rng.IntN(2):]
		}
		return s
	}
	for range 10_000 {
		lines := make([]string, rng.IntN(4))
		for i := range lines {
			for lines[i] = hop(); rng.IntN(2) == 0; {
				lines[i] += pick(",", ", ", " ,\t") + hop()
			}
		}
		requireSlowClient(t, hop(), lines)
	}
}

func FuzzForwardedFor(f *testing.F) {
	for _, tt := range forwardedCases {
		f.Add(tt.peer, strings.Join(tt.lines, "\n"))
	}
	f.Fuzz(func(t *testing.T, peer, header string) {
		requireSlowClient(t, peer, strings.Split(header, "\n"))
	})
}

// hugeHeaders are X-Forwarded-For lines of 1 MiB.
func hugeHeaders() map[string]string {
	fill := func(unit string) string { return strings.Repeat(unit, 1<<20/len(unit)) }
	return map[string]string{
		"forged hops":  fill("10.0.0.5,") + "203.0.113.9",
		"trusted hops": fill("10.0.0.5,10.0.0.6,") + "10.0.0.7",
		"trusted IPv6": fill("fd00::5,fd00::6,") + "fd00::7",
		"one hop":      fill("1"),
		"commas":       fill(","),
	}
}

func TestAHugeHeaderIsNotCopied(t *testing.T) {
	handler := newFilter(t, "allow all;", &denycode.FilterOptions{TrustedProxies: allowlist.MustParse(proxies)}).Handler(nothing)
	for name, line := range hugeHeaders() {
		r := &http.Request{RemoteAddr: "10.0.0.1:1", Header: http.Header{xff: {line}, "Accept": {line}}}
		require.Less(t, allocated(func() { handler.ServeHTTP(httptest.NewRecorder(), r) }), uint64(64<<10), name)
	}
}

// BenchmarkHugeHeader compares the Filter's time for a header with the time that net/http takes to read it.
func BenchmarkHugeHeader(b *testing.B) {
	handler := newFilter(b, "allow all;", &denycode.FilterOptions{TrustedProxies: allowlist.MustParse(proxies)}).Handler(nothing)
	for name, line := range hugeHeaders() {
		b.Run(name+"/read", func(b *testing.B) {
			request := "GET / HTTP/1.1\r\nHost: x\r\n" + xff + ": " + line + "\r\n\r\n"
			for b.Loop() {
				if _, err := http.ReadRequest(bufio.NewReader(strings.NewReader(request))); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/filter", func(b *testing.B) {
			r := &http.Request{RemoteAddr: "10.0.0.1:1", Header: http.Header{xff: {line}}}
			for b.Loop() {
				handler.ServeHTTP(httptest.NewRecorder(), r)
			}
		})
	}
}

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

func TestPropertyForwardedAgreesWithTheGrammar(t *testing.T) {
	testenv.SkipUnderRace(t)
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

package denycode

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"
	"golang.org/x/net/http/httpguts"

	"github.com/dialfence/dialfence/internal/addrmap"
	"github.com/dialfence/dialfence/internal/text"
)

const (
	xForwardedFor = "X-Forwarded-For"
	forwarded     = "Forwarded"
)

var (
	errUnixPeer       = errors.New("a peer on a Unix socket has no IP address")
	errRepeatedHeader = errors.New("the header is repeated")
)

// A clientFinder works out which address a request came from. The zero value
// trusts no proxy.
type clientFinder struct {
	trustedProxies addrmap.Map
	trustUnix      bool
	trustedHops    int
	header         string // in canonical form
}

func newClientFinder(opts *FilterOptions) (clientFinder, error) {
	prefixes, err := clientPrefixes(opts.TrustedProxies)
	if err != nil {
		return clientFinder{}, fmt.Errorf("trusted proxies: %w", err)
	}
	if opts.TrustedHops < 0 {
		return clientFinder{}, fmt.Errorf("trusted hops: %d is negative", opts.TrustedHops)
	}
	header, err := clientHeader(opts)
	if err != nil {
		return clientFinder{}, fmt.Errorf("client header %s: %w", text.Quote(header), err)
	}
	if opts.TrustedHops > 0 && opts.TrustedProxies.Len() == 0 && !opts.TrustUnixSocket {
		prefixes = []netip.Prefix{allIPv4, allIPv6} // a count of hops alone trusts every peer
	}
	spans := make([]addrmap.Span, len(prefixes))
	for i, p := range prefixes {
		spans[i] = prefixSpan(p, 0)
	}
	return clientFinder{
		trustedProxies: addrmap.New(spans),
		trustUnix:      opts.TrustUnixSocket,
		trustedHops:    opts.TrustedHops,
		header:         header,
	}, nil
}

// clientHeader returns the header that opts choose, also with an error.
func clientHeader(opts *FilterOptions) (string, error) {
	header := http.CanonicalHeaderKey(opts.ClientHeader)
	switch {
	case header == "" && !opts.UseForwarded:
		return xForwardedFor, nil
	case header == "":
		header = forwarded
	case opts.UseForwarded:
		return header, errors.New("set only one of ClientHeader and UseForwarded")
	case !httpguts.ValidHeaderFieldName(header):
		return header, errors.New("not the name of a header")
	case isProxyProtocol(header):
		return header, errors.New("the PROXY protocol is not an HTTP header, and a client could send a header of this name; read the protocol in the listener")
	case strings.HasPrefix(header, "$"):
		return header, errors.New("this is an nginx variable; name the HTTP header that the proxy sets")
	case header == forwarded:
		return header, errors.New("its syntax is not supported in ClientHeader, which names a header that holds a plain address; set UseForwarded")
	case header != xForwardedFor && opts.TrustedHops > 0:
		return header, errors.New("it holds one address, so there are no trusted hops to count")
	}
	if opts.TrustedProxies.Len() == 0 && opts.TrustedHops == 0 && !opts.TrustUnixSocket {
		return header, errors.New("it would never be read, because no proxy is trusted")
	}
	return header, nil
}

// isProxyProtocol reports whether header is one of nginx's names for the PROXY protocol.
func isProxyProtocol(header string) bool {
	name := strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(header, "$")), "-", "_")
	return name == "proxy_protocol" || name == "proxy_protocol_addr"
}

// find returns the client's address, and the header that it was read from or "" if
// the client is the peer. With an error the address is zero.
func (c *clientFinder) find(r *http.Request) (client netip.Addr, header string, err error) {
	peer, trusted, err := c.peer(r)
	if !trusted {
		return peer, "", err
	}
	lines := r.Header[c.header]
	switch {
	case len(lines) == 0 && c.trustedHops == 0:
		return peer, "", err
	case c.header == xForwardedFor:
		client, err = c.firstUntrustedHop(lines, lastForwardedForHop)
	case c.header == forwarded:
		client, err = c.firstUntrustedHop(lines, lastForwardedHop)
	case len(lines) > 1:
		// The proxy added its line to the client's, and nothing says which is whose.
		err = errRepeatedHeader
	default:
		client, err = parseHop(lines[0])
	}
	return client, c.header, err
}

// peer returns the address at the other end of the connection, and whether it is a trusted proxy.
func (c *clientFinder) peer(r *http.Request) (addr netip.Addr, trusted bool, err error) {
	if c.trustUnix && isUnixSocket(r) {
		return netip.Addr{}, true, errUnixPeer
	}
	if addr, err = parseHop(r.RemoteAddr); err != nil {
		return netip.Addr{}, false, err
	}
	return addr, c.isTrustedProxy(addr), nil
}

func isUnixSocket(r *http.Request) bool {
	_, ok := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	return ok
}

func (c *clientFinder) isTrustedProxy(addr netip.Addr) bool {
	return c.trustedProxies.Lookup(addr) != addrmap.None
}

// firstUntrustedHop reads the hops of a header from right to left, and returns the
// first that is not a trusted proxy, or the leftmost if they all are. Anything left
// of that hop came from the client and is not read, so a forged header adds no work.
func (c *clientFinder) firstUntrustedHop(lines []string, lastHop func(string) (netip.Addr, int, error)) (hop netip.Addr, err error) {
	count := 0
	for _, line := range slices.Backward(lines) {
		for end := len(line); end >= 0; {
			hop, end, err = lastHop(line[:end])
			count++
			if err != nil || c.isClient(hop, count) {
				return hop, err
			}
		}
	}
	if c.trustedHops > 0 {
		return netip.Addr{}, fmt.Errorf("the header has %d hops, but %d trusted proxies should each have added one", count, c.trustedHops)
	}
	return hop, nil
}

// isClient reports whether hop, which is at position from the right, is the client.
func (c *clientFinder) isClient(hop netip.Addr, position int) bool {
	if c.trustedHops > 0 {
		return position == c.trustedHops
	}
	return !c.isTrustedProxy(hop)
}

// trustedPrefixes returns the trusted proxies as blocks, for a proxy's configuration.
func (c *clientFinder) trustedPrefixes() []netip.Prefix {
	var trusted netipx.IPSetBuilder
	for span := range c.trustedProxies.All() {
		trusted.AddRange(netipx.IPRangeFrom(span.From, span.To))
	}
	return setPrefixes(&trusted)
}

// lastForwardedForHop reads the rightmost hop in a line of X-Forwarded-For. It also
// returns the index of the comma before that hop, or -1.
func lastForwardedForHop(line string) (hop netip.Addr, comma int, err error) {
	comma = strings.LastIndexByte(line, ',')
	hop, err = parseHop(line[comma+1:])
	return hop, comma, err
}

// parseHop reads "ip", "ip:port", "[v6]" or "[v6]:port", and allocates only
// for an error. It drops a zone, and turns an IPv4-mapped address into IPv4.
func parseHop(hop string) (netip.Addr, error) {
	const longest = 128 // an IPv6 address with a zone and a port
	hop = textproto.TrimString(hop)
	if len(hop) <= longest {
		if addr, err := netip.ParseAddr(hopAddress(hop)); err == nil {
			return addr.Unmap(), nil
		}
	}
	return netip.Addr{}, fmt.Errorf("%s is not an IP address", text.Quote(hop))
}

// hopAddress strips a hop of port, brackets and zone. It returns "" if one of
// them is malformed.
func hopAddress(hop string) string {
	addr, port := hop, "" // port keeps its colon
	if inside, ok := strings.CutPrefix(hop, "["); ok {
		if addr, port, ok = strings.Cut(inside, "]"); !ok || !strings.Contains(addr, ":") {
			return ""
		}
	} else if colon := strings.IndexByte(hop, ':'); colon >= 0 && strings.IndexByte(hop[colon+1:], ':') < 0 {
		addr, port = hop[:colon], hop[colon:]
	}
	if port != "" {
		if _, err := strconv.ParseUint(port[1:], 10, 16); err != nil || port[0] != ':' {
			return ""
		}
	}
	if percent := strings.IndexByte(addr, '%'); percent >= 0 {
		zone := addr[percent+1:]
		if addr = addr[:percent]; !strings.Contains(addr, ":") || zone == "" || strings.ContainsAny(zone, ",[]") {
			return ""
		}
	}
	return addr
}

// lastForwardedHop reads the "for" address of the rightmost element in a line of the
// Forwarded header (RFC 7239). It also returns the index of the comma before that
// element, or -1.
//
// It reads from the right, because the left of the line is the client's. In
//
//	for=10.0.0.1;x=", for=203.0.113.9
//
// a parser that starts from the left would take what the proxy added for quoted text.
func lastForwardedHop(line string) (hop netip.Addr, comma int, err error) {
	comma = lastUnquoted(line, ',')
	element := line[comma+1:]
	node, ok := forParameter(element)
	if !ok {
		return netip.Addr{}, comma, fmt.Errorf(`%s is not a Forwarded element with one "for" parameter`, text.Quote(element))
	}
	if addr, port, obfuscated := strings.Cut(node, ":_"); obfuscated && isObfuscatedPort(port) {
		node = addr
	}
	hop, err = parseHop(node)
	return hop, comma, err
}

// lastUnquoted returns the index of the last separator that is outside a quoted string, or -1.
func lastUnquoted(s string, separator byte) int {
	quoted := false
	for i := len(s) - 1; i >= 0; i-- {
		switch {
		case !quoted && s[i] == separator:
			return i
		case !quoted && s[i] == '"':
			quoted = true
		case s[i] == '"' && (i == 0 || s[i-1] != '\\'):
			quoted = false // an opening quote follows "=", and a quote inside the string follows "\"
		}
	}
	return -1
}

// forParameter returns the value of "for" in an element such as
// `for="[2001:db8::1]:443";proto=https`. The whole element must be well-formed.
func forParameter(element string) (node string, ok bool) {
	count := 0
	for pair := range splitUnquoted(element, ';') {
		if pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		value, ok = parameterValue(value)
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return "", false
		}
		if strings.EqualFold(name, "for") {
			node = value
			count++
		}
	}
	return node, count == 1
}

// parameterValue removes the quotes around a value. It leaves backslash escapes in
// place, since no address needs one. An unquoted value may hold ":" and brackets,
// which RFC 7239 forbids but proxies send.
func parameterValue(s string) (value string, ok bool) {
	inside, quoted := strings.CutPrefix(s, `"`)
	if !quoted {
		return s, s != "" && !strings.ContainsAny(s, "\"\\, \t")
	}
	for i := 0; i < len(inside); i++ {
		switch inside[i] {
		case '\\':
			i++
		case '"':
			return inside[:i], i == len(inside)-1
		}
	}
	return "", false
}

// isObfuscatedPort reports whether s, after a "_", is a name that hides a port number.
func isObfuscatedPort(s string) bool {
	return s != "" && strings.Trim(s, alphanumerics+"._-") == ""
}

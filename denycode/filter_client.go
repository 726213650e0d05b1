package denycode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/addrmap"
	"github.com/dialfence/dialfence/internal/text"
)

const forwardedFor = "X-Forwarded-For"

// A clientFinder says whose request it is. The zero value trusts no proxy.
type clientFinder struct {
	trusted addrmap.Map
	header  string // canonical
}

func newClientFinder(trusted allowlist.List, header string) (clientFinder, error) {
	prefixes, err := clientPrefixes(trusted)
	if err != nil {
		return clientFinder{}, fmt.Errorf("trusted proxies: %w", err)
	}
	var cause string
	switch header = http.CanonicalHeaderKey(header); {
	case header == "":
		header = forwardedFor
	case !httpguts.ValidHeaderFieldName(header):
		cause = "not the name of a header"
	case isProxyProtocol(header):
		cause = "the PROXY protocol is not an HTTP header, and a client could send a header of this name; read the protocol in the listener"
	case strings.HasPrefix(header, "$"):
		cause = "this is an nginx variable; name the HTTP header that the proxy sets"
	case header == "Forwarded":
		cause = "its syntax is not supported; name a header that holds a plain address"
	case trusted.Len() == 0:
		cause = "it would never be read, because no proxy is trusted"
	}
	if cause != "" {
		return clientFinder{}, fmt.Errorf("client header %s: %s", text.Quote(header), cause)
	}
	spans := make([]addrmap.Span, len(prefixes))
	for i, p := range prefixes {
		spans[i] = span(p, 0)
	}
	return clientFinder{addrmap.New(spans), header}, nil
}

// isProxyProtocol reports whether header is one of nginx's names for the PROXY protocol.
func isProxyProtocol(header string) bool {
	name := strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(header, "$")), "-", "_")
	return name == "proxy_protocol" || name == "proxy_protocol_addr"
}

// find returns the client's address, and the header that gave it or "" for the
// peer. With an error the address is zero.
func (c *clientFinder) find(r *http.Request) (client netip.Addr, header string, err error) {
	client, err = parseHop(r.RemoteAddr)
	if err != nil || !c.trusts(client) {
		return client, "", err
	}
	lines := r.Header[c.header]
	switch {
	case len(lines) == 0:
		return client, "", nil
	case c.header == forwardedFor:
		client, err = c.walk(lines)
	case len(lines) > 1:
		// The proxy added its line to the client's, and nothing says which is whose.
		client, err = netip.Addr{}, errors.New("the header is repeated")
	default:
		client, err = parseHop(lines[0])
	}
	return client, c.header, err
}

func (c *clientFinder) trusts(addr netip.Addr) bool {
	return c.trusted.Lookup(addr) != addrmap.None
}

// walk goes from the right to the first hop that is not trusted, or else to the
// leftmost. What stands left of that hop is the client's own claim, and is not
// read: only trusted hops can make the walk long.
func (c *clientFinder) walk(lines []string) (hop netip.Addr, err error) {
	for _, line := range slices.Backward(lines) {
		for end := len(line); end >= 0; {
			var ok bool
			if hop, end, ok = lastIPv4(line, end); !ok {
				comma := strings.LastIndexByte(line[:end], ',')
				hop, err = parseHop(line[comma+1 : end])
				end = comma
			}
			if err != nil || !c.trusts(hop) {
				return hop, err
			}
		}
	}
	return hop, nil
}

// lastIPv4 is the short way for the usual hop, an IPv4 address after at most one
// space. It reads the hop that ends line[:end], and returns the position of the
// comma before it, or -1. For any other hop it returns end and false.
func lastIPv4(line string, end int) (hop netip.Addr, comma int, ok bool) {
	digit := func(i int) uint32 { // above 9 if there is none
		if i < 0 {
			return 10
		}
		return uint32(line[i] - '0')
	}
	var bits uint32
	i := end - 1
	for shift := 0; ; shift += 8 {
		octet, least := digit(i), uint32(0) // least rules out leading zeros
		if octet > 9 {
			return netip.Addr{}, end, false
		}
		if i--; digit(i) <= 9 {
			octet, least = octet+10*digit(i), 10
			if i--; digit(i) <= 9 {
				octet, least = octet+100*digit(i), 100
				i--
			}
		}
		if octet < least || octet > 255 || shift < 24 && (i < 0 || line[i] != '.') {
			return netip.Addr{}, end, false
		}
		if bits |= octet << shift; shift == 24 {
			break
		}
		i--
	}
	if i >= 0 && line[i] == ' ' {
		i--
	}
	if i >= 0 && line[i] != ',' {
		return netip.Addr{}, end, false
	}
	var octets [4]byte
	binary.BigEndian.PutUint32(octets[:], bits)
	return netip.AddrFrom4(octets), i, true
}

// parseHop reads "ip", "ip:port", "[v6]" or "[v6]:port", and allocates only to
// fail. It drops a zone and unmaps the address.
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

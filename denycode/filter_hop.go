package denycode

import (
	"fmt"
	"net/netip"
	"net/textproto"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/internal/text"
)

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

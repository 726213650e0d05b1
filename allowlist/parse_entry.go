package allowlist

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/portset"
)

// maxEntryText is far more than any entry needs, and limits the work on text that is not an entry.
const maxEntryText = 2048

// parseEntry reads one entry: hosts, then an optional colon and ports.
func parseEntry(s string) (entry, error) {
	if len(s) > maxEntryText {
		return entry{}, errors.New("too long for an entry; separate entries with commas")
	}
	if strings.Contains(s, "://") {
		return entry{}, explainURL(s)
	}
	if strings.Contains(s, "@") {
		return entry{}, errors.New("user info is not part of a host; remove the @ and what precedes it")
	}
	hosts, ports, hasPorts, err := splitEntry(s)
	if err != nil {
		return entry{}, err
	}
	if port, path, ok := strings.Cut(ports, "/"); ok && isPorts(port) {
		return entry{}, explainPath(strings.TrimSuffix(s, "/"+path), path)
	}
	e, err := parseHosts(hosts)
	if mistake, ok := errors.AsType[*mistake](err); ok && hasPorts {
		mistake.ports = ports
	}
	switch {
	case err != nil:
	case hasPorts:
		e.ports, err = parsePorts(ports)
	default:
		e.ports, err = anyPort, explainKeyword(&e)
	}
	return e, err
}

func splitEntry(s string) (hosts, ports string, hasPorts bool, err error) {
	inner, bracketed := strings.CutPrefix(s, "[")
	if !bracketed {
		if strings.Count(s, ":") > 1 {
			return s, "", false, nil
		}
		hosts, ports, hasPorts = strings.Cut(s, ":")
		return hosts, ports, hasPorts, nil
	}
	hosts, rest, closed := strings.Cut(inner, "]")
	ports, hasPorts = strings.CutPrefix(rest, ":")
	switch {
	case strings.Count(hosts, ":") < 2:
		return "", "", false, suggest("brackets belong only around IPv6", hosts+rest, "remove them")
	case !closed:
		return "", "", false, errors.New("the closing bracket is missing; write [::1]:8001")
	case rest != "" && !hasPorts:
		return "", "", false, errors.New("only :port may follow the brackets; write [fd00::/64]:8001")
	}
	return hosts, ports, hasPorts, nil
}

func parsePorts(s string) (portset.Range, error) {
	firstText, lastText, isRange := strings.Cut(s, "-")
	if !isRange {
		lastText = firstText
	}
	first, err := host.ParsePort(firstText)
	last, lastErr := host.ParsePort(lastText)
	switch {
	case s == "*" || s == "":
		return portset.Range{}, errors.New("a port must follow the colon, without a space; for every port, leave the colon out")
	case err != nil:
		return portset.Range{}, err
	case lastErr != nil:
		return portset.Range{}, lastErr
	case first > last:
		return portset.Range{}, fmt.Errorf("the port range is backwards; write %d-%d", last, first)
	}
	return portset.Between(first, last), nil
}

// parseHosts reads the part of an entry before its ports.
func parseHosts(s string) (entry, error) {
	if err := explainPattern(s); err != nil {
		return entry{}, err
	}
	if addr, bits, ok := strings.Cut(s, "/"); ok {
		addrs, err := parsePrefix(addr, bits)
		return entry{addrs: addrs}, err
	}
	if first, last, ok := strings.Cut(s, "-"); ok && looksLikeRange(first, last) {
		addrs, err := parseRange(first, last)
		return entry{addrs: addrs}, err
	}

	if strings.Contains(s, ".*.") {
		return parseInnerStar(s)
	}

	rest, wildcard := strings.CutPrefix(s, "*.")
	h, err := host.Parse(rest)
	switch {
	case err != nil:
		return entry{}, explainHost(s, err)
	case wildcard && len(h.Name) > host.MaxName-len("a."):
		return entry{}, errors.New("no name below this one fits in 253 bytes")
	case isMistypedAddr(h.Name):
		return entry{}, errors.New("this is neither an address nor a name; write four numbers from 0 to 255, and separate entries with commas")
	case h.Name != "":
		e := entry{name: h.Name, wildcard: wildcard, rooted: h.Rooted}
		if !host.IsASCII(s) {
			// Its ASCII form, which String writes, may read as a pattern, a range or ports.
			return parseHosts(string(e.appendName(nil)))
		}
		return e, nil
	case wildcard:
		return entry{}, errors.New("a wildcard is for names; for addresses write a prefix such as 10.0.0.0/24")
	}
	return entry{addrs: netipx.IPRangeFrom(h.Addr, h.Addr)}, nil
}

// parseInnerStar reads a name in which one label, not the first, is a *.
func parseInnerStar(s string) (entry, error) {
	before, after, _ := strings.Cut(s, ".*.")
	if strings.Trim(s, "0123456789.*") == "" {
		return entry{}, errors.New("addresses have no wildcards; write a prefix such as 10.0.0.0/24")
	}
	whole, err := host.Parse(before + ".x." + after)
	if err != nil {
		return entry{}, err
	}
	suffix, err := host.Parse(after)
	if err != nil || !strings.Contains(suffix.Name, ".") {
		return entry{}, errors.New("two labels must follow a * inside a name, as in sts.*.amazonaws.com or web.*.svc.cluster.local; or put it first, as in *.example.com")
	}
	return entry{name: strings.TrimSuffix(whole.Name, "x."+suffix.Name) + "*." + suffix.Name, rooted: whole.Rooted}, nil
}

// looksLikeRange reports whether the text around a hyphen was meant as two addresses and not as a name.
func looksLikeRange(first, last string) bool {
	return strings.Contains(first+last, ":") || strings.Contains(first, ".") && strings.Trim(first+last, "0123456789.") == ""
}

func parsePrefix(addrText, bitsText string) (netipx.IPRange, error) {
	h, err := host.Parse(strings.Replace(addrText, "*", "x", 1))
	switch {
	case err != nil:
		return netipx.IPRange{}, err
	case h.Name != "":
		return netipx.IPRange{}, explainPath(addrText, bitsText)
	}
	prefix, err := netip.ParsePrefix(addrText + "/" + bitsText)
	if err != nil {
		return netipx.IPRange{}, explainPrefixLength(addrText, bitsText)
	}
	return prefixRange(prefix)
}

// prefixRange returns the addresses of a valid prefix.
func prefixRange(p netip.Prefix) (netipx.IPRange, error) {
	if p.Addr().Is4In6() && p.Bits() >= 96 {
		p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96)
	}
	if p != p.Masked() {
		return netipx.IPRange{}, &mistake{
			cause: "host bits are set", format: "write %s for the network or %s for the one address",
			fixes: []string{p.Masked().String(), p.Addr().String()},
		}
	}
	return netipx.RangeOfPrefix(p), nil
}

func parseRange(firstText, lastText string) (netipx.IPRange, error) {
	first, err := host.Parse(firstText)
	if err != nil {
		return netipx.IPRange{}, err
	}
	last, err := host.Parse(lastText)
	switch {
	case err != nil || !last.Addr.IsValid() || !first.Addr.IsValid():
		return netipx.IPRange{}, explainRangeEnd(first.Addr, lastText)
	case first.Addr.Is4() != last.Addr.Is4():
		return netipx.IPRange{}, errors.New("the range mixes IPv4 and IPv6; write one range for each")
	case last.Addr.Less(first.Addr):
		return netipx.IPRange{}, suggest("the range is backwards", last.String()+"-"+first.String(), "swap its ends")
	}
	return netipx.IPRangeFrom(first.Addr, last.Addr), nil
}

package allowlist

// This file has the errors for common mistakes, such as the syntax of other tools.
// Each names the cause and, where it can, the entry to write instead.

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/internal/host"
)

// A mistake is an error that offers entries to write instead. They keep the
// ports of the original; otherwise following the advice would widen the list.
type mistake struct {
	cause  string
	format string // has one %s for each fix
	fixes  []string
	ports  string
	advice string // in place of format, if a fix is itself not valid
}

func (m *mistake) Error() string {
	var fixes []any
	for _, fix := range m.fixes {
		if m.ports != "" {
			fix = net.JoinHostPort(fix, m.ports)
		}
		e, err := parseEntry(fix)
		if err != nil {
			return m.cause + "; " + cmp.Or(m.advice, "check the port too")
		}
		fixes = append(fixes, Entry{&e})
	}
	return m.cause + "; " + fmt.Sprintf(m.format, fixes...)
}

// suggest returns an error that offers fix if that is a valid entry, and the advice otherwise.
func suggest(cause, fix, advice string) error {
	return &mistake{cause: cause, format: "write %s", fixes: []string{fix}, advice: advice}
}

// redact returns a bad entry as its error may quote it: without the password and
// the query of a URL that was pasted into a list.
func redact(s string) string {
	scheme, rest, isURL := strings.Cut(s, "://")
	if scheme += "://"; !isURL {
		scheme, rest = "", s
	}
	colon, query, at := strings.Index(rest, ":"), strings.Index(rest, "?"), strings.LastIndex(rest, "@")
	switch hasPassword := 0 <= colon && colon < at; {
	case hasPassword && colon < query && query < at: // either the ? is in the password, or the @ is in the query
		rest = rest[:colon] + ":..."
	case hasPassword && (query < 0 || at < query):
		rest = rest[:colon] + ":..." + rest[at:]
	case isURL && colon >= 0 && at < 0: // a separator in the password may have ended the entry
		if _, err := url.Parse(s); err != nil {
			rest = rest[:colon] + ":..."
		}
	}
	if before, _, ok := strings.Cut(rest, "?"); ok {
		rest = before + "?..."
	}
	return scheme + rest
}

// explainKeyword refuses the words that other tools give a meaning. As host names they would silently match nothing.
func explainKeyword(e *entry) error {
	if e.wildcard || e.rooted {
		return nil
	}
	var fix string
	switch e.name {
	case "all", "any":
		fix = "write 0.0.0.0/0 and ::/0 for every address"
	case "allow", "deny", "except", "not":
		fix = "a list has only entries, so put exceptions in a deny list"
	case "to":
		fix = "write a range as in 10.0.0.5-10.0.0.9"
	default:
		return nil
	}
	return errors.New("this is not a keyword; " + fix + ", or add a port if it is a host's name")
}

// isMistypedAddr reports a name such as 10.0.0.1O: it starts as an address does, and no top-level domain starts with a digit.
func isMistypedAddr(name string) bool {
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	if name == "" || !isDigit(name[0]) || !isDigit(name[strings.LastIndexByte(name, '.')+1]) {
		return false
	}
	return strings.Count(name[:len(name)-len(strings.TrimLeft(name, "0123456789."))], ".") >= 3
}

// pathDropped ends the advice for an entry whose path has to go.
const pathDropped = ", which drops the path and so matches every path on that host"

// explainURL offers the host and port of a URL. Without the port, the entry would match every port.
func explainURL(s string) error {
	m := &mistake{cause: "an entry is not a URL", format: "write %s", fixes: []string{""}, advice: "write host:port"}
	// With an @ after an unescaped / or ?, the "host" is the user and a part of the password.
	u, err := url.Parse(s)
	if err != nil || strings.Contains(u.Path+u.RawQuery, "@") {
		return m
	}
	// For a scheme without a default port this is "0", which makes the fix invalid.
	m.fixes[0], m.ports = u.Hostname(), cmp.Or(u.Port(), strconv.Itoa(int(host.DefaultPort(u.Scheme))))
	if strings.Trim(u.Path, "/") != "" {
		m.format += pathDropped
		m.advice += pathDropped
	}
	return m
}

// explainPath offers an entry without the path that followed its host or port.
func explainPath(entry, path string) error {
	m := &mistake{cause: "an entry has no path", format: "write %s", fixes: []string{entry}, advice: "remove it"}
	switch strings.ToLower(path) {
	case "":
	case "tcp", "udp":
		m.cause, m.format = "an entry has no protocol", "write %s, which matches both TCP and UDP"
	default:
		m.format += pathDropped
	}
	return m
}

// startsArray reports whether a word that is not a valid entry begins an array,
// as in ["a", "b"], [a, b] or [], and not an entry with stray brackets.
func startsArray(word string) bool {
	inner, ok := strings.CutPrefix(word, "[")
	if !ok {
		return false
	}
	isQuoted := strings.HasPrefix(inner, `"`) || strings.HasPrefix(inner, "'")
	isIPv6 := strings.Count(inner, ":") > 1 && !strings.Contains(inner, "://")
	return isQuoted || inner == "]" || strings.HasPrefix(inner, "[") || !isIPv6 && !strings.Contains(inner, "]")
}

// explainJoined recognizes entries that lack a valid separator, and returns nil for anything else.
func explainJoined(s string) error {
	const missing = "entries seem to be joined without a separator, as happens when a list's last line has no line end"
	switch {
	case len(s) > maxEntryText:
		return nil
	case strings.Contains(s, `\.`) || strings.HasPrefix(s, "^") || strings.Contains(s, "(") && strings.Contains(s, "|"):
		return errors.New("an entry is not a regular expression; list each name, or write *.example.com for the names below a domain")
	case strings.Contains(s, "|"):
		return errors.New("| does not separate entries; use a comma")
	case strings.Contains(s, `\n`):
		return errors.New(`a backslash and an n do not separate entries; use a comma or a real line end`)
	case strings.ContainsAny(s, "@?") || strings.Contains(s, "://"):
		return nil // a fix could repeat a secret
	case strings.Contains(s, "/255."):
		return nil // a netmask, not /25 and an address that starts with 5
	}

	var splits []string
	for i := 1; i < len(s); i++ {
		if isWholeEntry(s[:i], true) && isWholeEntry(s[i:], false) {
			splits = append(splits, s[:i]+","+s[i:])
		}
	}
	switch len(splits) {
	case 0:
		return nil
	case 1:
		return errors.New(missing + "; write " + splits[0])
	}
	return errors.New(missing + "; put a comma between them") // a guess could be wider than what was meant
}

// isWholeEntry reports whether s is clearly an entry, and not just a piece of a
// word that happens to be a valid name. A name needs a dot for that, and in the
// first half of a word also a port, since nothing else shows where it ends.
func isWholeEntry(s string, isFirstHalf bool) bool {
	e, err := parseEntry(s)
	return err == nil && (e.name == "" || strings.Contains(e.name, ".") && (e.ports != anyPort || !isFirstHalf))
}

// explainPattern reports the patterns that a list does not support, and nil for anything else.
func explainPattern(s string) error {
	if prefix, ok := octetPattern(s); ok {
		return suggest("addresses have no wildcards", prefix.String(), "write a prefix such as 10.0.0.0/24")
	}
	if octets, ok := strings.CutSuffix(s, "."); ok && isDottedDecimal(octets) {
		if prefix, ok := octetPattern(s + "*"); ok {
			return suggest("the start of an address does not stand for a range", prefix.String(), "write a prefix such as 192.168.0.0/16")
		}
		return suggest("an address does not end in a dot", octets, "write four decimal numbers from 0 to 255")
	}
	switch {
	case s == "*" || s == "*.":
		return errors.New("no entry matches every host; choose a posture that permits unlisted hosts, or write *.example.com for a domain, or 0.0.0.0/0 and ::/0 for every address")
	case s == "-":
		return errors.New("a dash is not an entry; remove list bullets, and write a range without spaces, as in 10.0.0.5-10.0.0.9")
	case isPorts(s):
		return errors.New("a port alone is not a host; give each port its own entry, as in host:80,host:443")
	case strings.Count(s, "*") == 1 && strings.Contains(s, ".*.") && s[0] != '.':
	case strings.Contains(strings.TrimPrefix(s, "*."), "*"):
		// Only a forgotten dot or a doubled star has a fix that is no wider than what was meant.
		return suggest("an entry has at most one *, which must be a whole label and not the last", "*."+strings.TrimLeft(s, "*."), "write it as in *.example.com or sts.*.amazonaws.com, or list each name")
	case strings.HasPrefix(s, "."):
		if h, err := host.Parse(s[1:]); err == nil && h.Name != "" {
			return &mistake{
				cause: "a leading dot has two readings", format: "write %s for the names below it, and add %s for the name itself",
				fixes: []string{"*" + s, s[1:]},
			}
		}
	}
	return nil
}

func isDottedDecimal(s string) bool { return s != "" && strings.Trim(s, "0123456789.") == "" }

func isPorts(s string) bool {
	if s == "" || strings.Trim(s, "0123456789-") != "" {
		return false
	}
	_, err := parsePorts(s)
	return err == nil
}

// octetPattern returns the prefix that a pattern such as 10.0.*.* or 10.0.0.x stands for.
func octetPattern(s string) (netip.Prefix, bool) {
	isAny := func(octet string) bool {
		// With fewer than four labels, xxx is more likely the top-level domain.
		return octet == "*" || strings.EqualFold(octet, "x") ||
			(strings.EqualFold(octet, "xx") || strings.EqualFold(octet, "xxx")) && strings.Count(s, ".") == 3
	}
	if !isAny(s[strings.LastIndexByte(s, '.')+1:]) {
		return netip.Prefix{}, false
	}
	octets := strings.Split(s, ".")
	for len(octets) > 0 && isAny(octets[len(octets)-1]) {
		octets = octets[:len(octets)-1]
	}
	if len(octets) == 0 || len(octets) > 3 {
		return netip.Prefix{}, false
	}
	addr, err := netip.ParseAddr(strings.Join(octets, ".") + strings.Repeat(".0", 4-len(octets)))
	return netip.PrefixFrom(addr, 8*len(octets)), err == nil
}

// explainHost improves on the host parser's error where a list gives more context.
func explainHost(s string, err error) error {
	if i := strings.LastIndexByte(s, ':'); i >= 0 {
		if addr, addrErr := netip.ParseAddr(s[:i]); addrErr == nil && addr.Is6() && addr.Zone() == "" {
			return suggest("IPv6 with a port needs brackets", "["+s[:i]+"]"+s[i:], "write [::1]:8001")
		}
	}
	return err
}

func explainPrefixLength(addrText, bitsText string) error {
	if mask, err := netip.ParseAddr(bitsText); err == nil && mask.Is4() {
		var fix string
		if ones, size := net.IPMask(mask.AsSlice()).Size(); size != 0 {
			fix = fmt.Sprintf("%s/%d", addrText, ones)
		}
		return suggest("a netmask is not a prefix length", fix, "write a prefix such as 10.0.0.0/8")
	}
	if bits, ports, ok := strings.Cut(bitsText, ":"); ok {
		return suggest("IPv6 with a port needs brackets", "["+addrText+"/"+bits+"]:"+ports, "write [fd00::/64]:8001")
	}
	return errors.New("the prefix length must be 0 to 32 for IPv4 or 0 to 128 for IPv6, in plain digits; an entry has no path")
}

func explainRangeEnd(first netip.Addr, lastText string) error {
	const cause, advice = "a range needs two whole addresses", "write 10.0.0.5-10.0.0.9, or [fd00::5-fd00::9]:8001 with a port"
	text := first.String()
	if last, err := netip.ParseAddr(text[:strings.LastIndexAny(text, ".:")+1] + lastText); err == nil {
		return suggest(cause, text+"-"+last.String(), advice)
	}
	return errors.New(cause + "; " + advice)
}

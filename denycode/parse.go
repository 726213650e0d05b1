package denycode

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dialfence/dialfence/internal/text"
)

// ParseRules reads rules in nginx's access syntax. A deny rule may end in a code
// from 400 to 599:
//
//	deny  192.168.1.0/24 code=511;  # the guest network
//	allow 192.168.0.0/16;
//	allow 2001:db8::/32;
//	deny  all;
//
// Rules that end with an allow rule or with "deny 0.0.0.0/0;" are an allowlist, so a
// "deny all;" is added to them, where nginx would permit the other clients. End them with
// "allow all;" for nginx's meaning.
//
// Comments, quotes and line ends are read as nginx reads them, and host bits are
// masked. A byte-order mark, UTF-16 and Unicode spaces are accepted. Unlike nginx,
// ParseRules rejects "unix:", leading zeros in an address, and a rule that has become
// part of a comment because the comment's line ends in a lone carriage return.
//
// Text without a rule is an error, so that an emptied file does not open the site;
// write "allow all;" to permit everyone. More than 1,000,000 rules or 64 MiB is an
// error too. The error gives the line and the cause of the first 20 problems, and the
// returned Rules then refuse everyone. See also [Rules.Warnings].
func ParseRules(source string) (Rules, error) {
	if len(source) > maxText {
		return Rules{}, errTooMuchText
	}
	source = text.Decode(source)
	if strings.Count(source, ";") > maxRules {
		// Some of the semicolons may be in comments. Count the rules without storing them.
		if err := scanRules(source, func(Rule) {}); err != nil {
			return Rules{}, err
		}
	}
	var rules []Rule
	if err := scanRules(source, func(r Rule) { rules = append(rules, r) }); err != nil {
		return Rules{}, err
	}
	if len(rules) == 0 {
		return Rules{}, errors.New(`there is no rule; write "allow all;" to permit everyone`)
	}
	return newRules(closeAllowlist(rules)), nil
}

// closeAllowlist adds the "deny all;" that an allowlist lacks. A final allow rule can only
// be meant to refuse the rest, and a final "deny 0.0.0.0/0;" has forgotten IPv6.
func closeAllowlist(rules []Rule) []Rule {
	covers := func(family netip.Prefix) bool {
		return slices.ContainsFunc(rules, func(r Rule) bool { return r.all || r.prefix == family })
	}
	last := rules[len(rules)-1]
	isAllowlist := last.status == 0 || last.prefix == allIPv4
	if !isAllowlist || covers(allIPv4) && covers(allIPv6) {
		return rules
	}
	return append(rules, Rule{all: true, implied: true, status: cmp.Or(last.status, http.StatusForbidden)})
}

// scanRules passes each rule of source to add, and returns the errors.
func scanRules(source string, add func(Rule)) error {
	var errs []error
	l := lexer{rest: source, line: 1}
	for count := 0; len(errs) < maxErrors; {
		d, err := l.next()
		switch {
		case err != nil:
			return errors.Join(append(errs, fmt.Errorf("line %d: %w", l.line, err))...)
		case d.count == 0 && !d.terminated:
			return errors.Join(errs...)
		case d.count == 0:
			errs = append(errs, fmt.Errorf(`line %d: a ";" has no rule before it`, l.line))
		case count == maxRules:
			return errTooManyRules
		default:
			count++
			if rule, err := d.rule(); err != nil {
				errs = append(errs, err)
			} else {
				add(rule)
			}
		}
	}
	return errors.Join(errs...)
}

// MustParseRules is [ParseRules] for constant text. It panics on an error.
func MustParseRules(source string) Rules {
	r, err := ParseRules(source)
	if err != nil {
		panic("denycode: " + err.Error())
	}
	return r
}

// rule reads a directive that has at least one word.
func (d *directive) rule() (Rule, error) {
	action, args := d.words[0], d.words[1:d.count]
	rule := Rule{line: action.line}
	switch action.text {
	case "allow":
	case "deny":
		rule.status = http.StatusForbidden
	default:
		return Rule{}, action.errorAt(`a rule starts with "allow" or "deny", in lower case`)
	}
	if len(args) == 0 {
		return Rule{}, action.errorAt(`an address, a CIDR block or "all" must follow`)
	}

	last, args := args[0], args[1:] // last is the last word read so far
	if err := rule.setClients(last.text); err != nil {
		return Rule{}, last.errorAt(err.Error())
	}
	if len(args) > 0 && strings.HasPrefix(args[0].text, "code=") {
		last, args = args[0], args[1:]
		if rule.status == 0 {
			return Rule{}, last.errorAt("only a deny rule has a code")
		}
		var err error
		if rule.status, err = parseCode(last.text[len("code="):]); err != nil {
			return Rule{}, last.errorAt(err.Error())
		}
	}

	switch {
	case len(args) == 0 && d.terminated:
		return rule, nil
	case len(args) == 0 || args[0].text == "allow" || args[0].text == "deny":
		return Rule{}, last.errorAt(`the ";" after it is missing`)
	}
	return Rule{}, args[0].errorAt(`a rule takes one address, CIDR block or "all", then "code=NNN" if it denies, then ";"`)
}

func (r *Rule) setClients(s string) (err error) {
	switch {
	case s == "all":
		r.all = true
	case s == "unix:":
		return errors.New("a client without an IP address is always refused; remove the rule")
	case strings.Contains(s, ","):
		return errors.New("a rule takes one address or CIDR block; write a rule for each")
	case strings.Contains(s, "#"):
		return errors.New(`a comment starts only after a space or ";"`)
	default:
		r.prefix, err = parsePrefix(s)
	}
	return err
}

// errorAt returns an error that names the word and its line.
func (w word) errorAt(cause string) error {
	return fmt.Errorf("line %d: %s: %s", w.line, text.Quote(w.text), cause)
}

// A lexer splits text into directives as nginx does. White space separates
// words, quotes may surround one, and ";" ends the directive. A "#" starts a
// comment only where a word could start, and only a line feed ends it.
type lexer struct {
	rest string
	line int32 // the line on which rest starts
}

type word struct {
	text string
	line int32
}

// A directive is the words before a ";".
type directive struct {
	words      [4]word // one more than any rule has; further ones are dropped
	count      int
	terminated bool // false if the text ended before the ";"
}

// next returns the next directive. At the end of the text, it has no words and
// is not terminated. An error is at l.line, and nothing after it can be read.
func (l *lexer) next() (directive, error) {
	var d directive
	for {
		if err := l.skipSpaceAndComments(); err != nil || l.rest == "" {
			return d, err
		}
		if l.rest[0] == ';' {
			l.rest, d.terminated = l.rest[1:], true
			return d, nil
		}
		w, err := l.word()
		if err != nil {
			return d, err
		}
		if d.count < len(d.words) {
			d.words[d.count] = w
			d.count++
		}
	}
}

// skipSpaceAndComments moves to the next word or ";", or to the end of the text.
func (l *lexer) skipSpaceAndComments() error {
	for {
		trimmed := strings.TrimLeftFunc(l.rest, unicode.IsSpace)
		l.line += int32(strings.Count(l.rest[:len(l.rest)-len(trimmed)], "\n"))
		if l.rest = trimmed; !strings.HasPrefix(l.rest, "#") {
			return nil
		}
		comment, _, _ := strings.Cut(l.rest, "\n")
		if hidesRule(comment) {
			return errors.New("a comment runs past a lone carriage return and hides the rule after it; save the file with LF or CRLF line ends")
		}
		l.rest = l.rest[len(comment):]
	}
}

// hidesRule reports whether an editor would show part of a comment as a rule on
// a line of its own. nginx skips that rule, which may be the "deny all".
func hidesRule(comment string) bool {
	_, hidden, _ := strings.Cut(comment, "\r")
	for line := range strings.SplitSeq(hidden, "\r") {
		line = strings.TrimLeft(strings.TrimSpace(line), `"'`)
		if strings.HasPrefix(line, "allow") || strings.HasPrefix(line, "deny") {
			return true
		}
	}
	return false
}

// word reads the word that l.rest starts with.
func (l *lexer) word() (word, error) {
	quote := l.rest[:1]
	if quote != `"` && quote != "'" {
		end := strings.IndexFunc(l.rest, endsWord)
		if end < 0 {
			end = len(l.rest)
		}
		w := word{l.rest[:end], l.line}
		l.rest = l.rest[end:]
		return w, nil
	}

	inside, after, closed := strings.Cut(l.rest[1:], quote)
	if !closed || strings.Contains(inside, "\n") {
		return word{}, errors.New("a quote is not closed")
	}
	if next, _ := utf8.DecodeRuneInString(after); after != "" && !endsWord(next) {
		return word{}, fmt.Errorf(`a space or ";" must follow the quoted %s`, text.Quote(inside))
	}
	l.rest = after
	return word{inside, l.line}, nil
}

func endsWord(r rune) bool { return r == ';' || unicode.IsSpace(r) }

// maxErrors is how many problems of one input are reported.
const maxErrors = 20

var errCode = errors.New("a code is a number from 400 to 599")

func validCode(code int) bool { return 400 <= code && code <= 599 }

// parseCode reads a status of three digits.
func parseCode(s string) (uint16, error) {
	code, err := strconv.ParseUint(s, 10, 16)
	if err != nil || len(s) != 3 || !validCode(int(code)) {
		return 0, errCode
	}
	return uint16(code), nil
}

// parsePrefix reads an address or a CIDR block. It masks host bits, as nginx and
// ingress-nginx do. Its error does not quote s.
func parsePrefix(s string) (netip.Prefix, error) {
	const longest = len("ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255")
	addrText, bitsText, hasBits := strings.Cut(s, "/")
	if len(addrText) > longest {
		return netip.Prefix{}, addressError(s)
	}
	addr, err := netip.ParseAddr(addrText)
	if err != nil || addr.Zone() != "" {
		return netip.Prefix{}, addressError(s)
	}
	bits := uint64(addr.BitLen())
	if hasBits {
		if bits, err = strconv.ParseUint(bitsText, 10, 8); err != nil || int(bits) > addr.BitLen() {
			return netip.Prefix{}, fmt.Errorf(`write a prefix length from 0 to %d after the "/", and nothing else`, addr.BitLen())
		}
	}
	prefix := netip.PrefixFrom(addr, int(bits)).Masked()
	if prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix, nil
}

// addressError explains the mistake in text that does not start with an address.
func addressError(s string) error {
	s = text.Safe(s, 100)
	first, _, isRange := strings.Cut(s, "-")
	_, firstErr := netip.ParseAddr(first)
	_, portErr := netip.ParseAddrPort(s)
	dotted := "." + s
	switch {
	case isRange && firstErr == nil:
		return errors.New("write a range as CIDR blocks, such as 192.0.2.0/24")
	case strings.Contains(s, "*"):
		return errors.New("there are no wildcards; write a CIDR block, such as 192.0.2.0/24")
	case portErr == nil || strings.HasPrefix(s, "["):
		return errors.New("write the address without port or brackets")
	case strings.Contains(s, "%"):
		return errors.New("write the address without a zone")
	case strings.ContainsAny(s, "\"'“”‘’"):
		return errors.New("remove the quotes")
	}
	for digit := '0'; digit <= '9'; digit++ {
		if strings.Contains(dotted, ".0"+string(digit)) && !strings.Contains(s, ":") {
			return errors.New("remove the leading zeros, which some programs read as octal")
		}
	}
	return errors.New("not an IP address or CIDR block, such as 192.0.2.7 or 2001:db8::/32")
}

// prefixText formats a block, leaving out the "/32" or "/128" of a single address.
// nginx's geo module accepts 255.255.255.255 only in that form.
func prefixText(p netip.Prefix) string {
	if p.IsSingleIP() {
		return p.Addr().String()
	}
	return p.String()
}

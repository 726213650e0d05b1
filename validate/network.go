package validate

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/host"
)

// These patterns say in CEL what package host says in Go.
const (
	hostLabelPattern = `\w([\w-]{0,61}\w)?`
	namePattern      = hostLabelPattern + `(\.` + hostLabelPattern + `)*\.?`
	octetPattern     = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	ipv4Pattern      = `(` + octetPattern + `\.){3}` + octetPattern
	ipv6Pattern      = `[\da-fA-F]*:[\da-fA-F:.]*` // only its alphabet; isIP does the rest
	portPattern      = `([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])`

	maxHost = host.MaxName + len(".")
)

var errUnicodeHost = errors.New("the host must be ASCII; write an international name in its xn-- form")

// asciiHost explains a host that the parser would convert, but CEL could not.
func asciiHost(written string, parsed host.Host) error {
	if !strings.ContainsFunc(written, func(r rune) bool { return r >= utf8.RuneSelf || r == '%' }) {
		return nil
	}
	return fmt.Errorf("%w, %s", errUnicodeHost, clip(parsed.String()))
}

// celIsIP is isIP, which refuses an IPv4-mapped address, made to accept one.
// Changing a digit does not change whether the text is an address.
func celIsIP(v string) string { return "isIP(" + v + ".lowerAscii().replace('ffff', 'fffe'))" }

// celName returns the condition that v has a name or an IPv4 address between
// the patterns before and after.
func celName(v, before, after string) string {
	const (
		numeric = `([^:/?#]*\.)?(\d+|0[xX][\da-fA-F]*)\.?([:/?#]|$)`
		tooLong = `[^:/?#]{253}([^.:/?#]|\.[^:/?#])`
	)
	return matches(v, before+namePattern+after) + " && !" + matches(v, before+"("+numeric+"|"+tooLong+")") +
		" || " + matches(v, before+ipv4Pattern+after)
}

// celAuthority is celName that also takes an IPv6 address in brackets.
func celAuthority(v, before, after string) string {
	return celName(v, before, after) + " || " + matches(v, before+`\[`+ipv6Pattern+`\]`+after) +
		" && " + celIsIP(v+".find("+quote(`\[[^\]]*`)+").substring(1)")
}

// discreet returns c with messages that never show a value that could hold a
// password: one with user info, or with a query.
func discreet(c check) check {
	test := c.test
	c.secret = true
	c.test = func(v any, s site) field.ErrorList {
		errs := test(v, s)
		if mayHoldSecret(v) {
			for _, err := range errs {
				err.BadValue = field.OmitValueType{}
			}
		}
		return errs
	}
	return c
}

const secretMarks = "@?#"

// mayHoldSecret reports text that could be a URL with user info or a query.
func mayHoldSecret(v any) bool {
	text, _ := v.(string)
	return strings.ContainsAny(text, secretMarks)
}

// Host asks for a DNS name, an IPv4 address, or an IPv6 address without
// brackets, as the Dialer reads them. Forms that a resolver could take for an
// address, such as 127.1, are refused. CEL has no IDNA, so an international
// name must be in its xn-- form.
func Host() Rule {
	parse := func(s string) error {
		h, err := host.Parse(s)
		if err != nil {
			return err
		}
		return asciiHost(s, h)
	}
	return newRule(defaultLength(maxHost), discreet(syntax("a DNS name or an IP address",
		", in ASCII, without a port or brackets", parse,
		func(v string) string { return celName(v, `^`, `$`) + " || " + celIsIP(v) })))
}

// HostPort asks for host:port, where the host is as for [Host] and an IPv6
// address is in brackets.
func HostPort() Rule {
	return newRule(defaultLength(maxHost+len(":65535")), discreet(syntax("host:port",
		", such as db.example.com:5432 or [fd00::1]:5432, in ASCII, without a scheme or path, and with a port from 1 to 65535",
		parseHostPort, celHostPort)))
}

func parseHostPort(s string) error {
	target, err := host.ParseTarget(s)
	if err != nil {
		return err
	}
	return asciiHost(s, target.Host)
}

func celHostPort(v string) string { return celAuthority(v, `^`, `:`+portPattern+`$`) }

var schemeName = lazyRegexp(`^[a-z][a-z0-9+.-]*$`)

// URL asks for an absolute URL with one of schemes, a host as for [HostPort],
// an optional port, and no user info. Spaces and control characters must be
// escaped. The default limit is 2048 characters.
func URL(schemes ...string) Rule {
	if len(schemes) == 0 {
		return badRule(`URL: name the schemes, such as "https"`)
	}
	for _, scheme := range schemes {
		if !schemeName().MatchString(scheme) {
			return badRule(`URL: %q is not a scheme; write it in lower case, without "://"`, clip(scheme))
		}
	}
	schemes = slices.Clone(schemes)
	c := syntax("a URL with the scheme "+strings.Join(schemes, " or ")+" and no user info",
		", such as "+schemes[0]+"://example.com/path, with an ASCII host and no spaces",
		func(s string) error { return parseURL(s, schemes) },
		func(v string) string { return celURL(v, schemes) })
	return newRule(defaultLength(2048), discreet(c))
}

func parseURL(s string, schemes []string) error {
	scheme, rest, found := strings.Cut(s, "://")
	if !found || !slices.Contains(schemes, lowerASCII(scheme)) {
		return fmt.Errorf("must start with %s://", strings.Join(schemes, ":// or "))
	}
	// The parser knows only the schemes that have a default port, and all are written alike.
	_, target, err := host.ParseURL("http://" + rest)
	if err != nil {
		return err
	}
	if strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r == 0x7f }) {
		return errors.New("must not have spaces or control characters; write a space as %20")
	}
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	return asciiHost(rest, target.Host)
}

func celURL(v string, schemes []string) string {
	quoted := make([]string, len(schemes))
	for i, scheme := range schemes {
		quoted[i] = regexp.QuoteMeta(scheme)
	}
	// net/url checks the escapes of the path and the fragment, but not of the query.
	const rest = `://([^\x00-\x20\x7f%?#]|%[\da-f]{2})*(\?[^\x00-\x20\x7f#]*)?(#([^\x00-\x20\x7f%]|%[\da-f]{2})*)?$`
	return matches(v+".lowerAscii()", `^(`+strings.Join(quoted, "|")+`)`+rest) +
		" && (" + celAuthority(v, `^[^:]+://`, `(:`+portPattern+`)?([/?#]|$)`) + ")"
}

// IP asks for an IPv4 address in dotted decimal or an IPv6 address, without a zone.
func IP() Rule {
	parse := func(s string) error {
		h, err := host.Parse(s)
		return errorUnless(err == nil && h.Addr.IsValid())
	}
	return newRule(defaultLength(45), syntax("an IP address",
		", such as 10.0.0.1 or fd00::1, without leading zeros, a zone or brackets", parse, celIsIP))
}

// CIDR asks for an address block such as 10.0.0.0/8. 10.0.0.1/8 has two readings
// and is refused, and an IPv4 block must be written as IPv4.
func CIDR() Rule {
	parse := func(s string) error {
		prefix, err := netip.ParsePrefix(s)
		switch {
		case err != nil:
			return errPlain
		case prefix.Addr().Is4In6():
			return errors.New("must not be IPv4-mapped; write the IPv4 block")
		case prefix != prefix.Masked():
			return fmt.Errorf("has bits set beyond its length; write %s for the block, or %s/%d for the one address",
				prefix.Masked(), prefix.Addr(), prefix.Addr().BitLen())
		}
		return nil
	}
	return newRule(defaultLength(49), syntax("a CIDR block", ", such as 10.0.0.0/8 or fd00::/64, with no bits set beyond its length", parse,
		func(v string) string { return fmt.Sprintf("isCIDR(%s) && cidr(%[1]s) == cidr(%[1]s).masked()", v) }))
}

// Port asks for a port from 1 to 65535: an integer, or a string of plain digits.
func Port() Rule {
	return port("a port from 1 to 65535", ", in plain digits", `^`+portPattern+`$`, 5, func(s string) bool {
		_, err := host.ParsePort(s)
		return err == nil
	})
}

// PortOrName is for an IntOrString: an integer from 1 to 65535, or the name of
// a Service's port. A number in quotes would be looked up as a name, and is refused.
func PortOrName() Rule {
	return port("a port from 1 to 65535 or the name of a port", "; write a number without quotes, and a name in lower case",
		`^[0-9]*([a-z]([-a-z0-9]*[a-z0-9])?|[0-9]-[-a-z0-9]*[a-z0-9])$`, 63, func(s string) bool {
			return len(validation.IsDNS1123Label(s)) == 0 && strings.Trim(s, "0123456789") != ""
		})
}

// port returns the rule for a port number, or a string that validText accepts.
func port(doc, hint, pattern string, most int, validText func(string) bool) Rule {
	message := "must be " + doc + hint
	return newRule(check{
		shape: anInteger | aString, doc: doc, message: message, limit: most,
		keywords: schemaNode{"minimum": int64(1), "maximum": int64(65535), "pattern": pattern, "maxLength": int64(most)},
		test: func(v any, s site) field.ErrorList {
			n, _ := v.(int64)
			if text, isText := v.(string); isText && validText(text) || 1 <= n && n <= 65535 {
				return nil
			}
			return s.invalid(v, message)
		},
		cel: func(_ *celEnv, v string) string {
			return fmt.Sprintf("type(%s) == string ? %s : %s", v, bounded(most, pattern)(v), celInteger(v, 1, 65535))
		},
	})
}

package validate

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/destination"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// The default length limits.
const (
	maxHost     = host.MaxName + len(".")
	maxHostPort = maxHost + len(":65535")
	maxURL      = 2048
)

var webSchemes = []string{"https", "http", "wss", "ws"}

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
		return destination.RequireASCII(s, h)
	}
	c := syntaxCheck("a DNS name or an IP address", ", in ASCII, without a port or brackets", parse, celHost)
	c.form = &destination.Form{Host: true}
	return newRule(defaultLength(maxHost), redacted(c))
}

// HostPort asks for host:port, where the host is as for [Host] and an IPv6
// address is in brackets.
func HostPort() Rule {
	c := syntaxCheck("host:port",
		", such as db.example.com:5432 or [fd00::1]:5432, in ASCII, without a scheme or path, and with a port from 1 to 65535",
		parseHostPort, celHostPort)
	c.form = &destination.Form{HostPort: true}
	return newRule(defaultLength(maxHostPort), redacted(c))
}

func parseHostPort(s string) error {
	target, err := host.ParseTarget(s)
	if err != nil {
		return err
	}
	return destination.RequireASCII(s, target.Host)
}

// URL asks for an absolute URL with one of schemes, a host as for [HostPort],
// an optional port, and no user info. The default limit is 2048 characters. For
// other ways of writing a URL, see [Destination].
//
// Some clients take a host from the rest of a URL, so that must be plain:
//
//   - with http, https, ws, wss and oci, visible characters but a backslash, and an
//     "@" or (in http and https) a comma only before a plain word;
//   - with ssh and git, no brackets, and no escape of an ASCII character but %20;
//   - with any other scheme, letters, digits, escapes and ".~+:-_", and only common
//     query parameters that name no host, such as sslmode.
func URL(schemes ...string) Rule {
	if len(schemes) == 0 {
		return badRule(`URL: name the schemes, such as "https"`)
	}
	if err := (destination.Form{URL: true, Schemes: schemes}).Validate(); err != nil {
		return badRule("URL: %w", err)
	}
	return newRule(defaultLength(maxURL), urlCheck(slices.Clone(schemes)))
}

func urlCheck(schemes []string) check {
	c := syntaxCheck("a URL with the scheme "+strings.Join(schemes, " or ")+" and no user info",
		", such as "+schemes[0]+"://example.com/path, with an ASCII host, and with spaces, commas and other special characters percent-encoded",
		func(s string) error { return parseURL(s, schemes) },
		func(v string) string { return celURL(v, schemes) })
	c.form = &destination.Form{URL: true, Schemes: schemes}
	return redacted(c)
}

func parseURL(s string, schemes []string) error {
	scheme, rest, found := strings.Cut(s, "://")
	if !found || !slices.Contains(schemes, host.LowerASCII(scheme)) {
		return fmt.Errorf("must start with %s://", strings.Join(schemes, ":// or "))
	}
	// ParseURL takes only a few schemes, but what follows the scheme is written alike in all.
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
	return cmp.Or(destination.RequireASCII(rest, target.Host), host.CheckURL(s))
}

// IP asks for an IPv4 address in dotted decimal or an IPv6 address, without a zone.
func IP() Rule {
	parse := func(s string) error {
		h, err := host.Parse(s)
		return errorUnless(err == nil && h.Addr.IsValid())
	}
	return newRule(defaultLength(45), syntaxCheck("an IP address",
		", such as 10.0.0.1 or fd00::1, without leading zeros, a zone or brackets", parse, celIP))
}

// CIDR asks for an address block such as 10.0.0.0/8. 10.0.0.1/8 has two readings
// and is refused, and an IPv4 block must be written as IPv4.
func CIDR() Rule {
	parse := func(s string) error {
		prefix, err := netip.ParsePrefix(s)
		switch {
		case err != nil:
			return errNoDetail
		case prefix.Addr().Is4In6():
			return errors.New("must not be IPv4-mapped; write the IPv4 block")
		case prefix != prefix.Masked():
			return fmt.Errorf("has bits set beyond its length; write %s for the block, or %s/%d for the one address",
				prefix.Masked(), prefix.Addr(), prefix.Addr().BitLen())
		}
		return nil
	}
	return newRule(defaultLength(49), syntaxCheck("a CIDR block", ", such as 10.0.0.0/8 or fd00::/64, with no bits set beyond its length", parse,
		celIsCIDR))
}

// Port asks for a port from 1 to 65535: an integer, or a string of plain digits.
func Port() Rule {
	return portRule("a port from 1 to 65535", ", in plain digits", `^`+portPattern+`$`, 5, func(s string) bool {
		_, err := host.ParsePort(s)
		return err == nil
	})
}

// PortOrName is for an IntOrString: an integer from 1 to 65535, or the name of
// a Service's port. A number in quotes would be looked up as a name, and is refused.
func PortOrName() Rule {
	return portRule("a port from 1 to 65535 or the name of a port", "; write a number without quotes, and a name in lower case",
		`^[0-9]*([a-z]([-a-z0-9]*[a-z0-9])?|[0-9]-[-a-z0-9]*[a-z0-9])$`, 63, func(s string) bool {
			return len(validation.IsDNS1123Label(s)) == 0 && strings.Trim(s, "0123456789") != ""
		})
}

// portRule returns the rule for a port number, or a string that validText
// accepts. pattern and maxLength say the same of a string as validText does.
func portRule(summary, hint, pattern string, maxLength int, validText func(string) bool) Rule {
	message := "must be " + summary + hint
	return newRule(check{
		types: jsonvalue.Integer | jsonvalue.String,
		text:  checkText{summary: summary, message: message},
		validate: func(v any, at location) field.ErrorList {
			n, _ := v.(int64)
			if text, isText := v.(string); isText && validText(text) || 1 <= n && n <= 65535 {
				return nil
			}
			return at.invalid(v, message)
		},
		cel: celCondition{write: func(_ *celEnv, v string) string {
			return fmt.Sprintf("type(%s) == string ? %s : %s", v, celBoundedPattern(maxLength, pattern)(v), celInteger(v, 1, 65535))
		}},
		crd:   crdConstraint{keywords: crdschema.Node{"minimum": int64(1), "maximum": int64(65535), "pattern": pattern, "maxLength": int64(maxLength)}},
		limit: sizeLimit{max: maxLength},
	})
}

// These patterns say in CEL what package host says in Go. They run on a whole
// value and bind no variable, so that the API server can estimate their cost in a CRD.
const (
	namePattern = `(\w([\w-]{0,61}\w)?(\.|\b))+`
	ipv4Pattern = `((25[0-5]|(2[0-4]|1\d|[1-9]?)\d)\.?\b){4}`
	ipv6Pattern = `\w{0,4}:(\w{1,4}\b|[:.])*` // only its groups; isIP does the rest
	portPattern = `([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])`
)

// celIsIP is isIP, which refuses an IPv4-mapped address, made to accept one.
// Changing a digit does not change whether the text is an address.
func celIsIP(v string) string { return "isIP(" + v + ".lowerAscii().replace('ffff', 'fffe'))" }

// celShortGroups refuses ::00090, which isIP and isCIDR accept in Kubernetes 1.31.
func celShortGroups(v string) string { return "!" + celexpr.Matches(v, `\w{5}`) }

func celIP(v string) string { return celIsIP(v) + " && " + celShortGroups(v) }

// celNotMisread returns the condition that the name after the pattern before is
// not too long, and ends in a number only if it is an IPv4 address.
func celNotMisread(v, before string) string {
	const (
		end     = `([:/?#]|$)`
		numeric = `([\w.-]*\.)?(\d+|0[xX][\da-fA-F]*)\.?` + end
		tooLong = `[\w.-]{253}\.?[\w-]`
	)
	return "(!" + celexpr.Matches(v, before+"("+numeric+"|"+tooLong+")") + " || " + celexpr.Matches(v, before+ipv4Pattern+end) + ")"
}

func celHost(v string) string {
	return celexpr.Matches(v, `^`+namePattern+`$`) + " && " + celNotMisread(v, `^`) + " || " + celIP(v)
}

// celAuthority returns the condition that v has a host, with an IPv6 address in
// brackets, between the patterns before and after.
func celAuthority(v, before, after string) string {
	return celexpr.Matches(v, before+`(`+namePattern+`|\[`+ipv6Pattern+`\])`+after) + " && " + celNotMisread(v, before) +
		" && (!" + celexpr.Matches(v, before+`\[`) + " || " + celIsIP(celexpr.Find(v, `\[[^\]]*`)+".substring(1)") + ")"
}

func celHostPort(v string) string { return celAuthority(v, `^`, `:`+portPattern+`$`) }

func celURL(v string, schemes []string) string {
	quoted := make([]string, len(schemes))
	for i, scheme := range schemes {
		quoted[i] = regexp.QuoteMeta(scheme)
	}
	// net/url checks the escapes of the path and the fragment, but not of the query.
	const rest = `://([^ %?#]|%[\da-f]{2})*(\?[^ #]*)?(#([^ %]|%[\da-f]{2})*)?$`
	return celexpr.Matches(v+".lowerAscii()", `^(`+strings.Join(quoted, "|")+`)`+rest) +
		" && " + celAuthority(v, `^[^:]+://`, `(:`+portPattern+`)?([/?#]|$)`) + " && " + destination.CheckURLInCEL(v, schemes)
}

// celIsCIDR compares lists, because Kubernetes 1.31 has no cost estimate for comparing two CIDRs.
func celIsCIDR(v string) string {
	return fmt.Sprintf("isCIDR(%s) && [cidr(%[1]s)] == [cidr(%[1]s).masked()] && %s", v, celShortGroups(v))
}

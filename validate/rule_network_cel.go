package validate

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/dialfence/dialfence/internal/celexpr"
)

// These patterns say in CEL what package host says in Go.
const (
	hostLabelPattern = `\w([\w-]{0,61}\w)?`
	namePattern      = hostLabelPattern + `(\.` + hostLabelPattern + `)*\.?`
	octetPattern     = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	ipv4Pattern      = `(` + octetPattern + `\.){3}` + octetPattern
	ipv6Pattern      = `[\da-fA-F]*:[\da-fA-F:.]*` // only its alphabet; isIP does the rest
	portPattern      = `([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])`
)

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
	return celexpr.Matches(v, before+namePattern+after) + " && !" + celexpr.Matches(v, before+"("+numeric+"|"+tooLong+")") +
		" || " + celexpr.Matches(v, before+ipv4Pattern+after)
}

// celAuthority is celName that also takes an IPv6 address in brackets.
func celAuthority(v, before, after string) string {
	return celName(v, before, after) + " || " + celexpr.Matches(v, before+`\[`+ipv6Pattern+`\]`+after) +
		" && " + celIsIP(v+".find("+celexpr.Quote(`\[[^\]]*`)+").substring(1)")
}

func celHostPort(v string) string { return celAuthority(v, `^`, `:`+portPattern+`$`) }

func celOptionalPort(v string) string { return celAuthority(v, `^`, `(:`+portPattern+`)?$`) }

func celURL(v string, schemes []string) string {
	quoted := make([]string, len(schemes))
	for i, scheme := range schemes {
		quoted[i] = regexp.QuoteMeta(scheme)
	}
	// net/url checks the escapes of the path and the fragment, but not of the query.
	const rest = `://([^\x00-\x20\x7f%?#]|%[\da-f]{2})*(\?[^\x00-\x20\x7f#]*)?(#([^\x00-\x20\x7f%]|%[\da-f]{2})*)?$`
	return celexpr.Matches(v+".lowerAscii()", `^(`+strings.Join(quoted, "|")+`)`+rest) +
		" && (" + celAuthority(v, `^[^:]+://`, `(:`+portPattern+`)?([/?#]|$)`) + ")"
}

// celIsCIDR compares lists, because Kubernetes 1.31 has no cost estimate for comparing two CIDRs.
func celIsCIDR(v string) string {
	return fmt.Sprintf("isCIDR(%s) && [cidr(%[1]s)] == [cidr(%[1]s).masked()]", v)
}

// These read the variable authority, which is a valid host[:port] in lower case.
const (
	celHasPort = "authority.matches(':[0-9]+$')"
	celPort    = "int(authority.find('[0-9]+$'))"
)

// celWithHost returns the condition body, in which the variable host is the host
// of authority: without brackets or a trailing dot, and as IPv4 if it is IPv4-mapped.
func celWithHost(body string) string {
	const written = "authority.startsWith('[') ? authority.find('[0-9a-f:.]+') : authority.find('^[^:]*[^:.]')"

	// CEL refuses to parse an IPv4-mapped address. So this changes one bit of its
	// prefix, and converts the last two groups of the canonical text from hex.
	const unmapped = "!written.contains(':') || isIP(written) ? written : " +
		"string(ip(written.replace('ffff', 'fffe', 1))).substring(7).split(':').map(g, ('000' + g).substring(size(g) - 1)).join('')" +
		".findAll('..').map(b, string('0123456789abcdef'.indexOf(b.charAt(0)) * 16 + '0123456789abcdef'.indexOf(b.charAt(1)))).join('.')"

	return celexpr.Let("written", written, celexpr.Let("host", unmapped, body))
}

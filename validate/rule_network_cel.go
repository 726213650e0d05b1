package validate

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/destination"
)

// These patterns say in CEL what package host says in Go. They run on a whole
// value and bind no variable, so that the API server can estimate their cost in a CRD.
const (
	namePattern = `(\w([\w-]{0,61}\w)?(\.|\b))+`
	ipv4Pattern = `((25[0-5]|(2[0-4]|1\d|[1-9]?)\d)\.?\b){4}`
	ipv6Pattern = `[\da-fA-F]*:[\da-fA-F:.]*` // only its alphabet; isIP does the rest
	portPattern = `([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])`
)

// celIsIP is isIP, which refuses an IPv4-mapped address, made to accept one.
// Changing a digit does not change whether the text is an address.
func celIsIP(v string) string { return "isIP(" + v + ".lowerAscii().replace('ffff', 'fffe'))" }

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
	return celexpr.Matches(v, `^`+namePattern+`$`) + " && " + celNotMisread(v, `^`) + " || " + celIsIP(v)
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
	return fmt.Sprintf("isCIDR(%s) && [cidr(%[1]s)] == [cidr(%[1]s).masked()]", v)
}

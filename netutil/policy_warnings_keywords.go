package netutil

import (
	"strings"

	"github.com/dialfence/dialfence/allowlist"
)

// keywordFixes maps the words that proxies, firewalls and CNIs take for a set of
// addresses to what to write here. The keys have no hyphens or underscores.
var keywordFixes = func() map[string]string {
	fixes := map[string]string{}
	for words, fix := range map[string]string{
		"private privateranges privatenetworks privatenets privateips privateip rfc1918 rfc4193 uniquelocal internal intranet lan local localnet": "list the ranges, such as 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16 and fc00::/7, or choose a posture",

		"public external internet wan world":                  "choose a posture: PublicOnly reaches public addresses, and AllowlistOnly only listed ones",
		"loopback tolocalhost":                                "write 127.0.0.0/8 and ::1",
		"linklocal tolinklocal":                               "write 169.254.0.0/16 and fe80::/10",
		"metadata imds reserved multicast broadcast bogons":   "list the addresses; PublicOnly and AllowlistOnly already refuse them",
		"cluster incluster remotenode":                        "list the cluster's address ranges, or *.svc for its Services",
		"default defaults all any everything anywhere always": "write 0.0.0.0/0 and ::/0 for every address, or choose a posture",
		"none nothing never":                                  "leave the list empty",
	} {
		for word := range strings.FieldsSeq(words) {
			fixes[word] = fix
		}
	}
	return fixes
}()

// keywordWarning returns a warning if e looks like a keyword of another tool, and "" otherwise.
//
// In a list that permits, a port marks the word as the name of a host, as in
// "metadata:8080". In Deny it does not, since a mistake there leaves a hole.
func keywordWarning(e allowlist.Entry, inDeny bool) string {
	fix, isKeyword := keywordFixes[withoutSeparators.Replace(e.Name())]
	hasPorts := portsOf(e).first != 0
	switch {
	case !isKeyword || strings.Contains(e.String(), "."): // a wildcard or a trailing dot marks a name
		return ""
	case inDeny:
		return "is read as a host name, not as a keyword, so it refuses no address; " + fix + "; if it is a host's name, end it with a dot"
	case !hasPorts || e.Name() == "all" || e.Name() == "any":
		return "is read as a host name, not as a keyword; " + fix + "; if it is a host's name, write its full name"
	}
	return ""
}

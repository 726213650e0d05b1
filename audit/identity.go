package audit

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// identityNames are the whole names of fields that say what something is called
	// more often than where to reach it.
	identityNames = newWordSet(`hostname fqdn ip ipaddress ipaddr hostip`)
	// serverWords end the name of an object that describes a server.
	serverWords = newWordSet(`backend connection database db endpoint external ldap master proxy remote server smtp target upstream`)
	// loginWords are in the name of a field that a client needs, and that a name or a record does not.
	loginWords = newWordSet(`port user username password credential secret`)
	// applicationURLs are the whole names of an application's own URL.
	applicationURLs = newWordSet(`appurl baseurl rooturl weburl`)

	mentionsServer  = regexp.MustCompile(`\b(connect(s|ing|ion)?|reach|remote|servers?|database|proxy|instance|api|scrape|transfer)\b`)
	mentionsIngress = regexp.MustCompile(`\b(ingress|route) (resource|object|host)|\bingress/route\b|\bnodeport\b|\bcertificate is valid`)
)

// isIdentity reports whether n is the name or IP address that is given to
// something, such as a pod, an Ingress or a network interface.
func isIdentity(n *node) bool {
	name := strings.Join(n.words(), "")
	isHost := name == "host" || name == "hosts"
	switch {
	case !isHost && !identityNames.has(name):
		return false
	case mentionsIngress.MatchString(n.description()), n.field().parent.has("ingressClassName") && !hasLoginBeside(n):
		return true
	case isHost:
		return false
	}
	return !hasLoginBeside(n) && !serverWords.has(n.owner().lastWord()) && !mentionsServer.MatchString(n.summary())
}

// isOAuthClientURL reports whether n is where browsers find an application that is registered as an OAuth client.
func isOAuthClientURL(n *node) bool {
	object := n.field().parent
	return applicationURLs.has(strings.Join(n.words(), "")) && (object.has("redirectUris") || object.has("redirectURIs"))
}

// hasLoginBeside reports whether the object around n also has a port or credentials.
func hasLoginBeside(n *node) bool {
	return slices.ContainsFunc(n.field().parent.children(), func(sibling *node) bool {
		return loginWords.hasAny(sibling.words())
	})
}

package audit

import (
	"regexp"
	"strings"

	"github.com/dialfence/dialfence/internal/fieldpath"
)

var (
	mentionsURL      = regexp.MustCompile(`\b(urls?|uris?)\b|://`)
	mentionsHostPort = regexp.MustCompile(`(host(name)?|ip|address)[>_]*:[<_]*port`)
	mentionsList     = regexp.MustCompile(`comma|separated by`)
	schemeIsOptional = regexp.MustCompile(`without (a |the )?(scheme|protocol)|\b(image|registry)\b`)
)

// formOf returns how the destination at n is written, and for a bare host the
// path of its port. When the CRD leaves a doubt, it gives the most lenient form,
// which checks the host just as strictly.
func formOf(n *node) (form, portField string) {
	last, description := n.lastWord(), n.description()
	isURL := mentionsURL.MatchString(description)
	switch {
	case looksLikeURL(n):
		return "url", ""
	case mentionsList.MatchString(description) && isURL:
		return "url-or-host", ""
	case (strings.HasPrefix(last, "url") || strings.HasPrefix(last, "uri")) && !schemeIsOptional.MatchString(description):
		return "url", ""
	case isURL:
		return "url-or-host", ""
	case mentionsHostPort.MatchString(description) && n.step != fieldpath.EachItem && (mentionsList.MatchString(description) || strings.HasSuffix(last, "s") && last != "address"):
		return "brokers", ""
	case mentionsHostPort.MatchString(description) && !strings.Contains(description, "optional"):
		return "hostport", ""
	}
	if port := portBeside(n); port != nil && last != "proxy" && last != "endpoint" {
		return "host", port.path().String()
	}
	return "url-or-host", ""
}

// portBeside returns the port that goes with a host: port for host, smtpPort for smtpHost.
func portBeside(n *node) *node {
	words := n.words()
	want := strings.Join(words[:len(words)-1], "") + "port"
	for _, sibling := range n.parent.children() {
		if strings.Join(sibling.words(), "") == want {
			return sibling
		}
	}
	return nil
}

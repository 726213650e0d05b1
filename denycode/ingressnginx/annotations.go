package ingressnginx

import (
	"strconv"
	"strings"
)

// annotations are those of one Ingress, read by their names without the prefix.
type annotations struct {
	prefix string // with its slash
	values map[string]string
}

func (a annotations) get(name string) string { return strings.TrimSpace(a.values[a.prefix+name]) }

func (a annotations) warning(name, detail string) string {
	return "annotation " + a.prefix + name + ": " + detail
}

// An accessSetting is an annotation or a ConfigMap key that changes who gets in.
type accessSetting struct {
	name     string
	isActive func(value string) bool
	detail   string
}

const (
	snippetDetail        = "is not carried over, and may change who gets in; read it and rebuild what it does"
	authenticationDetail = "authentication is not carried over; set it up in the new proxy"
	firewallDetail       = "the web application firewall is not carried over"
	rateLimitDetail      = "the rate limit is not carried over"
)

var accessAnnotations = []accessSetting{
	{"server-snippet", mayControlAccess, snippetDetail + " (it applies to every Ingress on these hosts)"},
	{"configuration-snippet", mayControlAccess, snippetDetail},
	{"auth-snippet", mayControlAccess, snippetDetail},
	{"stream-snippet", isSet, snippetDetail},
	{"modsecurity-snippet", isSet, firewallDetail},
	{"enable-modsecurity", isTrue, firewallDetail},
	{"enable-owasp-core-rules", isTrue, firewallDetail},
	{"auth-type", isSet, authenticationDetail},
	{"auth-url", isSet, authenticationDetail},
	{"auth-tls-secret", isSet, "client certificates are not carried over; require them in the new proxy, for every Ingress on these hosts"},
	{"limit-connections", isSet, rateLimitDetail},
	{"limit-rps", isSet, rateLimitDetail},
	{"limit-rpm", isSet, rateLimitDetail},
	{"canary", isTrue, "ingress-nginx ignores a canary's own source ranges and applies those of the main Ingress, as these rules do"},
}

func isSet(value string) bool { return strings.TrimSpace(value) != "" }

func isTrue(value string) bool {
	enabled, _ := strconv.ParseBool(strings.TrimSpace(value))
	return enabled
}

func (a annotations) notCarriedOver() (warnings []string) {
	for _, setting := range accessAnnotations {
		if setting.isActive(a.get(setting.name)) {
			warnings = append(warnings, a.warning(setting.name, setting.detail))
		}
	}
	return warnings
}

// overridingRanges warns of the annotations with which ingress-nginx lets in a client
// that the source ranges refuse.
func (a annotations) overridingRanges(configMap map[string]string) (warnings []string) {
	hasAuthentication := isSet(a.get("auth-type")) || isSet(a.get("auth-url")) || isSet(configMap["global-auth-url"]) ||
		mayControlAccess(a.get("configuration-snippet")) || mayControlAccess(a.get("server-snippet"))
	if strings.EqualFold(a.get("satisfy"), "any") && hasAuthentication {
		warnings = append(warnings, a.warning("satisfy", `with "any", ingress-nginx lets a client from another address log in, and an allowlisted one skip the login; these rules refuse the other addresses`))
	}
	if isTrue(a.get("ssl-passthrough")) {
		warnings = append(warnings, a.warning("ssl-passthrough", "ingress-nginx does not apply source ranges to TLS that it passes through; these rules would refuse clients that get in today"))
	}
	return warnings
}

package ingressnginx

import (
	"cmp"
	"maps"
	"regexp"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/manifest"
)

// A Controller is the configuration of one ingress-nginx. The zero value has its defaults.
type Controller struct {
	// Prefix is the controller's --annotations-prefix. The default is denycode.DefaultPrefix.
	Prefix string
	// ConfigMap is the data of the controller's ConfigMap.
	ConfigMap map[string]string
}

// A Report describes the source restrictions of one Ingress.
type Report struct {
	Namespace, Name string
	Class           string // the IngressClass, or "" if the Ingress names none
	Routes          []Route

	// Rules come from the annotations and the ConfigMap's defaults; a canary has those
	// of its main Ingress. If Err is set, they refuse everyone.
	Rules denycode.Rules
	Err   error

	// Warnings name what else decides who gets in and is not in Rules, and the
	// annotations that ingress-nginx ignores.
	Warnings []string

	canary bool
}

// ID returns "namespace/name", or only the name if there is no namespace.
func (r Report) ID() string {
	return strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

// Restricts reports whether the Ingress has an allowlist or a denylist, its own or the
// ConfigMap's, or an invalid one.
func (r Report) Restricts() bool { return r.Rules.String() != "allow all;" }

// Class returns the class that an Ingress names in its spec or, failing that, in the
// older annotation. It is "" if it names none.
func Class(ingress *networkingv1.Ingress) string {
	if ingress.Spec.IngressClassName != nil {
		return *ingress.Spec.IngressClassName
	}
	return ingress.Annotations["kubernetes.io/ingress.class"]
}

// Inspect returns a Report for each Ingress, in the same order. Pass all the Ingresses
// that the controller serves, so that it can warn of those that share a host.
func (c Controller) Inspect(ingresses []networkingv1.Ingress) []Report {
	// The AnnotationReader checks the spelling of every default again for each Ingress, so
	// give it only the keys that it uses.
	reader := denycode.AnnotationReader{Prefix: c.Prefix, Defaults: c.ConfigMap}
	misspelt := map[string]bool{}
	for _, warning := range reader.Warnings(nil) {
		misspelt[warning.Key] = true
	}
	reader.Defaults = maps.Clone(c.ConfigMap)
	maps.DeleteFunc(reader.Defaults, func(key, _ string) bool {
		return !strings.Contains(key, "source-range") && key != "block-cidrs" && !misspelt[key]
	})

	reports := make([]Report, len(ingresses))
	for i := range ingresses {
		reports[i] = c.inspect(reader, &ingresses[i])
	}
	giveCanariesTheMainRules(reports)
	warnOfSharedHosts(reports)
	return reports
}

func (c Controller) inspect(reader denycode.AnnotationReader, ingress *networkingv1.Ingress) Report {
	annotations := annotations{strings.TrimSuffix(cmp.Or(c.Prefix, denycode.DefaultPrefix), "/") + "/", ingress.Annotations}
	r := Report{
		Namespace: ingress.Namespace,
		Name:      ingress.Name,
		Class:     Class(ingress),
		Routes:    routes(&ingress.Spec, annotations.get("server-alias")),
		canary:    isTrue(annotations.get("canary")),
	}
	r.Rules, r.Err = reader.Rules(ingress.Annotations)

	for _, warning := range reader.Warnings(ingress.Annotations) {
		if !warning.Default { // Controller.Warnings has those
			r.Warnings = append(r.Warnings, warning.Error())
		}
	}
	r.Warnings = append(r.Warnings, annotations.notCarriedOver()...)
	if r.Restricts() {
		r.Warnings = append(r.Warnings, annotations.overridingRanges(c.ConfigMap)...)
		r.Warnings = append(r.Warnings, partialHostWarnings(r.Routes)...)
		r.Warnings = append(r.Warnings, pathlessHostWarnings(&ingress.Spec, r.Routes)...)
	}
	return r
}

// DecodeIngress reads the parts of an Ingress that [Controller.Inspect] needs. It is
// more lenient than the API server: an annotation may be an unquoted number, and a
// field of spec that has the wrong type is left out.
func DecodeIngress(object manifest.Object) (networkingv1.Ingress, error) {
	annotations, err := object.Strings("metadata.annotations")
	if err != nil {
		return networkingv1.Ingress{}, err
	}
	var body struct {
		Spec struct {
			networkingv1.IngressSpec
			Backend *networkingv1.IngressBackend `json:"backend"` // defaultBackend in v1beta1
		} `json:"spec"`
	}
	_ = object.Decode(&body) // Strings has reported every error but a wrong type

	ingress := networkingv1.Ingress{Spec: body.Spec.IngressSpec}
	ingress.Namespace, ingress.Name, ingress.Annotations = object.Namespace, object.Name, annotations
	if ingress.Spec.DefaultBackend == nil {
		ingress.Spec.DefaultBackend = body.Spec.Backend
	}
	return ingress, nil
}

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

var (
	// As in nginx, a quote or a comment starts only at the start of a word.
	quotedOrComment = regexp.MustCompile(`(?s)(^|[\s;])(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|#[^\n]*)`)

	// harmlessDirective matches the directives that only set response headers or tune the connection.
	harmlessDirective = regexp.MustCompile(`^(?:add_header|more_set_headers|more_clear_headers|proxy_hide_header|expires|charset|` +
		`access_log|gzip\w*|\w+_timeout|proxy_buffer\w*|client_max_body_size)\s`)
)

// mayControlAccess reports whether a snippet of nginx configuration could change who
// gets in. It is true unless every directive is known to be harmless.
func mayControlAccess(snippet string) bool {
	for directive := range strings.SplitSeq(quotedOrComment.ReplaceAllString(snippet, "$1"), ";") {
		if strings.TrimSpace(directive) != "" && !harmlessDirective.MatchString(strings.TrimLeft(directive, " \t\r\n")) {
			return true
		}
	}
	return false
}

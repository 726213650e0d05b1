package ingressnginx

import (
	"cmp"
	"maps"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/denycode"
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

package ingressnginx

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/text"
)

// A Route is a host and a path that an Ingress serves.
type Route struct {
	Host     string `json:"host"` // "" for requests that match no other host
	Path     string `json:"path"`
	PathType string `json:"pathType"` // Exact, Prefix or ImplementationSpecific
}

// routes lists what spec serves. aliases is the value of the server-alias annotation.
func routes(spec *networkingv1.IngressSpec, aliases string) (all []Route) {
	rules := spec.Rules
	if len(rules) == 0 && spec.DefaultBackend != nil {
		rules = []networkingv1.IngressRule{{}}
	}
	for _, rule := range rules {
		all = append(all, ruleRoutes(rule, spec.DefaultBackend != nil)...)
	}
	// An alias can belong to only one host, so list it with the first.
	ownRoutes := all
	for _, alias := range strings.Fields(strings.ReplaceAll(aliases, ",", " ")) {
		for _, route := range ownRoutes {
			if route.Host == ownRoutes[0].Host {
				all = append(all, Route{alias, route.Path, route.PathType})
			}
		}
	}
	return all
}

func ruleRoutes(rule networkingv1.IngressRule, hasDefaultBackend bool) (routes []Route) {
	if rule.HTTP != nil {
		for _, path := range rule.HTTP.Paths {
			pathType := cmp.Or(path.PathType, new(networkingv1.PathTypeImplementationSpecific))
			routes = append(routes, Route{rule.Host, cmp.Or(path.Path, "/"), string(*pathType)})
		}
	}
	// The default backend serves the host's other paths, under the same annotations.
	if hasDefaultBackend && !slices.ContainsFunc(routes, coversHost) {
		routes = append(routes, Route{rule.Host, "/", string(networkingv1.PathTypePrefix)})
	}
	return routes
}

// coversHost reports whether a route matches every path of its host.
func coversHost(r Route) bool {
	return r.PathType != string(networkingv1.PathTypeExact) && slices.Contains([]string{"/", "/.*", "/(.*)", "/?(.*)"}, r.Path)
}

// partialHostWarnings warns of each host of which the routes cover only a part.
func partialHostWarnings(routes []Route) (warnings []string) {
	var hosts []string
	byHost := map[string][]Route{}
	for _, route := range routes {
		if byHost[route.Host] == nil {
			hosts = append(hosts, route.Host)
		}
		byHost[route.Host] = append(byHost[route.Host], route)
	}
	for _, host := range hosts {
		if slices.ContainsFunc(byHost[host], coversHost) {
			continue
		}
		var paths []string
		for _, route := range byHost[host] {
			paths = append(paths, text.Quote(route.Path))
		}
		warnings = append(warnings, fmt.Sprintf("%s: ingress-nginx restricts only the path %s; the rules hold no paths, so apply them only there, or they restrict the whole site",
			describeHost(host), strings.Join(paths, " and ")))
	}
	return warnings
}

// pathlessHostWarnings warns of each host that spec names, as for its certificate, but does not route.
func pathlessHostWarnings(spec *networkingv1.IngressSpec, routes []Route) (warnings []string) {
	seen := map[string]bool{}
	for _, route := range routes {
		seen[route.Host] = true
	}
	for _, rule := range spec.Rules {
		if !seen[rule.Host] {
			seen[rule.Host] = true
			warnings = append(warnings, describeHost(rule.Host)+": this Ingress has no path there, so its ranges guard no application; applying these rules would refuse clients that get in today")
		}
	}
	return warnings
}

var errNoMainIngress = errors.New("a canary has the rules of the main Ingress for its hosts and paths, but the input has none, or several with different rules")

// giveCanariesTheMainRules replaces the rules of each canary, as ingress-nginx does.
func giveCanariesTheMainRules(reports []Report) {
	type hostPath struct{ host, path string }
	mains := map[hostPath][]*Report{}
	for i, report := range reports {
		for _, route := range report.Routes {
			if key := (hostPath{route.Host, route.Path}); !report.canary {
				mains[key] = append(mains[key], &reports[i])
			}
		}
	}
	for i := range reports {
		canary := &reports[i]
		if !canary.canary {
			continue
		}
		var found []*Report
		for _, route := range canary.Routes {
			found = append(found, mains[hostPath{route.Host, route.Path}]...)
		}
		differs := func(r *Report) bool { return r.Rules.String() != found[0].Rules.String() }
		if len(found) == 0 || slices.ContainsFunc(found, differs) {
			canary.Rules, canary.Err = denycode.Rules{}, errNoMainIngress
			continue
		}
		canary.Rules, canary.Err = found[0].Rules, found[0].Err
	}
}

// warnOfSharedHosts warns of each Ingress that shares a host with one that has other rules.
func warnOfSharedHosts(reports []Report) {
	type user struct {
		report *Report
		route  Route
		rules  string
	}
	// For each host, it is enough to keep the first two Ingresses whose rules differ: any
	// Ingress on that host differs from at least one of them.
	firstTwo := map[string][]user{}
	rules := make([]string, len(reports))
	for i := range reports {
		rules[i] = reports[i].Rules.String()
		for _, route := range reports[i].Routes {
			if users := firstTwo[route.Host]; len(users) == 0 || len(users) == 1 && users[0].rules != rules[i] {
				firstTwo[route.Host] = append(users, user{&reports[i], route, rules[i]})
			}
		}
	}
	for i := range reports {
		warned := map[string]bool{}
		for _, route := range reports[i].Routes {
			for _, other := range firstTwo[route.Host] {
				if other.rules == rules[i] || warned[route.Host] {
					continue
				}
				warned[route.Host] = true
				reports[i].Warnings = append(reports[i].Warnings, fmt.Sprintf("%s: Ingress %s serves the path %s under other rules; keep each set of rules on its own paths",
					describeHost(route.Host), text.Quote(other.report.ID()), text.Quote(other.route.Path)))
			}
		}
	}
}

func describeHost(host string) string {
	if host == "" {
		return "the default host"
	}
	return "host " + text.Quote(host)
}

package validate

// This file is rule_destination_parse.go in CEL. It first cuts the value into its
// parts, so that the long patterns for a host run on a short string.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/host"
)

// cel returns the condition that v is in the form, and that accept holds for each
// destination in it. accept can use the variables scheme, host, port and tail.
func (f Form) cel(env *celEnv, v, accept string) string {
	condition := f.celItem(env, v, accept)
	if f.List {
		condition = celexpr.Let("items", v+".replace(', ', ',').split(',')",
			fmt.Sprintf("size(items) <= %d && items.all(item, %s)", maxDestinations, f.celItem(env, "item", accept)))
	}
	if env.sibling != "" {
		condition = f.celPortOfHost(env) + " > 0 && " + condition
	}
	if f.Empty {
		return v + " == '' || " + condition
	}
	return condition
}

func (f Form) celItem(env *celEnv, item, accept string) string {
	validAuthority := fmt.Sprintf("size(authority) <= %d && (%s)", maxHostPort, celOptionalPort("authority"))
	port := fmt.Sprintf("%s ? %s : scheme == '' ? %s : %s", celHasPort, celPort, f.celPortOfHost(env), f.celPortOfScheme(env))
	condition := fmt.Sprintf("(scheme == '' ? %s : %s) && %s && %s", f.celBare(), f.celURL(), validAuthority,
		celexpr.Let("port", port, "port > 0 && "+celWithHost(accept)))

	for _, variable := range slices.Backward([][2]string{
		{"prefix", celexpr.Find(item, schemePattern)},
		{"scheme", celexpr.Find("prefix", `^[^:]*`) + ".lowerAscii()"},
		{"head", celexpr.Find(item+".substring(size(prefix))", `^[^/?#]*`)},
		{"tail", item + ".substring(size(prefix) + size(head))"},
		{"authority", f.celAuthority()},
	}) {
		condition = celexpr.Let(variable[0], variable[1], condition)
	}
	return condition
}

func (f Form) celAuthority() string {
	authority := celexpr.Find("head", `[^@]*$`) + ".lowerAscii()"
	if f.HostPort {
		return authority
	}
	return fmt.Sprintf("scheme == '' && !head.startsWith('[') && %s ? '[' + head.lowerAscii() + ']' : %s", celexpr.Matches("head", `:[^:]*:`), authority)
}

func (f Form) celURL() string {
	if !f.URL {
		return "false"
	}
	scheme, head, tail := "!"+celexpr.Matches("scheme", localSchemePattern), userInfoPattern, tailPattern
	if len(f.Schemes) > 0 {
		scheme = "scheme in " + celexpr.List(f.Schemes, celexpr.Quote)
	}
	if f.Template {
		head, tail = templateUserInfoPattern, templateTailPattern
	}
	if !f.UserInfo {
		head = `^[^@]*$`
	}
	conditions := []string{scheme, celexpr.Matches("head", head), celexpr.Matches("tail", tail)}
	if !f.neverSplit {
		conditions = append(conditions, "!"+celexpr.Matches("tail", secondURLPattern))
	}
	noOtherHost := "(scheme in " + celexpr.List(plainSchemes, celexpr.Quote) + " || !" + celexpr.Matches("tail", otherHostPattern) + ")"
	return strings.Join(append(conditions, noOtherHost), " && ")
}

func (f Form) celBare() string {
	condition := "!head.contains('@') && tail == ''"
	if f.Path {
		condition = "!head.contains('@') && (tail == '' || " + celexpr.Matches("tail", barePathPattern) + ")"
	}
	switch {
	case f.HostPort && f.Host:
		return condition
	case f.HostPort:
		return condition + " && " + celHasPort
	case f.Host:
		return condition + " && !" + celHasPort
	}
	return "false"
}

// celPortOfHost returns the port of a host that has none, or 0 if PortField has no valid port.
func (f Form) celPortOfHost(env *celEnv) string {
	fallback := cmp.Or(f.DefaultPort, defaultHostPort)
	if env.sibling == "" {
		return fmt.Sprint(fallback)
	}
	valid := fmt.Sprintf("type(p) == string ? %s : (type(p) == int || type(p) == double) && %s",
		celBoundedPattern(len("65535"), `^`+portPattern+`$`)("p"), celInteger("p", 1, 65535))
	return fmt.Sprintf("[%s].map(p, p in [dyn(null), dyn(''), dyn(0)] ? %d : (%s) ? int(p) : 0)[0]", env.sibling, fallback, valid)
}

// celPortOfScheme returns the port of a URL that has none, or 0.
func (f Form) celPortOfScheme(env *celEnv) string {
	if !f.URL {
		return "0"
	}
	ports := host.DefaultPorts()
	var entries []string
	for _, scheme := range slices.Sorted(maps.Keys(ports)) {
		entries = append(entries, fmt.Sprintf("%s: %d", celexpr.Quote(scheme), ports[scheme]))
	}
	table := env.constant("default_ports", "{"+strings.Join(entries, ", ")+"}")
	return fmt.Sprintf("%s[?scheme].orValue(%d)", table, f.DefaultPort)
}

// hostCost is an upper bound on the cost of celWithHost.
const hostCost = 1000

// cost returns an upper bound on the cost of f.cel for a value of that size.
// acceptCost is that of its argument accept.
func (f Form) cost(size, acceptCost int) int {
	const splitting, perItem = 60, 700 // for each ten characters of the value; for each destination
	const portFieldCost = 200
	items, fixed := 1, 0
	if f.PortField != "" {
		fixed = portFieldCost
	}
	if f.List {
		items = maxDestinations
	}
	// The patterns run on parts of the value, so together they read it at most once each.
	patterns := len(f.celURL()+f.celBare())/4 + splitting
	authorities := min(size, items*maxHostPort)
	return fixed + (size/10+items)*patterns + (authorities/10+items)*len(celOptionalPort("x"))/4 + items*(perItem+acceptCost)
}

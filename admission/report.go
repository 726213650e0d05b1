package admission

// This file writes the sentences of a Result.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/audit"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/validate"
)

const maxSentence = 500

// describe returns text such as "url-or-host (a bare host is on port 443), immutable".
func (g *guard) describe() string {
	var parts []string
	if g.isDestination() {
		parts = append(parts, string(g.Form)+g.describePort())
	}
	if g.Prefixes != nil {
		parts = append(parts, "under a listed URL prefix")
	}
	if g.Pattern != "" && g.isDestination() {
		parts = append(parts, "or text that matches "+g.Pattern)
	} else if g.Pattern != "" {
		parts = append(parts, "text that matches "+g.Pattern)
	}
	if g.Forbidden {
		parts = append(parts, "forbidden")
	}
	if g.Immutable {
		parts = append(parts, "immutable")
	}
	description := strings.Join(parts, ", ") + g.conditionText()
	if len(g.skipped) > 0 {
		description += "; not in " + strings.Join(g.skipped, " or ") + ", where the field has another shape"
	}
	return text.Safe(description, maxSentence)
}

func (g *guard) describePort() string {
	switch port := cmp.Or(g.Port, 443); {
	case !g.syntax().Host:
		return ""
	case g.PortField != "":
		return fmt.Sprintf(" (a bare host is on the port in %s, or else %d)", g.path.Sibling(g.PortField), port)
	default:
		return fmt.Sprintf(" (a bare host is on port %d)", port)
	}
}

// refusedDefault returns the CRD's default for the field, if rule is sure to refuse it outside every scope.
func (g *guard) refusedDefault(rule validate.Rule) (quoted string, refused bool) {
	node, _ := g.versions[0].Schema.Resolve(g.path)
	value := node["default"]
	if value == nil || g.PortField != "" || len(rule.Check(nil, value)) == 0 {
		return "", false
	}
	return text.Quote(fmt.Sprint(value)), true
}

// confines reports whether g limits where the operator connects. Immutable alone does not.
func (g *guard) confines() bool { return g.isDestination() || g.Pattern != "" || g.Forbidden }

// uncoveredFields describes the fields that can lead to a destination in spite of guards.
func uncoveredFields(crd *CRD, guards []*guard) []string {
	var sentences []string
	add := func(path, reason string) {
		addOnce(&sentences, "%s", text.Safe(crd.definition.Kind+" "+path+": "+reason, maxSentence))
	}
	for _, found := range crd.found {
		path, _ := fieldpath.Parse(found.Path) // a path that cannot be written has no guard
		switch {
		case slices.ContainsFunc(guards, func(g *guard) bool { return g.covers(path) }):
		case found.Role == audit.Destination:
			add(found.Path, "it looks like a destination, and is not among the guarded fields")
		case slices.ContainsFunc(guards, func(g *guard) bool { return len(g.path) > len(path) && g.path.HasPrefix(path) }):
			add(found.Path, "only the guarded keys and fields inside it are checked; another may name a destination")
		default:
			add(found.Path, found.Note)
		}
	}
	for _, g := range guards {
		if conditions := conditionsOn(g.path, guards); conditions != "" {
			add(g.path.String(), "it is checked"+conditions)
		}
	}
	return sentences
}

// covers reports whether g restricts the field at path, at least under its conditions.
func (g *guard) covers(path fieldpath.Path) bool {
	return g.Forbidden && path.HasPrefix(g.path) || g.confines() && (path.Equal(g.path) || path.With(fieldpath.EachValue).Equal(g.path))
}

// conditionsOn describes the conditions under which guards restrict the field at
// path. It returns "" if they always do, or never.
func conditionsOn(path fieldpath.Path, guards []*guard) string {
	guards = slices.DeleteFunc(slices.Clone(guards), func(g *guard) bool { return !g.covers(path) })
	var alternatives []string
	for _, g := range guards {
		if len(g.When)+len(g.Unless) == 0 || slices.ContainsFunc(guards, g.isComplementOf) {
			return ""
		}
		alternatives = append(alternatives, strings.NewReplacer(" when ", " only when ", " unless ", " except when ").Replace(g.conditionText()))
	}
	return strings.Join(alternatives, ", and")
}

// isComplementOf reports whether g's one When holds wherever other's one Unless exempts the field.
func (g *guard) isComplementOf(other *guard) bool {
	if len(g.When) != 1 || len(g.Unless) != 0 || len(other.When) != 0 || len(other.Unless) != 1 {
		return false
	}
	path := slices.Collect(maps.Keys(g.When))[0]
	exempt, ok := other.Unless[path]
	return ok && !slices.ContainsFunc(exempt, func(value string) bool { return !slices.Contains(g.When[path], value) })
}

func errNothingGuarded(uncovered []string) error {
	err := fmt.Errorf("%w, since no field is known to be a destination; name the fields that the operator dials", ErrNothingGuarded)
	if len(uncovered) == 0 {
		return err
	}
	const most = 20
	return fmt.Errorf("%w. These can lead to one:\n%s", err, strings.Join(uncovered[:min(len(uncovered), most)], "\n"))
}

// postureWarnings warns if policy lets admission pass a name that it does not list.
func postureWarnings(policy *netutil.Policy) []string {
	const risk = "admission sees no DNS, so a tenant can use a name that resolves to any address, a private or metadata address included; " +
		"use the posture AllowlistOnly, or add a NetworkPolicy"
	hasAddress := func(list allowlist.List) bool {
		return slices.ContainsFunc(slices.Collect(list.All()), func(e allowlist.Entry) bool { return e.Name() == "" })
	}
	switch {
	case policy.Posture.ListedNamesOnly:
	case policy.Posture.Unlisted != 0:
		return []string{fmt.Sprintf("the posture %s lets unlisted names through: %s", policy.Posture, risk)}
	case hasAddress(policy.Allow) || slices.ContainsFunc(slices.Collect(maps.Values(policy.Scopes)), hasAddress):
		return []string{"the posture lets unlisted names through, since they might resolve to a listed address: " + risk}
	}
	return nil
}

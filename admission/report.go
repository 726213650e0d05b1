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
)

const maxSentence = 700

// say adds a sentence, unless the Result has it already.
func (gen *generator) say(sentences *[]string, format string, args ...any) {
	if sentence := text.Safe(fmt.Sprintf(format, args...), maxSentence); !gen.said[sentence] {
		gen.said[sentence] = true
		*sentences = append(*sentences, sentence)
	}
}

// describe says what the guards of a kind check, and what they leave open.
func (gen *generator) describe(k *kindGuards) {
	kind := k.crd.definition.Kind
	for _, found := range k.crd.found {
		path, err := fieldpath.Parse(found.Path)
		switch inside := k.root.find(path); {
		case k.accountsFor(found):
		case found.Role == audit.Destination:
			gen.say(&gen.Uncovered, "%s %s: it looks like a destination, and is not among the guarded fields", kind, found.Path)
			gen.say(&gen.Unguarded, "%s %s", kind, found.Path)
		case err == nil && inside != nil && len(inside.steps) > 0:
			gen.say(&gen.Uncovered, "%s %s: only the guarded keys and fields inside it are checked; another may name a destination", kind, found.Path)
		default:
			gen.say(&gen.Uncovered, "%s %s: %s", kind, found.Path, found.Note)
		}
	}
	for _, g := range k.guards {
		gen.say(&gen.Guarded, "%s %s: %s", kind, g.path, g.describe())
		if conditions := conditionsOf(k.root.find(g.path).guards); conditions != "" {
			gen.say(&gen.Uncovered, "%s %s: it is checked%s", kind, g.path, conditions)
		}
		if value, refused := g.refusedDefault(gen.policy); refused {
			gen.say(&gen.Warnings, "%s %s: the policy refuses the CRD's default, %s, so a resource that leaves the field out is refused too", kind, g.path, value)
		}
	}
	for _, g := range k.implicit {
		if g.test == testSize {
			gen.say(&gen.Limits, "%s %s has no maxItems, so the policy limits it to %d items", kind, g.path, g.limit)
		}
	}
}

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
	return description
}

func (g *guard) describePort() string {
	switch port := cmp.Or(g.Port, 443); {
	case !g.syntax.Host:
		return ""
	case g.PortField != "":
		return fmt.Sprintf(" (a bare host is on the port in %s, or else %d)", g.portPath, port)
	default:
		return fmt.Sprintf(" (a bare host is on port %d)", port)
	}
}

// conditionText returns text such as ` unless spec.type is "googlepubsub"`, or "".
func (g *guard) conditionText() string {
	var b strings.Builder
	for i, conditions := range []map[string]Values{g.When, g.Unless} {
		for _, path := range slices.Sorted(maps.Keys(conditions)) {
			fmt.Fprintf(&b, " %s %s is %s", []string{"when", "unless"}[i], path, conditions[path].describe())
		}
	}
	return b.String()
}

// refusedDefault returns the CRD's default for the field, if g is sure to refuse it outside every scope.
func (g *guard) refusedDefault(policy *netutil.Policy) (quoted string, refused bool) {
	node, _ := g.versions[0].Schema.Resolve(g.path)
	if node["default"] == nil || g.portPath != nil {
		return "", false
	}
	w := walker{policy: policy, hasCRD: true, places: []place{{}}}
	w.check(g, node["default"])
	return text.Quote(fmt.Sprint(node["default"])), slices.ContainsFunc(w.values, func(v Value) bool { return v.Reason != "" })
}

// conditionsOf describes the conditions under which the guards of one path restrict
// it. It returns "" if they always do, or never.
func conditionsOf(guards []*guard) string {
	guards = slices.DeleteFunc(slices.Clone(guards), func(g *guard) bool { return !g.needsString() && !g.Forbidden })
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

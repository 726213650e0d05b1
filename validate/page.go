package validate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The status of a field on the page.
const (
	statusEnforced    = "enforced"
	statusLooser      = "admission is looser"
	statusRuntime     = "runtime only"
	statusPassThrough = "pass-through"
	statusUnchecked   = "unchecked"
	statusUndeclared  = "undeclared"
)

var statusMeanings = [][2]string{
	{statusEnforced, "Admission and the runtime check give the same answer."},
	{statusLooser, "Admission accepts some values that the controller refuses."},
	{statusRuntime, "Only the runtime check applies the rules."},
	{statusPassThrough, "Handed on unread, to something that validates it."},
	{statusUnchecked, "Declared to need no rule."},
	{statusUndeclared, "In the CRD, with no rule and no reason."},
}

// Page returns the attack-surface page in Markdown: for each field its rules,
// the layers that enforce them, where it flows and its status; for each status
// field its treatment and the risk of a forged value; and the counts.
//
// crd, patched or not, supplies the defaults and any field that is not declared.
// It is nil for a built-in kind. The page describes the admission policy, so
// rules that are too large for one are an error, as in [Resource.Admission].
func (r *Resource) Page(crd []byte) ([]byte, error) {
	if err := new(policyWriter{resource: r}).write(); err != nil && !errors.Is(err, errNoValidation) {
		return nil, err
	}
	p := page{Resource: r, holds: make([]bool, len(r.checks))}
	if crd != nil {
		var err error
		if _, p.root, err = r.readCRD(crd); err != nil {
			return nil, err
		}
		if err := errors.Join(r.misfits(p.root)...); err != nil {
			return nil, err
		}
		p.holds = r.planCRD(p.root).holds
	}
	fields, statuses := p.rows()

	var b bytes.Buffer
	fmt.Fprintf(&b, "# Attack surface of %s\n\n", r.kind.Kind)
	fmt.Fprintf(&b, "<!-- Generated from the declaration of the resource. Do not edit. -->\n\n")
	fmt.Fprintf(&b, "Whoever may write a %s (`%s`) controls the fields below.\n", r.kind.Kind, strings.TrimPrefix(r.kind.Group+"/"+r.kind.Version, "/"))
	fmt.Fprintf(&b, "The CRD and the admission policy check them in the API server, and the runtime check does in the controller.\n")

	fmt.Fprintf(&b, "\n## Counts\n\n")
	var counts [][]string
	for _, status := range statusMeanings {
		counts = append(counts, []string{status[0], count(fields, status[0]), status[1]})
	}
	writeTable(&b, []string{"Status", "Fields", "Meaning"}, append(counts, []string{"all", fmt.Sprint(len(fields)), ""}))

	fmt.Fprintf(&b, "\n## Fields\n\n")
	writeTable(&b, []string{"Field", "Rules", "CRD", "Admission policy", "Runtime", "Flows to", "Status"}, fields)

	if len(statuses) > 0 {
		var tally []string
		for _, risk := range slices.Concat(risks, []Risk{statusUndeclared}) {
			tally = append(tally, string(risk)+" "+count(statuses, string(risk)))
		}
		fmt.Fprintf(&b, "\n## Status fields\n\nWhoever may patch the status controls these too. ")
		fmt.Fprintf(&b, "There are %d; by spoofing risk: %s.\n\n", len(statuses), strings.Join(tally, ", "))
		writeTable(&b, []string{"Field", "Treatment", "Spoofing risk"}, statuses)
	}
	return b.Bytes(), nil
}

type page struct {
	*Resource
	root  schemaNode // nil without a CRD
	holds []bool     // as in crdPlan
}

// rows returns a row for each declared path, and for each field of the CRD that is not covered.
func (p *page) rows() (fields, statuses [][]string) {
	var seen []string
	for _, d := range p.declarations {
		if slices.Contains(seen, d.path) {
			continue
		}
		if seen = append(seen, d.path); d.status {
			statuses = append(statuses, []string{code(d.at), prose(d.treatment), string(d.risk)})
		} else if row := p.fieldRow(d.at); row != nil {
			fields = append(fields, row)
		}
	}
	p.root.walk(nil, func(at path, node schemaNode) {
		switch {
		case len(at) == 0 || isBoilerplate(at) || !isLeaf(node) || p.status(at) != nil || p.waiver(at) != nil:
		case at[0] == "status":
			statuses = append(statuses, []string{code(at), "", statusUndeclared})
		case !p.guards(at, node):
			fields = append(fields, []string{code(at), "", "none", "none", "none", prose(p.flowsTo(at)), statusUndeclared})
		}
	})
	return fields, statuses
}

// fieldRow describes the checks at and below at that no deeper declaration
// claims. It returns nil for a declaration that only says where its fields flow.
func (p *page) fieldRow(at path) []string {
	var rules, notInCRD, notInPolicy, looser []string
	lastPlace := ""
	for i, c := range p.checks {
		owner := p.nearest(c.at, func(*Declaration) bool { return true })
		if c.demands != "" || owner == nil || !slices.Equal(owner.at, at) || c.optional && p.root.find(c.at) == nil {
			continue
		}
		place, doc := placeWithin(c.at[len(at):]), prose(c.doc)
		if place == lastPlace {
			rules = append(rules, doc)
		} else {
			rules = append(rules, cmp.Or(place, "as a whole: ")+doc)
		}
		lastPlace, doc = place, place+doc
		if !p.holds[i] || c.doc == requiredDoc && !p.requires(c.at) {
			notInCRD = append(notInCRD, doc)
		}
		if c.cel == nil {
			notInPolicy = append(notInPolicy, doc)
		} else if c.gap != "" {
			looser = append(looser, prose(c.gap))
		}
	}

	n := len(rules)
	policy, status := share(n, notInPolicy), statusEnforced
	switch waiver := p.waiver(at); {
	case waiver != nil:
		rules, status = append(rules, prose(waiver.reason)), waiver.status
	case n == 0:
		return nil
	case len(notInPolicy) == n:
		status = statusRuntime
	case len(notInPolicy)+len(looser) > 0:
		status = statusLooser
	}
	if len(looser) > 0 {
		policy += "; looser: " + strings.Join(looser, "; ")
	}
	if value, ok := p.root.find(at)["default"]; ok {
		text, _ := json.Marshal(value) // it came from JSON
		rules = append(rules, "default "+prose(string(text)))
	}
	return []string{code(at), strings.Join(rules, "; "), share(n, notInCRD), policy, share(n, nil), prose(p.flowsTo(at)), status}
}

// requires reports whether the CRD asks for the presence of the field at p.
func (p *page) requires(at path) bool {
	for i, c := range p.checks {
		if c.demands != "" && slices.Equal(c.at.with(c.demands), at) {
			return p.holds[i]
		}
	}
	return true // an item or an entry is always present
}

// share says which of n rules a layer enforces.
func share(n int, missing []string) string {
	switch len(missing) {
	case n:
		return "none"
	case 0:
		return "all"
	}
	return "all but: " + strings.Join(missing, "; ")
}

// placeWithin names the part of a field that a rule applies to.
func placeWithin(rest path) string {
	if len(rest) == 0 {
		return ""
	}
	if name, ok := map[string]string{eachItem: "each item", eachKey: "each key", eachValue: "each value"}[rest.String()]; ok {
		return name + ": "
	}
	return code(rest) + ": "
}

func count(rows [][]string, last string) string {
	n := 0
	for _, row := range rows {
		if row[len(row)-1] == last {
			n++
		}
	}
	return fmt.Sprint(n)
}

func code(p path) string {
	return "`" + strings.NewReplacer("`", "'", "|", `\|`, "\n", " ").Replace(p.String()) + "`"
}

// prose keeps text inside its cell. Other Markdown, such as `code`, is the author's to use.
func prose(s string) string {
	parts := strings.Split(strings.Join(strings.Fields(s), " "), "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.ReplaceAll(parts[i], "<", "&lt;")
	}
	return strings.ReplaceAll(strings.Join(parts, "`"), "|", `\|`)
}

func writeTable(b *bytes.Buffer, header []string, rows [][]string) {
	fmt.Fprintf(b, "| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		fmt.Fprintf(b, "| %s |\n", strings.Join(row, " | "))
	}
}

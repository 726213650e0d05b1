package validate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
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
	{statusPassThrough, "The controller passes it unread to something that validates it."},
	{statusUnchecked, "Declared to need no rule."},
	{statusUndeclared, "In the CRD, with no rule and no reason."},
}

// Page returns the attack-surface page in Markdown: for each field its rules,
// the layers that enforce them, where it flows and its status; for each status
// field its treatment and the risk of a forged value; and the counts.
//
// crd is the CRD as you install it, usually the result of [Resource.PatchCRD]. The
// page says which rules that CRD really has, and what else it demands. It also
// takes from it the defaults, and the fields that are not declared. crd is nil for
// a built-in kind. The page describes the admission policy too, so rules that are
// too large for one are an error, as in [Resource.Admission].
func (r *Resource) Page(crd []byte) ([]byte, error) {
	if err := new(policyWriter{resource: r}).write(); err != nil && !errors.Is(err, errNoValidation) {
		return nil, err
	}
	p := pageBuilder{Resource: r}
	if crd != nil {
		var err error
		if _, p.root, err = r.readMatchingCRD(crd); err != nil {
			return nil, err
		}
	}
	p.plan = r.planCRD(p.root)
	fields, statuses := p.rows()

	var b bytes.Buffer
	fmt.Fprintf(&b, "# Attack surface of %s\n\n", r.kind.Kind)
	fmt.Fprintf(&b, "<!-- Generated from the declaration of the resource. Do not edit. -->\n\n")
	fmt.Fprintf(&b, "Whoever may write a %s (`%s`) controls the fields below.\n", r.kind.Kind, strings.TrimPrefix(r.kind.Group+"/"+r.kind.Version, "/"))
	fmt.Fprintf(&b, "The table says which of their rules each layer enforces: the CRD and the admission policy in the API server, and the runtime check in the controller.\n")
	writeFields(&b, fields)
	if len(statuses) > 0 {
		writeStatuses(&b, statuses)
	}
	return b.Bytes(), nil
}

func writeFields(b *bytes.Buffer, rows []fieldRow) {
	var table, counts [][]string
	tally := map[string]int{}
	for _, row := range rows {
		table = append(table, []string{codeCell(row.path.String()), row.rules, row.crd, row.admission, row.runtime, row.flowsTo, row.status})
		tally[row.status]++
	}
	for _, status := range statusMeanings {
		counts = append(counts, []string{status[0], fmt.Sprint(tally[status[0]]), status[1]})
	}
	fmt.Fprintf(b, "\n## Counts\n\n")
	writeTable(b, []string{"Status", "Fields", "Meaning"}, append(counts, []string{"all", fmt.Sprint(len(rows)), ""}))
	fmt.Fprintf(b, "\n## Fields\n\n")
	writeTable(b, []string{"Field", "Rules", "CRD", "Admission policy", "Runtime", "Flows to", "Status"}, table)
}

func writeStatuses(b *bytes.Buffer, rows []statusRow) {
	var table [][]string
	tally := map[Risk]int{}
	for _, row := range rows {
		table = append(table, []string{codeCell(row.path.String()), textCell(row.treatment), string(row.risk)})
		tally[row.risk]++
	}
	var counts []string
	for _, risk := range slices.Concat(risks, []Risk{statusUndeclared}) {
		counts = append(counts, fmt.Sprint(risk, " ", tally[risk]))
	}
	fmt.Fprintf(b, "\n## Status fields\n\nWhoever may patch the status controls these too. ")
	fmt.Fprintf(b, "There are %d; by spoofing risk: %s.\n\n", len(rows), strings.Join(counts, ", "))
	writeTable(b, []string{"Field", "Treatment", "Spoofing risk"}, table)
}

// codeCell returns s as code that stays inside its table cell.
func codeCell(s string) string {
	return "`" + strings.NewReplacer("`", "'", "|", `\|`, "\r", " ", "\n", " ").Replace(s) + "`"
}

// textCell keeps text inside its table cell. Other Markdown, such as `code`, is the author's to use.
func textCell(s string) string {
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

// A fieldRow is a row of the page's table of fields. Its strings are Markdown.
type fieldRow struct {
	path                    fieldpath.Path
	rules                   string
	crd, admission, runtime string // which of the rules each layer enforces
	flowsTo, status         string
}

// A statusRow is a row of the page's table of status fields.
type statusRow struct {
	path      fieldpath.Path
	treatment string
	risk      Risk
}

// A pageBuilder works out the rows of the page.
type pageBuilder struct {
	*Resource
	root crdschema.Node // nil without a CRD
	plan *crdPlan
}

// rows returns a row for each declared path, and for each field of the CRD that no declaration covers.
func (p *pageBuilder) rows() (fields []fieldRow, statuses []statusRow) {
	var seen []fieldpath.Path
	for _, d := range p.declarations {
		if slices.ContainsFunc(seen, d.path.Equal) {
			continue
		}
		seen = append(seen, d.path)
		if d.isStatus {
			statuses = append(statuses, statusRow{d.path, d.treatment, d.risk})
		} else if row, ok := p.declaredRow(d.path); ok {
			fields = append(fields, row)
		}
	}
	p.root.Walk(nil, func(at fieldpath.Path, node crdschema.Node) {
		switch {
		case len(at) == 0 || crdschema.IsStandardField(at) || !node.IsLeaf():
		case p.hasStatusDeclaration(at) || p.waiver(at) != nil || p.isForbidden(at):
		case at[0] == "status":
			statuses = append(statuses, statusRow{path: at, risk: statusUndeclared})
		case !p.hasRule(at, node):
			fields = append(fields, fieldRow{at, "", "none", "none", "none", textCell(p.flowsTo(at)), statusUndeclared})
		}
	})
	return p.addOwnConstraints(fields), statuses
}

// ruleSummary sorts the checks of one row by the layers that enforce them.
type ruleSummary struct {
	rules, notInCRD, notInPolicy, looserReasons []string
}

// summarize describes the checks at and below at that no deeper declaration claims.
func (p *pageBuilder) summarize(at fieldpath.Path) (s ruleSummary) {
	lastPart := ""
	for i, c := range p.checks {
		owner := p.innermost(c.path, func(*Declaration) bool { return true })
		if c.kind == requiredField || owner == nil || !owner.path.Equal(at) || c.isForAbsentField(p.root) {
			continue
		}
		part, summary := partLabel(c.path[len(at):]), textCell(c.text.summary+c.conditionText())
		if part == lastPart {
			s.rules = append(s.rules, summary)
		} else {
			s.rules = append(s.rules, cmp.Or(part, "as a whole: ")+summary)
		}
		lastPart = part
		if !p.crdEnforces(i) {
			s.notInCRD = append(s.notInCRD, part+summary)
		}
		if c.cel.write == nil {
			s.notInPolicy = append(s.notInPolicy, part+summary)
		} else if c.cel.looserReason != "" {
			s.looserReasons = append(s.looserReasons, textCell(c.cel.looserReason))
		}
	}
	return s
}

// declaredRow returns the row of a declared path. There is none for a
// declaration that only says where the fields inside it flow.
func (p *pageBuilder) declaredRow(at fieldpath.Path) (row fieldRow, ok bool) {
	s := p.summarize(at)
	n := len(s.rules)
	row = fieldRow{
		path: at, crd: enforcedShare(n, s.notInCRD), admission: enforcedShare(n, s.notInPolicy), runtime: enforcedShare(n, nil),
		flowsTo: textCell(p.flowsTo(at)), status: statusEnforced,
	}
	// A field with rules of its own is an exception to a waiver on the object around it.
	waived := p.innermost(at, func(d *Declaration) bool { return d.rule.waiver != nil && (n == 0 || d.path.Equal(at)) })
	switch {
	case waived != nil:
		s.rules, row.status = append(s.rules, textCell(waived.rule.waiver.reason)), waived.rule.waiver.status
	case n == 0:
		return fieldRow{}, false
	case len(s.notInPolicy) == n:
		row.status = statusRuntime
	case len(s.notInPolicy)+len(s.looserReasons) > 0:
		row.status = statusLooser
	}
	if len(s.looserReasons) > 0 {
		row.admission += "; looser: " + strings.Join(s.looserReasons, "; ")
	}
	if value, ok := p.root.Find(at)["default"]; ok {
		text, _ := json.Marshal(value) // it came from JSON
		s.rules = append(s.rules, "default "+textCell(string(text)))
	}
	row.rules = strings.Join(s.rules, "; ")
	return row, true
}

// crdEnforces reports whether the CRD, as it was given, enforces the check with index i.
func (p *pageBuilder) crdEnforces(i int) bool {
	c, patch := &p.checks[i], p.plan.byCheck[i]
	if patch == nil || !patch.isEnforcedBy(p.root.Find(patch.path)) {
		return false
	}
	// The page shows both halves of Required as one rule. An item or an entry is always present.
	if last := len(c.path) - 1; c.text.summary == requiredSummary && !fieldpath.IsCollection(c.path[last]) {
		return p.crdRequires(c.path)
	}
	return true
}

func (p *pageBuilder) crdRequires(at fieldpath.Path) bool {
	last := len(at) - 1
	return last >= 0 && jsonvalue.Contains(p.root.Find(at[:last]).List("required"), at[last])
}

// addOwnConstraints adds to the CRD column what the CRD demands beyond the declared
// rules. Each constraint goes in the row of its field, or of the nearest field around it.
func (p *pageBuilder) addOwnConstraints(rows []fieldRow) []fieldRow {
	own := map[int][]string{}
	p.root.Walk(nil, func(at fieldpath.Path, node crdschema.Node) {
		constraints := p.ownConstraints(at, node)
		if len(at) == 0 || crdschema.IsStandardField(at) || at[0] == "status" || len(constraints) == 0 {
			return
		}
		if i := innermostRow(rows, at); i >= 0 {
			own[i] = append(own[i], partLabel(at[len(rows[i].path):])+strings.Join(constraints, ", "))
		}
	})
	for i, constraints := range own {
		if rows[i].crd == "none" {
			rows[i].crd = "only its own: " + strings.Join(constraints, "; ")
		} else {
			rows[i].crd += "; also its own: " + strings.Join(constraints, "; ")
		}
	}
	return rows
}

// innermostRow returns the index of the row for at or the nearest field around it, or -1.
func innermostRow(rows []fieldRow, at fieldpath.Path) int {
	found := -1
	for i, row := range rows {
		if at.HasPrefix(row.path) && (found < 0 || len(row.path) > len(rows[found].path)) {
			found = i
		}
	}
	return found
}

// ownConstraints describes what node demands that the rules did not put there.
func (p *pageBuilder) ownConstraints(at fieldpath.Path, node crdschema.Node) []string {
	declared, own := p.plan.at(at), maps.Clone(node)
	maps.DeleteFunc(own, func(keyword string, value any) bool { return jsonvalue.Equal(value, declared.keywords[keyword]) })
	if rules := node.List(crdschema.ValidationsKey); rules != nil {
		own[crdschema.ValidationsKey] = slices.DeleteFunc(slices.Clone(rules), func(rule any) bool { return jsonvalue.Contains(declared.validations, rule) })
	}

	var constraints []string
	isDeclaredRequired := func(c check) bool { return c.kind == requiredField && c.path.With(c.requiredName()).Equal(at) }
	if p.crdRequires(at) && !slices.ContainsFunc(p.checks, isDeclaredRequired) {
		constraints = append(constraints, requiredSummary)
	}
	for _, constraint := range own.Constraints() {
		constraints = append(constraints, codeCell(constraint))
	}
	return constraints
}

// enforcedShare says which of n rules a layer enforces.
func enforcedShare(n int, missing []string) string {
	switch len(missing) {
	case n:
		return "none"
	case 0:
		return "all"
	}
	return "all but: " + strings.Join(missing, "; ")
}

// partLabel names the part of a field that a rule applies to, or is "" for the field itself.
func partLabel(rest fieldpath.Path) string {
	switch rest.String() {
	case "":
		return ""
	case fieldpath.EachItem:
		return "each item: "
	case fieldpath.EachKey:
		return "each key: "
	case fieldpath.EachValue:
		return "each value: "
	}
	return codeCell(rest.String()) + ": "
}

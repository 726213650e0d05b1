package validate

import (
	"bytes"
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

package audit

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dialfence/dialfence/internal/text"
)

// Report returns the fields as plain text for a terminal. It leaves out the CRDs that have none.
func Report(crds []CRD) []byte {
	var b bytes.Buffer
	for _, c := range crds {
		if len(c.Fields) == 0 {
			continue
		}
		if b.Len() > 0 {
			b.WriteByte('\n')
		}
		title := text.Safe(c.Kind+" ("+c.Group+")", maxText)
		if c.hasProfile() {
			title += ", by its profile"
		}
		fmt.Fprintln(&b, title)
		table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "  FIELD\tVERSIONS\tROLE\tFORM\tVALIDATION, OR WHAT ADMISSION CANNOT SEE")
		for _, r := range append(c.rows(Destination), c.rows(Indirect)...) {
			detail := cmp.Or(r.Note, strings.Join(r.Validation, "; "), "none in the CRD")
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\n", text.Safe(cmp.Or(r.Path, "."), maxText),
				text.Safe(strings.Join(r.versions, ","), maxText), r.Role, cmp.Or(r.Form, "-"), text.Safe(detail, maxText))
		}
		_ = table.Flush() // a Buffer does not fail
	}
	return b.Bytes()
}

// Page returns an attack-surface page in Markdown. It claims only what the CRD's
// schema shows, so it suits a CRD that someone else owns. For your own, see
// validate.Resource.Page, which also knows the rules that the operator applies.
func (c CRD) Page() []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "# Attack surface of %s\n\n", code(c.Kind))
	if name := code(c.Plural + "." + c.Group); c.hasProfile() {
		fmt.Fprintf(&b, "Made from the schema of %s and its profile. It does not show what the operator's code, a webhook or an admission policy checks.\n", name)
	} else {
		fmt.Fprintf(&b, "A draft, made from the schema of %s alone. ", name)
		fmt.Fprintf(&b, "It does not show what the operator really dials, nor what its code, a webhook or an admission policy checks.\n")
	}

	fmt.Fprintf(&b, "\n## Destinations\n\n")
	writeTable(&b, c.rows(Destination), "Form", func(f Field) string { return f.Form })
	fmt.Fprintf(&b, "\n## What admission cannot see\n\n")
	writeTable(&b, c.rows(Indirect), "Why", func(f Field) string { return prose(f.Note) })
	return b.Bytes()
}

func writeTable(b *bytes.Buffer, rows []row, heading string, column func(Field) string) {
	if len(rows) == 0 {
		fmt.Fprintln(b, "No such field was recognized.")
		return
	}
	fmt.Fprintf(b, "| Field | Versions | %s | The CRD checks |\n|---|---|---|---|\n", heading)
	for _, r := range rows {
		fmt.Fprintf(b, "| %s | %s | %s | %s |\n", code(r.Path), codeList(r.versions), column(r.Field), cmp.Or(codeList(r.Validation), "only its type"))
	}
}

func codeList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = code(item)
	}
	return strings.Join(quoted, ", ")
}

// code keeps text from a CRD inside one code span.
func code(s string) string {
	return "`" + inCodeSpan.Replace(text.Safe(cmp.Or(s, "."), maxText)) + "`"
}

var inCodeSpan = strings.NewReplacer("`", "'", `\|`, `\\\|`, "|", `\|`)

// prose returns a note in Markdown. Only the path in it comes from the CRD.
func prose(note string) string {
	before, rest, hasPath := strings.Cut(note, overridesStart)
	if !hasPath {
		return note
	}
	return before + overridesStart + code(strings.TrimSuffix(rest, overridesEnd)) + overridesEnd
}

// maxText is the most bytes that are printed of one text from a CRD.
const maxText = 500

const fieldsFileHeader = `# A draft, made from names and descriptions. Check it against the operator's manual:
# remove what is not dialed, add what is missing, and then give it to
#   dialfence admission --fields FILE
fields:
`

// FieldsFile returns the destinations as a YAML file for an admin to correct and
// give to `dialfence admission`. The indirect fields are in it as comments. It
// gives no form, since a wrong guess would refuse a permitted destination.
func FieldsFile(crds []CRD) []byte {
	b := bytes.NewBufferString(fieldsFileHeader)
	for _, c := range crds {
		samePath := func(a, b row) bool { return a.Path == b.Path }
		for _, r := range slices.CompactFunc(c.rows(Destination), samePath) {
			fmt.Fprintf(b, "- group: %s\n  kind: %s\n  path: %s\n", scalar(c.Group), scalar(c.Kind), scalar(r.Path))
			if r.PortField != "" {
				fmt.Fprintf(b, "  portField: %s\n", scalar(r.PortField))
			}
		}
		for _, r := range slices.CompactFunc(c.rows(Indirect), samePath) {
			fmt.Fprintf(b, "# Not covered: %s\n", text.Safe(c.Kind+" "+r.Path+". "+r.Note, 2*maxText))
		}
	}
	return b.Bytes()
}

// plainScalar matches what YAML reads as a string without quotes. Its booleans and null have at most five letters.
var plainScalar = regexp.MustCompile(`^[A-Za-z][\w.\[\]{}-]{5,}$`)

func scalar(s string) string {
	if plainScalar.MatchString(s) {
		return s
	}
	return strconv.Quote(s)
}

func (c CRD) hasProfile() bool {
	return slices.ContainsFunc(c.Fields, func(f Field) bool { return f.FoundBy != "" })
}

// A row is a field with the versions in which it is the same.
type row struct {
	Field
	versions []string
}

// rows returns the fields of one role, each once.
func (c CRD) rows(role Role) []row {
	var rows []row
	index := map[string]int{}
	for _, f := range c.Fields {
		if f.Role != role {
			continue
		}
		key := strings.Join(append([]string{f.Path, f.Form, f.PortField, f.Note}, f.Validation...), "\x00")
		i, seen := index[key]
		if !seen {
			i, index[key] = len(rows), len(rows)
			rows = append(rows, row{Field: f})
		}
		rows[i].versions = append(rows[i].versions, f.Version)
	}
	slices.SortStableFunc(rows, func(a, b row) int { return strings.Compare(a.Path, b.Path) })
	return rows
}

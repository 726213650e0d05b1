package audit

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/dialfence/dialfence/internal/text"
)

// Page returns an attack-surface page in Markdown. It claims only what the CRD's
// schema shows, so it suits a CRD that someone else owns. For your own, see
// validate.Resource.Page, which also knows the rules that the operator applies.
func (c CRD) Page() []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "# Attack surface of %s\n\n", code(c.Kind))
	fmt.Fprintf(&b, "A draft, made from the schema of %s alone. ", code(c.Plural+"."+c.Group))
	fmt.Fprintf(&b, "It does not show what the operator really dials, nor what its code, a webhook or an admission policy checks.\n")

	fmt.Fprintf(&b, "\n## Destinations\n\n")
	writeTable(&b, c.rows(Destination), "Form", func(f Field) string { return f.Form })
	fmt.Fprintf(&b, "\n## What admission cannot see\n\n")
	writeTable(&b, c.rows(Indirect), "Why", func(f Field) string { return cell(strings.ReplaceAll(f.Note, "<", "&lt;")) })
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
	return "`" + cell(strings.ReplaceAll(cmp.Or(s, "."), "`", "'")) + "`"
}

func cell(s string) string { return strings.ReplaceAll(text.Safe(s, maxText), "|", `\|`) }

// maxText is the most bytes that are printed of one text from a CRD.
const maxText = 500

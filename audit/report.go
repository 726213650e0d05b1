package audit

import (
	"bytes"
	"cmp"
	"fmt"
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
		fmt.Fprintln(&b, text.Safe(c.Kind+" ("+c.Group+")", maxText))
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

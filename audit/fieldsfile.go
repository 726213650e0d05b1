package audit

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/dialfence/dialfence/internal/text"
)

const fieldsFileHeader = `# A draft, made from names and descriptions. Check it against the operator's manual:
# remove what is not dialed, add what is missing, and then give it to
#   dialfence admission --fields FILE
# A form is url, hostport, host, brokers or url-or-host.
fields:
`

// FieldsFile returns the destinations as a YAML file for an admin to correct and
// give to `dialfence admission`. The indirect fields are in it as comments.
func FieldsFile(crds []CRD) []byte {
	b := bytes.NewBufferString(fieldsFileHeader)
	for _, c := range crds {
		samePath := func(a, b row) bool { return a.Path == b.Path }
		for _, r := range slices.CompactFunc(c.rows(Destination), samePath) {
			fmt.Fprintf(b, "- group: %s\n  kind: %s\n  path: %s\n  form: %s\n", scalar(c.Group), scalar(c.Kind), scalar(r.Path), r.Form)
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

package audit

import (
	"slices"
	"strings"
)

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

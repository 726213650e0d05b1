package admission

// This file reports the choice of fields, for the commands audit and scan.

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/audit"
)

// Audit returns what package audit finds in the CRD. If the kind has a built-in
// profile, the destinations are the profile's, and those that it does not know.
func (c *CRD) Audit() audit.CRD {
	d := &c.definition
	result := audit.CRD{Group: d.Group, Kind: d.Kind, Plural: d.Plural, Fields: c.found}
	for _, v := range d.Versions {
		if v.Served {
			result.Versions = append(result.Versions, v.Name)
		}
	}
	if len(profileOf(d.Group, d.Kind)) == 0 {
		return result
	}

	result.Fields = nil
	k := newKindGuards(d.Group, d.Kind, c, &Options{}, nil)
	guessed := map[[2]string]audit.Field{}
	for _, f := range c.found {
		guessed[[2]string{f.Version, f.Path}] = f
		if f.Role == audit.Indirect && !k.accountsFor(f) {
			result.Fields = append(result.Fields, f)
		}
	}
	for _, f := range k.unguarded() {
		f.Note = "It looks like a destination, but the profile does not know it."
		result.Fields = append(result.Fields, f)
	}
	for _, g := range k.guards {
		f, path := g.Field, g.path
		for _, v := range c.versionsWith(path) {
			key := [2]string{v.Name, f.Path}
			found := guessed[key]
			if !f.isDestination() || found.FoundBy != "" {
				continue
			}
			if found.Role != audit.Destination {
				node, _ := v.Schema.Resolve(path)
				found = audit.Field{Group: d.Group, Kind: d.Kind, Version: v.Name, Path: f.Path, Role: audit.Destination, Validation: node.Constraints()}
			}
			found.Form, found.PortField, found.FoundBy = string(f.Form), "", foundByProfile
			if f.PortField != "" {
				found.PortField = path.Sibling(f.PortField).String()
			}
			guessed[key] = found
			result.Fields = append(result.Fields, found)
		}
	}
	slices.SortStableFunc(result.Fields, func(a, b audit.Field) int {
		return cmp.Or(slices.Index(result.Versions, a.Version)-slices.Index(result.Versions, b.Version), strings.Compare(a.Path, b.Path))
	})
	return result
}

// Profile returns the entries of the kind's built-in profile that fit the CRD, with
// those that ignore a field. As [Options.Fields], they give what the profile gives.
func (c *CRD) Profile() (entries []Field) {
	for _, f := range profileOf(c.definition.Group, c.definition.Kind) {
		if _, err := newGuard(c, f, foundByProfile); err == nil {
			f.Group = c.definition.Group
			entries = append(entries, f)
		}
	}
	return entries
}

// Entries returns all entries for the path of f, which is a [Value.Field]. Each may hold under other conditions.
func (c *Checker) Entries(f *Field) (entries []Field) {
	for _, g := range c.kind(f.Group, f.Kind).guards {
		if g.Path == f.Path {
			entries = append(entries, g.Field)
		}
	}
	return entries
}

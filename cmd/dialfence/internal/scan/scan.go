// Package scan lists the destinations that Kubernetes objects name.
//
// The fields that admission guards are read by package admission, so that both
// give one verdict. In every other field, a value counts if it is plainly a
// destination; see value.go.
package scan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/internal/destination"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/manifest"
	"github.com/dialfence/dialfence/netutil"
)

// A Destination is one host and port in one field. It never holds the field's
// value, which may include a password.
type Destination struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Path      string `json:"path"`
	Target    string `json:"target"` // "" if a guarded field has no host that can be read
	FoundBy   string `json:"foundBy"`
	Allowed   *bool  `json:"allowed,omitempty"` // nil without a policy
	Reason    string `json:"reason,omitempty"`  // why it is refused

	// Message explains a refusal in a guarded field.
	Message string `json:"-"`
	// Field is the entry of a fields file that guards it. It is nil if the
	// destination is only part of a value, as in a command's argument.
	Field *admission.Field `json:"-"`
}

// Object returns text such as "GitRepository team-a/web", on one line.
func (d *Destination) Object() string {
	return text.Safe(d.Kind+" "+strings.TrimPrefix(d.Namespace+"/"+d.Name, "/"), 400)
}

// Objects returns the destinations in objects, by object and then by path.
// checker was made with policy, which may be nil.
func Objects(objects []manifest.Object, checker *admission.Checker, policy *netutil.Policy) ([]Destination, error) {
	var all []Destination
	for _, o := range objects {
		if isSecret := o.Kind == "Secret" && !strings.Contains(o.APIVersion, "/"); isSecret || o.Kind == "CustomResourceDefinition" {
			continue
		}
		var object map[string]any
		if err := o.Decode(&object); err != nil {
			return nil, err
		}
		start := len(all)
		for _, v := range checker.Check(object) {
			all = append(all, Destination{Path: v.Path, Target: v.Target, FoundBy: v.FoundBy, Reason: v.Reason, Message: v.Message, Field: v.Field})
		}
		for _, d := range findValues(object, checker) {
			d.Reason = destination.Refusal(policy, o.Namespace, d.Target)
			all = append(all, d)
		}
		found := all[start:]
		slices.SortStableFunc(found, func(a, b Destination) int { return cmp.Compare(a.Path, b.Path) })
		for i := range found {
			d := &found[i]
			d.Kind, d.Namespace, d.Name = o.Kind, o.Namespace, o.Name
			if policy == nil {
				d.Reason = ""
			} else {
				d.Allowed = new(d.Reason == "")
			}
		}
	}
	return all, nil
}

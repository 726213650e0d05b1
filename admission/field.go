package admission

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/admissionpolicy"
	"github.com/dialfence/dialfence/internal/destination"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/text"
)

// A Field says what one field of a CRD may hold. It is a destination, which the
// policy must permit, unless all that it sets is Pattern, Forbidden, Immutable or Ignore.
// Several Fields may have the same path, and then a value must pass them all.
type Field struct {
	// Group and Kind choose the CRD. Without them, it is every CRD that has the path.
	Group string `json:"group,omitempty"`
	Kind  string `json:"kind,omitempty"`

	// Path is written as in package validate, such as "spec.triggers[].metadata.host".
	Path string `json:"path"`

	// Form is how the destination is written. The default is [URLOrHost].
	Form Form `json:"form,omitempty"`

	// Schemes are the only schemes of a URL. The default is any.
	Schemes []string `json:"schemes,omitempty"`

	// Port is the port of a host that has none, 443 by default. PortField is the name
	// or the path of a field beside this one, whose value takes its place. Its default
	// is the one that package audit finds, or "port" beside a "host" or a "hostname".
	Port      uint16 `json:"port,omitempty"`
	PortField string `json:"portField,omitempty"`

	// Default is the field's default in the CRD, for a [Checker] that is not given the CRD.
	Default string `json:"default,omitempty"`

	// Prefixes, if not nil, also limit the destination to one URL under one of them.
	Prefixes *allowlist.URLs `json:"prefixes,omitempty"`

	// Pattern is a regular expression for the whole of a value that is not a
	// destination, such as a project ID. If the Field is also a destination, a value
	// may be either, so the pattern must match nothing that would be dialed.
	Pattern string `json:"pattern,omitempty"`

	// Forbidden refuses the field whatever its value. Immutable refuses a change to it.
	Forbidden bool `json:"forbidden,omitempty"`
	Immutable bool `json:"immutable,omitempty"`

	// Ignore says that neither the field nor anything inside it is dialed. It is
	// then not guarded, except by a Field of its own, and not reported either.
	Ignore bool `json:"ignore,omitempty"`

	// When and Unless have, for the full path of another field, some of its values.
	// The Field applies only if every field of When has one of its values, and no
	// field of Unless does. Within a list, it is the field of the same item.
	When   map[string]Values `json:"when,omitempty"`
	Unless map[string]Values `json:"unless,omitempty"`

	// Source says, for error messages, where the Field was written.
	Source string `json:"-"`
}

// A Form is a way to write a destination.
type Form string

// The forms. A URL has any scheme, with its default port, and may have user info
// and a template in its path or query.
const (
	URL       Form = "url"         // one URL
	HostPort  Form = "hostport"    // one host:port
	Host      Form = "host"        // one host without a port
	Brokers   Form = "brokers"     // a comma list of host:port or of URLs
	Registry  Form = "registry"    // one URL, or registry.example:5000/org/app, for a client that is not git
	URLOrHost Form = "url-or-host" // any of those, and git@github.com:org/repo
)

var syntaxes = map[Form]destination.Form{
	URL:       {URL: true, UserInfo: true, Template: true},
	HostPort:  {HostPort: true},
	Host:      {Host: true},
	Brokers:   {URL: true, HostPort: true, UserInfo: true, List: true},
	Registry:  {URL: true, HostPort: true, Host: true, UserInfo: true, Path: true, NoGit: true},
	URLOrHost: destination.Any(),
}

// ParseField reads PATH or PATH=FORM, as in "spec.address=url".
func ParseField(s string) (Field, error) {
	f := Field{Path: s}
	if i := strings.LastIndexByte(s, '='); i > strings.LastIndexByte(s, '"') {
		f.Path, f.Form = s[:i], Form(s[i+1:])
	}
	_, err := f.validate()
	return f, err
}

// validate reports what is wrong with f whatever the CRD, and returns its path.
func (f *Field) validate() (fieldpath.Path, error) {
	path, err := fieldpath.Parse(f.Path)
	_, knownForm := syntaxes[f.Form]
	switch {
	case f.Path == "":
		return nil, errors.New("the path is missing; write one such as spec.url")
	case strings.HasPrefix(f.Path, "."):
		return nil, errors.New("write the path without the dot at its start, as in spec.url")
	case err != nil:
		return nil, err
	case f.Ignore && (f.saysHow() || f.Pattern != "" || f.Forbidden || f.Immutable || len(f.When)+len(f.Unless) > 0):
		return nil, errors.New("an ignored field has no other setting; to exempt a field for some values of another, guard it with unless")
	case f.Ignore:
		return path, nil
	case path[0] == "status":
		return nil, errors.New("the policy does not see writes to the status; limit those with RBAC")
	case f.Form != "" && !knownForm:
		return nil, fmt.Errorf("%s is not a form; write url, hostport, host, brokers, registry or url-or-host", text.Quote(string(f.Form)))
	case f.Forbidden && (f.isDestination() || f.Pattern != ""):
		return nil, errors.New("a forbidden field has no value to check; remove its form and the like")
	case f.Prefixes != nil && f.Form != "" && !syntaxes[f.Form].URL:
		return nil, fmt.Errorf("prefixes are for a URL, but the form is %s", f.Form)
	case f.Immutable && (path.HasCollection() || len(f.When)+len(f.Unless) > 0):
		return nil, errors.New("immutable cannot have a condition, or apply inside a list or a map; make the whole list or map Immutable")
	case strings.ContainsAny(f.Pattern, "\r\n"):
		return nil, errors.New("the pattern has a line break, which YAML adds after > and |; write >- or put the pattern in quotes")
	}
	if _, err := regexp.Compile(f.Pattern); err != nil { // by itself, so that it cannot close the group around it
		return nil, fmt.Errorf("pattern: %w", err)
	}
	return path, admissionpolicy.CheckMetadataPath(path)
}

func (f *Field) saysHow() bool {
	return f.Form != "" || len(f.Schemes) > 0 || f.Port != 0 || f.PortField != "" || f.Prefixes != nil
}

func (f *Field) isDestination() bool {
	return f.saysHow() || f.Pattern == "" && !f.Forbidden && !f.Immutable && !f.Ignore
}

// confines reports whether f limits where the operator connects. Immutable alone does not.
func (f *Field) confines() bool { return f.isDestination() || f.Pattern != "" || f.Forbidden }

func (f *Field) chooses(group, kind string) bool {
	return (f.Group == "" || f.Group == group) && (f.Kind == "" || strings.EqualFold(f.Kind, kind))
}

// label names f in an error.
func (f *Field) label() string {
	label := strings.TrimSpace(text.Safe(f.Kind+" "+f.Path, 200))
	if f.Source == "" || label == "" {
		return cmp.Or(f.Source, label, "a field")
	}
	return f.Source + ": " + label
}

package validate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// A Form says how a field writes a network destination. Set at least one of URL,
// HostPort and Host; a value may be in any of those that are set.
//
// In every Form, a value is refused if clients could disagree on its host: see [Destination].
type Form struct {
	URL      bool // scheme://host[:port][/path]; without a port, it has its scheme's default
	HostPort bool // host:port
	Host     bool // a host without a port

	// Schemes, if not empty, are the only schemes of a URL, in lower case.
	Schemes []string

	// UserInfo lets a URL have user@ or user:password@ before its host.
	UserInfo bool

	// Template lets the path and the query of a URL have placeholders in braces,
	// such as {{ .name }} or ${NAME}. The host and the user info never can.
	Template bool

	// Path lets a path follow a Host or a HostPort, as in ghcr.io/org/app:1.0.
	Path bool

	// List accepts up to 32 destinations, with a comma and an optional space
	// between each two. Admission cannot see a comma that a template produces, so
	// do not combine the two for an operator that really does both.
	List bool

	// Empty accepts "", for an optional field that a client may send even when it is not set.
	Empty bool

	// PortField names a field beside this one that has the port of a Host, as a
	// number or in digits. While it is not set, DefaultPort applies. A value that has
	// its own port or scheme ignores it, but is still refused if it is not a port.
	PortField string

	// DefaultPort is the port of a Host; 0 stands for 443. If it is not 0, it is also
	// the port of a URL whose scheme has no default. Otherwise such a URL needs a port.
	DefaultPort uint16

	// neverSplit accepts ",https://" in a path or a query, as the rule [URL] does.
	neverSplit bool
}

// maxDestinations is the number of items in a [Form] with List.
const maxDestinations = 32

// Destination asks for a network destination in a [Form]. To check it against a
// policy as well, use [DestinationPermittedBy] in its place. The default limit is
// 2048 characters, or 260 for one Host or HostPort.
//
// The host is as for [HostPort]. A value whose host cannot be read with certainty is refused:
//
//   - user info with a backslash, a comma, a semicolon, a second "@" or a placeholder;
//   - white space, except inside a placeholder, and control characters;
//   - a second URL after a comma, unless the Form has List;
//   - a scheme such as unix, file or dns, in which the host is not what is dialed,
//     unless Schemes has it;
//   - for any scheme but http, https, ws, wss, oci, ssh and git, something after
//     the host that a client may read as another one: a parameter such as host= or
//     port=, an "@" in the query, a comma or a placeholder.
func Destination(form Form) Rule {
	if err := form.validate(); err != nil {
		return badRule("Destination: %w", err)
	}
	return newRule(defaultLength(form.maxLength()), form.check(destinationTest{
		permits: func(destination, string) bool { return true },
		cel:     func(*celEnv) string { return "true" },
		cost:    fixedCost(hostCost),
	}))
}

func (f Form) validate() error {
	switch {
	case !f.URL && !f.HostPort && !f.Host:
		return errors.New("the Form accepts nothing; set URL, HostPort or Host")
	case !f.URL && (len(f.Schemes) > 0 || f.UserInfo || f.Template):
		return errors.New("only a URL has Schemes, UserInfo or a Template")
	case f.Path && !f.HostPort && !f.Host:
		return errors.New("the option Path is for a Host or a HostPort; a URL can always have one")
	case f.PortField != "" && !f.Host:
		return errors.New("the option PortField is for a Host")
	case f.PortField != "":
		return errors.Join(fieldpath.CheckName(f.PortField), checkSchemes(f.Schemes))
	}
	return checkSchemes(f.Schemes)
}

func (f Form) maxLength() int {
	if f.URL || f.Path || f.List {
		return maxURL
	}
	return maxHostPort
}

// describe returns text such as "a URL or host:port".
func (f Form) describe() string {
	var forms []string
	if f.URL {
		url := "a URL"
		if len(f.Schemes) > 0 {
			url += " with the scheme " + strings.Join(f.Schemes, " or ")
		}
		if !f.UserInfo {
			url += " (no user info)"
		}
		forms = append(forms, url)
	}
	if f.HostPort {
		forms = append(forms, "host:port")
	}
	if f.Host {
		forms = append(forms, "a host without a port")
	}
	if len(forms) == 3 {
		forms = []string{forms[0] + ", " + forms[1], forms[2]}
	}
	text := strings.Join(forms, " or ")
	if f.List {
		text += fmt.Sprintf(" (up to %d, separated by commas)", maxDestinations)
	}
	return text
}

// A destinationTest is what each destination in a value must pass, once it is parsed.
type destinationTest struct {
	permits func(d destination, namespace string) bool
	refusal string

	// cel returns permits in CEL. It can use the variables scheme, host, port and tail.
	cel  func(env *celEnv) string
	cost func(size int) int // for one destination of that many characters
}

// check returns the check that a value is in the form, and that each destination in it passes test.
func (f Form) check(test destinationTest) check {
	f.Schemes = slices.Clone(f.Schemes)
	text := checkText{summary: f.describe(), message: "must be " + f.describe(), arguments: jsonvalue.Key(f)}
	return redacted(check{
		types: jsonvalue.String,
		text:  text,
		validate: func(v any, at location) field.ErrorList {
			destinations, err := f.parse(v.(string), at.sibling)
			if err != nil {
				return at.invalid(v, err.Error())
			}
			for _, d := range destinations {
				if !test.permits(d, at.namespace) {
					return field.ErrorList{field.Forbidden(at.path, "the value "+test.refusal)}
				}
			}
			return nil
		},
		cel: celCondition{
			write: func(env *celEnv, v string) string { return f.cel(env, v, test.cel(env)) },
			cost:  func(size int) int { return f.cost(size, test.cost(size)) },
		},
		crd:     crdConstraint{excluded: true},
		inputs:  checkInputs{sibling: f.PortField},
		address: &addressSyntax{url: f.URL, hostPort: f.HostPort, host: f.Host, schemes: f.Schemes},
	})
}

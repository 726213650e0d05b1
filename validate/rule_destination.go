package validate

import (
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/destination"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/policytable"
	"github.com/dialfence/dialfence/netutil"
)

// A Form says how a field writes a network destination. Set at least one of URL,
// HostPort, Host and SCP; a value may be in any of those that are set.
//
// In every Form, a value is refused if clients could disagree on its host: see [Destination].
type Form struct {
	URL      bool // scheme://host[:port][/path]; without a port, it has its scheme's default
	HostPort bool // host:port
	Host     bool // a host without a port
	SCP      bool // user@host:path, which git reads as ssh on port 22

	// Schemes, if not empty, are the only schemes of a URL, in lower case.
	Schemes []string

	// UserInfo lets a URL have user@ or user:password@ before its host.
	UserInfo bool

	// Template lets the path and the query of an http, https, ws, wss or oci URL have
	// placeholders, such as {{ .name }} or ${NAME}. The host and the user info never can.
	Template bool

	// Path lets a path follow a Host or a HostPort, as in ghcr.io/org/app:1.0.
	// git reads host:5000/path as ssh, so with URL or SCP that also names host:22.
	Path bool

	// List accepts up to 32 destinations, with a comma and an optional space
	// between each two. With Template, a value is either one URL, or a list that
	// has no placeholder.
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
}

// maxDestinations is the number of items in a [Form] with List.
const maxDestinations = 32

// Destination asks for a network destination in a [Form]. To check it against a
// policy as well, use [DestinationPermittedBy] in its place. The default limit is
// 2048 characters, or 260 for one Host or HostPort.
//
// The host is as for [HostPort], and what surrounds it in a URL is as for [URL]. A
// scheme in which the host is not what is dialed, such as unix, file or dns, is
// refused unless Schemes has it.
func Destination(form Form) Rule {
	if err := form.parser().Validate(); err != nil {
		return badRule("Destination: %w", err)
	}
	return newRule(form.defaultLength(), form.check(destinationTest{
		refusal: func(destination.Destination, string) string { return "" },
		cel:     func(*celEnv) string { return "true" },
		cost:    fixedCost(0),
	}))
}

// URLUnder asks for one URL that is under one of prefixes, so that a field can
// name https://github.com/my-org/x but not the rest of GitHub. The URL is read as by
// [Destination], and may have user info. No message shows the prefixes, but the
// admission policy holds a copy. The default limit is 2048 characters.
//
// It accepts what [allowlist.URLs.Match] does, with two exceptions under a prefix
// that has a path. The prefix's part of the path must not have needless escapes,
// such as %6F for o. And the rest must have no placeholder, which could expand to "..".
func URLUnder(prefixes allowlist.URLs) Rule {
	const refusal = "is not under a permitted URL prefix; use a URL that is, or ask an administrator to list it"
	table := destination.NewPrefixTable(prefixes)
	form := Form{URL: true, UserInfo: true, Template: true}
	c := form.check(destinationTest{
		refusal: func(d destination.Destination, _ string) string {
			if table.Permits(d) {
				return ""
			}
			return "the value " + refusal
		},
		cel:  func(env *celEnv) string { return table.CEL(env.constant) },
		cost: table.Cost,
	})
	c.text.summary, c.text.message, c.text.opaqueArguments = "a URL under a permitted prefix", refusal, true
	return newRule(form.defaultLength(), c)
}

func (f Form) parser() destination.Form {
	return destination.Form{
		URL: f.URL, HostPort: f.HostPort, Host: f.Host, SCP: f.SCP,
		Schemes: slices.Clone(f.Schemes), UserInfo: f.UserInfo, Template: f.Template, Path: f.Path, List: f.List, Empty: f.Empty,
		PortField: f.PortField, DefaultPort: f.DefaultPort, MaxItems: maxDestinations,
	}
}

func (f Form) defaultLength() check {
	if f.URL || f.SCP || f.Path || f.List {
		return defaultLength(maxURL)
	}
	return defaultLength(maxHostPort)
}

// A destinationTest is what each destination in a value must pass, once it is parsed.
type destinationTest struct {
	// refusal says why d does not pass, or is "".
	refusal func(d destination.Destination, namespace string) string

	// cel is the condition that a destination passes, on the variables of [destination.Form.CEL].
	cel  func(env *celEnv) string
	cost func(size int) int // for one destination of that many characters

	// ignoresSyntax passes a value that is not in the form, since another check reports it.
	ignoresSyntax bool
}

// check returns the check that a value is in the form, and that each destination in it passes test.
func (f Form) check(test destinationTest) check {
	form := f.parser()
	return redacted(check{
		types: jsonvalue.String,
		text:  checkText{summary: form.Describe(), message: "must be " + form.Describe(), arguments: jsonvalue.Key(form)},
		validate: func(v any, at location) field.ErrorList {
			destinations, err := form.Parse(v.(string), at.sibling)
			if err != nil && !test.ignoresSyntax {
				return at.invalid(v, err.Error())
			}
			for _, d := range destinations {
				if refusal := test.refusal(d, at.namespace); refusal != "" {
					return field.ErrorList{field.Forbidden(at.path, refusal)}
				}
			}
			return nil
		},
		cel: celCondition{
			write: func(env *celEnv, v string) string {
				return form.CEL(env.constant, v, env.sibling, test.cel(env), strconv.FormatBool(test.ignoresSyntax)) + ".all(ok, ok)"
			},
			cost: func(size int) int { return form.Cost(size, test.cost(size)) },
		},
		crd:    crdConstraint{excluded: true},
		inputs: checkInputs{sibling: form.PortField},
		form:   &form,
	})
}

const (
	permittedSummary    = "permitted by the network policy"
	notPermittedMessage = "is not a permitted destination; use one that is, or ask an administrator to list it"
)

// PermittedBy is [HostPort] for a destination that the policy does not rule
// out, by [netutil.Policy.Check]. The object's namespace is the name of its
// scope. The refusal is a Forbidden error that shows nothing of the policy.
//
// Nothing is resolved, so a name that passes may still be refused by the Dialer.
// The admission policy holds a copy of the lists, which whoever may read it can
// see, and is stale until it is generated again.
//
// Under a NAT64 prefix shorter than /96, admission cannot tell apart the addresses
// whose RFC 6052 suffix is not zero. If the policy may permit one, it admits them all.
func PermittedBy(policy netutil.Policy) Rule {
	p, err := newPolicyLookup(policy)
	if err != nil {
		return badRule("PermittedBy: %w", err)
	}
	return All(HostPort(), newRule(p.check(Form{HostPort: true})))
}

// URLPermittedBy is [PermittedBy] for a [URL], with the default port of its
// scheme. It accepts http, https, ws and wss, unless a URL rule on the same field
// names the schemes: with URL("oci"), it accepts oci. For user info, lists and
// the like, see [DestinationPermittedBy].
func URLPermittedBy(policy netutil.Policy) Rule {
	p, err := newPolicyLookup(policy)
	if err != nil {
		return badRule("URLPermittedBy: %w", err)
	}
	syntax := urlCheck(webSchemes)
	syntax.withSchemes = func([]string) []check { return nil }

	permitted := p.check(Form{URL: true, Schemes: webSchemes, Template: true})
	permitted.withSchemes = func(schemes []string) []check {
		return []check{p.formCheck(Form{URL: true, Schemes: schemes, Template: true})}
	}
	return newRule(defaultLength(maxURL), syntax, permitted)
}

// DestinationPermittedBy is [PermittedBy] for a [Destination] in any [Form]. Of
// a list, every item must be permitted. A value that is not in the form is an Invalid
// error. A refusal by the policy is Forbidden, and names the host and port.
func DestinationPermittedBy(policy netutil.Policy, form Form) Rule {
	p, err := newPolicyLookup(policy)
	if err == nil {
		err = form.parser().Validate()
	}
	if err != nil {
		return badRule("DestinationPermittedBy: %w", err)
	}
	return newRule(form.defaultLength(), p.formCheck(form))
}

// A policyLookup evaluates a policy in Go and in CEL.
type policyLookup struct {
	policy netutil.Policy
	table  func() (*policytable.Table, error) // built on first use, since the runtime check does not need it
}

func newPolicyLookup(policy netutil.Policy) (*policyLookup, error) {
	p := &policyLookup{policy: policy.Clone()}
	p.table = sync.OnceValues(func() (*policytable.Table, error) { return policytable.New(&p.policy) })
	return p, p.policy.Validate()
}

// cel returns the condition that the variables host and port are permitted.
func (p *policyLookup) cel(env *celEnv) string {
	table, err := p.table()
	if err != nil {
		env.err = errTooLarge(permittedSummary)
		return "false"
	}
	return table.Permits(env.constant("destinations", table.Literal()))
}

func (p *policyLookup) cost(int) int {
	table, err := p.table()
	if err != nil {
		return 0 // cel reports it
	}
	return table.Cost()
}

func (p *policyLookup) looserReason() string {
	reason := "admission does not resolve names, so only the Dialer checks the IP addresses that a name resolves to"
	if policytable.AdmitsMalformedNAT64(&p.policy) {
		reason += ", and NAT64 addresses with a nonzero suffix"
	}
	return reason
}

// test returns the test of a destination. name gives the subject of a refusal.
func (p *policyLookup) test(name func(host.Target) string) destinationTest {
	return destinationTest{
		refusal: func(d destination.Destination, namespace string) string {
			if p.policy.Scope(namespace).Check(d.Target.String()) == nil {
				return ""
			}
			return name(d.Target) + " " + notPermittedMessage
		},
		cel:  p.cel,
		cost: p.cost,
	}
}

// check returns the check that the policy permits a value. It passes one that is
// not in form, so it must stand beside a check of the syntax that refuses all those.
func (p *policyLookup) check(form Form) check {
	test := p.test(func(host.Target) string { return "the value" })
	test.ignoresSyntax = true
	c := form.check(test)
	c.text = checkText{summary: permittedSummary, message: notPermittedMessage, opaqueArguments: true, redactValue: true}
	c.cel.looserReason = p.looserReason()
	return c
}

// formCheck returns the check that a value is in form, and that the policy permits all that it names.
func (p *policyLookup) formCheck(form Form) check {
	c := form.check(p.test(host.Target.String))
	c.text.message = "is not a permitted destination, or is not written as " + c.text.summary + "; correct it, or ask an administrator to list it"
	c.text.summary += ", " + permittedSummary
	c.text.opaqueArguments = true
	c.cel.looserReason = p.looserReason()
	return c
}

package validate

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/policytable"
	"github.com/dialfence/dialfence/netutil"
)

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
	return All(HostPort(), newRule(p.check(targetSyntax{
		parse:     parseHostPort,
		permits:   netutil.ScopedPolicy.Check,
		celValid:  celHostPort,
		authority: func(v string) string { return v + ".lowerAscii()" },
		port:      func(string) string { return celPort },
	})))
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
	syntax.address.withSchemes = func([]string) []check { return nil }

	permitted := p.check(targetSyntax{
		parse:     func(s string) error { return parseURL(s, webSchemes) },
		permits:   netutil.ScopedPolicy.CheckURL,
		celValid:  func(v string) string { return celURL(v, webSchemes) },
		authority: func(v string) string { return v + ".find('//[^/?#]*').substring(2).lowerAscii()" },
		port: func(v string) string {
			return fmt.Sprintf("%s ? %s : %s.lowerAscii().matches('^(https|wss):') ? 443 : 80", celHasPort, celPort, v)
		},
	})
	permitted.address = &addressSyntax{url: true, schemes: webSchemes, withSchemes: func(schemes []string) []check {
		return []check{p.formCheck(Form{URL: true, Schemes: schemes, Template: true, neverSplit: true})}
	}}
	return newRule(defaultLength(maxURL), syntax, permitted)
}

// DestinationPermittedBy is [PermittedBy] for a [Destination] in any [Form]. Of
// a list, every item must be permitted.
func DestinationPermittedBy(policy netutil.Policy, form Form) Rule {
	p, err := newPolicyLookup(policy)
	if err == nil {
		err = form.validate()
	}
	if err != nil {
		return badRule("DestinationPermittedBy: %w", err)
	}
	return newRule(defaultLength(form.maxLength()), p.formCheck(form))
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

func (p *policyLookup) cost() int {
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

// A targetSyntax is how [PermittedBy] or [URLPermittedBy] finds the host and port in a value.
type targetSyntax struct {
	parse   func(string) error
	permits func(netutil.ScopedPolicy, string) error

	celValid, authority, port func(v string) string
}

// check returns the check that the policy permits a value. It passes a malformed
// value, which is for the check on its syntax to report.
func (p *policyLookup) check(syntax targetSyntax) check {
	return check{
		types: jsonvalue.String,
		text:  checkText{summary: permittedSummary, message: notPermittedMessage, opaqueArguments: true, redactValue: true},
		validate: func(v any, at location) field.ErrorList {
			if text := v.(string); syntax.parse(text) != nil || syntax.permits(p.policy.Scope(at.namespace), text) == nil {
				return nil
			}
			return field.ErrorList{field.Forbidden(at.path, "the value "+notPermittedMessage)}
		},
		cel: celCondition{
			write: func(env *celEnv, v string) string {
				permitted := celexpr.Let("authority", syntax.authority(v), celexpr.Let("port", syntax.port(v), celWithHost(p.cel(env))))
				return "!(" + syntax.celValid(v) + ") || " + permitted
			},
			cost:         func(size int) int { return patternCost(syntax.celValid("x"), size) + p.cost() },
			looserReason: p.looserReason(),
		},
		crd: crdConstraint{excluded: true},
	}
}

// formCheck returns the check that a value is in form, and that the policy permits all that it names.
func (p *policyLookup) formCheck(form Form) check {
	c := form.check(destinationTest{
		permits: func(d destination, namespace string) bool {
			return p.policy.Scope(namespace).Check(d.target.String()) == nil
		},
		refusal: notPermittedMessage,
		cel:     p.cel,
		cost:    func(int) int { return p.cost() },
	})
	c.text.summary += ", " + permittedSummary
	c.text.message = "is not a permitted destination, or is not written as " + form.describe() + "; correct it, or ask an administrator to list it"
	c.text.opaqueArguments = true
	c.cel.looserReason = p.looserReason()
	return c
}

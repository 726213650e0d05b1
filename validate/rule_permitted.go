package validate

import (
	"sync"

	"github.com/dialfence/dialfence/internal/destination"
	"github.com/dialfence/dialfence/internal/host"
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
	syntax.address.withSchemes = func([]string) []check { return nil }

	permitted := p.check(Form{URL: true, Schemes: webSchemes, Template: true})
	permitted.address.withSchemes = func(schemes []string) []check {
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
		cost: func(int) int { return p.cost() },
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

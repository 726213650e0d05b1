package policyfile

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/document"
	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/netutil"
)

// ErrTestFailed matches, with errors.Is, the error for a well-formed file whose
// policy does not pass the file's own tests.
var ErrTestFailed = errors.New("policy test failed")

// A test is one item under the key "tests".
type test struct {
	number    int // from 1
	wantAllow bool
	target    netutil.Target
	address   netip.Addr // if valid, what the target's name is taken to resolve to
	scope     string
}

func (f *file) decodeTests(n *document.Node) error {
	if n.Kind != document.Sequence && n.Kind != document.Null {
		return errors.New("write a list, with items such as \"- allow: gnb.ran.svc:8001\"")
	}
	var errs errlist.List
	for i, item := range n.Items {
		t := test{number: i + 1}
		if err := t.decode(item); err != nil {
			errs.Add(fmt.Errorf("test %d: %w", t.number, err))
			continue
		}
		f.tests = append(f.tests, t)
	}
	return errs.Err()
}

func (t *test) fields() document.Fields {
	setTarget := func(wantAllow bool) func(string) error {
		return func(s string) (err error) {
			t.wantAllow = wantAllow
			t.target, err = parseTarget(s)
			return err
		}
	}
	return document.Fields{
		textField("allow", "A target to be permitted, as host:port or a URL.", setTarget(true)),
		textField("deny", "A target to be refused, as host:port or a URL.", setTarget(false)),
		textField("address", "Check the target's name as if it resolved to this address.", t.setAddress),
		textField("scope", "Check for this scope.", func(s string) error {
			t.scope = s
			return nil
		}),
	}
}

func (t *test) decode(n *document.Node) error {
	switch err := t.fields().Decode(n); {
	case err != nil:
		return err
	case slices.Contains(n.Keys, "allow") == slices.Contains(n.Keys, "deny"):
		return errors.New("a test has exactly one of the keys allow and deny; start each test with a dash")
	case t.address.IsValid() && t.target.Name == "":
		return errors.New("the target is an address already; the key address is for what a name resolves to")
	}
	return nil
}

// textField is a key whose value is one string.
func textField(key, doc string, set func(string) error) document.Field {
	return document.Field{Key: key, Doc: doc, Schema: document.Of("string", "number", "boolean"), Decode: func(n *document.Node) error {
		if n.Kind != document.Text {
			return errors.New("write one value, and quote it if it starts with [")
		}
		return set(strings.TrimSpace(n.Text))
	}}
}

// parseTarget reads "host:port" or a URL.
func parseTarget(s string) (netutil.Target, error) {
	if strings.Contains(s, "://") {
		// A test is about the host and port, whatever else a client would make of the URL.
		_, t, err := host.ParseAnyURL(s, host.URLOptions{AllowUserInfo: true})
		return netutil.Target{Host: netutil.Host(t.Host), Port: t.Port}, err
	}
	return netutil.ParseTarget(s)
}

func (t *test) setAddress(s string) error {
	h, err := netutil.ParseHost(s)
	if err != nil || h.Name != "" {
		return errors.New("write one IP address, without a port or brackets")
	}
	t.address = h.Addr
	return nil
}

// run returns an error if p does not decide as the test expects.
func (t *test) run(p *netutil.Policy) error {
	d := t.decide(p.Scope(t.scope))
	switch {
	case d.Allowed == t.wantAllow:
		return nil
	case t.wantAllow:
		return fmt.Errorf("%w: test %d expects allow, but the policy %s", ErrTestFailed, t.number, d)
	case d.Reason == netutil.ReasonUnresolved:
		return fmt.Errorf("%w: test %d expects deny, but the policy %s; to test one of them, add the key address", ErrTestFailed, t.number, d)
	}
	return fmt.Errorf("%w: test %d expects deny, but the policy %s", ErrTestFailed, t.number, d)
}

// decide returns the decision of Decide if the test has an address, and that of Check otherwise.
func (t *test) decide(s netutil.ScopedPolicy) netutil.Decision {
	addr := netip.AddrPortFrom(cmp.Or(t.address, t.target.Addr), t.target.Port)
	if addr.IsValid() {
		return s.Decide(t.target.Name, addr)
	}
	if denied, ok := errors.AsType[*netutil.DeniedError](s.Check(t.target.String())); ok {
		return denied.Decision
	}
	return netutil.Decision{Allowed: true, Reason: netutil.ReasonUnresolved, Host: t.target.Name, Addr: addr, Scope: t.scope}
}

// Package learn drafts a policy from the destinations that are in use.
//
// Tenants wrote its input. So it writes only single hosts on single ports, and
// leaves to the admin whatever is local to the node or refused on purpose.
package learn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// A Use is one sighting of a destination, in an object or a log.
type Use struct {
	Scope       string
	Target      string     // host:port, with port 0 for a DNS query; "" if it cannot be read
	Addr        netip.Addr // what the host resolved to, if that is known
	PermittedBy string     // the entry that permitted it, in a log
	Where       string
	Repeats     int // how often the same file has it again
}

// A Draft is a policy file with what it lacked.
type Draft struct {
	Text      string
	Added     int
	Undecided []string // the destinations that are left to the admin, and why
}

// A candidate is a destination that the policy lacks in one scope.
type candidate struct {
	scope, target string
	where         string // its first use
	uses          int
	objection     string // why it is not added, or ""
}

// seen returns the text of the candidate's comment.
func (c *candidate) seen() string {
	seen := "seen in " + text.Safe(c.where, 500)
	if c.uses > 1 {
		seen += fmt.Sprintf(", and %d more", c.uses-1)
	}
	return seen
}

// NewPolicy is the file that a first draft starts from.
const NewPolicy = "# A draft from what tenants use. Review each entry before you enforce it.\nposture: AllowlistOnly\n"

// Extend returns a policy file with entries added for the uses that it does not permit.
func Extend(file string, uses []Use) (*Draft, error) {
	file = text.Decode(file)
	policy, err := policyfile.Parse([]byte(file))
	if err != nil {
		return nil, err
	}
	candidates := findCandidates(&policy, uses)
	accepted := func() []*candidate {
		return slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.objection != "" })
	}
	if err := objectByTests(file, accepted()); err != nil {
		return nil, err
	}
	additions := accepted()
	extended, err := addEntries(file, additions)
	if err != nil {
		return nil, err
	}
	if file != NewPolicy {
		if err := checkEdit(policy, additions, extended); err != nil {
			return nil, err
		}
	}

	draft := &Draft{Added: len(additions)}
	for _, c := range candidates {
		if c.objection != "" {
			what := cmp.Or(c.target, "a value")
			if c.scope != "" {
				what += " for " + c.scope
			}
			draft.Undecided = append(draft.Undecided, text.Safe(what, 500)+": "+c.objection+"; "+c.seen())
		}
	}
	draft.Text = addUndecided(extended, draft.Undecided)
	return draft, nil
}

// findCandidates returns what policy lacks, by scope and then by target.
func findCandidates(policy *netutil.Policy, uses []Use) []*candidate {
	granted := map[string]bool{}
	for _, list := range policy.Scopes {
		for entry := range list.All() {
			granted[entry.String()] = true
		}
	}
	type key struct{ scope, target, where string }
	candidates := map[key]*candidate{}
	hasPort := map[key]bool{}
	type verdict struct {
		permitted bool
		objection string
	}
	verdicts := map[Use]verdict{} // most uses repeat another
	for _, use := range uses {
		host, port := splitPort(use.Target)
		host = strings.TrimSuffix(host, ".")
		if port != "0" {
			hasPort[key{scope: use.Scope, target: host}] = true
		}
		// A name that resolves to a Reserved address still needs its entry.
		if isNameAtReserved(policy, use) {
			use.Where += " at " + use.Addr.String() + ", which is Reserved and needs an entry of its own"
			use.Addr = netip.Addr{}
		}
		// An operator that has every scope's grant logs all its connections under one scope.
		if granted[use.PermittedBy] {
			continue
		}
		destination := Use{Target: use.Target, Addr: use.Addr, PermittedBy: use.PermittedBy}
		if _, hasGrant := policy.Scopes[use.Scope]; hasGrant {
			destination.Scope = use.Scope
		}
		v, known := verdicts[destination]
		if !known {
			if v.permitted = isPermitted(policy, destination); !v.permitted {
				v.objection = objectionTo(*policy, destination)
			}
			verdicts[destination] = v
		}
		if v.permitted {
			continue
		}
		k := key{scope: use.Scope, target: host + ":" + port}
		if use.Target == "" {
			k.target, k.where = "", use.Where
		}
		c := candidates[k]
		if c == nil {
			c = &candidate{scope: k.scope, target: k.target, where: use.Where}
			candidates[k] = c
		}
		c.uses += 1 + use.Repeats
		c.objection = cmp.Or(c.objection, v.objection)
	}
	maps.DeleteFunc(candidates, func(k key, _ *candidate) bool {
		host, port := splitPort(k.target)
		return port == "0" && hasPort[key{scope: k.scope, target: host}]
	})
	return slices.SortedFunc(maps.Values(candidates), func(a, b *candidate) int {
		return cmp.Or(strings.Compare(a.scope, b.scope), strings.Compare(a.target, b.target), strings.Compare(a.where, b.where))
	})
}

func splitPort(target string) (host, port string) {
	i := strings.LastIndexByte(target, ':')
	return target[:max(i, 0)], target[i+1:]
}

func isNameAtReserved(policy *netutil.Policy, use Use) bool {
	if !use.Addr.IsValid() || policy.Classify(use.Addr) != netutil.Reserved {
		return false
	}
	d := decide(policy, use)
	return !d.Allowed && d.Host != "" && d.Reason != netutil.ReasonDenyListed
}

// isPermitted reports whether policy needs no entry for use.
func isPermitted(policy *netutil.Policy, use Use) bool {
	host, port := splitPort(use.Target)
	if port == "0" {
		return use.PermittedBy != "" || policy.Scope(use.Scope).Check(host+":443") == nil
	}
	// Without DNS any name might be public, but a Service's is not.
	if isService := strings.HasSuffix(host, ".svc") || strings.Contains(host, ".svc."); isService && !use.Addr.IsValid() {
		use.Addr = netip.MustParseAddr("10.255.255.254")
		if d := decide(policy, use); d.Reason == netutil.ReasonClass {
			return false
		}
		use.Addr = netip.Addr{}
	}
	return decide(policy, use).Allowed
}

// decide checks use, by its address if that is known.
func decide(policy *netutil.Policy, use Use) netutil.Decision {
	target, err := netutil.ParseTarget(use.Target)
	if err != nil {
		return netutil.Decision{}
	}
	if addr := cmp.Or(target.Addr, use.Addr); addr.IsValid() {
		return policy.Scope(use.Scope).Decide(target.Name, netip.AddrPortFrom(addr, target.Port))
	}
	if denied, ok := errors.AsType[*netutil.DeniedError](policy.Scope(use.Scope).Check(use.Target)); ok {
		return denied.Decision
	}
	return netutil.Decision{Allowed: true}
}

// objectionTo says why an entry for use must not be added to policy, or returns "".
func objectionTo(policy netutil.Policy, use Use) string {
	if use.Target == "" {
		return "admission refuses it whatever the policy lists"
	}
	if _, port := splitPort(use.Target); port == "0" {
		return "it was looked up, and its port is unknown"
	}
	notLocal := netutil.Policy{Posture: netutil.Posture{Unlisted: netutil.Public | netutil.Private | netutil.Reserved}, NAT64: policy.NAT64}
	switch d := decide(&notLocal, use); {
	case d.Allowed:
	case d.Reason == netutil.ReasonInvalid:
		return "nothing can connect to it"
	case d.Class == 0:
		return "its name is that of a Loopback or Metadata address"
	default:
		return "its address is " + d.Class.String()
	}
	var err error
	if policy.Allow, err = allowlist.Parse(use.Target); err != nil {
		return "no entry can name it"
	}
	switch d := decide(&policy, use); {
	case d.Allowed:
		return ""
	case d.Reason == netutil.ReasonDenyListed:
		return "the policy denies it"
	}
	return "the policy does not let a listed name reach its address"
}

// objectByTests objects to each candidate that would make one of the file's own tests fail.
func objectByTests(file string, candidates []*candidate) error {
	if len(candidates) == 0 || !strings.Contains(file, "tests") {
		return nil
	}
	extended, err := addEntries(file, candidates)
	if err != nil {
		return err
	}
	if _, err := policyfile.Parse([]byte(extended)); !errors.Is(err, policyfile.ErrTestFailed) {
		return nil // checkEdit reports any other error
	}
	if len(candidates) == 1 {
		candidates[0].objection = "a test of the policy expects it to be refused"
		return nil
	}
	half := len(candidates) / 2
	return errors.Join(objectByTests(file, candidates[:half]), objectByTests(file, candidates[half:]))
}

// checkEdit makes sure that extended means policy and the additions, and nothing else.
func checkEdit(policy netutil.Policy, additions []*candidate, extended string) error {
	scopes := map[string]allowlist.List{"": policy.Allow}
	maps.Copy(scopes, policy.Scopes)
	for scope, candidates := range byScope(additions) {
		var targets strings.Builder
		for _, c := range candidates {
			targets.WriteString(c.target + "\n")
		}
		added, err := allowlist.Parse(targets.String())
		if err != nil {
			return err
		}
		if scopes[scope], err = allowlist.Union(scopes[scope], added); err != nil {
			return err
		}
	}
	policy.Allow, policy.Scopes = scopes[""], scopes
	delete(scopes, "")
	got, err := policyfile.Parse([]byte(extended))
	if err != nil || !got.Equal(policy) {
		return errors.New("entries cannot be added to it as it is laid out; write allow and each scope as a list with one entry on each line")
	}
	return nil
}

func byScope(candidates []*candidate) map[string][]*candidate {
	scopes := map[string][]*candidate{}
	for _, c := range candidates {
		scopes[c.scope] = append(scopes[c.scope], c)
	}
	return scopes
}

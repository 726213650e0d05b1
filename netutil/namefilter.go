package netutil

import (
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
)

// A NameFilter decides on names that come without a port, as in DNS queries.
// Make one with [Dialer.NameFilter]. It is safe for concurrent use.
type NameFilter struct {
	dialer *Dialer

	mu     sync.Mutex
	policy ScopedPolicy
	ports  []uint16 // of policy
}

// NameFilter returns a filter that follows d's policy and scope.
func (d *Dialer) NameFilter() *NameFilter { return &NameFilter{dialer: d} }

// Decide permits an ASCII name if [Policy.Check] would on some port. The reason
// is [ReasonDenyListed] only if Deny has the name on every port. The decision's port is 0.
//
// rooted reports that a Dialer looks the name up without the search list.
func (f *NameFilter) Decide(name string) (d Decision, rooted bool) {
	if f.dialer.validate() != nil || !host.IsName(name) {
		return Decision{Host: name}, false
	}
	policy, ports := f.current()
	for i, port := range ports {
		target := host.Target{Host: host.Host{Name: name}, Port: port}
		onPort := policy.precheck(target)
		if i == 0 || onPort.Allowed || d.Reason == ReasonDenyListed {
			d = onPort
		}
		if d.Allowed {
			rooted = strings.HasSuffix(policy.lookupName(target, nil), ".")
			break
		}
	}
	d.Addr = netip.AddrPort{}
	return d, rooted
}

// current returns the policy in force, and the first port of each run of ports that it treats alike.
func (f *NameFilter) current() (ScopedPolicy, []uint16) {
	policy := f.dialer.currentPolicy()
	f.mu.Lock()
	defer f.mu.Unlock()
	if policy == f.policy {
		return policy, f.ports
	}

	starts := map[uint16]bool{1: true}
	add := func(first, last uint16) {
		starts[max(first, 1)] = true
		if last < math.MaxUint16 {
			starts[last+1] = true
		}
	}
	rules := policy.rules()
	lists := []allowlist.List{rules.Allow, rules.Deny, policy.grant}
	if rules.NamesWithin != nil {
		lists = append(lists, *rules.NamesWithin)
	}
	for _, list := range lists {
		for entry := range list.All() {
			add(entry.Ports())
		}
	}
	for _, port := range rules.UnlistedPorts {
		add(port, port)
	}
	f.policy, f.ports = policy, slices.Sorted(maps.Keys(starts))
	return policy, f.ports
}

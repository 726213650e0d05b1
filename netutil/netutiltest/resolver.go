package netutiltest

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/dialfence/dialfence/internal/host"
)

// A Resolver is a netutil.Resolver with scripted answers. The zero Resolver
// knows no name. It is safe for concurrent use.
//
// Names compare without case and without a trailing dot, and a Unicode name is its xn-- form.
type Resolver struct {
	mu      sync.Mutex
	scripts map[string][]answer // the last answer of a script repeats
	lookups []string
}

type answer struct {
	addrs []netip.Addr
	err   error
}

// Set makes every lookup of name give addrs. It panics if one is not an address.
func (r *Resolver) Set(name string, addrs ...string) {
	r.script(name, answer{addrs: parseAddrs(addrs)})
}

// Rebind makes successive lookups of name give one of addrs each, and the last
// from then on, as an attacker's DNS server would. It panics if one is not an address.
func (r *Resolver) Rebind(name string, addrs ...string) {
	var answers []answer
	for _, addr := range parseAddrs(addrs) {
		answers = append(answers, answer{addrs: []netip.Addr{addr}})
	}
	r.script(name, answers...)
}

// Fail makes every lookup of name fail with err.
func (r *Resolver) Fail(name string, err error) { r.script(name, answer{err: err}) }

// Lookups returns the names that were looked up, in order and spelled as they were asked.
func (r *Resolver) Lookups() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lookups)
}

// LookupNetIP returns the next answer for host, of the family that network
// ("ip", "ip4" or "ip6") asks for. Without one, the error is a *net.DNSError.
func (r *Resolver) LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	next := r.next(host)
	if next.err != nil {
		return nil, next.err
	}
	addrs := slices.DeleteFunc(slices.Clone(next.addrs), func(a netip.Addr) bool {
		return network == "ip4" && a.Unmap().Is6() || network == "ip6" && a.Is4()
	})
	if len(addrs) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return addrs, nil
}

func (r *Resolver) next(name string) answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lookups = append(r.lookups, name)
	script := r.scripts[key(name)]
	if len(script) == 0 {
		return answer{}
	}
	if len(script) > 1 {
		r.scripts[key(name)] = script[1:]
	}
	return script[0]
}

func (r *Resolver) script(name string, answers ...answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.scripts == nil {
		r.scripts = make(map[string][]answer)
	}
	r.scripts[key(name)] = answers
}

func key(name string) string {
	if h, err := host.Parse(name); err == nil {
		return h.String()
	}
	return name
}

func parseAddrs(texts []string) []netip.Addr {
	addrs := make([]netip.Addr, len(texts))
	for i, s := range texts {
		addrs[i] = netip.MustParseAddr(s)
	}
	return addrs
}

package netutiltest

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/dialfence/dialfence/internal/host"
)

// A Resolver is a netutil.Resolver whose answers the test sets. The zero Resolver
// knows no name. It is safe for concurrent use.
//
// Case and a trailing dot are ignored in names, and a Unicode name equals its
// punycode (xn--) form.
type Resolver struct {
	mu      sync.Mutex
	answers map[string][]answer // by name, one for each lookup; the last one repeats
	lookups []string
}

type answer struct {
	addrs []netip.Addr
	err   error
}

// Set makes every lookup of name return addrs. It panics if one is not an IP address.
func (r *Resolver) Set(name string, addrs ...string) {
	r.setAnswers(name, answer{addrs: parseAddrs(addrs)})
}

// Rebind makes successive lookups of name return one of addrs each, as in a DNS
// rebinding attack. The last address then repeats. It panics if one is not an IP address.
func (r *Resolver) Rebind(name string, addrs ...string) {
	var answers []answer
	for _, addr := range parseAddrs(addrs) {
		answers = append(answers, answer{addrs: []netip.Addr{addr}})
	}
	r.setAnswers(name, answers...)
}

// Fail makes every lookup of name fail with err.
func (r *Resolver) Fail(name string, err error) { r.setAnswers(name, answer{err: err}) }

// Lookups returns the names that were looked up, in order and exactly as the caller wrote them.
func (r *Resolver) Lookups() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lookups)
}

// LookupNetIP returns the next answer for host, of the family that network
// ("ip", "ip4" or "ip6") asks for. If there is none, the error is a *net.DNSError.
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
	queue := r.answers[canonicalName(name)]
	if len(queue) == 0 {
		return answer{}
	}
	if len(queue) > 1 {
		r.answers[canonicalName(name)] = queue[1:]
	}
	return queue[0]
}

func (r *Resolver) setAnswers(name string, answers ...answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answers == nil {
		r.answers = make(map[string][]answer)
	}
	r.answers[canonicalName(name)] = answers
}

func canonicalName(name string) string {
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

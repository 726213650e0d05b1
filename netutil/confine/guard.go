package confine

// This file works out which names an address stands for, and asks the Dialer about them.

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/netutil"
)

const (
	// maxListedLookups is how many pairs of a listed name and an address are sure to be remembered.
	maxListedLookups = 4096

	// maxLookupsPerAddr limits the work for a connection to an address with many names.
	maxLookupsPerAddr = 64

	// formerAddrGrace is how long, past its TTL, an address may be left out of its name's
	// answers. Time alone expires nothing, since some clients never ask again.
	formerAddrGrace = time.Hour
)

// A guard decides on a command's DNS queries and connections, and logs its decisions.
type guard struct {
	dialer *netutil.Dialer
	filter *netutil.NameFilter
	opts   Options
	files  resolverFiles

	mu sync.Mutex
	// A tenant may cause any number of unlisted lookups, which must not push out the listed ones.
	listed, unlisted cache[netip.Addr, []lookup] // newest first
	answered         cache[string, time.Time]    // when each query last got an address
	logged           cache[logKey, time.Time]
}

// A lookup is a DNS query that was answered with an address.
type lookup struct {
	query  string
	names  []string // what the command may have asked its resolver for; the one to log is first
	listed bool
	expiry time.Time // by the answer's TTL
}

// A logKey tells a new line of the log from a repeated one.
type logKey struct {
	subject string // a host, a kind of socket, or an error
	addr    netip.AddrPort
	allowed bool
}

func newGuard(d *netutil.Dialer, opts *Options) *guard {
	g := &guard{dialer: d, filter: d.NameFilter(), files: resolverFiles{resolvConf: "/etc/resolv.conf", hosts: "/etc/hosts"}}
	if opts != nil {
		g.opts = *opts
	}
	g.opts.Logger = cmp.Or(g.opts.Logger, slog.Default())
	g.opts.Exempt = slices.Clone(g.opts.Exempt)
	weight := func(lookups []lookup) int { return len(lookups) }
	g.listed.weight, g.listed.limit, g.unlisted.weight = weight, maxListedLookups, weight
	g.logged.limit = maxListedLookups
	return g
}

// spellings returns a query's name, and that name without each search domain that it ends in.
func spellings(query string, search []string) []string {
	names := []string{query}
	for _, domain := range search {
		if name, ok := strings.CutSuffix(query, "."+domain); ok && host.IsName(name) {
			names = append(names, name)
		}
	}
	return names
}

// decideQuery permits a query if the policy may permit one of its spellings, and denies none.
func (g *guard) decideQuery(query string) (netutil.Decision, lookup) {
	l := lookup{query: query}
	var result netutil.Decision
	for i, name := range spellings(query, g.files.config().search) {
		d, rooted := g.filter.Decide(name)
		switch {
		case d.Reason == netutil.ReasonDenyListed:
			return d, lookup{query: query, names: []string{name}}
		case i > 0 && rooted: // the policy wants no search domain added to this name
		case i == 0, d.Allowed && !result.Allowed, d.Listed && !result.Listed:
			result, l.names = d, slices.Insert(l.names, 0, name)
		default:
			l.names = append(l.names, name)
		}
	}
	l.listed = result.Listed && !g.opts.Audit
	return result, l
}

// logRefusedQuery logs one line for the several queries that a resolver makes of a name,
// and none for a step through the search list that may yet end at a permitted name.
func (g *guard) logRefusedQuery(query string, d netutil.Decision) {
	search := g.files.config().search
	short := slices.MinFunc(spellings(query, search), func(a, b string) int { return len(a) - len(b) })
	permitted := func(query string) bool {
		other, _ := g.decideQuery(query)
		return other.Allowed
	}
	switch denied := d.Reason == netutil.ReasonDenyListed; {
	case g.opts.Audit: // the query was answered, so it was no such step
	case denied && !d.Entry.Wildcard():
	case permitted(short), slices.ContainsFunc(search, func(domain string) bool { return permitted(short + "." + domain) }):
		return
	case !denied:
		d.Host = short
	}
	if g.isNews(logKey{subject: d.Host}) {
		g.log("DNS decision", d, nil)
	}
}

// remember records that l's query resolved to addr.
func (g *guard) remember(l lookup, addr netip.Addr, ttl time.Duration, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	table := &g.unlisted
	if l.listed {
		table = &g.listed
	}
	l.expiry = now.Add(ttl)
	lookups := []lookup{l}
	earlier, _ := table.get(addr)
	for _, other := range earlier {
		if other.query != l.query && len(lookups) < maxLookupsPerAddr {
			lookups = append(lookups, other)
		}
	}
	table.put(addr, lookups)
	g.answered.put(l.query, now)
}

// lookups returns those that led to addr, the listed ones first.
func (g *guard) lookups(addr netip.Addr) []lookup {
	g.mu.Lock()
	defer g.mu.Unlock()
	listed, _ := g.listed.get(addr)
	unlisted, _ := g.unlisted.get(addr)
	return slices.DeleteFunc(slices.Concat(listed, unlisted), func(l lookup) bool {
		latest, _ := g.answered.get(l.query)
		return latest.Sub(l.expiry) > formerAddrGrace
	})
}

// decide permits dest by a name that resolved to it, or by itself unless such a name is denied.
func (g *guard) decide(dest netip.AddrPort) netutil.Decision {
	var refusal, denial *netutil.Decision
	for _, l := range g.lookups(dest.Addr()) {
		d := g.decideNames(l.names, dest)
		if d.Allowed || g.opts.Audit { // an audit reports the name that was most likely meant
			return d
		}
		refusal = cmp.Or(refusal, &d)
		if d.Reason == netutil.ReasonDenyListed {
			denial = &d
		}
	}
	for _, name := range g.files.config().names[dest.Addr()] {
		d := g.dialer.Decide(name, dest)
		if d.Allowed && d.Listed {
			return d
		}
		if d.Reason == netutil.ReasonDenyListed && !dest.Addr().IsLoopback() { // loopback always has a name there
			denial = &d
		}
	}
	d := g.dialer.Decide("", dest)
	if d.Allowed {
		return *cmp.Or(denial, &d)
	}
	return *cmp.Or(refusal, &d)
}

// decideNames permits dest if one spelling of its name does, and none is denied.
func (g *guard) decideNames(names []string, dest netip.AddrPort) (result netutil.Decision) {
	for i, name := range names {
		d := g.dialer.Decide(name, dest)
		if d.Reason == netutil.ReasonDenyListed {
			return d
		}
		if i == 0 || d.Allowed && !result.Allowed {
			result = d
		}
	}
	return result
}

// permits reports whether the command may connect or send to dest, and logs the decision.
func (g *guard) permits(dest netip.AddrPort) bool {
	if slices.Contains(g.opts.Exempt, dest) {
		return true
	}
	d := g.decide(dest)
	if !g.opts.Audit || g.isNews(logKey{d.Host, d.Addr, d.Allowed}) {
		var err error
		if !d.Allowed {
			err = g.dialer.CheckAddr(context.Background(), d.Host, dest) // for its advice
		}
		g.log("Connection decision", d, err)
	}
	return d.Allowed || g.opts.Audit
}

// permitsSocket logs a socket that is neither TCP nor UDP. Only an audit permits it.
func (g *guard) permitsSocket(family, typ, protocol uint32) bool {
	if socket := fmt.Sprintf("family %d, type %d, protocol %d", family, typ, protocol); g.isNews(logKey{subject: socket}) {
		g.opts.Logger.Warn("No policy permits a socket that is neither TCP nor UDP", "socket", socket, "audit", g.opts.Audit)
	}
	return g.opts.Audit
}

// resemblesProbe reports whether a UDP socket that connects to dest may be a resolver's,
// which sorts a name's addresses by their routes and sends nothing. glibc
// uses port 0 if it is given none, Go 9 or 53, and musl 65535.
func (g *guard) resemblesProbe(dest netip.AddrPort) bool {
	return slices.Contains([]uint16{0, 9, 53, 65535}, dest.Port()) &&
		len(g.lookups(dest.Addr()))+len(g.files.config().names[dest.Addr()]) > 0
}

// isNews reports whether key went unlogged for the last second, or the last hour in an audit.
func (g *guard) isNews(key logKey) bool {
	interval := time.Second
	if g.opts.Audit {
		interval = time.Hour
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if last, ok := g.logged.get(key); ok && time.Since(last) < interval {
		return false
	}
	g.logged.put(key, time.Now())
	return true
}

func (g *guard) log(message string, d netutil.Decision, err error) {
	ctx, level := context.Background(), slog.LevelWarn
	if d.Allowed {
		level = slog.LevelInfo
	}
	if !g.opts.Logger.Enabled(ctx, level) {
		return
	}
	var attrs []slog.Attr
	if err != nil {
		attrs = append(attrs, slog.String("error", err.Error()))
	}
	if g.opts.Audit {
		attrs = append(attrs, slog.Bool("audit", true))
	}
	g.opts.Logger.LogAttrs(ctx, level, message, append(attrs, slog.Any("decision", d))...)
}

const defaultCacheLimit = 1024

// A cache is a map that forgets the keys which have gone unused for longest.
type cache[K comparable, V any] struct {
	limit         int         // the weight that it is sure to hold, and half of the most; 0 is defaultCacheLimit
	weight        func(V) int // nil counts each key as 1
	recent, older map[K]V
	total         int // the weight of recent
}

func (c *cache[K, V]) get(key K) (V, bool) {
	value, ok := c.recent[key]
	if !ok {
		if value, ok = c.older[key]; ok {
			c.put(key, value)
		}
	}
	return value, ok
}

func (c *cache[K, V]) put(key K, value V) {
	if c.recent == nil || c.total >= cmp.Or(c.limit, defaultCacheLimit) {
		c.recent, c.older, c.total = map[K]V{}, c.recent, 0
	}
	c.remove(key)
	c.recent[key] = value
	c.total += c.weigh(value)
}

func (c *cache[K, V]) remove(key K) {
	if value, ok := c.recent[key]; ok {
		c.total -= c.weigh(value)
	}
	delete(c.recent, key)
	delete(c.older, key)
}

func (c *cache[K, V]) weigh(value V) int {
	if c.weight == nil {
		return 1
	}
	return c.weight(value)
}

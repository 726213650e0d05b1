package denycode

import (
	"errors"
	"net/http"
	"net/netip"
	"sync/atomic"

	"github.com/dialfence/dialfence/allowlist"
)

// FilterOptions say how a client is recognised and how it is refused.
type FilterOptions struct {
	// TrustedProxies are the peers that may name another client: addresses only,
	// without ports. If it is empty, forwarding headers are ignored.
	//
	// From a trusted peer, all X-Forwarded-For lines are joined and walked from the
	// right to the first address that is not trusted, or else to the leftmost. A hop
	// may have a port. Without the header the client is the peer. A hop on the way
	// that is empty or unreadable gives 403.
	//
	// Whoever is in this list can claim any address, so keep it narrow.
	TrustedProxies allowlist.List

	// ClientHeader names a header to read in place of X-Forwarded-For, such as
	// X-Real-IP. It must hold exactly one address, and the proxy must overwrite it.
	// It needs TrustedProxies.
	ClientHeader string

	// Name says who refused, in Proxy-Status and in the body. It starts with a
	// letter, followed by letters, digits and "-._:/". The default is "dialfence".
	Name string

	// Link is the http or https URL at which a client can gain access. Refusals
	// with status 511 carry it, as RFC 6585 asks.
	Link string

	// Observe is called for every request, before it is passed on or refused, and
	// from many goroutines at once.
	Observe func(r *http.Request, v Verdict)
}

// A Verdict is what a [Filter] made of one request. It is for the admin.
type Verdict struct {
	Status int        // 0 if the request is permitted
	Client netip.Addr // the address that was judged; zero if Err is set
	Header string     // the header that Client was read from, or "" for the peer
	Rule   Rule       // the rule that decided; zero if none matched
	Err    error      // why the client's address could not be read
}

// A Filter is net/http middleware that refuses clients by source address. It is
// safe for concurrent use. Make one with [NewFilter].
type Filter struct {
	rules   atomic.Pointer[ruleSet]
	finder  clientFinder
	refuser refuser
	observe func(*http.Request, Verdict)
}

// NewFilter returns a Filter that enforces r. It copies opts, which may be nil.
func NewFilter(r Rules, opts *FilterOptions) (*Filter, error) {
	if opts == nil {
		opts = &FilterOptions{}
	}
	finder, finderErr := newClientFinder(opts.TrustedProxies, opts.ClientHeader)
	refuser, refuserErr := newRefuser(opts.Name, opts.Link)
	if err := errors.Join(finderErr, refuserErr); err != nil {
		return nil, err
	}
	f := &Filter{finder: finder, refuser: refuser, observe: opts.Observe}
	f.SetRules(r)
	return f, nil
}

// SetRules replaces the rules. It applies from the next request, also on open
// connections; requests that were already passed on are not interrupted.
func (f *Filter) SetRules(r Rules) { f.rules.Store(r.set) }

// Handler passes permitted requests to next untouched, without allocating.
//
// Others get their rule's status, "Cache-Control: no-store" and a Proxy-Status
// header (RFC 9209) that says who refused. The body is plain text, or problem
// JSON (RFC 9457) if Accept prefers JSON. It never shows the rules. A client whose
// address cannot be read, such as one on a Unix socket, gets 403.
//
// For [StatusDrop], where the connection cannot be hijacked, the handler panics
// with http.ErrAbortHandler, as httputil.ReverseProxy does. Outer middleware
// should let that panic pass, and give its ResponseWriter an Unwrap method.
func (f *Filter) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rules := Rules{f.rules.Load()}
		client, header, err := f.finder.find(r)
		status := rules.Status(client)
		if f.observe != nil {
			rule, _ := rules.Lookup(client)
			f.observe(r, Verdict{Status: status, Client: client, Header: header, Rule: rule, Err: err})
		}
		switch status {
		case 0:
			next.ServeHTTP(w, r)
		case StatusDrop:
			drop(w, r, header != "")
		default:
			f.refuser.refuse(w, r, status)
		}
	})
}

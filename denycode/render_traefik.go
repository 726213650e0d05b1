package denycode

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
)

// A TraefikIPAllowList is the ipAllowList of a Traefik middleware. It marshals to the
// JSON or YAML that the file provider and the spec of a Middleware resource both take.
type TraefikIPAllowList struct {
	SourceRange      []string          `json:"sourceRange" yaml:"sourceRange"`
	RejectStatusCode int               `json:"rejectStatusCode,omitzero" yaml:"rejectStatusCode,omitempty"`
	IPStrategy       TraefikIPStrategy `json:"ipStrategy,omitzero" yaml:"ipStrategy,omitempty"`
}

// A TraefikIPStrategy says which hop of X-Forwarded-For is the client. The zero value
// checks the peer.
type TraefikIPStrategy struct {
	Depth       int      `json:"depth,omitzero" yaml:"depth,omitempty"`
	ExcludedIPs []string `json:"excludedIPs,omitzero" yaml:"excludedIPs,omitempty"`
}

// Traefik returns an ipAllowList that permits exactly the clients that r permits, and
// gives the others their status. Deny rules become gaps in SourceRange. Traefik writes
// its own response, without Proxy-Status, Name or Link. opts may be nil.
//
// It returns an error that points to [Filter.ForwardAuth] if ipAllowList cannot do
// that: for more than one status, a status without a standard name such as 444, rules
// that permit nobody, exempt paths, or any header but X-Forwarded-For.
//
// TrustedProxies and TrustedHops become an IPStrategy. Traefik's entry point must
// then list the same proxies in forwardedHeaders.trustedIPs. With a strategy, Traefik
// also refuses a request in which no trusted proxy names an untrusted client, such
// as one that reaches it directly.
func (r Rules) Traefik(opts *FilterOptions) (TraefikIPAllowList, error) {
	f, err := NewFilter(r, opts)
	if err != nil {
		return TraefikIPAllowList{}, err
	}
	set := r.orRefuseAll()
	permitted, statuses := set.clientsByStatus()[0], set.denyStatuses()
	if err := fitsIPAllowList(f, permitted, statuses); err != nil {
		return TraefikIPAllowList{}, fmt.Errorf("an ipAllowList of Traefik %w; %s", err, useForwardAuth)
	}

	list := TraefikIPAllowList{SourceRange: prefixTexts(permitted)}
	if len(statuses) == 1 && statuses[0] != http.StatusForbidden {
		list.RejectStatusCode = statuses[0]
	}
	if list.IPStrategy.Depth = f.finder.trustedHops; list.IPStrategy.Depth == 0 {
		list.IPStrategy.ExcludedIPs = prefixTexts(f.finder.trustedPrefixes())
	}
	return list, nil
}

// fitsIPAllowList returns what an ipAllowList lacks for these rules and options, or nil.
func fitsIPAllowList(f *Filter, permitted []netip.Prefix, statuses []int) error {
	switch {
	case len(statuses) > 1:
		return fmt.Errorf("has one status, and these rules have %v", statuses)
	case len(statuses) == 1 && http.StatusText(statuses[0]) == "":
		// Traefik would disable the router, for the permitted clients too.
		return fmt.Errorf("cannot respond with %d", statuses[0])
	case len(permitted) == 0:
		return errors.New("must permit somebody")
	case len(f.exempt) > 0:
		return errors.New("has no exempt paths, which need a router of their own")
	case f.finder.header != xForwardedFor:
		return fmt.Errorf("cannot read %s", f.finder.header)
	case f.finder.trustUnix:
		return errors.New("cannot trust a Unix socket")
	}
	return nil
}

func prefixTexts(prefixes []netip.Prefix) (texts []string) {
	for _, p := range prefixes {
		texts = append(texts, prefixText(p))
	}
	return texts
}

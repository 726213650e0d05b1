package main

import (
	"maps"
	"slices"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// withAllScopes returns p with every scope's grant given to one scope, or to everyone if scope is "".
func withAllScopes(p netutil.Policy, scope string) (netutil.Policy, error) {
	if len(p.Scopes) == 0 {
		return p, nil
	}
	all, err := allowlist.Union(slices.Collect(maps.Values(p.Scopes))...)
	if err != nil {
		return p, err
	}
	p = p.Clone()
	if scope == "" {
		p.Allow, err = allowlist.Union(p.Allow, all)
	} else {
		p.Scopes[scope] = all
	}
	return p, err
}

package denycode

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/text"
)

// A Builder makes [Rules] from lists, in the order of the calls. It ends with
// [Builder.AllowRest] or [Builder.DenyRest], so you cannot forget to say what
// happens to all other clients. Those two also return the errors of the earlier calls.
//
// The lists hold addresses only, without ports. An empty list adds no rule. A
// code is 400 to 599, or 0 for 403. The zero Builder is ready to use.
type Builder struct {
	rules []Rule
	errs  []error
}

// Allow permits clients.
func (b *Builder) Allow(clients allowlist.List) { b.add(clients, 0) }

// Deny refuses clients with code.
func (b *Builder) Deny(clients allowlist.List, code int) {
	status, err := denyStatus(code)
	if err != nil {
		b.errs = append(b.errs, err)
		return
	}
	b.add(clients, status)
}

// AllowRest returns Rules that permit every client not mentioned so far.
func (b *Builder) AllowRest() (Rules, error) { return b.finish(0, nil) }

// DenyRest returns Rules that refuse, with code, every client not mentioned so far.
func (b *Builder) DenyRest(code int) (Rules, error) { return b.finish(denyStatus(code)) }

func (b *Builder) add(clients allowlist.List, status uint16) {
	err := errTooManyRules
	if len(b.rules)+clients.Len() < maxRules { // leave room for the final "all" rule
		var prefixes []netip.Prefix
		prefixes, err = clientPrefixes(clients)
		for _, p := range prefixes {
			b.rules = append(b.rules, Rule{prefix: p, status: status})
		}
	}
	if err != nil {
		b.errs = append(b.errs, err)
	}
}

func (b *Builder) finish(status uint16, err error) (Rules, error) {
	if err := errors.Join(errors.Join(b.errs...), err); err != nil {
		return Rules{}, err
	}
	if len(b.rules) >= maxRules {
		return Rules{}, errTooManyRules
	}
	return newRules(slices.Concat(b.rules, []Rule{{all: true, status: status}})), nil
}

func denyStatus(code int) (uint16, error) {
	if code = cmp.Or(code, http.StatusForbidden); !validCode(code) {
		return 0, fmt.Errorf("code %d: %w", code, errCode)
	}
	return uint16(code), nil
}

// clientPrefixes returns the blocks of a list that must hold addresses only.
func clientPrefixes(list allowlist.List) ([]netip.Prefix, error) {
	var prefixes []netip.Prefix
	for entry := range list.All() {
		if first, last := entry.Ports(); entry.Name() != "" || first > 1 || last < 65535 {
			return nil, fmt.Errorf("%s: a client is known by its address alone; list no name and no port", text.Quote(entry.String()))
		}
		// A range of IPv6 addresses can take over 200 blocks. Leave out the
		// IPv4-mapped ones: they hold no IPv6 client, and ParseRules would read them as IPv4.
		blocks := slices.DeleteFunc(entry.Prefixes(), func(p netip.Prefix) bool { return p.Addr().Is4In6() })
		if prefixes = append(prefixes, blocks...); len(prefixes) >= maxRules {
			return nil, errTooManyRules
		}
	}
	return prefixes, nil
}

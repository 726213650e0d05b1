package netutil

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/flagvalue"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/internal/text"
)

// BindFlags defines flags on fs that fill in p. With the prefix "fetch" they are
//
//	--fetch-posture         PublicOnly, AllowlistOnly, Unrestricted, or a posture in JSON
//	--fetch-allow           a list
//	--fetch-deny            a list
//	--fetch-names-within    a list of addresses
//	--fetch-unlisted-ports  ports
//	--fetch-nat64           prefixes
//	--fetch-scope           name=list
//
// The posture replaces the one in p. The others add to what p has, and may be
// repeated; a blank value adds nothing. For pflag, pass fs to AddGoFlagSet.
//
// The flags for p.Cluster are defined separately, by [Cluster.BindFlags].
func (p *Policy) BindFlags(fs *flag.FlagSet, prefix string) {
	prefix = flagvalue.Prefix(prefix)
	fs.Var((*postureValue)(&p.Posture), prefix+"posture", "the `posture` towards unlisted destinations: PublicOnly, AllowlistOnly or Unrestricted")
	fs.Var(&p.Allow, prefix+"allow", "a `list` of names, addresses and ranges to permit, each with an optional :port")
	fs.Var(&p.Deny, prefix+"deny", "a `list` of names, addresses and ranges to refuse, whatever permits them")
	fs.Var(&flagvalue.Funcs{Get: p.namesWithinText, Parse: p.addNamesWithin}, prefix+"names-within", "a `list` of the addresses that listing a name opens, instead of all public and private ones")
	fs.Var((*portsValue)(&p.UnlistedPorts), prefix+"unlisted-ports", "the only `ports` of an unlisted destination")
	fs.Var((*prefixesValue)(&p.NAT64), prefix+"nat64", "the network's NAT64 `prefixes`")
	fs.Var(&flagvalue.Funcs{Get: p.scopesText, Parse: p.addScope}, prefix+"scope", "a grant to one scope, as `name=list`")
}

// BindFlags defines flags on fs that fill in c. With the prefix "fetch" they are
//
//	--fetch-cluster-ranges  a list of addresses; repeats accumulate
//	--fetch-cluster-domain  a domain, such as cluster.local
func (c *Cluster) BindFlags(fs *flag.FlagSet, prefix string) {
	prefix = flagvalue.Prefix(prefix)
	fs.Var(&flagvalue.Funcs{Get: func() string { return c.Ranges.String() }, Parse: c.addRanges}, prefix+"cluster-ranges",
		"a `list` of the cluster's pod, Service, node and mesh ranges, which then count as private")
	fs.Var(&flagvalue.Funcs{Get: func() string { return c.Domain }, Parse: c.setDomain}, prefix+"cluster-domain",
		"the cluster's DNS `domain`, such as cluster.local, so that x.ns.svc and its full name are one name")
}

func (c *Cluster) addRanges(s string) error {
	added, err := allowlist.Parse(s)
	if err != nil {
		return err
	}
	if err := (&Cluster{Ranges: added}).validate(nil); err != nil {
		return err
	}
	return c.Ranges.Set(s)
}

func (p *Policy) namesWithinText() string {
	if p.NamesWithin == nil {
		return ""
	}
	return p.NamesWithin.String()
}

func (p *Policy) scopesText() string {
	var grants []string
	for _, name := range slices.Sorted(maps.Keys(p.Scopes)) {
		grants = append(grants, name+"="+p.Scopes[name].String())
	}
	return strings.Join(grants, " ")
}

func (p *Policy) addNamesWithin(s string) error {
	if strings.TrimSpace(s) == "" {
		return nil
	}
	added, err := allowlist.Parse(s)
	if err != nil {
		return err
	}
	if err := (&Policy{NamesWithin: &added}).Validate(); err != nil {
		return err
	}
	var list allowlist.List
	if p.NamesWithin != nil {
		list = *p.NamesWithin
	}
	if err := list.Set(s); err != nil {
		return err
	}
	p.NamesWithin = &list
	return nil
}

func (p *Policy) addScope(s string) error {
	if strings.TrimSpace(s) == "" {
		return nil
	}
	name, entries, ok := strings.Cut(s, "=")
	if name = strings.TrimSpace(name); !ok || name == "" {
		return errors.New("write name=list, as in team-a=gnb.team-a.svc:8001")
	}
	grant := p.Scopes[name]
	if err := grant.Set(entries); err != nil {
		return err
	}
	if p.Scopes == nil {
		p.Scopes = make(map[string]allowlist.List)
	}
	p.Scopes[name] = grant
	return nil
}

type postureValue Posture

func (v *postureValue) String() string {
	doc, _ := Posture(*v).MarshalJSON() // every posture encodes
	return strings.Trim(string(doc), `"`)
}

func (v *postureValue) Set(s string) error {
	if s = strings.TrimSpace(s); strings.HasPrefix(s, "{") {
		return (*Posture)(v).UnmarshalJSON([]byte(s))
	}
	return (*Posture)(v).setName(s)
}

type portsValue []uint16

func (v *portsValue) String() string { return joinItems(*v) }

func (v *portsValue) Set(s string) error { return addItems((*[]uint16)(v), s, host.ParsePort) }

type prefixesValue []netip.Prefix

func (v *prefixesValue) String() string { return joinItems(*v) }

func (v *prefixesValue) Set(s string) error {
	return addItems((*[]netip.Prefix)(v), s, func(item string) (netip.Prefix, error) {
		prefix, err := netip.ParsePrefix(item)
		if err != nil {
			return prefix, errors.New("write an IPv6 prefix such as 64:ff9b:1::/96")
		}
		return prefix, nat64.Validate(prefix)
	})
}

// addItems appends the items of s to list, or none of them if one is bad.
func addItems[T any](list *[]T, s string, parse func(string) (T, error)) error {
	var values []T
	for _, item := range splitItems(s) {
		value, err := parse(item)
		if err != nil {
			return fmt.Errorf("%s: %w", text.Quote(item), err)
		}
		values = append(values, value)
	}
	*list = append(*list, values...)
	return nil
}

func joinItems[T any](items []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(items), "[]"), " ", ",")
}

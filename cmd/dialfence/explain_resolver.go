package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

// An overrideResolver answers for the names of --resolve, and asks the system for the rest.
type overrideResolver struct {
	clusterDomain string
	addrs         map[string][]netip.Addr // by key
}

func newOverrideResolver(overrides []string, clusterDomain string) (*overrideResolver, error) {
	r := &overrideResolver{clusterDomain, map[string][]netip.Addr{}}
	for _, override := range overrides {
		if err := r.add(override); err != nil {
			return nil, fmt.Errorf("--resolve %s: %w", text.Quote(override), err)
		}
	}
	return r, nil
}

func (r *overrideResolver) add(override string) error {
	name, list, ok := strings.Cut(override, "=")
	h, err := netutil.ParseHost(strings.TrimSpace(name))
	if !ok || err != nil || h.Name == "" {
		return errors.New("write NAME=ADDR, without a port, as in api.example.com=192.0.2.7")
	}
	for item := range strings.SplitSeq(list, ",") {
		addr, err := netip.ParseAddr(strings.Trim(item, " []"))
		if err != nil {
			return fmt.Errorf("%s is not an IP address", text.Quote(item))
		}
		r.addrs[r.key(h.Name)] = append(r.addrs[r.key(h.Name)], addr)
	}
	return nil
}

// key is the same for each spelling of a name.
func (r *overrideResolver) key(name string) string {
	name = strings.TrimSuffix(name, ".")
	if short, _, isService := host.ServiceNames(name, r.clusterDomain); isService {
		return short
	}
	return name
}

func (r *overrideResolver) LookupNetIP(ctx context.Context, network, name string) ([]netip.Addr, error) {
	if addrs, ok := r.addrs[r.key(name)]; ok {
		return addrs, nil
	}
	return net.DefaultResolver.LookupNetIP(ctx, network, name)
}

// unused returns the names that no target has.
func (r *overrideResolver) unused(targets []netutil.Target) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.addrs)), func(key string) bool {
		return slices.ContainsFunc(targets, func(t netutil.Target) bool { return r.key(t.Name) == key })
	})
}

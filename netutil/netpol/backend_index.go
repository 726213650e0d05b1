package netpol

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
)

// A backend is a validated Backend.
type backend struct {
	Backend
	service *corev1.Service // the one in Options.Objects that it was made from, if any
	used    *bool           // whether any Egress has opened it
}

// A backendIndex has the Backends as one policy sees them: with the names that
// they have under its cluster domain, and the pod names that it lists.
type backendIndex struct {
	all    []*backend
	byPort []*backend                 // in ascending order of port
	byName map[namePattern][]*backend // likewise, under each pattern that matches one of their names
	byAddr []clusterIPBackend         // in ascending order of address
}

type clusterIPBackend struct {
	addr    netip.Addr
	backend *backend
}

func (ec *egressCompiler) indexBackends() backendIndex {
	var all []*backend
	podNames := ec.listedPodNames()
	explicit := map[string]bool{} // the "host:port" of Options.Backends, which come first
	for _, original := range ec.backends {
		b := *original
		b.Names = ec.namesOf(original, podNames)
		if b.service == nil {
			for _, name := range b.Names {
				explicit[fmt.Sprint(name, ":", b.Port)] = true
			}
			for _, addr := range b.ClusterIPs {
				explicit[fmt.Sprint(addr, ":", b.Port)] = true
			}
		} else {
			// Where the admin has given a Backend, the selector that a tenant wrote is not opened beside it.
			b.Names = filter(b.Names, func(name string) bool { return !explicit[fmt.Sprint(name, ":", b.Port)] })
			b.ClusterIPs = filter(b.ClusterIPs, func(addr netip.Addr) bool { return !explicit[fmt.Sprint(addr, ":", b.Port)] })
		}
		all = append(all, &b)
	}
	return newBackendIndex(all)
}

// listedPodNames groups the listed names by their parent, which may be a headless Service:
// "kafka-0.kafka.data.svc" is under "kafka.data.svc". A wildcard is represented by the
// made-up pod "any-pod".
func (ec *egressCompiler) listedPodNames() map[string][]string {
	byParent := map[string][]string{}
	for e := range ec.policy.Allow.All() {
		name := e.Name()
		if e.Wildcard() {
			name = "any-pod." + name
		}
		if _, parent, ok := strings.Cut(name, "."); ok {
			byParent[parent] = append(byParent[parent], name)
		}
	}
	return byParent
}

// namesOf returns every name that leads to b under this policy.
func (ec *egressCompiler) namesOf(b *backend, podNames map[string][]string) []string {
	var names []string
	for _, name := range b.Names {
		for _, spelling := range (namePattern{name: name}).spellings(ec.policy.Cluster.Domain) {
			names = append(names, spelling.name)
		}
	}
	if b.service != nil {
		for _, domain := range ec.clusterDomains() {
			names = append(names, b.service.Name+"."+b.service.Namespace+".svc."+domain)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if b.Headless {
		for _, name := range slices.Clone(names) {
			names = append(names, podNames[name]...)
		}
	}
	if b.service == nil {
		return names
	}
	// A trailing dot skips the search list, so "example.com." is not the Service example in the namespace com.
	return filter(names, func(name string) bool { return ec.isClusterName(name) || !ec.policy.Allow.Rooted(name, b.Port) })
}

func newBackendIndex(all []*backend) backendIndex {
	index := backendIndex{all: all, byPort: slices.Clone(all), byName: map[namePattern][]*backend{}}
	slices.SortStableFunc(index.byPort, func(a, b *backend) int { return cmp.Compare(a.Port, b.Port) })
	for _, b := range index.byPort {
		for _, addr := range b.ClusterIPs {
			index.byAddr = append(index.byAddr, clusterIPBackend{addr, b})
		}
		for _, name := range b.Names {
			for pattern := range (namePattern{name: name}).coveredBy("") {
				if listed := index.byName[pattern]; len(listed) == 0 || listed[len(listed)-1] != b {
					index.byName[pattern] = append(listed, b)
				}
			}
		}
	}
	slices.SortStableFunc(index.byAddr, func(a, b clusterIPBackend) int { return a.addr.Compare(b.addr) })
	return index
}

// matching returns the Backends that an entry matches on one of ports, which are among its own.
func (index *backendIndex) matching(e allowlist.Entry, ports portSet, protocols []corev1.Protocol) []*backend {
	candidates := onPorts(index.byName[patternOf(e)], portsOf(e))
	if e.Name() == "" {
		candidates = index.withClusterIPIn(e)
	}
	return filter(candidates, func(b *backend) bool { return ports.contains(b.Port) && slices.Contains(protocols, b.Protocol) })
}

// withClusterIPIn returns at least the Backends that an address entry matches, and none
// outside its addresses. It searches by address or by port, whichever gives fewer
// candidates.
func (index *backendIndex) withClusterIPIn(e allowlist.Entry) []*backend {
	addrs := rangeOf(e)
	byAddr := index.byAddr[sort.Search(len(index.byAddr), func(i int) bool { return !index.byAddr[i].addr.Less(addrs.From()) }):]
	byAddr = byAddr[:sort.Search(len(byAddr), func(i int) bool { return addrs.To().Less(byAddr[i].addr) })]
	if byPort := onPorts(index.byPort, portsOf(e)); len(byPort) < len(byAddr) {
		return filter(byPort, func(b *backend) bool { return slices.ContainsFunc(b.ClusterIPs, addrs.Contains) })
	}
	backends := make([]*backend, len(byAddr))
	for i, found := range byAddr {
		backends[i] = found.backend
	}
	return backends
}

// onPorts returns the part of a list, sorted by port, that lies in ports.
func onPorts(sorted []*backend, ports portRange) []*backend {
	sorted = sorted[sort.Search(len(sorted), func(i int) bool { return int(sorted[i].Port) >= ports.first }):]
	return sorted[:sort.Search(len(sorted), func(i int) bool { return int(sorted[i].Port) > ports.last })]
}

package policytable

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
)

// A builder makes the rows of one scope.
//
// It records the boundaries at which the policy's answer may change. For ports,
// a boundary is a port whose answer may differ from that of the port before it.
type builder struct {
	*Table
	scope string

	blocks       []block
	namePorts    map[string][]int // the port boundaries of each name and wildcard
	addressPorts []int            // those of all address entries, which matter to names too
}

// newBuilder records the boundaries that all scopes share.
func newBuilder(t *Table) *builder {
	b := &builder{Table: t, namePorts: map[string][]int{"localhost": nil}}
	b.addClassBlocks()
	b.addList(t.policy.Allow, false)
	b.addList(t.policy.Deny, false)
	if t.policy.NamesWithin != nil {
		b.addList(*t.policy.NamesWithin, false)
	}
	return b
}

// forScope returns a copy of b with the boundaries of the scope's own list.
func (b builder) forScope(scope string) *builder {
	b.scope = scope
	b.blocks, b.addressPorts, b.namePorts = slices.Clone(b.blocks), slices.Clone(b.addressPorts), maps.Clone(b.namePorts)
	b.addList(b.policy.Scopes[scope], true)
	slices.Sort(b.addressPorts)
	b.addressPorts = slices.Compact(b.addressPorts)
	return &b
}

func (b *builder) addList(list allowlist.List, isGrant bool) {
	for e := range list.All() {
		first, last := e.Ports()
		ports := []int{int(first), int(last) + 1}
		if e.Name() != "" {
			b.addName(e, ports)
			continue
		}
		b.addressPorts = append(b.addressPorts, ports...)
		for _, prefix := range e.Prefixes() {
			b.addBlock(block{prefix, ports, isGrant})
		}
	}
}

func (b *builder) addRow(key string, ports portSet) {
	b.rows[b.scope] = append(b.rows[b.scope], row{key, ports})
	b.size += len(key) + len(ports)
	b.mostPortRanges = max(b.mostPortRanges, strings.Count(string(ports), "["))
}

// permittedPorts returns the ports on which the policy permits a host, given the
// port boundaries. For a scope, it leaves out those that everyone may use.
func (b *builder) permittedPorts(host string, boundaries []int) portSet {
	boundaries = append(slices.Clone(boundaries), 1, 65536)
	for _, port := range b.policy.UnlistedPorts {
		boundaries = append(boundaries, int(port), int(port)+1)
	}
	slices.Sort(boundaries)
	boundaries = slices.Compact(boundaries)
	b.checks += len(boundaries)

	var ranges []string
	first := 0 // of the range that has begun
	for _, port := range boundaries {
		address := net.JoinHostPort(host, strconv.Itoa(port)) // ports 0 and 65536 are refused
		permitted := b.policy.Scope(b.scope).Check(address) == nil && (b.scope == "" || b.policy.Check(address) != nil)
		if permitted && first == 0 {
			first = port
		} else if !permitted && first != 0 {
			ranges = append(ranges, fmt.Sprintf("[%d,%d]", first, port-1))
			first = 0
		}
	}
	return portSet(strings.Join(ranges, ","))
}

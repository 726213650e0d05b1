package policytable

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
)

// clusterDomain returns Cluster.Domain in canonical form.
func (t *Table) clusterDomain() string {
	return strings.ToLower(strings.TrimSuffix(t.policy.Cluster.Domain, "."))
}

// addName records the port boundaries of a name or wildcard. The table has a
// Service under its short name, x.ns.svc, and the lookup shortens the host to match.
func (b *builder) addName(e allowlist.Entry, ports []int) {
	key, domain := e.Name(), b.clusterDomain()
	if e.Wildcard() {
		key = "*." + key
	}
	if short, ok := host.ShortServiceName(key, domain); ok {
		key = short
	} else if e.Wildcard() && domain != "" && strings.HasSuffix("."+domain, "."+e.Name()) {
		// Such as *.cluster.local, which matches every Service by its full name.
		b.namePorts["*.svc"] = slices.Concat(b.namePorts["*.svc"], ports)
	}
	b.namePorts[key] = slices.Concat(b.namePorts[key], ports)
}

// addNameRows adds a row for each name and wildcard whose ports differ from those of its parent key.
func (b *builder) addNameRows() {
	known := map[string]portSet{}
	for _, key := range slices.Sorted(maps.Keys(b.namePorts)) {
		if b.isTooLarge() {
			return
		}
		b.addNameRow(key, known)
	}
}

// addNameRow adds the rows of key and its parents, unless they are known, and returns the ports of key.
func (b *builder) addNameRow(key string, known map[string]portSet) portSet {
	if ports, ok := known[key]; ok {
		return ports
	}
	inherited := noPorts
	if key != otherNames {
		inherited = b.addNameRow(b.parentKey(key), known)
	}
	ports := inherited
	if name, ok := b.sampleName(key); ok {
		ports = b.permittedPorts(name, b.nameBoundaries(key))
	}
	known[key] = ports
	if ports != inherited {
		b.addRow(key, ports)
		if strings.HasPrefix(key, "*") {
			b.wildcardDepths[strings.Count(key, ".")] = true
		}
	}
	return ports
}

// nameBoundaries returns the port boundaries of the names for which key is the most specific.
func (b *builder) nameBoundaries(key string) []int {
	var own []int
	for k := key; k != otherNames; k = b.parentKey(k) {
		own = append(own, b.namePorts[k]...)
	}
	if !b.policy.Posture.ListedNamesOnly {
		return append(own, b.addressPorts...)
	}
	if len(own) == 0 {
		return nil
	}
	// Outside the ports of its own entries, the name is refused whatever the address entries say.
	first, _ := slices.BinarySearch(b.addressPorts, slices.Min(own))
	last, _ := slices.BinarySearch(b.addressPorts, slices.Max(own))
	return append(own, b.addressPorts[first:last]...)
}

// parentKey returns the most specific other key that matches every name that key does.
func (b *builder) parentKey(key string) string {
	for name, more := strings.TrimPrefix(key, "*."), true; more; {
		_, name, more = strings.Cut(name, ".")
		if _, listed := b.namePorts["*."+name]; listed {
			return "*." + name
		}
	}
	return otherNames
}

// sampleName returns a name for which key is the most specific. A wildcard on a
// name of nearly the greatest length may have none.
func (b *builder) sampleName(key string) (string, bool) {
	suffix, isWildcard := strings.CutPrefix(key, "*")
	if key == otherNames {
		suffix = ".invalid"
		for b.parentKey("x"+suffix) != otherNames {
			suffix += "x"
		}
	} else if !isWildcard {
		return key, true
	}
	for n := int64(0); ; n++ {
		name := strconv.FormatInt(n, 36) + suffix
		if _, listed := b.namePorts[name]; !listed {
			return name, host.IsName(name)
		}
	}
}

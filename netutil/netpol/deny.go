package netpol

import (
	"iter"
	"slices"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
)

// A denyList is Policy.Deny in the forms that can be subtracted.
type denyList struct {
	names  map[pattern][]portRange
	always addrSet           // refused on every port
	ported []allowlist.Entry // the other address entries
}

func newDenyList(list allowlist.List) denyList {
	d := denyList{names: map[pattern][]portRange{}}
	var always netipx.IPSetBuilder
	for e := range list.All() {
		switch {
		case e.Name() != "":
			d.names[patternOf(e)] = append(d.names[patternOf(e)], portsOf(e))
		case portsOf(e) == everyPort:
			always.AddRange(rangeOf(e))
		default:
			d.ported = append(d.ported, e)
		}
	}
	d.always = build(&always)
	return d
}

// portsOfName returns the ports on which every name of p is refused.
func (d *denyList) portsOfName(p pattern) portSet {
	var ports []portRange
	for cover := range p.covers() {
		ports = append(ports, d.names[cover]...)
	}
	return newPortSet(ports...)
}

// addrsByPort cuts ports wherever an entry starts or ends, and yields each part
// with the addresses that are refused on it.
func (d *denyList) addrsByPort(ports portSet) iter.Seq2[portRange, addrSet] {
	return func(yield func(portRange, addrSet) bool) {
		for _, whole := range ports {
			starts := []int{whole.first, whole.last + 1}
			for _, e := range d.ported {
				for _, start := range []int{portsOf(e).first, portsOf(e).last + 1} {
					if whole.contains(start) {
						starts = append(starts, start)
					}
				}
			}
			slices.Sort(starts)
			starts = slices.Compact(starts)
			for i, end := range starts[1:] {
				if !yield(portRange{starts[i], end - 1}, d.addrsOn(starts[i])) {
					return
				}
			}
		}
	}
}

func (d *denyList) addrsOn(port int) addrSet {
	var b netipx.IPSetBuilder
	for _, e := range d.ported {
		if portsOf(e).contains(port) {
			b.AddRange(rangeOf(e))
		}
	}
	return d.always.union(build(&b))
}

// coversAddrs reports whether every address of e is refused on all of ports.
func (d *denyList) coversAddrs(e allowlist.Entry, ports portSet) bool {
	for _, denied := range d.addrsByPort(ports) {
		if !denied.ContainsRange(rangeOf(e)) {
			return false
		}
	}
	return true
}

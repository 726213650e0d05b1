package allowlist

import (
	"fmt"
	"net/netip"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/host"
)

// FromPrefixes returns the List of these prefixes, on every port. As in
// [Parse], a prefix with host bits set is an error.
func FromPrefixes(prefixes ...netip.Prefix) (List, error) {
	if len(prefixes) > MaxEntries {
		return List{}, errTooMany
	}
	entries := make([]entry, len(prefixes))
	for i, p := range prefixes {
		if !p.IsValid() {
			return List{}, fmt.Errorf("allowlist: prefix %d is not valid", i)
		}
		addrs, err := prefixRange(p)
		if err != nil {
			return List{}, fmt.Errorf("allowlist: prefix %s: %w", p, err)
		}
		entries[i] = entry{addrs: addrs, ports: anyPort}
	}
	return newList(entries), nil
}

// FromAddrPorts returns the List of these addresses, each on its one port. It
// drops zones. The zero address and port 0 are errors.
func FromAddrPorts(addrs ...netip.AddrPort) (List, error) {
	if len(addrs) > MaxEntries {
		return List{}, errTooMany
	}
	entries := make([]entry, len(addrs))
	for i, ap := range addrs {
		if !ap.IsValid() || ap.Port() == 0 {
			return List{}, fmt.Errorf("allowlist: address %d (%s) needs an address and a port from 1 to 65535", i, ap)
		}
		addr := host.Normalize(ap.Addr())
		entries[i] = entry{addrs: netipx.IPRangeFrom(addr, addr), ports: portRange{ap.Port(), ap.Port()}}
	}
	return newList(entries), nil
}

// Union returns the List of the entries of all lists. It fails only if they
// have more than [MaxEntries] between them.
func Union(lists ...List) (List, error) {
	count := 0
	for _, l := range lists {
		count += l.Len()
	}
	if count > MaxEntries {
		return List{}, errTooMany
	}
	for _, l := range lists {
		if l.Len() == count {
			return l, nil
		}
	}
	entries := make([]entry, 0, count)
	for _, l := range lists {
		entries = append(entries, l.entries()...)
	}
	return newList(entries), nil
}

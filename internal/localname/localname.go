// Package localname knows the names that lead to loopback or to a metadata service
// wherever they resolve, so that they can be refused without a lookup.
package localname

import (
	"net/netip"
	"strings"
)

var (
	loopback = []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()}
	metadata = []netip.Addr{netip.MustParseAddr("169.254.169.254"), netip.MustParseAddr("fd20:ce::254")}
)

// Names has the addresses of each name. "*.localhost" stands for every name below localhost.
var Names = map[string][]netip.Addr{
	"localhost":                loopback,
	"*.localhost":              loopback,
	"localhost.localdomain":    loopback,
	"ip6-localhost":            loopback,
	"ip6-loopback":             loopback,
	"metadata.google.internal": metadata,
	"metadata.goog":            metadata,
}

// Addrs returns the addresses of a name in lower case, or nil if it is not one of Names.
func Addrs(name string) []netip.Addr {
	if strings.HasSuffix(name, ".localhost") {
		name = "*.localhost"
	}
	return Names[name]
}

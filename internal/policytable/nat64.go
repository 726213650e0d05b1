package policytable

// Under a NAT64 prefix shorter than /96, an address is malformed if its reserved
// byte or its suffix is not zero (RFC 6052). No list of prefixes can describe
// those addresses, so the lookup recognizes them, and they share one row. That row
// refuses them all if the policy does, and otherwise admits them all.

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/netutil"
)

// AdmitsMalformedNAT64 reports whether the table of policy admits, in some
// scope, malformed NAT64 addresses that the policy itself may refuse.
func AdmitsMalformedNAT64(policy *netutil.Policy) bool {
	scopes := append(slices.Collect(maps.Keys(policy.Scopes)), "")
	return slices.ContainsFunc(scopes, func(scope string) bool { return mayPermitMalformed(policy, scope) })
}

// mayPermitMalformed reports whether the scope's own list, or for "" the posture
// or Allow, may permit a malformed address. Its class is Reserved or Metadata.
func mayPermitMalformed(policy *netutil.Policy, scope string) bool {
	short := slices.DeleteFunc(slices.Clone(policy.NAT64), func(p netip.Prefix) bool { return !nat64.HasSuffix(p) })
	if len(short) == 0 {
		return false
	}
	list := policy.Scopes[scope]
	if scope == "" {
		if policy.Posture.Unlisted&(netutil.Reserved|netutil.Metadata) != 0 {
			return true
		}
		list = policy.Allow
	}
	for e := range list.All() {
		for _, prefix := range e.Prefixes() {
			isMetadata := prefix.IsSingleIP() && netutil.Classify(prefix.Addr()) == netutil.Metadata
			if isMetadata || slices.ContainsFunc(short, prefix.Overlaps) {
				return true
			}
		}
	}
	return false
}

// celIsMalformed returns the condition that the address in the variable host is
// malformed, or "" if the policy has no prefix under which that is possible.
func (t *Table) celIsMalformed() string {
	if !slices.ContainsFunc(t.policy.NAT64, nat64.HasSuffix) {
		return ""
	}
	masked := func(bits int) string { return fmt.Sprintf("cidr(host + '/%d').masked().ip()", bits) }
	var expr string
	for _, prefix := range nat64.Prefixes(t.policy.NAT64) {
		malformed := "false"
		if nat64.HasSuffix(prefix) {
			suffixStart := nat64.EmbedPrefix(prefix, netip.PrefixFrom(netip.IPv4Unspecified(), 32)).Bits()
			malformed = fmt.Sprintf("%s != ip(host) || %s != %s", masked(suffixStart), masked(72), masked(64))
		}
		expr += fmt.Sprintf("cidr(%s).containsIP(ip(host)) ? (%s) : ", celexpr.Quote(prefix.String()), malformed)
	}
	return "host.contains(':') && (" + expr + "false)"
}

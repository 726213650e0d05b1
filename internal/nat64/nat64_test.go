package nat64_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/nat64"
)

var (
	addr   = netip.MustParseAddr
	prefix = netip.MustParsePrefix
)

// The addresses are the examples of RFC 6052, section 2.4.
func TestLayouts(t *testing.T) {
	v4 := addr("192.0.2.33")
	for text, embedded := range map[string]string{
		"2001:db8::/32":         "2001:db8:c000:221::",
		"2001:db8:100::/40":     "2001:db8:1c0:2:21::",
		"2001:db8:122::/48":     "2001:db8:122:c000:2:2100::",
		"2001:db8:122:300::/56": "2001:db8:122:3c0:0:221::",
		"2001:db8:122:344::/64": "2001:db8:122:344:c0:2:2100:0",
		"2001:db8:122:344::/96": "2001:db8:122:344::192.0.2.33",
	} {
		p := prefix(text)
		require.NoError(t, nat64.Validate(p))
		require.Equal(t, addr(embedded), nat64.Embed(p, v4))

		got, wellFormed := nat64.Extract(p, addr(embedded))
		require.Equal(t, v4, got)
		require.True(t, wellFormed)

		block := nat64.EmbedPrefix(p, prefix("192.0.2.32/31"))
		require.True(t, block.Contains(addr(embedded)), block)
		require.False(t, block.Contains(nat64.Embed(p, v4.Next())), block)

		// Of the bytes after the prefix, four change the IPv4 address and every other one is a fault.
		changed := 0
		for i := p.Bits() / 8; i < 16; i++ {
			b := addr(embedded).As16()
			b[i] ^= 1
			got, wellFormed := nat64.Extract(p, netip.AddrFrom16(b))
			require.Equal(t, got != v4, wellFormed, "byte %d under %s", i, p)
			if wellFormed {
				changed++
			}
		}
		require.Equal(t, 4, changed)
	}
}

func TestTheLongestPrefixApplies(t *testing.T) {
	declared := []netip.Prefix{prefix("64:ff9b::/32"), prefix("64:ff9b:1::/96"), nat64.WellKnown}
	require.Equal(t, []netip.Prefix{nat64.WellKnown, declared[1], declared[0]}, nat64.Prefixes(declared))
	for text, want := range map[string]netip.Prefix{
		"64:ff9b::1":   nat64.WellKnown,
		"64:ff9b:1::1": declared[1],
		"64:ff9b:2::1": declared[0],
		"2001:db8::1":  {},
	} {
		got, ok := nat64.Match(declared[:2], addr(text))
		require.Equal(t, want, got)
		require.Equal(t, want.IsValid(), ok)
	}
}

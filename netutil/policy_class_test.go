package netutil_test

import (
	"bytes"
	"encoding/csv"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
)

func TestClassify(t *testing.T) {
	for want, addrs := range map[netutil.Class]string{
		netutil.Public:    "8.8.8.8 34.118.223.255 34.118.240.0 1.0.0.0 100.63.255.255 100.128.0.0 172.32.0.0 223.255.255.255 192.0.0.9 2606:4700::1 2001:200::1 ::ffff:8.8.8.8 64:ff9b::808:808",
		netutil.Private:   "10.0.0.1 172.31.255.255 192.168.0.0 100.64.0.1 fd00::1 fc00:: fec0::1 ::ffff:10.0.0.1 34.118.224.1 34.118.239.255 2600:2d00:0:4::1 161.26.0.10 166.11.255.255",
		netutil.Loopback:  "127.0.0.1 127.255.255.255 ::1 ::1%lo ::ffff:127.0.0.1",
		netutil.LinkLocal: "169.254.0.1 169.254.20.10 fe80::1%eth0",
		netutil.Metadata:  metadataAddrs + " ::ffff:169.254.169.254 fe80::a9fe:a9fe%eth0 64:ff9b::a9fe:a9fe 64:ff9b::a83f:8110",
		netutil.Reserved: `0.0.0.0 0.1.2.3 224.0.0.1 240.0.0.1 255.255.255.255 198.18.0.1 192.0.2.1 :: ff02::1 ff0e::1 4000::1 2001:db8::1
			64:ff9b::a00:1 64:ff9b::7f00:1 64:ff9b::a9fe:1 64:ff9b:1::808:808 2002:808:808::1 2001::808:808 ::808:808 ::ffff:0:808:808`,
	} {
		for addr := range strings.FieldsSeq(addrs) {
			require.Equal(t, want, netutil.Classify(netip.MustParseAddr(addr)), addr)
		}
	}
	require.Equal(t, netutil.Reserved, netutil.Classify(netip.Addr{}))
}

func TestClassString(t *testing.T) {
	require.Equal(t, "Public|Metadata", (netutil.Public | netutil.Metadata).String())
	require.Equal(t, "None", netutil.Class(0).String())
	require.Equal(t, "Reserved|0x40", (netutil.Reserved | 64).String())
}

func TestClassifyAgreesWithTheSlowVersion(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var all []netip.Prefix
	for class := netutil.Public; class <= netutil.Reserved; class <<= 1 {
		for _, prefix := range class.Prefixes() {
			all = append(all, prefix)
			for _, addr := range samples(r, prefix) {
				require.Equal(t, class, slowClassify(addr), "%s of %s", addr, prefix)
				require.Equal(t, class, netutil.Classify(addr), addr)
			}
		}
	}

	// Together the classes cover every address.
	var b netipx.IPSetBuilder
	for _, prefix := range append(all, netip.MustParsePrefix("::ffff:0:0/96")) {
		b.AddPrefix(prefix)
	}
	set, err := b.IPSet()
	require.NoError(t, err)
	require.Equal(t, prefixes("0.0.0.0/0", "::/0"), set.Prefixes())
}

// samples returns the ends of a prefix and some addresses between them.
func samples(r *rand.Rand, p netip.Prefix) []netip.Addr {
	addrs := []netip.Addr{p.Addr(), netipx.PrefixLastIP(p)}
	for range 20 {
		b, last := addrs[0].AsSlice(), addrs[1].AsSlice()
		for i := range b {
			b[i] |= last[i] & byte(r.Uint32())
		}
		addr, _ := netip.AddrFromSlice(b)
		addrs = append(addrs, addr)
	}
	return addrs
}

func TestIANARegistries(t *testing.T) {
	type block struct {
		prefix    netip.Prefix
		reachable bool
	}
	var blocks []block
	for _, name := range []string{"iana-ipv4-special-registry.csv", "iana-ipv6-special-registry.csv"} {
		rows, err := csv.NewReader(bytes.NewReader(testenv.Conformance(t, name))).ReadAll()
		require.NoError(t, err)
		column := slices.Index(rows[0], "Globally Reachable")
		for _, row := range rows[1:] {
			for _, prefix := range regexp.MustCompile(`[0-9a-f.:]+/\d+`).FindAllString(row[0], -1) {
				blocks = append(blocks, block{netip.MustParsePrefix(prefix), row[column] == "True"})
			}
		}
	}
	require.Greater(t, len(blocks), 45)
	slices.SortFunc(blocks, func(a, b block) int { return b.prefix.Bits() - a.prefix.Bits() })

	r := rand.New(rand.NewPCG(1, 1))
	for _, b := range blocks {
		for _, addr := range append(samples(r, b.prefix), b.prefix.Addr().Prev(), netipx.PrefixLastIP(b.prefix).Next()) {
			class := netutil.Classify(addr)
			if addr = addr.Unmap(); wellKnown.Contains(addr) {
				addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
			}
			if i := slices.IndexFunc(blocks, func(b block) bool { return b.prefix.Contains(addr) }); i >= 0 {
				require.Equal(t, blocks[i].reachable, class == netutil.Public, "%s in %s is %s", addr, blocks[i].prefix, class)
			}
		}
	}
}

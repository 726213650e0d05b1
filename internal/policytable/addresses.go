package policytable

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/netutil"
)

// A block is a prefix at whose edges the policy's answer may change.
type block struct {
	prefix  netip.Prefix
	ports   []int // the port boundaries that apply inside it
	isGrant bool  // it comes from the scope's own list
}

// addClassBlocks records where the class of an address changes.
func (b *builder) addClassBlocks() {
	prefixes := append(nat64.Prefixes(b.policy.NAT64), netip.MustParsePrefix("0.0.0.0/32"), netip.MustParsePrefix("::/128"))
	for class := netutil.Public; class <= netutil.Reserved; class <<= 1 {
		prefixes = append(prefixes, class.Prefixes()...)
		if !b.policy.Cluster.Ranges.IsZero() {
			prefixes = append(prefixes, b.policy.ClassPrefixes(class)...)
		}
	}
	for _, prefix := range prefixes {
		b.addBlock(block{prefix: prefix})
	}
}

// addBlock records bl and, for IPv4, the same block under each NAT64 prefix.
func (b *builder) addBlock(bl block) {
	b.blocks = append(b.blocks, bl)
	if bl.prefix.Addr().Is4() {
		for _, translator := range nat64.Prefixes(b.policy.NAT64) {
			b.blocks = append(b.blocks, block{nat64.EmbedPrefix(translator, bl.prefix), bl.ports, bl.isGrant})
		}
	}
}

// A treeNode is a prefix in the binary tree of addresses. The tree is reduced to
// the fewest rows as in Draves et al., "Constructing Optimal IP Routing Tables".
type treeNode struct {
	prefix   netip.Prefix
	best     []portSet // the choices for this prefix that need the fewest rows below it; sorted
	children []*treeNode
}

func (b *builder) addAddressRows() {
	for _, all := range []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")} {
		b.addTreeRows(b.buildTree(all, b.blocks, nil, b.scope == ""), noPorts)
	}
	if mayPermitMalformed(b.policy, b.scope) {
		b.addRow(malformedNAT64, allPorts)
	}
}

// buildTree returns the tree of prefix. ports are the boundaries of the blocks
// around it, and mayPermit says whether one of those can make this scope's table
// permit an address.
func (b *builder) buildTree(prefix netip.Prefix, blocks []block, ports []int, mayPermit bool) *treeNode {
	if b.isTooLarge() {
		return &treeNode{prefix: prefix, best: []portSet{noPorts}}
	}
	var inside []block
	for _, bl := range blocks {
		if bl.prefix == prefix {
			ports = slices.Concat(ports, bl.ports)
			mayPermit = mayPermit || bl.isGrant
		} else if prefix.Overlaps(bl.prefix) {
			inside = append(inside, bl)
		}
	}
	node := &treeNode{prefix: prefix}
	switch {
	case !mayPermit && !slices.ContainsFunc(inside, func(bl block) bool { return bl.isGrant }):
		node.best = []portSet{noPorts}
	case len(inside) == 0:
		// Under a NAT64 prefix, the first address of a block is well formed if any is.
		node.best = []portSet{b.permittedPorts(prefix.Addr().String(), ports)}
	default:
		for _, addr := range []netip.Addr{prefix.Addr(), netipx.PrefixLastIP(prefix)} {
			half := netip.PrefixFrom(addr, prefix.Bits()+1).Masked()
			node.children = append(node.children, b.buildTree(half, inside, ports, mayPermit))
		}
		low, high := node.children[0].best, node.children[1].best
		node.best = slices.DeleteFunc(slices.Clone(low), func(p portSet) bool { return !slices.Contains(high, p) })
		if len(node.best) == 0 {
			node.best = slices.Sorted(slices.Values(slices.Concat(low, high)))
		}
	}
	return node
}

func (b *builder) addTreeRows(node *treeNode, inherited portSet) {
	if !slices.Contains(node.best, inherited) {
		inherited = node.best[0]
		b.addRow(node.prefix.String(), inherited)
		if node.prefix.Addr().Is4() {
			b.prefixLengths4[node.prefix.Bits()] = true
		} else {
			b.prefixLengths6[node.prefix.Bits()] = true
		}
	}
	for _, child := range node.children {
		b.addTreeRows(child, inherited)
	}
}

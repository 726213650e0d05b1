// Package nat64 converts between IPv4 addresses and the IPv6 addresses that a
// NAT64 translator maps to them (RFC 6052).
//
// The IPv4 address follows the translation prefix, but skips byte 8, which is
// reserved. The bytes after it are the suffix. This is 192.0.2.33 (c0 00 02 21)
// under 2001:db8:122::/48:
//
//	20 01 0d b8 01 22 | c0 00 | 00       | 02 21 | 00 00 00 00 00
//	prefix            | IPv4  | reserved | IPv4  | suffix
//
// Under a /96 prefix the IPv4 address is the last four bytes, and there is
// neither a reserved byte nor a suffix.
package nat64

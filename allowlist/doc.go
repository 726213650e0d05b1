// Package allowlist parses and matches lists of network destinations. It does
// no I/O and never resolves a name.
//
//	gnb.ran.svc                   that name
//	*.ran.svc                     every name below it, at any depth, but not ran.svc
//	sts.*.amazonaws.com           exactly one label for the *, which two or more must follow
//	127.0.0.1  ::1  [::1]         that address
//	10.20.0.0/16  fd00::/64       those addresses
//	10.0.0.5-10.0.0.9
//	gnb.ran.svc:8001              any of the above, on these ports only
//	10.20.0.0/16:8000-8100
//	[fd00::/64]:8001
//
// Commas, semicolons, white space and line ends separate entries, and # starts
// a comment. Names compare without case and without one trailing dot, and a
// Unicode name is its xn-- form. An IPv4-mapped IPv6 address is its IPv4
// address. An entry that could never match, or has two readings, is an error.
//
// Call [Parse], or use a *[List] as a flag or a field of a JSON or YAML
// document, and put the List in a netutil.Policy to enforce it.
//
// [URLs] is a second kind of list, of URL prefixes such as
// https://github.com/my-org, for an HTTP client that may use only part of a host.
package allowlist

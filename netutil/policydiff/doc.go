// Package policydiff answers a reviewer's question about a change of policy:
// does it open anything?
//
// [Compare] reports what the new policy permits that the old one does not, and
// the reverse. It compares what netutil.Policy.Decide permits, for every name,
// address, port and scope, and not the text of the entries. So splitting a range
// in two is no difference, and removing a deny entry is one only if something
// then permits its addresses. It does no I/O.
//
// The time taken grows with the number of entries, times the number of port
// ranges and scopes that apply to a typical host.
package policydiff

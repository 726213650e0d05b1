// Package policydiff answers a reviewer's question about a change of policy:
// does it open anything?
//
// [Compare] reports what the new policy permits that the old one does not, and
// the reverse. It compares what netutil.Policy.Decide permits, for every name,
// address, port and scope, and not the text of the entries. So splitting a range
// in two is no difference, and removing a deny entry is one only if something
// then permits its addresses. It does no I/O.
//
// # Method
//
// Names and addresses are compared separately, and the results joined by port.
//
// The entries of both policies divide all names into groups that neither policy
// tells apart, and all addresses likewise. One host stands for each group. On
// each range of ports, a name has a level under each policy: blocked, unlisted,
// listed, or a listed "localhost". An address has the lowest level of name that
// reaches it. A destination is permitted if its name's level is at least its
// address's.
//
// Wherever a name or an address has become more open, Compare looks for a
// partner of the other kind, on the same port, with which it is permitted now
// and was refused before. That pair is the example.
//
// The time taken grows with the number of entries, times the number of port
// ranges and scopes that apply to a typical host.
package policydiff

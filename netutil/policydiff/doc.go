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
// The entries of both policies divide all names into equivalence classes, called groups
// here: each policy treats all names of a group alike. Addresses are divided in the same
// way. Only one host of each group is checked.
//
// On each range of ports, each policy gives a name a level. In ascending order these are
// blocked, unlisted, listed, and a listed "localhost". The level of an address is the
// lowest level that a name needs to reach it. A destination is permitted if the level of
// its name is at least the level of its address.
//
// For example, under PublicOnly, 1.1.1.1 has the level unlisted and 10.0.0.1 the level
// listed. Adding a.example.com to Allow raises that name from unlisted to listed, so it
// now reaches 10.0.0.1.
//
// For each name whose level has risen, Compare looks for an address that it now reaches on
// the same port and did not reach before. For each address whose level has fallen, it
// looks for such a name. The code calls that second host the partner, and the pair is the
// example that is reported.
//
// The time taken grows with the number of entries, times the number of port
// ranges and scopes that apply to a typical host.
package policydiff

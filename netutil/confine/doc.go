// Package confine runs a command with every connection checked against a Dialer's
// policy, whatever language the command is written in. It needs Linux 5.9 on amd64
// or arm64, and no privileges.
//
// A seccomp filter stops the command and its descendants at each system call that
// names an address, until this process has decided. DNS queries are diverted to a
// relay, which passes on only the names that the policy may permit, and remembers
// their addresses. An address is permitted by itself, or by a name that resolved to it.
//
// It is for trusted code with hostile input, and is no sandbox for hostile code:
// another thread can change an address after the check, and Unix sockets stay open.
package confine

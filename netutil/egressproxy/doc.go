// Package egressproxy is an HTTP forward proxy that connects only where a
// netutil.Dialer permits. It extends a policy to programs that cannot be given
// a Dialer, such as git, helm or someone else's operator.
//
// [Attach] gives one subprocess a proxy of its own. [New] makes a [Server] that
// many clients can share, each under its own scope.
//
// The proxy tunnels CONNECT requests and forwards plain HTTP. It does not
// intercept TLS. Its clients are treated as tenants: a response says no more
// about a failure than denycode.Describe does, and the cause goes to the log.
package egressproxy

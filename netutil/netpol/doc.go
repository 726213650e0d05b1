// Package netpol compiles the policies of a program's Dialers into the egress
// NetworkPolicy of its pods. The Dialer guards the connections that go through
// it; the NetworkPolicy also stops those that do not.
//
// [Compile] returns a policy that refuses all egress except DNS, the API server,
// and what each [Egress] permits. Addresses and ports carry over as
// netutil.Policy.Decide judges them.
//
// Two things do not carry over. A NetworkPolicy has no names, and it applies after
// a ClusterIP has been translated to a pod's address, so a rule for a ClusterIP is
// dead. A name takes the addresses of Policy.NamesWithin, if that is set. Otherwise
// it needs a [Backend], as a ClusterIP does; [ServiceBackends] makes those of a
// Service. Compile does not guess: what it cannot express is a [*BackendError].
//
// The result is a snapshot. Compile it again when a policy, a Service or the API
// server's endpoints change.
package netpol

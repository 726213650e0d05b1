// Package netpol compiles the policies of a program's Dialers into an egress
// network policy for its pods. A Dialer guards the connections that go through
// it. The network policy also stops the ones that do not.
//
// [Compile] returns a NetworkPolicy that refuses all egress except DNS, the API
// server, and what each [Egress] permits. It opens the same addresses and ports as
// netutil.Policy.Decide, and [Warnings] says where it cannot. [CompileCilium]
// returns a CiliumNetworkPolicy, which can also hold names.
//
// A NetworkPolicy has no names, and it never sees a ClusterIP, because it applies
// after the ClusterIP has been translated to a pod's address. Both need a [Backend],
// which says what is behind them. The easiest way to get Backends is to put the
// cluster's Services in [Options.Objects]. A name without one is opened as the
// addresses of Policy.NamesWithin, if that is set. Otherwise Compile does not guess,
// and returns a [*BackendError].
//
// The result is a snapshot. Compile it again when a policy, a Service or the API
// server's endpoints change.
//
// [ServiceGrants] goes the other way: it turns Services into the scopes of a policy,
// so that each tenant reaches the Services of its own namespace.
package netpol

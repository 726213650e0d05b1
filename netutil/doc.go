// Package netutil connects only to the destinations that a [Policy] permits.
//
// A [Dialer] parses the target, resolves it once, judges every answer and
// connects to permitted addresses only, by number. A name that changes its
// answer between the check and the connection therefore gains nothing.
//
// Start from a posture. [PublicOnly] suits a fetch from a URL that a tenant
// gives, and [AllowlistOnly] suits a push to known hosts inside the cluster:
//
//	d, err := netutil.NewDialer(netutil.Policy{
//		Posture: netutil.AllowlistOnly(),
//		Allow:   allowlist.MustParse("gnb.ran.svc:8001, 127.0.0.1:8001"),
//	}, nil)
//
// Then use [Dialer.DialContext] wherever a client takes a dial function,
// [Dialer.Client] for a new HTTP client, or [Dialer.Transport] for one that
// exists. [Dialer.Scope] adds what the admin granted to one tenant, and
// [Dialer.SetPolicy] changes the policy while the program runs.
//
// A refusal is [ErrDenied]. Its text is for admins; denycode.Describe gives
// the text that is safe to show to a tenant.
package netutil

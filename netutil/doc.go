// Package netutil connects only to the destinations that a [Policy] permits.
//
// A [Dialer] parses the target, resolves it once, checks every address, and
// connects only to permitted IP addresses. A name that changes its DNS answer
// between the check and the connection therefore gains nothing.
//
// Start from a posture, which says what may be reached without being listed.
// [PublicOnly] suits a fetch from a URL that a tenant gives, and
// [AllowlistOnly] suits a push to known hosts inside the cluster:
//
//	d, err := netutil.NewDialer(netutil.Policy{
//		Posture: netutil.AllowlistOnly(),
//		Allow:   allowlist.MustParse("gnb.ran.svc:8001, 127.0.0.1:8001"),
//	}, nil)
//
// Then use [Dialer.DialContext] wherever a client takes a dial function,
// [Dialer.Client] for a new HTTP client, or [Dialer.Transport] for one that
// exists. [Dialer.Scope] adds what the admin granted to one tenant,
// [Dialer.Via] goes through a proxy that a tenant names, and
// [Dialer.SetPolicy] changes the policy while the program runs.
//
// A refusal is [ErrDenied]. Its text is for admins. For a tenant, use
// denycode.Describe, or set [Options.RedactErrors].
package netutil

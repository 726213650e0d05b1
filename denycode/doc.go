// Package denycode chooses what to tell someone who was refused: an HTTP client that
// came from the wrong address, or a tenant whose destination could not be used.
//
// # Inbound: an HTTP status for a refused client
//
// A source allowlist that always responds with 403 is misleading: the client retries
// with other credentials, and nobody can tell whether the proxy or the application
// refused. [Rules] are nginx's access rules with one addition, a status:
//
//	deny  192.168.1.0/24 code=511;
//	allow 192.168.0.0/16;
//	deny  all;
//
// They come from text ([ParseRules]), from ingress-nginx's annotations
// ([FromAnnotations], [AnnotationReader]) or from lists ([Builder]). There are three
// ways to enforce them:
//
//   - as net/http middleware, with [Filter.Handler];
//   - as an authorization endpoint for Traefik, Caddy or nginx, with [Filter.ForwardAuth];
//   - as a proxy's own configuration, with [Rules.Nginx], [Rules.HAProxy] or [Rules.Traefik].
//
// A refusal says who refused, which a client reads with [RefusedBy].
//
// # Outbound: a condition for a refused tenant
//
// When an operator fails to reach what a tenant named, the error describes the
// operator's network, so it belongs in the admin's log. [Describe] turns it into
// an [Outcome]: a reason, a fixed message and a retry interval that a status
// condition can show without becoming a port scanner.
package denycode

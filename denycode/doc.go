// Package denycode decides what a refused party is told, in both directions.
//
// # Inbound: an HTTP status for a refused client
//
// A source allowlist that always answers 403 misleads: the client retries with
// other credentials, and nobody can tell whether the proxy or the application
// refused. [Rules] are nginx's access rules with one addition, a status:
//
//	deny  192.168.1.0/24 code=511;
//	allow 192.168.0.0/16;
//	deny  all;
//
// They come from text ([ParseRules]), from ingress-nginx's annotations
// ([FromAnnotations], [AnnotationReader]) or from lists ([Builder]). A [Filter]
// enforces them in front of an http.Handler, and [Rules.Nginx] renders them for
// stock nginx. Either way the refusal says who refused, which a client reads
// with [RefusedBy].
//
// # Outbound: a condition for a refused tenant
//
// When an operator fails to reach what a tenant named, the error describes the
// operator's network, so it belongs in the admin's log. [Describe] turns it into
// an [Outcome]: a reason, a fixed message and a retry interval that a status
// condition can show without becoming a port scanner.
package denycode

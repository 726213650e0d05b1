// Package ingressnginx reports on the source restrictions of Ingresses, for people who
// are moving them from ingress-nginx to another proxy. It is the logic behind
// "dialfence ingress".
//
// Package denycode reads the source-range annotations. But snippets, authentication,
// paths and the controller's ConfigMap also decide who gets in, and [denycode.Rules]
// cannot hold them. This package names each of those, so that none is lost unnoticed.
//
// Put the data of the controller's ConfigMap in a [Controller]. Then call
// [Controller.Inspect] with all Ingresses, and [Controller.Warnings] once. The package
// contacts no cluster: pass it what your client listed, or use [DecodeIngress] on a manifest.
package ingressnginx

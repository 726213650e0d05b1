// Package confine tests dialfence exec and inject with real programs, runc and a
// kube-apiserver, in network namespaces that have no route out.
package confine

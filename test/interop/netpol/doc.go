// Package netpol tests the output of netutil/netpol against a real kube-apiserver,
// with and without Cilium's CRD, and against kube-network-policies between network namespaces.
package netpol

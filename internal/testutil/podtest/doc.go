// Package podtest runs a test binary in a network like a pod's: Linux namespaces of its own
// with no route out, a resolv.conf with search domains, a name server, and servers to reach.
package podtest

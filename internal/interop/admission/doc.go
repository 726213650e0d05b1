// Package admission tests what package validate generates against Kubernetes
// itself: its CEL environment in process, and a real kube-apiserver.
package admission

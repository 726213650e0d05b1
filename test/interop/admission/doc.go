// Package admission tests what package validate and `dialfence admission` generate
// against Kubernetes itself: its CEL environment in process, and real kube-apiservers.
package admission

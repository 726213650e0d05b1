// Package proxy tests the manifests in deploy/proxy against a real API server.
package proxy

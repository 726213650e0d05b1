// Package release tests what a release ships, for this machine's platform: the archive, the image
// under runc, the chart on a real kube-apiserver, and go install. The tests run in a network
// namespace that has no route out.
package release

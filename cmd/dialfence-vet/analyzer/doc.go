// Package analyzer provides the analysis that reports connections which no dialfence Dialer guards.
// The dialfence-vet command and the golangci-lint plugin run it; import it for a driver of your own.
//
// It asks where each client came from, and reports the place that makes it. This client is guarded
// only when it has a TLS configuration:
//
//	client := &http.Client{} // reported
//	if config != nil {
//		client.Transport = dialer.Transport(&http.Transport{TLSClientConfig: config})
//	}
//
// This one always is:
//
//	client := &http.Client{Transport: dialer.Transport(&http.Transport{TLSClientConfig: config})}
//
// A comment on the line of a finding, or on the line above, silences it:
//
//	//dialfence:allow the address is a flag that the admin sets
//	conn, err := net.Dial("tcp", collector)
//
// docs/vet.md in the dialfence repository lists what is reported, and what cannot be seen.
package analyzer

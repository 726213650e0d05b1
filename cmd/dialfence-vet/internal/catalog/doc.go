// Package catalog holds what the analyzer knows in advance: which functions, types and variables
// open connections, how each is guarded, and which types can carry a guard.
//
// A hook is a value that a client connects through: a dial function, a dialer, an
// http.RoundTripper or an HTTP client. A guard is a hook that comes from dialfence.
package catalog

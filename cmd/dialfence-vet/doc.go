// Dialfence-vet reports the connections of a Go program that no dialfence Dialer guards. On a
// project that does not use dialfence yet, its output is the list of things to port.
//
// Usage:
//
//	dialfence-vet [flags] [packages]
//	go vet -vettool="$(which dialfence-vet)" [packages]
//
// The exit status is 0 without findings, 1 with findings, and 2 if the packages could not be checked.
// docs/vet.md in the dialfence repository is the manual.
package main

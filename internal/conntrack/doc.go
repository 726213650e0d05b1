// Package conntrack keeps track of a Dialer's connections, so that a change of
// policy can close the ones that it refuses.
//
// An [Entry] stands for one connection from before it is attempted until it is
// closed. A [Tracker] holds the entries by scope, and a [Limiter] counts them.
// The caller gets each connection in a wrapper whose reads and writes report
// why it was revoked.
package conntrack

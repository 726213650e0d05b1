// Package netutiltest lets a program's tests prove that its connections go
// through a netutil.Dialer, without using the network.
//
// Give the program's Dialer a [Resolver] and the Connect method of a [Network].
// Set the DNS answers, point the program at a target, and check
// [Network.Attempts]. No packet is sent, so a test can use real addresses, such
// as a ClusterIP or a cloud's metadata address.
//
// [ForbidDefaultTransport] catches the HTTP requests that bypass the Dialer.
package netutiltest

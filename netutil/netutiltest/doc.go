// Package netutiltest lets a program's own tests prove that it is guarded,
// without a network.
//
// Give the program's Dialer a [Resolver] and the Connect method of a [Network].
// Script the answers, aim the program at a target, and assert on
// [Network.Attempts]. Since no packet is sent, the targets can be the real
// ones: a ClusterIP, or a cloud's metadata address.
package netutiltest

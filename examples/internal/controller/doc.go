// Package controller reconciles NTNCellConfig: it pushes each resource's
// ephemeris to the gNB that the resource names, if the admin's policy permits it.
//
// Start with [Reconciler.Reconcile], which reads as the order of its checks.
// Three rules shape the rest:
//
//   - A tenant learns nothing about the network. Whatever depends on a remote
//     party reaches status, events and the retry interval only as a fixed verdict.
//   - A push is not idempotent. Each one takes a place in the cell's queue, which
//     package cellqueue accounts for, and is noted in status before it is sent.
//   - Status is not trusted. It is read once, at start, and can only delay a push.
package controller

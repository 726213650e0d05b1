// Package controller reconciles NTNCellConfig: it pushes each resource's
// ephemeris to the gNB that the resource names, if the admin's policy permits it.
// For a resource with an ephemerisSource it first fetches the satellite's elements,
// under a second policy; see source.go.
//
// Start with reconciler.go, which shows the steps in order: validate, policy,
// credentials, resolve, push, status. Three rules shape the rest:
//
//   - A tenant learns nothing about the network. Whatever depends on a remote party
//     reaches status, Events and the retry interval only as one of a few fixed results.
//   - A push is not idempotent. Each one takes a slot in the cell's queue, which
//     package cellqueue counts, and is recorded in status before it is sent.
//   - Status is not trusted. It is read once, at start, and can only delay a push.
package controller

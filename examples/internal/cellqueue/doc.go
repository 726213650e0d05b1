// Package cellqueue keeps the controller from overflowing the update queue of a gNB's cell.
//
// A cell holds up to seven updates, in arrival order, until their epochs pass.
// The queue cannot be read back, an entry cannot be cancelled, and sending the same
// update again takes another slot. So the sender has to count the slots itself.
//
// A [Ledger] does the counting. It identifies a cell by its ID and by the IP
// addresses of its gNB, so all resources and host names that lead to one cell share
// one count, and deleting a resource frees nothing.
//
// A [Sender] is one resource's access to the Ledger. It adapts to a gNB whose clock
// is wrong, and keeps a [Journal], which the controller saves in status so that the
// count survives a restart. One push goes like this:
//
//	attempt, wait := sender.Begin(update)     // wait > 0: try again later
//	attempt.Record()                          // then save sender.Journal()
//	epoch, err := attempt.Reserve(ctx, addrs) // after the DNS lookup
//	defer attempt.Close()
//	attempt.Accepted(gnbClock)                // or Rejected, or NotSent
//
// An update either has an epoch of its own, or is "periodic": it has none, is
// repeated at intervals, and gets an epoch a few seconds ahead each time.
package cellqueue

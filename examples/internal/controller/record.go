package controller

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

// A record is what this process knows of one resource. The work queue gives a
// resource to one worker at a time, so a record needs no lock.
type record struct {
	uid       types.UID
	status    v1alpha1.Status // what status should say
	written   v1alpha1.Status // what it was last made to say
	announced string          // the reason of the last Event

	// The last attempt, and what it was based on.
	generation    int64
	policyVersion uint64
	route         string    // see destination.route
	last          verdict   // its reason is "" if an attempt is due
	next          time.Time // zero if none is planned
	judged        bool      // the addresses passed under policyVersion

	ahead  time.Duration // how far the gNB's clock is ahead, once it has refused a stamp
	behind time.Duration // how far it was behind at the last delivery, if by more than cellqueue.Linger

	// What an earlier process may have left in the cell's queue.
	inherited []time.Time // see Status.QueuedUntil
	restored  bool        // inherited is in the ledger
	settled   time.Time   // when its stamped updates are gone
}

type records struct {
	mu     sync.Mutex
	byName map[types.NamespacedName]*record
}

// of returns cfg's record, which is a new one if the resource was recreated.
func (rs *records) of(cfg *v1alpha1.NTNCellConfig) *record {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	name := client.ObjectKeyFromObject(cfg)
	if rec := rs.byName[name]; rec == nil || rec.uid != cfg.UID {
		rs.byName[name] = &record{uid: cfg.UID}
	}
	return rs.byName[name]
}

func (rs *records) forget(name types.NamespacedName) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.byName, name)
}

// track makes an attempt due if something that the last one depended on has changed.
// A new policy is a reason to try a failed push again, but not to repeat a good one.
func (rec *record) track(generation int64, policyVersion uint64, route string) {
	moved := rec.route != "" && rec.route != route
	newPolicy := rec.policyVersion != policyVersion
	if rec.generation != generation || moved || newPolicy && !rec.standing() {
		rec.last = verdict{}
	}
	if moved {
		rec.status.LastPush = nil // it may have gone to another gNB
	}
	if rec.generation != generation {
		rec.ahead = 0
	}
	rec.judged = rec.judged && !newPolicy
	rec.generation, rec.policyVersion, rec.route = generation, policyVersion, route
}

// refused makes a failed push due again as soon as the destination is permitted again.
func (rec *record) refused() {
	if !rec.standing() {
		rec.last = verdict{}
	}
}

// delivered reports whether a gNB accepted the current spec.
func (rec *record) delivered() bool {
	return rec.status.LastPush != nil && rec.status.LastPush.Generation == rec.generation
}

// standing reports whether it was delivered, and no later attempt has failed.
func (rec *record) standing() bool { return rec.last.reason == v1alpha1.ReasonPushed }

// due reports whether an attempt is due, or else how long it is until then; 0 is never.
func (rec *record) due(now time.Time) (wait time.Duration, due bool) {
	switch {
	case rec.last.reason != "" && rec.next.IsZero():
		return 0, false
	case rec.last.reason != "" && now.Before(rec.next):
		return rec.next.Sub(now), false
	}
	return 0, true
}

func (rec *record) remember(v verdict, now time.Time) {
	rec.last, rec.next = v.in(0), time.Time{}
	if v.after > 0 {
		rec.next = now.Add(v.after)
	}
}

// noteAttempt makes status an upper bound on this resource's places in the queue,
// the coming attempt included. The ledger never grants more places than its limit,
// so beyond that the newest note replaces the oldest: attempts that never arrived
// cannot use up the spare places. A stamped update needs a note only while it
// could be waiting behind a noted one, or for a clock that is behind;
// record.settled covers it otherwise.
func (rec *record) noteAttempt(epoch time.Time, limit int, now time.Time) {
	rec.status.AttemptedGeneration = rec.generation
	rec.expireNotes(now)
	notes := rec.status.QueuedUntil
	if rec.behind > 0 {
		if epoch.IsZero() {
			epoch = now.Add(stampLead)
		}
		// A later process would take a note beyond MaxLead for a forgery.
		epoch = now.Add(min(epoch.Sub(now)+rec.behind, cellqueue.MaxLead))
	}
	if epoch.IsZero() && len(notes) == 0 {
		return
	}
	until := metav1.NewTime(epoch.Add(time.Second - 1).Truncate(time.Second)) // status holds whole seconds
	if len(notes) > 0 && until.Before(&notes[len(notes)-1]) {
		until = notes[len(notes)-1]
	}
	if len(notes) >= limit {
		notes = notes[1:]
	}
	rec.status.QueuedUntil = append(notes, until)
}

func (rec *record) expireNotes(now time.Time) {
	rec.status.QueuedUntil = slices.DeleteFunc(rec.status.QueuedUntil, func(t metav1.Time) bool { return freed(t.Time, now) })
}

func freed(until, now time.Time) bool { return !now.Before(until.Add(cellqueue.Linger)) }

func (rec *record) noteDelivery(gnbClock, now time.Time) {
	rec.status.LastPush = &v1alpha1.Push{Generation: rec.generation, Time: metav1.NewTime(now.Truncate(time.Second)), Route: rec.route}
	if rec.ahead > 0 && !gnbClock.IsZero() { // follow a clock that is being set right
		rec.ahead = max(0, min(rec.ahead, gnbClock.Sub(now)))
	}
}

// noteLag takes from a delivery how far the gNB's clock is behind, and reports
// whether the note of that attempt was made for less.
func (rec *record) noteLag(gnbClock, now time.Time) (grew bool) {
	lag := now.Sub(gnbClock)
	if lag <= cellqueue.Linger || lag > cellqueue.MaxOffset { // also if the reply had no time
		lag = 0
	}
	grew, rec.behind = lag > rec.behind, lag
	return grew
}

// adjustToClock makes later stamps lead a gNB's clock that is ahead of ours, as far
// as cellqueue.MaxLead permits. It reports whether that could make a difference.
func (rec *record) adjustToClock(gnbClock, now time.Time) bool {
	ahead := gnbClock.Sub(now)
	if gnbClock.IsZero() || ahead < rec.ahead+stampLead/2 || ahead > cellqueue.MaxLead-stampLead {
		return false
	}
	rec.ahead = ahead
	return true
}

// inheritedWait returns how long the resource's own notes from before the start
// keep it from pushing. The ledger would say the same, but only after a lookup,
// and a tenant who forged the notes could then tell whether a name resolves.
func (rec *record) inheritedWait(limit int, repeat bool, now time.Time) time.Duration {
	rec.inherited = slices.DeleteFunc(rec.inherited, func(t time.Time) bool { return freed(t, now) })
	if len(rec.inherited) >= limit || repeat && len(rec.inherited) > 0 {
		return rec.inherited[0].Add(cellqueue.Linger).Sub(now)
	}
	return 0
}

// restore books the inherited places, once it is known where they are.
func (rec *record) restore(ledger *cellqueue.Ledger, addrs []netip.AddrPort, cell ocudu.Cell) {
	if !rec.restored && len(rec.inherited) > 0 {
		ledger.Restore(addrs, cell, rec.inherited)
	}
	rec.restored = true
}

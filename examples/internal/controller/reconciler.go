package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/wsdial"
)

const (
	// stampLead is how far ahead a stationary satellite's epoch is set.
	stampLead = 5 * time.Second
	// minLead is the least time before its epoch in which an update can still arrive.
	minLead = 100 * time.Millisecond
	// apiTimeout bounds one request to the API server.
	apiTimeout = 15 * time.Second
)

// Reconcile brings one resource's gNB and status up to date.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if err := r.recoverOnce(ctx); err != nil {
		return reconcile.Result{}, err
	}
	cfg := &v1alpha1.NTNCellConfig{}
	switch err := r.client.Get(ctx, req.NamespacedName, cfg); {
	case apierrors.IsNotFound(err) || err == nil && cfg.DeletionTimestamp != nil:
		r.records.forget(req.NamespacedName)
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	}

	ctx = withService(ctx, cfg)
	rec := r.records.of(cfg)
	v, err := r.decide(ctx, cfg, rec)
	if err == nil && ctx.Err() == nil {
		err = r.report(ctx, cfg, rec, v)
	}
	if err != nil && v.reason == v1alpha1.ReasonCredentialUnavailable {
		rec.last = verdict{} // what failed the write may have failed the read, so the retry reads again
	}
	switch {
	case ctx.Err() != nil:
		return reconcile.Result{}, nil //nolint:nilerr // Shutting down is no fault, and says nothing about the gNB.
	case errors.Is(err, errSuperseded):
		log.FromContext(ctx).V(1).Info("Status was not written", "cause", err.Error())
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case err != nil:
		return reconcile.Result{}, err // rec has the verdict, so the retry does not push again
	}
	// Timers do not follow a clock that is set, so a long wait is taken in steps.
	return reconcile.Result{RequeueAfter: min(v.after, time.Hour)}, nil
}

// decide runs the checks that need no network, and pushes if one is due. An
// error is the API server's; everything else is a verdict.
func (r *Reconciler) decide(ctx context.Context, cfg *v1alpha1.NTNCellConfig, rec *record) (verdict, error) {
	// 1. The spec.
	w, err := readSpec(cfg)
	if err != nil {
		return invalid(err), nil
	}

	// 2. The policy, as far as it can tell without a lookup.
	policyVersion := r.policyVersion.Load()
	dest, err := r.locate(ctx, cfg)
	if err != nil {
		rec.refused()
		return failed(cfg, err), nil
	}
	rec.track(cfg.Generation, policyVersion, dest.route)

	// 3. The time.
	now := time.Now()
	past := !w.stamped() && w.epoch.Sub(now) < minLead
	wait, due := rec.due(now)
	switch {
	case rec.delivered() && past:
		return r.stillPermitted(ctx, cfg, rec, dest, 0), nil
	case rec.standing() && !due:
		return r.stillPermitted(ctx, cfg, rec, dest, wait), nil
	case past:
		return stale(), nil
	case !w.stamped() && w.epoch.Sub(now) > cellqueue.MaxLead:
		r.previewCandidate(ctx, cfg.Namespace, dest)
		return tooEarly(w.epoch.Add(-cellqueue.MaxLead).Sub(now)), nil
	case !due:
		return rec.last.in(wait), nil
	case now.Before(rec.settled) && (w.stamped() || w.epoch.Sub(rec.settled) > time.Second):
		return verdict{after: rec.settled.Sub(now)}, nil
	}

	v, err := r.push(ctx, cfg, rec, w, dest)
	if err != nil {
		return verdict{}, err
	}
	now = time.Now()
	v.after = w.inTime(v.after, now)
	rec.remember(v, now)
	return v, nil
}

// push makes one attempt.
func (r *Reconciler) push(ctx context.Context, cfg *v1alpha1.NTNCellConfig, rec *record, w work, dest destination) (verdict, error) {
	repeat := w.stamped() && rec.status.AttemptedGeneration == cfg.Generation
	limit := cellqueue.Limit(w.epoch, time.Now())
	if wait := rec.inheritedWait(limit, repeat, time.Now()); wait > 0 {
		return queueBusy(rec, wait), nil
	}

	// 4. The credentials. They come before the lookup, so that their failure says nothing about the network.
	creds, err := r.credentials(ctx, cfg, dest)
	if errors.Is(err, wsdial.ErrCredentials) {
		return r.counted(failed(cfg, err)), nil
	} else if err != nil {
		return verdict{}, err
	}

	// 5. The note that lets a later process count this push. It too comes before
	// the lookup, so it is the same whatever is or is not at the endpoint.
	notesBefore := slices.Clone(rec.status.QueuedUntil)
	rec.noteAttempt(w.epoch, limit, time.Now())
	if err := r.writeStatus(ctx, cfg, rec); err != nil {
		return verdict{}, err
	}

	// 6. The one lookup, with every address judged.
	addrs, err := r.resolve(ctx, dest)
	if err != nil {
		return r.counted(failed(cfg, err)), nil
	}
	rec.judged = true

	// 7. A place in the cell's queue.
	rec.restore(&r.ledger, addrs, w.Cell)
	waitCtx, cancel := context.WithTimeout(ctx, r.timeout)
	place, full := r.ledger.Take(waitCtx, cellqueue.Request{Addrs: addrs, Cell: w.Cell, Epoch: w.epoch, Lead: stampLead + rec.ahead, Limit: limit, Repeat: repeat})
	cancel()
	switch {
	case place == nil && full.Confirmed:
		rec.status.QueuedUntil = notesBefore // the verdict shows anyway that nothing was sent
		return queueBusy(rec, time.Until(full.Until)), nil
	case place == nil:
		return r.counted(failed(cfg, errors.New("earlier pushes to this cell may have arrived and hold its places"))), nil
	}
	defer place.Settle(cellqueue.Unknown, time.Time{})

	// 8. The connection, to those addresses only, and the push.
	frame, err := w.Frame(place.Epoch)
	if err != nil {
		place.Settle(cellqueue.NotQueued, time.Time{})
		return invalid(err), nil
	}
	left := time.Until(place.Epoch)
	if left < minLead {
		// Not yet stale(), which would show that the name resolves.
		place.Settle(cellqueue.NotQueued, time.Time{})
		return r.counted(failed(cfg, errors.New("the epoch passed while the push was prepared"))), nil
	}
	data, err := wsdial.Exchange(ctx, dest.dialer, dest.url(), frame, &wsdial.Options{
		Addrs:       addrs,
		Credentials: func(context.Context) (wsdial.Credentials, error) { return creds, nil },
		Timeout:     min(r.timeout, left),
	})
	if err != nil {
		if neverSent(err) {
			place.Settle(cellqueue.NotQueued, time.Time{})
		}
		return r.counted(failed(cfg, err)), nil
	}

	// 9. The reply.
	reply := ocudu.ReadReply(data)
	switch reply.Verdict {
	case ocudu.Foreign:
		return r.counted(failed(cfg, fmt.Errorf("the reply is not a gNB's: %s", netutil.SafeText(string(data), maxRemoteText)))), nil
	case ocudu.Accepted:
		place.Settle(cellqueue.Queued, reply.Clock)
		rec.noteDelivery(reply.Clock, time.Now())
		if rec.noteLag(reply.Clock, time.Now()) {
			rec.status.QueuedUntil = notesBefore
			rec.noteAttempt(w.epoch, limit, time.Now())
		}
		log.FromContext(ctx).V(1).Info("Pushed", "plmn", w.PLMN, "nci", w.NCI, "epoch", place.Epoch)
		if w.stamped() {
			return r.counted(pushed(r.refresh)), nil
		}
		return r.counted(pushed(0)), nil
	default:
		place.Settle(cellqueue.NotQueued, reply.Clock)
		v := rejected(reply)
		if reply.Verdict == ocudu.EpochInPast && w.stamped() && rec.adjustToClock(reply.Clock, time.Now()) {
			v.after = time.Second
		}
		return r.counted(v), nil
	}
}

// stillPermitted is the verdict on a delivered spec. After a restart or a policy
// change it judges the endpoint's addresses again, without connecting.
func (r *Reconciler) stillPermitted(ctx context.Context, cfg *v1alpha1.NTNCellConfig, rec *record, dest destination, next time.Duration) verdict {
	if !rec.judged {
		if _, err := r.resolve(ctx, dest); err != nil {
			if v := failed(cfg, err); v.reason == v1alpha1.ReasonEndpointNotAllowed {
				return v
			}
		}
		rec.judged = true
	}
	return pushed(next)
}

// neverSent reports whether err shows that the request did not leave. In doubt, it did.
func neverSent(err error) bool {
	_, rejected := errors.AsType[*wsdial.HandshakeError](err)
	return !errors.Is(err, wsdial.ErrUnanswered) && (rejected || errors.Is(err, netutil.ErrDenied) || errors.Is(err, wsdial.ErrUnreachable))
}

package controller

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/wsdial"
)

// Reconcile brings one resource's gNB and status up to date.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if err := r.recoverOnce(ctx); err != nil {
		return reconcile.Result{}, err
	}
	if wait := r.states.delayOf(req.NamespacedName); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	cfg := &v1alpha1.NTNCellConfig{}
	switch err := r.client.Get(ctx, req.NamespacedName, cfg); {
	case apierrors.IsNotFound(err) || err == nil && cfg.DeletionTimestamp != nil:
		r.states.forget(req.NamespacedName)
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	}

	ctx = withService(ctx, cfg)
	state := r.states.of(cfg)
	res, err := r.sync(ctx, cfg, state)
	if err == nil && ctx.Err() == nil && !res.notBefore.IsZero() {
		state.publishAges(cfg)
		return reconcile.Result{RequeueAfter: r.delayReport(ctx, state, res)}, nil
	}
	if err == nil && ctx.Err() == nil {
		// 6. Status.
		err = r.report(ctx, cfg, state, res)
		state.publishAges(cfg)
	}
	if err != nil && res.reason == v1alpha1.ReasonCredentialUnavailable {
		state.retryNow() // the API server's trouble may be why the Secret could not be read
	}
	switch {
	case ctx.Err() != nil:
		return reconcile.Result{}, nil //nolint:nilerr // Shutting down is not an error, and says nothing about the gNB.
	case errors.Is(err, errSuperseded):
		log.FromContext(ctx).V(1).Info("Status was not written", "cause", err.Error())
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case err != nil:
		return reconcile.Result{}, err // state remembers the push, so the retry only writes status
	}
	// Timers do not notice when the system clock is set, so wake up at least hourly.
	return reconcile.Result{RequeueAfter: min(res.requeueAfter, time.Hour)}, nil
}

// sync validates the spec, fetches what it names, and pushes. It returns an error
// only if the API server fails; all else is a result.
func (r *Reconciler) sync(ctx context.Context, cfg *v1alpha1.NTNCellConfig, state *resourceState) (result, error) {
	if res, ok := state.takeDelayed(cfg.Generation); ok {
		return res, nil
	}

	// 1. Validate the spec.
	u, err := readSpec(cfg)
	if err != nil {
		state.status.clearSource()
		return invalidSpec(err), nil
	}
	if u.source == nil {
		state.status.clearSource()
		return r.pushIfDue(ctx, cfg, state, u, fetchResult{})
	}

	fetched := r.fetch(ctx, cfg, &state.status, u)
	u.elements = fetched.elements
	res, err := r.pushIfDue(ctx, cfg, state, u, fetched)
	return res.noLaterThan(fetched.recheckAt), err
}

// pushIfDue runs the checks that need no network, and then pushes if a push is due.
func (r *Reconciler) pushIfDue(ctx context.Context, cfg *v1alpha1.NTNCellConfig, state *resourceState, u update, fetched fetchResult) (result, error) {
	// 2. Ask the policy, as far as it can answer without a DNS lookup.
	policyVersion := r.policyVersion.Load()
	dest, err := r.checkDestination(ctx, cfg)
	if err != nil {
		state.retryIfFailed() // so that it is tried as soon as it is permitted again
		return failed(cfg, err), nil
	}
	state.observe(inputsOf(cfg, policyVersion, dest.route))

	if u.source != nil && u.elements == nil {
		state.retryNow() // so that it is pushed as soon as there are elements
		return fetched.noElements(r.refresh), nil
	}
	if res, due := r.whenDue(ctx, cfg, state, u, dest); !due {
		return res, nil
	}
	res, err := r.push(ctx, cfg, state, u, dest)
	if err != nil {
		return result{}, err
	}
	return state.scheduleNext(res, u, r.refresh), nil
}

// push makes one attempt. The steps whose failure a tenant can recognize come
// before the DNS lookup, so that they reveal nothing about the network.
func (r *Reconciler) push(ctx context.Context, cfg *v1alpha1.NTNCellConfig, state *resourceState, u update, dest destination) (result, error) {
	attempt, wait := state.sender.Begin(cellqueue.Update{Cell: u.Cell, Generation: cfg.Generation, Epoch: u.epoch})
	if attempt == nil {
		return queueFull(state, wait), nil
	}

	// 3. Read the credentials.
	creds, err := r.credentials(ctx, cfg, dest)
	if errors.Is(err, wsdial.ErrCredentials) {
		return failed(cfg, err), nil
	} else if err != nil {
		return result{}, err
	}

	// Record the attempt in status, so that a restarted controller can count it.
	attempt.Record()
	if err := r.writeStatus(ctx, cfg, state); err != nil {
		return result{}, err
	}

	// 4. Resolve the name once, and keep the addresses that the policy permits.
	start := time.Now()
	deadline := start.Add(2 * r.timeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	failedLate := func(err error) result {
		res := failed(cfg, err)
		if !dest.listed && !mayTellApart(err) {
			res.started, res.notBefore = start, deadline
		}
		return res
	}
	addrs, err := r.resolve(ctx, dest)
	if err != nil {
		return failedLate(err), nil
	}
	state.addressesChecked = true

	// 5. Push, to those addresses only.
	reply, err := r.send(ctx, attempt, u, dest, addrs, creds)
	if full, ok := errors.AsType[*cellqueue.FullError](err); ok {
		return queueFull(state, time.Until(full.Until)), nil
	} else if err != nil {
		return failedLate(err), nil
	}
	if reply.accepted() {
		state.recordPush()
		r.warn(cfg, state, u)
		return accepted(u.repeatAfter(r.refresh)), nil
	}
	return rejected(reply), nil
}

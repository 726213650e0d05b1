// Package controller reconciles NTNCellConfig: it pushes each resource's
// ephemeris to the gNB that the resource names, if the admin's policy permits it.
// For a resource with an ephemerisSource it first fetches the satellite's elements,
// under a second policy; see source.go.
//
// Start with Reconcile, which shows the steps in order: validate, policy,
// credentials, resolve, push, status. Three rules shape the rest:
//
//   - A tenant learns nothing about the network. Whatever depends on a remote party
//     reaches status, Events and the retry interval only as one of a few fixed results,
//     and after a fixed delay.
//   - A push is not idempotent. Each one takes a slot in the cell's queue, which
//     package cellqueue counts, and is recorded in status before it is sent.
//   - Status is not trusted. It is read once, at start, and can only delay a push.
package controller

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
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
	if err == nil && ctx.Err() == nil {
		state.publishAges(cfg)
		if !res.notBefore.IsZero() {
			return reconcile.Result{RequeueAfter: r.delayReport(ctx, state, res)}, nil
		}
		// 6. Status.
		if err = r.report(ctx, cfg, state, res); err != nil && res.reason == v1alpha1.ReasonCredentialUnavailable {
			state.retryNow() // the API server's trouble may be why the Secret could not be read
		}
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

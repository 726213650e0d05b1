package controller

import (
	"context"
	"errors"
	"log/slog"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
)

// The controller connects along two paths, each with a policy and a Dialer of its own.
const (
	pushPath  = "push"
	fetchPath = "fetch"
)

// AllButMetadata is the posture of a blank allowlist.
func AllButMetadata() netutil.Posture {
	classes := netutil.Unrestricted().Unlisted &^ netutil.Metadata
	return netutil.Posture{Unlisted: classes, Named: classes}
}

// UnrestrictedWarnings returns a warning for each of the two policies that confines next to nothing.
func UnrestrictedWarnings(push, fetch *netutil.Policy) (warnings []string) {
	const danger = " is permitted: whoever can write an NTNCellConfig can make the controller connect to any address, cloud metadata included. "
	switch push.Posture {
	case netutil.Unrestricted():
		warnings = append(warnings, "Every destination"+danger+"Use the posture AllowlistOnly.")
	case AllButMetadata():
		warnings = append(warnings, "Every destination is permitted, except cloud metadata. List the gNBs in --remote-control-allowed-endpoint-hosts.")
	}
	if fetch.Posture == netutil.Unrestricted() {
		warnings = append(warnings, "Every source"+danger+"Use the fetch posture PublicOnly or AllowlistOnly.")
	}
	return warnings
}

func (r *Reconciler) egressOptions(opts Options, path string, observe func(context.Context, netutil.Decision)) *egressconfig.Options {
	return &egressconfig.Options{
		Dialer: netutil.Options{Resolver: opts.Resolver, Connect: opts.Connect, Observe: observe},
		Logger: slog.New(logr.ToSlogHandler(log.Log.WithName(path))),
		OnLoad: func(load egressconfig.LoadResult) { r.metrics.setFileLoaded(path, load) },
		// Errors go only to the admin's log. A tenant gets the fixed texts of denycode.Describe.
		ShowErrors: true,
	}
}

func (r *Reconciler) pushPolicyChanged() {
	r.policyVersion.Add(1)
	r.policyChanged()
}

func (r *Reconciler) fetchPolicyChanged() {
	r.sources.PolicyChanged()
	r.policyChanged()
}

// policyChanged enqueues every resource that has been reconciled before.
func (r *Reconciler) policyChanged() {
	r.warnIfUnrestricted()
	for _, name := range r.states.names() {
		r.queue.add(name)
	}
}

func (r *Reconciler) warnIfUnrestricted() {
	for _, warning := range UnrestrictedWarnings(r.pushEgress.Policy(), r.fetchEgress.Policy()) {
		log.Log.Info("WARNING: " + warning)
	}
}

// observePush receives each decision of the push policy.
func (r *Reconciler) observePush(ctx context.Context, d netutil.Decision) {
	d.Candidate = r.candidateOf(ctx, &d)
	r.metrics.pushPolicy.observe(ctx, d)
}

// previewCandidate reports it if the candidate policy refuses a destination whose
// push is not due yet. Otherwise the admin would find out only after enforcing it.
func (r *Reconciler) previewCandidate(ctx context.Context, namespace string, dest destination) {
	candidate := r.pushEgress.Candidate()
	if candidate == nil {
		return
	}
	for _, d := range dest.clusterIPs {
		if c := r.candidateOf(ctx, &d); c != nil && !c.Allowed {
			r.metrics.pushPolicy.reportDisagreement(ctx, d.String(), c)
		}
	}
	if dest.clusterIPs == nil {
		if denied, ok := errors.AsType[*netutil.DeniedError](candidate.Scope(namespace).Check(dest.target.String())); ok {
			r.metrics.pushPolicy.reportDisagreement(ctx, dest.target.String()+" is not ruled out", &denied.Decision)
		}
	}
}

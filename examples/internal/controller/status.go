package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/netutil"
)

const (
	// rejectedRetry is slow because an unknown cell, which is permanent, gives the same error as a full queue.
	rejectedRetry = 2 * time.Minute
	// maxMessage is below the size limit of an Event's note.
	maxMessage = 1000
	// maxRemoteText limits what a remote party can put in the admin's log.
	maxRemoteText = 300
)

// A result is how a reconcile ended. A tenant can observe all of it except the cause.
type result struct {
	reason       string        // "" leaves the condition as it is
	message      string        // fixed text, or about the tenant's own spec
	requeueAfter time.Duration // 0 if only a change can make a difference
	cause        error         // for the admin's log
	logged       bool          // the cause has been logged and counted

	// For a failure that must look like others: when the attempt began, and when the tenant may be told.
	started, notBefore time.Time
}

// repeated returns the same result without its cause, which has been logged already.
func (res result) repeated(requeueAfter time.Duration) result {
	return result{reason: res.reason, message: res.message, requeueAfter: requeueAfter}
}

// noLaterThan brings the next reconcile forward to t, unless t is zero.
func (res result) noLaterThan(t time.Time) result {
	if wait := max(time.Until(t), time.Millisecond); !t.IsZero() && (res.requeueAfter == 0 || wait < res.requeueAfter) {
		res.requeueAfter = wait
	}
	return res
}

// pushed is the result for a spec that the gNB has.
func pushed(next time.Duration) result {
	return result{reason: v1alpha1.ReasonPushed, message: "The gNB accepted the ephemeris, which takes effect at its epoch, or after the updates queued before it.", requeueAfter: next}
}

func invalidSpec(err error) result {
	return result{reason: v1alpha1.ReasonInvalidSpec, message: netutil.SafeText(err.Error(), maxMessage)}
}

func stale() result {
	return result{reason: v1alpha1.ReasonStale, message: "The epoch passed before the gNB accepted the ephemeris. Propagate the state to a future epoch."}
}

func tooEarly(wait time.Duration) result {
	return result{reason: v1alpha1.ReasonPending, message: "The ephemeris will be pushed 5 minutes before its epoch.", requeueAfter: wait}
}

// queueFull postpones a push. If the push was only a refresh, the condition stays Pushed.
func queueFull(state *resourceState, wait time.Duration) result {
	wait = max(wait, time.Millisecond)
	if state.lastSucceeded() {
		return pushed(wait)
	}
	return result{reason: v1alpha1.ReasonPending, message: "The ephemeris will be pushed when earlier updates have left the cell's queue.", requeueAfter: wait}
}

// failed is the result of every failure except an error reply from a gNB.
// denycode.Describe decides which failures a tenant may tell apart.
func failed(cfg *v1alpha1.NTNCellConfig, err error) result {
	outcome := denycode.Describe(err)
	res := result{reason: v1alpha1.ReasonPushFailed, message: outcome.Message, requeueAfter: outcome.RetryAfter, cause: err}
	switch outcome.Reason {
	case denycode.ReasonInvalidDestination:
		res.reason = v1alpha1.ReasonInvalidSpec
	case denycode.ReasonCredentialUnavailable:
		res.reason = v1alpha1.ReasonCredentialUnavailable
	case denycode.ReasonHandshakeRejected:
		res.reason = v1alpha1.ReasonEndpointRejected
	case denycode.ReasonDestinationNotAllowed:
		res.reason = v1alpha1.ReasonEndpointNotAllowed
		if cfg.Spec.Provider.RemoteControl.ServiceRef != nil {
			res.message += " A serviceRef must also name a Service with a selector, a cluster IP and that TCP port."
		}
	}
	return res
}

// mayTellApart reports whether err is about a listed or public server, whose behaviour is no secret.
func mayTellApart(err error) bool {
	reason := denycode.Describe(err).Reason
	return reason == denycode.ReasonUnreachable || reason == denycode.ReasonHandshakeRejected
}

// rejected is the result of a gNB's error reply, whose own text goes to the log only.
func rejected(reply ocudu.Reply) result {
	res := result{
		reason:       v1alpha1.ReasonPushRejected,
		message:      "The gNB refused the update.",
		requeueAfter: rejectedRetry,
		cause:        fmt.Errorf("the gNB replied: %s", netutil.SafeText(reply.Error, maxRemoteText)),
	}
	switch reply.Kind {
	case ocudu.UnknownCommand:
		res.message = "The gNB does not know ntn_config_update. It is too old, or was booted without an NTN cell."
	case ocudu.EpochInPast:
		res.message = "The epoch has passed by the gNB's clock."
	case ocudu.CellRefused:
		res.message = "The gNB has no cell with this cellID, or the cell's queue is full."
	}
	return res
}

// The actions of Events.
const (
	actionPush  = "Push"
	actionFetch = "Fetch"
)

// errSuperseded means that the resource was edited or deleted during a reconcile.
var errSuperseded = errors.New("the resource has changed")

// A statusState is what the tenant of one resource has been told, and is to be told.
type statusState struct {
	desired, written v1alpha1.Status
	eventReasons     map[string]string // for each condition type, the reason of its last Event
	warnedGeneration int64             // see Reconciler.warn
}

// report logs the cause of a result for the admin, and gives the rest to the
// tenant as a condition and an Event.
func (r *Reconciler) report(ctx context.Context, cfg *v1alpha1.NTNCellConfig, state *resourceState, res result) error {
	changed := res.reason != "" && state.status.setCondition(v1alpha1.ConditionPushed, cfg.Generation, res)
	// Count what has just happened, and not a reconcile that finds everything as it was.
	// An accepted push has been counted where it was made.
	if !res.logged && (res.cause != nil || changed && res.reason != v1alpha1.ReasonPushed) {
		r.tellAdmin(ctx, res)
	}
	if err := r.writeStatus(ctx, cfg, state); err != nil {
		return err
	}
	r.recordEvents(ctx, cfg, &state.status)
	return nil
}

func (r *Reconciler) tellAdmin(ctx context.Context, res result) {
	r.metrics.pushes.WithLabelValues(res.reason).Inc()
	if res.cause != nil {
		log.FromContext(ctx).Info("Not pushed", "reason", res.reason, "cause", res.cause.Error(), "retryAfter", res.requeueAfter.String())
	}
}

// delayReport tells the admin of a failure at once, and returns how long the tenant has to wait
// for it. Otherwise the time of the condition would tell a silent port from a closed one.
func (r *Reconciler) delayReport(ctx context.Context, state *resourceState, res result) time.Duration {
	r.tellAdmin(ctx, res)
	state.delayed = res
	return max(time.Until(res.notBefore), time.Nanosecond)
}

// takeDelayed returns the failure that delayReport kept, unless the spec has changed since.
// Another reconcile follows at once, for whatever else has changed.
func (s *resourceState) takeDelayed(generation int64) (_ result, ok bool) {
	res := s.delayed.repeated(time.Nanosecond)
	res.logged = true
	s.delayed = result{}
	return res, res.reason != "" && generation == s.inputs.generation
}

func ownCondition(conditionType string) bool {
	return conditionType == v1alpha1.ConditionPushed || conditionType == v1alpha1.ConditionFetched
}

// setCondition reports whether the condition has changed.
func (s *statusState) setCondition(conditionType string, generation int64, res result) bool {
	condition := metav1.Condition{
		Type: conditionType, Status: metav1.ConditionFalse, Reason: res.reason, Message: res.message,
		ObservedGeneration: generation, LastTransitionTime: statusTime(time.Now()),
	}
	if res.reason == v1alpha1.ReasonPushed || res.reason == v1alpha1.ReasonFetched {
		condition.Status = metav1.ConditionTrue
	}
	return meta.SetStatusCondition(&s.desired.Conditions, condition)
}

// recordEvents records an Event for each condition whose reason has changed.
func (r *Reconciler) recordEvents(ctx context.Context, cfg *v1alpha1.NTNCellConfig, s *statusState) {
	for _, c := range s.desired.Conditions {
		if s.eventReasons[c.Type] == c.Reason {
			continue
		}
		s.eventReasons[c.Type] = c.Reason
		log.FromContext(ctx).Info("Condition changed", "type", c.Type, "reason", c.Reason)
		eventType := corev1.EventTypeWarning
		if c.Status == metav1.ConditionTrue || c.Reason == v1alpha1.ReasonPending {
			eventType = corev1.EventTypeNormal
		}
		action := actionPush
		if c.Type == v1alpha1.ConditionFetched {
			action = actionFetch
		}
		r.event(cfg, eventType, c.Reason, action, c.Message)
	}
}

func (r *Reconciler) event(cfg *v1alpha1.NTNCellConfig, eventType, reason, action, message string) {
	if r.events != nil {
		r.events.Eventf(cfg, nil, eventType, reason, action, "%s", message)
	}
}

// writeStatus replaces the whole status with the desired one, if the spec is still
// the one in cfg. The patch tests the UID and the generation, not the
// resourceVersion, so neither a lagging cache nor a change of labels makes it fail.
func (r *Reconciler) writeStatus(ctx context.Context, cfg *v1alpha1.NTNCellConfig, state *resourceState) error {
	s := &state.status
	setJournal(&s.desired, state.sender.Journal())
	if equality.Semantic.DeepEqual(s.desired, s.written) && equality.Semantic.DeepEqual(s.desired, cfg.Status) {
		return nil
	}
	status, err := json.Marshal(s.desired)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},`+
		`{"op":"test","path":"/metadata/generation","value":%d},`+
		`{"op":"add","path":"/status","value":%s}]`, cfg.UID, cfg.Generation, status)

	target := &v1alpha1.NTNCellConfig{ObjectMeta: metav1.ObjectMeta{Namespace: cfg.Namespace, Name: cfg.Name}}
	err = r.apiCalls.do(ctx, func(ctx context.Context) error {
		return r.client.Status().Patch(ctx, target, client.RawPatch(types.JSONPatchType, patch))
	})
	// A failed test operation is reported as Invalid, without naming a field.
	testFailed := apierrors.IsInvalid(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldValueInvalid)
	switch {
	case testFailed || apierrors.IsNotFound(err):
		return fmt.Errorf("%w: %w", errSuperseded, err)
	case err != nil:
		return fmt.Errorf("writing status: %w", err)
	}
	s.written = *s.desired.DeepCopy()
	cfg.Status = *s.desired.DeepCopy()
	return nil
}

func setJournal(status *v1alpha1.Status, journal cellqueue.Journal) {
	status.AttemptedGeneration, status.QueuedUntil = journal.AttemptedGeneration, nil
	for _, t := range journal.QueuedUntil {
		status.QueuedUntil = append(status.QueuedUntil, metav1.NewTime(t))
	}
}

func journalOf(status *v1alpha1.Status) cellqueue.Journal {
	journal := cellqueue.Journal{AttemptedGeneration: status.AttemptedGeneration}
	for _, t := range status.QueuedUntil {
		journal.QueuedUntil = append(journal.QueuedUntil, t.Time)
	}
	return journal
}

package controller

import (
	"fmt"
	"time"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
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
	accepted     bool          // a gNB accepted a push in this reconcile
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

// accepted is the result of a successful push.
func accepted(next time.Duration) result {
	res := pushed(next)
	res.accepted = true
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
func rejected(reply gnbReply) result {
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
	if reply.retrySoon {
		res.requeueAfter = time.Second
	}
	return res
}

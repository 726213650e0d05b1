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
	// rejectedRetry is slow because an unknown cell and a full queue read the same.
	rejectedRetry = 2 * time.Minute
	// maxMessage is below the limit of an Event's note.
	maxMessage = 1000
	// maxRemoteText bounds what a remote party can put in the admin's log.
	maxRemoteText = 300
)

// A verdict is the result of one reconcile. A tenant can observe all of it but the cause.
type verdict struct {
	reason  string        // "" leaves the condition as it is
	message string        // fixed text, or about the tenant's own spec
	after   time.Duration // until the next reconcile; 0 if only a change can matter
	cause   error         // for the admin's log
}

// in returns v as a repeat of itself, which is not logged again.
func (v verdict) in(after time.Duration) verdict {
	return verdict{reason: v.reason, message: v.message, after: after}
}

func pushed(next time.Duration) verdict {
	return verdict{reason: v1alpha1.ReasonPushed, message: "The gNB accepted the ephemeris, which takes effect at its epoch, or after the updates queued before it.", after: next}
}

func invalid(err error) verdict {
	return verdict{reason: v1alpha1.ReasonInvalidSpec, message: netutil.SafeText(err.Error(), maxMessage)}
}

func stale() verdict {
	return verdict{reason: v1alpha1.ReasonStale, message: "The epoch passed before the gNB accepted the ephemeris. Propagate the state to a future epoch."}
}

func tooEarly(wait time.Duration) verdict {
	return verdict{reason: v1alpha1.ReasonPending, message: "The ephemeris will be pushed 5 minutes before its epoch.", after: wait}
}

// queueBusy postpones a push. If it was only a refresh, the spec is still pushed.
func queueBusy(rec *record, wait time.Duration) verdict {
	wait = max(wait, time.Millisecond)
	if rec.standing() {
		return pushed(wait)
	}
	return verdict{reason: v1alpha1.ReasonPending, message: "The ephemeris will be pushed when earlier updates have left the cell's queue.", after: wait}
}

// failed is the verdict on every failure short of a gNB's own refusal.
// denycode.Describe decides which of them a tenant may tell apart.
func failed(cfg *v1alpha1.NTNCellConfig, err error) verdict {
	outcome := denycode.Describe(err)
	v := verdict{reason: v1alpha1.ReasonPushFailed, message: outcome.Message, after: outcome.RetryAfter, cause: err}
	switch outcome.Reason {
	case denycode.ReasonInvalidDestination:
		v.reason = v1alpha1.ReasonInvalidSpec
	case denycode.ReasonCredentialUnavailable:
		v.reason = v1alpha1.ReasonCredentialUnavailable
	case denycode.ReasonHandshakeRejected:
		v.reason = v1alpha1.ReasonEndpointRejected
	case denycode.ReasonDestinationNotAllowed:
		v.reason = v1alpha1.ReasonEndpointNotAllowed
		if cfg.Spec.Provider.RemoteControl.ServiceRef != nil {
			v.message += " A serviceRef must also name a Service with a selector, a cluster IP and that TCP port."
		}
	}
	return v
}

// rejected is the verdict on a gNB's error reply, whose own text goes to the log only.
func rejected(reply ocudu.Reply) verdict {
	message := "The gNB refused the update."
	switch reply.Verdict {
	case ocudu.UnknownCommand:
		message = "The gNB does not know ntn_config_update. It is too old, or was booted without an NTN cell."
	case ocudu.EpochInPast:
		message = "The epoch has passed by the gNB's clock."
	case ocudu.CellRefused:
		message = "The gNB has no cell with this cellID, or the cell's queue is full."
	}
	return verdict{
		reason: v1alpha1.ReasonPushRejected, message: message, after: rejectedRetry,
		cause: fmt.Errorf("the gNB replied: %s", netutil.SafeText(reply.Error, maxRemoteText)),
	}
}

package controller

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/wsdial"
)

// A gnbReply is a gNB's answer to an update.
type gnbReply struct {
	ocudu.Reply
	retrySoon bool // see cellqueue.Attempt.Rejected
}

func (r gnbReply) accepted() bool { return r.Kind == ocudu.Accepted }

// send takes a slot in the cell's queue, sends the update over a guarded
// WebSocket and reads the reply. An answer that is not a gNB's is an error.
func (r *Reconciler) send(ctx context.Context, attempt *cellqueue.Attempt, u update, dest destination, addrs []netip.AddrPort, creds wsdial.Credentials) (gnbReply, error) {
	reserveCtx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	epoch, err := attempt.Reserve(reserveCtx, addrs)
	if err != nil {
		return gnbReply{}, err
	}
	defer attempt.Close()

	frame, err := u.frame(epoch)
	if err != nil {
		attempt.NotSent()
		return gnbReply{}, err
	}
	data, err := wsdial.Exchange(ctx, dest.dialer, dest.url(), frame, &wsdial.Options{
		Addrs:       addrs,
		Credentials: func(context.Context) (wsdial.Credentials, error) { return creds, nil },
		Timeout:     min(r.timeout, max(time.Until(epoch), minLead)),
	})
	if err != nil {
		if neverSent(err) {
			attempt.NotSent()
		}
		return gnbReply{}, err
	}

	reply := gnbReply{Reply: ocudu.ReadReply(data)}
	switch reply.Kind {
	case ocudu.NotGNB:
		return gnbReply{}, fmt.Errorf("the reply is not a gNB's: %s", netutil.SafeText(string(data), maxRemoteText))
	case ocudu.Accepted:
		attempt.Accepted(reply.Clock)
		log.FromContext(ctx).V(1).Info("Pushed", "plmn", u.PLMN, "nci", u.NCI, "epoch", epoch)
	default:
		reply.retrySoon = attempt.Rejected(reply.Reply)
	}
	return reply, nil
}

// neverSent reports whether err proves that the update was not sent.
func neverSent(err error) bool {
	_, rejected := errors.AsType[*wsdial.HandshakeError](err)
	return !errors.Is(err, wsdial.ErrUnanswered) && (rejected || errors.Is(err, netutil.ErrDenied) || errors.Is(err, wsdial.ErrUnreachable))
}

package controller

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/examples/internal/credential"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/wsdial"
)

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
	res, err := r.send(ctx, attempt, u, dest, addrs, creds)
	if full, ok := errors.AsType[*cellqueue.FullError](err); ok {
		return queueFull(state, time.Until(full.Until)), nil
	} else if err != nil {
		return failedLate(err), nil
	}
	if res.reason == v1alpha1.ReasonPushed {
		state.recordPush()
		r.tellAdmin(ctx, res)
		r.warn(cfg, state, u)
	}
	return res, nil
}

// credentials reads the resource's Secret, if it names one. Every problem with the
// Secret is wsdial.ErrCredentials, so that a tenant cannot tell which Secrets exist.
// Any other error means that the API server is down or busy.
func (r *Reconciler) credentials(ctx context.Context, cfg *v1alpha1.NTNCellConfig, dest destination) (wsdial.Credentials, error) {
	spec := cfg.Spec.Provider.RemoteControl.TLS
	switch {
	case spec == nil:
		return wsdial.Credentials{}, nil
	case spec.SecretName == "":
		return wsdial.Credentials{TLS: &tls.Config{ServerName: dest.serverName, MinVersion: tls.VersionTLS12}}, nil
	}
	use := credential.Use{Hosts: []string{dest.name.String()}, Port: dest.target.Port, ServerName: dest.serverName, Mutual: spec.Mode == v1alpha1.ModeMTLS}
	use.Unlisted = !dest.listed && r.pushEgress.Policy().Posture.Unlisted != 0
	for _, d := range dest.clusterIPs {
		use.Hosts = append(use.Hosts, d.Addr.Addr().String())
	}

	key := client.ObjectKey{Namespace: cfg.Namespace, Name: spec.SecretName}
	var secret corev1.Secret
	var creds wsdial.Credentials
	err := r.apiCalls.do(ctx, func(ctx context.Context) error { return r.secrets.Get(ctx, key, &secret) })
	if err != nil && !aboutTheObject(err) {
		return creds, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	if err == nil {
		creds, err = credential.FromSecret(&secret, use)
	}
	if err != nil {
		return creds, fmt.Errorf("%w: Secret %s: %w", wsdial.ErrCredentials, key, err)
	}
	return creds, nil
}

// aboutTheObject reports whether the error of a read may depend on the object that
// was asked for. The status 500 may: it is how the API server reports a Secret
// that it cannot decrypt, so a faster retry would reveal that the Secret exists.
func aboutTheObject(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || apierrors.IsServerTimeout(err) {
		return false
	}
	code := status.Status().Code
	return code == http.StatusNotFound || code == http.StatusForbidden || code == http.StatusInternalServerError
}

// send takes a slot in the cell's queue, sends the update over a guarded
// WebSocket and reads the reply. An answer that is not a gNB's is an error.
func (r *Reconciler) send(ctx context.Context, attempt *cellqueue.Attempt, u update, dest destination, addrs []netip.AddrPort, creds wsdial.Credentials) (result, error) {
	reserveCtx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	epoch, err := attempt.Reserve(reserveCtx, addrs)
	if err != nil {
		return result{}, err
	}
	defer attempt.Close()

	frame, err := u.frame(epoch)
	if err != nil {
		attempt.NotSent()
		return result{}, err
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
		return result{}, err
	}

	switch reply := ocudu.ReadReply(data); reply.Kind {
	case ocudu.NotGNB:
		return result{}, fmt.Errorf("the reply is not a gNB's: %s", netutil.SafeText(string(data), maxRemoteText))
	case ocudu.Accepted:
		attempt.Accepted(reply.Clock)
		log.FromContext(ctx).V(1).Info("Pushed", "plmn", u.PLMN, "nci", u.NCI, "epoch", epoch)
		return pushed(u.repeatAfter(r.refresh)), nil
	default:
		res := rejected(reply)
		if retryNow := attempt.Rejected(reply); retryNow {
			res.requeueAfter = time.Second
		}
		return res, nil
	}
}

// neverSent reports whether err proves that the update was not sent.
func neverSent(err error) bool {
	_, rejected := errors.AsType[*wsdial.HandshakeError](err)
	return !errors.Is(err, wsdial.ErrUnanswered) && (rejected || errors.Is(err, netutil.ErrDenied) || errors.Is(err, wsdial.ErrUnreachable))
}

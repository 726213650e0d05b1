package denycode_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
	"github.com/dialfence/dialfence/wsdial"
)

// outboundLab returns a Dialer on a network in memory. At each address port 1
// is closed, port 2 silent, port 80 a web server, and port 443 one with an
// unknown certificate.
func outboundLab(t *testing.T, posture netutil.Posture) *netutil.Dialer {
	return outboundLabWith(t, posture, netutil.Options{})
}

func outboundLabWith(t *testing.T, posture netutil.Posture, opts netutil.Options) *netutil.Dialer {
	var dns netutiltest.Resolver
	dns.Set("listed.svc", "10.0.0.1")
	dns.Set("private.svc", "10.0.0.1")
	dns.Set("public.example", "8.8.8.8")
	dns.Set("private-first.example", "10.0.0.2", "8.8.8.8")
	dns.Set("public-first.example", "8.8.8.8", "10.0.0.2")

	var network netutiltest.Network
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/503":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/ftp":
			http.Redirect(w, r, "ftp://public.example/", http.StatusFound)
		case "/mute":
			if ws, err := websocket.Accept(w, r, nil); err == nil {
				ws.CloseNow()
			}
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})}
	t.Cleanup(func() { server.Close() })
	untrusted := testcert.NewCA(t).ServerConfig(t, "other.example")
	server.ErrorLog = log.New(io.Discard, "", 0)
	for _, ip := range []string{"10.0.0.1", "8.8.8.8"} {
		silent, web := network.Listen(ip+":2"), network.Listen(ip+":80")
		t.Cleanup(func() { silent.Close() })
		secure := tls.NewListener(network.Listen(ip+":443"), untrusted)
		go func() { _ = server.Serve(web) }()
		go func() { _ = server.Serve(secure) }()
	}

	opts.Resolver, opts.Connect = &dns, network.Connect
	d, err := netutil.NewDialer(
		netutil.Policy{Posture: posture, Allow: allowlist.MustParse("listed.svc gone.svc"), Deny: allowlist.MustParse("denied.svc")},
		&opts)
	require.NoError(t, err)
	return d
}

func TestDescribe(t *testing.T) {
	const (
		invalid  = denycode.ReasonInvalidDestination
		refused  = denycode.ReasonDestinationNotAllowed
		down     = denycode.ReasonUnreachable
		rejected = denycode.ReasonHandshakeRejected
		failed   = denycode.ReasonConnectionFailed
	)
	postures := []netutil.Posture{netutil.AllowlistOnly(), netutil.PublicOnly(), {Unlisted: netutil.Private, Named: netutil.Private}, netutil.Unrestricted()}
	retries := map[string]time.Duration{invalid: 0, refused: 5 * time.Minute, down: time.Minute, rejected: 5 * time.Minute, failed: time.Minute}
	outcomes := map[string]denycode.Outcome{}

	for url, reasons := range map[string][4]string{ // one for each posture
		"ws://127.1":      {invalid, invalid, invalid, invalid},
		"ws://denied.svc": {refused, refused, refused, refused},

		"ws://gone.svc":        {down, down, down, down},
		"ws://listed.svc:1":    {down, down, down, down},
		"ws://listed.svc:2":    {down, down, down, down},
		"wss://listed.svc:80":  {down, down, down, down},
		"ws://listed.svc/503":  {down, down, down, down},
		"ws://listed.svc":      {rejected, rejected, rejected, rejected},
		"ws://listed.svc/mute": {failed, failed, failed, failed},

		"ws://unknown.svc":      {refused, refused, failed, failed},
		"ws://private.svc:1":    {refused, refused, failed, failed},
		"ws://private.svc:2":    {refused, refused, failed, failed},
		"wss://private.svc:80":  {refused, refused, failed, failed},
		"ws://private.svc/503":  {refused, refused, failed, failed},
		"ws://private.svc":      {refused, refused, failed, failed},
		"ws://10.0.0.1/mute":    {refused, refused, failed, failed},
		"ws://public.example:1": {refused, down, refused, down},
		"ws://public.example":   {refused, rejected, refused, rejected},

		"ws://private-first.example":  {refused, rejected, failed, failed},
		"ws://public-first.example":   {refused, rejected, failed, rejected},
		"ws://public-first.example:1": {refused, down, failed, failed},
	} {
		for i, posture := range postures {
			synctest.Test(t, func(t *testing.T) {
				_, err := wsdial.Exchange(t.Context(), outboundLab(t, posture), url, nil, nil)
				got := denycode.Describe(fmt.Errorf("pushing: %w", err))
				require.Equal(t, reasons[i], got.Reason, "%s under %s: %v", url, posture, err)
				require.Equal(t, retries[got.Reason], got.RetryAfter)
				if first, ok := outcomes[got.Reason]; ok {
					require.Equal(t, first, got, "one reason has one Outcome")
				}
				outcomes[got.Reason] = got

				_, err = wsdial.Exchange(t.Context(), outboundLabWith(t, posture, netutil.Options{RedactErrors: true}), url, nil, nil)
				require.Equal(t, got, denycode.Describe(err))
				require.EqualError(t, err, got.Message)
			})
		}
	}
	require.Zero(t, denycode.Describe(nil))
	require.Equal(t, outcomes[failed], denycode.Describe(errors.New("anything else")))
}

func TestDescribeThroughHTTP(t *testing.T) {
	client := outboundLab(t, netutil.PublicOnly()).Client(nil)
	defer client.CloseIdleConnections()
	for url, want := range map[string]string{
		"http://127.1":          denycode.ReasonInvalidDestination,
		"http://private.svc":    denycode.ReasonDestinationNotAllowed,
		"http://unknown.svc":    denycode.ReasonDestinationNotAllowed,
		"http://listed.svc/ftp": denycode.ReasonConnectionFailed,
		"http://listed.svc:1":   denycode.ReasonUnreachable,
	} {
		_, err := client.Get(url) //nolint:bodyclose // there is no response
		require.Equal(t, want, denycode.Describe(err).Reason, url)
	}
}

func TestEveryCredentialFailureLooksTheSame(t *testing.T) {
	d := outboundLab(t, netutil.Unrestricted())
	describe := func(url string, c wsdial.Credentials, cause error) denycode.Outcome {
		_, err := wsdial.Dial(t.Context(), d, url, &wsdial.Options{Credentials: func(context.Context) (wsdial.Credentials, error) { return c, cause }})
		return denycode.Describe(err)
	}
	want := describe("ws://listed.svc", wsdial.Credentials{Token: "plaintext"}, nil)
	require.Equal(t, denycode.ReasonCredentialUnavailable, want.Reason)
	require.Equal(t, 5*time.Minute, want.RetryAfter)
	for _, cause := range []error{errors.New(`secret "a" not found`), context.DeadlineExceeded, netutil.ErrDenied, netutil.ErrInvalidTarget} {
		require.Equal(t, want, describe("wss://private.svc", wsdial.Credentials{}, cause))
		require.Equal(t, want, describe("wss://unknown.svc", wsdial.Credentials{}, cause))
	}
}

func TestARestrictHooksErrorIsARefusal(t *testing.T) {
	d, err := netutil.NewDialer(netutil.Policy{Posture: netutil.PublicOnly()}, &netutil.Options{
		Restrict: func(netutil.Decision) error { return netutil.ErrInvalidTarget },
	})
	require.NoError(t, err)
	require.Equal(t, denycode.ReasonDestinationNotAllowed, denycode.Describe(d.Check(t.Context(), "8.8.8.8:443")).Reason)
}

func TestAWrongCertificateReadsTheSameEverywhere(t *testing.T) {
	d := outboundLab(t, netutil.Unrestricted())
	for host, want := range map[string]string{"listed.svc": denycode.ReasonUnreachable, "private.svc": denycode.ReasonConnectionFailed} {
		_, httpErr := d.Client(nil).Get("https://" + host) //nolint:bodyclose // there is no response
		_, wsErr := wsdial.Dial(t.Context(), d, "wss://"+host, nil)
		_, tlsErr := d.TLSDialFunc(nil)(t.Context(), "tcp", host+":443")
		for _, err := range []error{httpErr, wsErr, tlsErr} {
			require.ErrorAs(t, err, new(*tls.CertificateVerificationError))
			require.Equal(t, want, denycode.Describe(err).Reason, host)
		}
	}
}

func TestAnErrorThatAUserBuildsDescribesAsTheRealOne(t *testing.T) {
	for err, want := range map[error]string{
		&wsdial.HandshakeError{StatusCode: 403}: denycode.ReasonHandshakeRejected,
		&wsdial.StatusError{StatusCode: 503}:    denycode.ReasonUnreachable,
		wsdial.ErrUnreachable:                   denycode.ReasonUnreachable,
		wsdial.ErrCredentials:                   denycode.ReasonCredentialUnavailable,
		wsdial.ErrUnanswered:                    denycode.ReasonConnectionFailed,
		netutil.ErrTooManyConns:                 denycode.ReasonConnectionFailed,
	} {
		require.Equal(t, want, denycode.Describe(fmt.Errorf("pushing: %w", err)).Reason, err)
	}
}

func TestPartOfARealErrorRevealsNoMoreThanTheWhole(t *testing.T) {
	d := outboundLab(t, netutil.Unrestricted())
	var rejected *wsdial.HandshakeError
	_, err := wsdial.Dial(t.Context(), d, "ws://private.svc", nil)
	require.ErrorAs(t, err, &rejected)
	var busy *wsdial.StatusError
	_, err = wsdial.Dial(t.Context(), d, "ws://private.svc/503", nil)
	require.ErrorAs(t, err, &busy)
	for _, part := range []error{rejected, busy, fmt.Errorf("%w: %w", wsdial.ErrUnreachable, err)} {
		require.Equal(t, denycode.ReasonConnectionFailed, denycode.Describe(part).Reason, part)
	}
}

func ExampleDescribe() {
	policy := netutil.Policy{Posture: netutil.PublicOnly()}
	err := policy.Check("10.96.0.1:443")
	fmt.Println("log:   ", err)
	outcome := denycode.Describe(err)
	fmt.Println("status:", outcome.Reason, outcome.RetryAfter)
	// Output:
	// log:    destination not allowed: 10.96.0.1:443: the address is Private and not listed on this port; to permit it, allow "10.96.0.1:443"
	// status: DestinationNotAllowed 5m0s
}

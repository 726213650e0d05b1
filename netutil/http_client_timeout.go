package netutil

import (
	"context"
	"io"
	"net/http"
	"time"
)

// hideTimeout keeps the errors of a client that has timed out redacted.
//
// When http.Client.Timeout passes, net/http adds words of its own to the error
// and drops its cause. A tenant could then tell a silent address from a closed
// port. So the transport ends the request, and Timeout is moved to a later time.
// It stays set because libraries, and wantsConnection, look at it.
func hideTimeout(client *http.Client) {
	if client.Timeout > 0 {
		client.Transport = &timeoutTransport{client.Transport.(*clientTransport), client.Timeout}
		client.Timeout = max(client.Timeout, client.Timeout+time.Minute) // the sum may overflow
	}
}

// A timeoutTransport limits a request, its redirects and the reading of its body.
type timeoutTransport struct {
	*clientTransport
	timeout time.Duration
}

func (t *timeoutTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithDeadline(req.Context(), t.deadline(req))
	resp, err := t.clientTransport.RoundTrip(req.WithContext(ctx))
	if err != nil || resp.StatusCode == http.StatusSwitchingProtocols && wantsConnection(resp.Request) {
		cancel()
		return resp, err
	}
	resp.Body = &cancelingBody{resp.Body, cancel}
	return resp, nil
}

// deadline returns when req must end. A redirect keeps the deadline of the request before it.
func (t *timeoutTransport) deadline(req *http.Request) time.Time {
	if req.Response != nil && req.Response.Request != nil {
		if deadline, ok := req.Response.Request.Context().Deadline(); ok {
			return deadline
		}
	}
	return time.Now().Add(t.timeout)
}

// A cancelingBody releases its request's context when it is closed.
type cancelingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b *cancelingBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

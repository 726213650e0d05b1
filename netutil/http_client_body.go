package netutil

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// ErrResponseTooLarge is the error of reading a body past [ClientOptions.MaxResponseBytes].
var ErrResponseTooLarge = errors.New("response body too large")

// wrapBody applies the client's limits to the body of resp, which arrived on conn.
func (c *clientTransport) wrapBody(resp *http.Response, conn net.Conn) {
	if resp.StatusCode == http.StatusSwitchingProtocols {
		if wantsConnection(resp.Request) {
			return
		}
		resp.Body = closeWithContext(resp.Request.Context(), resp.Body)
	}
	if c.maxBody > 0 {
		resp.Body = &limitedBody{ReadCloser: resp.Body, limit: c.maxBody, left: c.maxBody}
	}
	resp.Body = &explainedBody{resp.Body, c.dialer, conn}
}

// wantsConnection reports whether the caller of req takes over the connection
// after a 101 response, whose body must then stay writable and outlive the request.
// That cannot work under http.Client.Timeout, which shows as a Cancel channel.
func wantsConnection(req *http.Request) bool {
	return req.Header.Get("Upgrade") != "" && req.Cancel == nil //nolint:staticcheck // deprecated, but net/http still sets it
}

// A contextBody is closed when its request's context ends. net/http does that
// for every body but that of a 101 response.
type contextBody struct {
	body io.ReadCloser
	ctx  context.Context
	stop func() bool
}

func closeWithContext(ctx context.Context, body io.ReadCloser) *contextBody {
	return &contextBody{body, ctx, context.AfterFunc(ctx, func() { body.Close() })}
}

func (b *contextBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err != nil && b.ctx.Err() != nil {
		err = b.ctx.Err()
	}
	return n, err
}

func (b *contextBody) Close() error {
	b.stop()
	return b.body.Close()
}

// A limitedBody fails, instead of ending, when more than limit bytes arrive.
type limitedBody struct {
	io.ReadCloser
	limit, left int64 // left is negative once the limit is passed
}

func (b *limitedBody) Read(p []byte) (n int, err error) {
	if b.left >= 0 {
		if int64(len(p)) > b.left {
			p = p[:b.left+1] // one byte more tells a body of exactly the limit from a longer one
		}
		n, err = b.ReadCloser.Read(p)
		b.left -= int64(n)
		if b.left >= 0 {
			return n, err
		}
		n--
	}
	return n, fmt.Errorf("%w: it is over the limit of %d bytes", ErrResponseTooLarge, b.limit)
}

// An explainedBody adds to its errors that a change of policy closed the
// connection, if one did, and applies Options.RedactErrors.
type explainedBody struct {
	body   io.ReadCloser
	dialer *Dialer
	conn   net.Conn
}

func (b *explainedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err == nil || err == io.EOF { // callers compare io.EOF with ==
		return n, err
	}
	return n, b.dialer.Redact(withRevocation(b.conn, err))
}

func (b *explainedBody) Close() error { return b.dialer.Redact(b.body.Close()) }

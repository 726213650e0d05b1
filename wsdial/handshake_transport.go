package wsdial

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// maxHeader limits the header of the server's response.
const maxHeader = 64 << 10

// handshakeTransport sends one request over conn. Any response but an upgrade is an error,
// so no redirect is followed and no body is waited for.
type handshakeTransport struct {
	conn   *watchedConn
	stream upgradedStream
	err    error
}

// An upgradedStream is empty until the upgrade is accepted. After a faulty one,
// websocket.Dial would otherwise spend seconds waiting for a body to quote.
type upgradedStream struct {
	io.ReadWriteCloser
	accepted bool
}

func (s *upgradedStream) Read(p []byte) (int, error) {
	if !s.accepted {
		return 0, io.EOF
	}
	return s.ReadWriteCloser.Read(p)
}

func (t *handshakeTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return t.conn, nil },
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeader,
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		t.err = err
		if req.Context().Err() == nil && t.conn.answered.Load() && (t.conn.notHTTP.Load() || !t.conn.failed.Load()) {
			t.err = &HandshakeError{cause: remoteError{err}}
		}
		return nil, t.err
	}

	stream, writable := resp.Body.(io.ReadWriteCloser)
	switch code := resp.StatusCode; {
	case code == http.StatusSwitchingProtocols && writable:
		t.stream.ReadWriteCloser, resp.Body = stream, &t.stream
		return resp, nil
	case code/100 == 5 || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests:
		t.err = &StatusError{StatusCode: code, RetryAfter: parseRetryAfter(resp.Header.Get("Retry-After"))}
	default:
		t.err = &HandshakeError{StatusCode: code}
	}
	resp.Body.Close()
	return nil, t.err
}

// parseRetryAfter reads a number of seconds or a date. It returns 0 for anything else.
func parseRetryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

// A watchedConn tells a response that cannot be read as HTTP from a connection
// that broke, which the errors of net/http do not.
type watchedConn struct {
	net.Conn
	answered atomic.Bool // the server sent something
	notHTTP  atomic.Bool // and it does not begin as HTTP does
	failed   atomic.Bool // a read failed
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.answered.Load() {
		const start = "HTTP/"
		c.notHTTP.Store(!strings.HasPrefix(start, string(p[:min(n, len(start))])))
		c.answered.Store(true)
	}
	if err != nil {
		c.failed.Store(true)
	}
	return n, err
}

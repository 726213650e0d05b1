package wsdial

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
)

// maxHeader bounds the header of the server's answer.
const maxHeader = 64 << 10

// oneTrip sends one request over conn. Any answer but an upgrade is an error,
// so no redirect is followed and no body is waited for.
type oneTrip struct {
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

func (o *oneTrip) RoundTrip(req *http.Request) (*http.Response, error) {
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return o.conn, nil },
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeader,
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		o.err = err
		if req.Context().Err() == nil && o.conn.answered.Load() && (o.conn.foreign.Load() || !o.conn.failed.Load()) {
			o.err = &HandshakeError{cause: remoteError{err}}
		}
		return nil, o.err
	}

	stream, writable := resp.Body.(io.ReadWriteCloser)
	switch code := resp.StatusCode; {
	case code == http.StatusSwitchingProtocols && writable:
		o.stream.ReadWriteCloser, resp.Body = stream, &o.stream
		return resp, nil
	case code/100 == 5 || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests:
		o.err = errors.New(statusText(code))
	default:
		o.err = &HandshakeError{StatusCode: code}
	}
	resp.Body.Close()
	return nil, o.err
}

// A watchedConn tells an answer that cannot be read as HTTP from a connection
// that broke, which the errors of net/http do not.
type watchedConn struct {
	net.Conn
	answered atomic.Bool // the server sent something
	foreign  atomic.Bool // and it does not begin as HTTP does
	failed   atomic.Bool // a read failed
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.answered.Load() {
		const start = "HTTP/"
		c.foreign.Store(!strings.HasPrefix(start, string(p[:min(n, len(start))])))
		c.answered.Store(true)
	}
	if err != nil {
		c.failed.Store(true)
	}
	return n, err
}

package egressproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/httpserver"
	"github.com/dialfence/dialfence/netutil"
)

// An exchange is a forwarded request and its response. httputil.ReverseProxy is
// not used because it rewrites paths and forwarding headers, and passes any Upgrade on.
type exchange struct {
	*request
	webSocket bool // the request is a WebSocket handshake
	target    *pooledConn
	raw       *rawHeader  // of the response
	uploaded  atomic.Bool // the request's body has been read to its end
}

type requestKey struct{}

// forward serves a request for an http URL.
func (s *Server) forward(r *request) (keepAlive bool) {
	if r.URL.Scheme != "http" || r.URL.User != nil {
		cause := errors.New("the request is neither CONNECT nor for an http URL without user info")
		return r.refuse(ResultInvalid, cause, "This is a proxy. Ask it for an http:// URL without user info, or use CONNECT.").sendTo(r)
	}
	if _, err := host.URLTarget(r.URL); err != nil {
		return r.fail(fmt.Errorf("%w: %w", netutil.ErrInvalidTarget, err)).sendTo(r)
	}
	x := &exchange{request: r, webSocket: r.Body == http.NoBody && strings.EqualFold(r.Header.Get("Upgrade"), "websocket")}
	resp, err := s.transport(r.event.Scope).RoundTrip(x.outgoing())
	r.Close = r.Close || !x.uploaded.Load() // the rest of the upload must not be read as a request
	if err != nil {
		return r.fail(err).sendTo(r)
	}
	defer resp.Body.Close()
	if target, switched := resp.Body.(io.ReadWriteCloser); switched && x.webSocket {
		r.report(ResultAllowed, resp.StatusCode, nil)
		x.relayWebSocket(resp.Header, target)
		return false
	}
	if resp.StatusCode < http.StatusOK {
		return r.fail(fmt.Errorf("the target ended with status %d, which was not asked for", resp.StatusCode)).sendTo(r)
	}
	r.report(ResultAllowed, resp.StatusCode, nil)
	return x.copyResponse(resp)
}

// outgoing returns the request to send to the target.
func (x *exchange) outgoing() *http.Request {
	ctx := context.WithValue(x.conn.Context(), requestKey{}, x.request)
	out := x.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: x.gotConn, Got1xxResponse: x.gotInterim}))
	keepRawPath(out)
	out.RequestURI, out.Close = "", false
	removeHopByHop(out.Header)
	switch {
	case x.webSocket: // the relay reads the client, so nothing else may watch it
		setUpgrade(out.Header)
		x.uploaded.Store(true)
	case x.Body == http.NoBody:
		x.finishUpload()
	default:
		out.Body = upload{x}
	}
	if _, ok := out.Header["User-Agent"]; !ok {
		out.Header["User-Agent"] = nil // or net/http adds its own
	}
	return out
}

// keepRawPath makes net/http send the path as the client wrote it. Given a
// character such as "|", it would decode and encode the whole path, %2F included.
func keepRawPath(r *http.Request) {
	u := r.URL
	switch {
	case u.RawPath == "" || u.RawPath == u.EscapedPath():
	case strings.HasPrefix(u.RawPath, "//"): // Opaque can hold it only in absolute form
		u.Opaque = "//" + r.Host + u.RawPath
	default:
		u.Opaque = u.RawPath
	}
}

// An upload is the body of an exchange's request, on its way to the target.
type upload struct{ *exchange }

func (u upload) Read(p []byte) (int, error) {
	n, err := u.Body.Read(p)
	if err == io.EOF && !u.uploaded.Load() {
		u.finishUpload()
	}
	return n, err
}

// Close leaves the client's body open. Closing it would wait for the rest, and delay a refusal.
func (upload) Close() error { return nil }

func (x *exchange) finishUpload() {
	x.conn.CloseIfClientLeaves()
	x.uploaded.Store(true)
}

func (x *exchange) gotConn(info httptrace.GotConnInfo) {
	x.raw = &rawHeader{text: make([]byte, 0, 256)}
	x.target = info.Conn.(*pooledConn)
	x.target.record.Store(x.raw)
}

func (x *exchange) gotInterim(status int, header textproto.MIMEHeader) error {
	if !x.ProtoAtLeast(1, 1) {
		return nil
	}
	removeHopByHop(http.Header(header))
	var out bytes.Buffer
	httpserver.WriteHeader(&out, status, http.Header(header), true)
	return x.conn.SendHeader(out.Bytes(), status)
}

// copyResponse sends each part of the body as it arrives, so that streams work.
func (x *exchange) copyResponse(resp *http.Response) (keepAlive bool) {
	header := resp.Header
	if resp.Close {
		header["Connection"] = x.raw.connectionFields()
	}
	removeHopByHop(header)
	if len(header["Proxy-Status"]) > 0 {
		// The last member is the nearest proxy's, so the target cannot pose as this one.
		header.Add("Proxy-Status", proxyName+"; received-status="+strconv.Itoa(resp.StatusCode))
	}
	chunked := resp.ContentLength < 0 && resp.Body != http.NoBody && x.ProtoAtLeast(1, 1)
	if chunked {
		header.Set("Transfer-Encoding", "chunked")
	}

	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	out := bytes.NewBuffer(buf[:0])
	httpserver.WriteHeader(out, resp.StatusCode, header, !x.Close)
	var err error
	if free := out.AvailableBuffer(); resp.ContentLength > 0 && x.raw.bodyFollows {
		var n int
		n, err = resp.Body.Read(free[:cap(free)]) // saves a write, and does not wait
		out.Write(free[:n])
	}
	if x.conn.SendHeader(out.Bytes(), resp.StatusCode) != nil {
		return false
	}
	for err == nil {
		err = copyPart(x.conn.Stream, resp.Body, buf[:], chunked)
	}
	if !errors.Is(err, io.EOF) {
		if resp.ContentLength < 0 && !chunked {
			conntrack.Abort(x.conn.Conn) // after an orderly close, the cut body would look complete
		}
		return false
	}
	if chunked {
		out = bytes.NewBuffer(append(buf[:0], "0\r\n"...))
		_ = resp.Trailer.Write(out)
		out.WriteString("\r\n")
		if _, err := x.conn.Stream.Write(out.Bytes()); err != nil {
			return false
		}
	}
	return !x.Close
}

// relayWebSocket sends the target's 101 response, and then copies both ways until either side ends.
func (x *exchange) relayWebSocket(header http.Header, target io.ReadWriteCloser) {
	defer x.conn.Close()
	x.target.record.Store(nil)
	removeHopByHop(header)
	setUpgrade(header)
	var out bytes.Buffer
	httpserver.WriteHeader(&out, http.StatusSwitchingProtocols, header, true)
	if x.conn.SendHeader(out.Bytes(), http.StatusSwitchingProtocols) != nil {
		return
	}
	defer context.AfterFunc(x.conn.Context(), func() { target.Close() })()
	go func() {
		defer target.Close()
		_, _ = io.Copy(target, x.conn.Reader)
	}()
	_, _ = io.Copy(x.conn.Stream, target)
}

func setUpgrade(h http.Header) {
	h.Set("Connection", "Upgrade")
	h.Set("Upgrade", "websocket")
}

// copyPart copies what one Read of src returns, in one Write.
func copyPart(dst io.Writer, src io.Reader, buf []byte, chunked bool) error {
	const room = len("8000\r\n") // for the size of a chunk
	n, readErr := src.Read(buf[room : len(buf)-2])
	if n == 0 {
		return readErr
	}
	part := buf[room : room+n]
	if chunked {
		size := strconv.FormatInt(int64(n), 16) + "\r\n"
		part = append(buf[room-len(size):room+n], "\r\n"...)
		copy(part, size)
	}
	if _, err := dst.Write(part); err != nil {
		return errCannotWrite
	}
	return readErr
}

// hopByHop lists the headers that apply to one connection only (RFC 9110, section 7.6.1).
var hopByHop = []string{
	"Connection", "Proxy-Connection", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
	"Proxy-Authorization", "Proxy-Authenticate", "Proxy-Authentication-Info",
}

func removeHopByHop(h http.Header) {
	for _, line := range h["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			if name = http.CanonicalHeaderKey(strings.TrimSpace(name)); name != "Content-Length" { // the framing needs it
				delete(h, name)
			}
		}
	}
	for _, name := range hopByHop {
		delete(h, name)
	}
}

// transport returns the connection pool of a scope. Only the admin can create a
// scope, with a credential or a certificate, so the pools are kept.
func (s *Server) transport(scope string) *http.Transport {
	transport, ok := s.transports.Load(scope)
	if !ok {
		transport, _ = s.transports.LoadOrStore(scope, s.newTransport(scope))
	}
	return transport.(*http.Transport)
}

func (s *Server) newTransport(scope string) *http.Transport {
	observe := func(ctx context.Context, d netutil.Decision) {
		if r, ok := ctx.Value(requestKey{}).(*request); ok {
			r.addDecision(d)
		} else if d.Revoked {
			s.report(Event{Result: ResultRevoked, Scope: scope, Decisions: []netutil.Decision{d}})
		}
	}
	transport := s.connectingDialer(scope, observe).Transport(&http.Transport{
		DisableCompression:     true,
		MaxIdleConns:           100,
		MaxIdleConnsPerHost:    32,
		IdleConnTimeout:        min(90*time.Second, s.http.IdleTimeout),
		MaxResponseHeaderBytes: httpserver.MaxHeaderBytes,
	})
	guarded := transport.DialContext
	transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		// net/http would go on dialing after the client has left.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(ctx.Value(requestKey{}).(*request).conn.Context(), cancel)()

		if s.pooledConns.Load() >= int64(s.http.MaxConns) {
			s.closeIdleConns() // keeps to descriptorsPerClient
		}
		conn, err := s.dial(ctx, scope, address, guarded)
		if err != nil {
			return nil, err
		}
		s.pooledConns.Add(1)
		closed := make(chan struct{})
		return &pooledConn{Conn: conn, closed: closed, onClose: sync.OnceFunc(func() {
			s.pooledConns.Add(-1)
			close(closed)
		})}, nil
	}
	return transport
}

func (s *Server) closeIdleConns() {
	for _, transport := range s.transports.Range {
		transport.(*http.Transport).CloseIdleConnections()
	}
}

// A pooledConn is a transport's connection to a target.
type pooledConn struct {
	net.Conn
	closed  <-chan struct{}
	onClose func()
	record  atomic.Pointer[rawHeader] // nil unless a response's header is due
}

func (c *pooledConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if h := c.record.Load(); h != nil && h.add(p[:n]) {
		c.record.Store(nil)
	}
	return n, err
}

// Write holds back an error until the transport has read what there is to read. A
// target may refuse an upload and close, and net/http would then drop its answer.
func (c *pooledConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		<-c.closed
	}
	return n, err
}

func (c *pooledConn) Close() error {
	defer c.onClose()
	return c.Conn.Close()
}

// A rawHeader is the header of a final response as the target sent it, for what net/http does not tell.
type rawHeader struct {
	text        []byte
	bodyFollows bool // more arrived with the header
}

// add takes the next bytes from the target, and reports whether the header is complete.
func (h *rawHeader) add(p []byte) bool {
	for line := range bytes.Lines(p) {
		h.text, p = append(h.text, line...), p[len(line):]
		if !bytes.HasSuffix(h.text, []byte("\n\r\n")) && !bytes.HasSuffix(h.text, []byte("\n\n")) {
			continue
		}
		if _, status, _ := bytes.Cut(h.text, []byte(" ")); !bytes.HasPrefix(bytes.TrimLeft(status, " "), []byte("1")) {
			h.bodyFollows = len(p) > 0
			return true
		}
		h.text = h.text[:0] // an interim response
	}
	return false
}

// connectionFields returns the Connection fields. net/http drops them if one
// says "close", although they may name other fields to remove.
func (h *rawHeader) connectionFields() (values []string) {
	for line := range strings.Lines(string(h.text)) {
		if name, value, _ := strings.Cut(line, ":"); strings.EqualFold(name, "Connection") {
			values = append(values, value)
		}
	}
	return values
}

package httpserver

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// MaxHeaderBytes limits the header of a request.
	MaxHeaderBytes = 64 << 10
	// maxHeaderFields limits it too, because a parsed field takes far more memory than its few bytes.
	maxHeaderFields = 500

	// lingerTime is how long a closing connection discards input. A close with
	// unread input is a reset, which could overtake the response.
	lingerTime = 500 * time.Millisecond

	// watchDelay spares a quick request the cost of watching for its client to leave.
	watchDelay = 100 * time.Millisecond
	// halfCloseTime is how soon after its request a client half-closes, if it does. A later end of input means that it has left.
	halfCloseTime = time.Second
)

var (
	errHeaderTooLarge = errors.New("the header is too large")
	errAnswered       = errors.New("the final response has begun")

	readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}
)

// A Conn is a connection from a client. As a net.Conn it is the layer below TLS.
type Conn struct {
	net.Conn
	Addr netip.Addr // the client's; zero on a Unix socket

	Stream    net.Conn      // carries the requests: the Conn itself, or TLS over it
	Reader    *bufio.Reader // reads Stream; only for Handle
	TLSConfig *tls.Config   // of the handshake, or nil

	// Recheck is for the Server's user, to tell later whether the client may stay.
	Recheck atomic.Pointer[func()]

	server   *Server
	accepted time.Time
	ctx      context.Context
	cancel   context.CancelFunc
	header   headerLimiter
	hijacked bool

	admitted      bool // changed under server.mu, and only by Handle's goroutine
	owner         string
	strangerBytes int // read before it was admitted

	quietChecks     atomic.Int32 // calls of closeIdle since a byte last passed
	used            atomic.Bool  // a request has been read, so a 503 would answer nothing
	betweenRequests atomic.Bool

	watcher  *time.Timer // calls watch
	watching sync.WaitGroup

	sending  sync.Mutex
	probes   int  // bytes of the next status line that have been sent
	answered bool // the final response to the present request has begun
}

func newConn(s *Server, conn net.Conn) *Conn {
	c := &Conn{Conn: conn, server: s, accepted: time.Now()}
	if tcp, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		c.Addr = tcp.AddrPort().Addr().Unmap()
	}
	c.Stream = c
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Context ends when the connection is closed.
func (c *Conn) Context() context.Context { return c.ctx }

// MarkActive restarts the idle timeout, for bytes that bypass Read and Write.
func (c *Conn) MarkActive() { c.quietChecks.Store(0) }

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.MarkActive()
	}
	if !c.admitted && c.strangerBytes <= bulkyBytes {
		c.strangerBytes += n
		if c.strangerBytes > bulkyBytes {
			c.server.addBulky(c)
		}
	}
	return n, err
}

func (c *Conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if n > 0 {
		c.MarkActive()
	}
	return n, err
}

// CloseWrite ends the output, or fails with errors.ErrUnsupported.
func (c *Conn) CloseWrite() error { return CloseWrite(c.Conn) }

// CloseWrite half-closes conn, or fails with errors.ErrUnsupported.
func CloseWrite(conn net.Conn) error {
	if c, ok := conn.(interface{ CloseWrite() error }); ok {
		return c.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Close may be called from any goroutine.
func (c *Conn) Close() error {
	err := c.Conn.Close()
	c.cancel()
	c.server.remove(c)
	return err
}

// Hijack leaves it to the caller to close c. It returns the bytes that have been read past the request.
func (c *Conn) Hijack() []byte {
	buffered, _ := c.Reader.Peek(c.Reader.Buffered())
	buffered = append([]byte(nil), buffered...)
	c.releaseReader()
	c.hijacked = true
	return buffered
}

func (c *Conn) releaseReader() {
	c.Reader.Reset(nil)
	readers.Put(c.Reader)
	c.Reader = nil
}

// serve reads requests and passes them to Handle, until one is the last.
func (c *Conn) serve() {
	_ = c.SetReadDeadline(c.accepted.Add(c.server.HeaderTimeout))
	if c.server.TLS != nil && !c.handshake() {
		c.linger()
		return
	}
	c.header = headerLimiter{conn: c, hasDeadline: true}
	c.Reader = readers.Get().(*bufio.Reader)
	c.Reader.Reset(&c.header)
	remoteAddr := c.RemoteAddr().String()
	for {
		r, status := c.readRequest()
		c.used.Store(true)
		if r == nil && status == 0 {
			c.releaseReader()
			c.Close()
			return
		}
		c.sending.Lock()
		c.answered = false
		c.sending.Unlock()
		if r == nil {
			c.Respond(&http.Request{Close: true}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				http.Error(w, http.StatusText(status), status)
			}))
			break
		}
		r.RemoteAddr = remoteAddr
		r.Close = r.Close || !r.ProtoAtLeast(1, 1) || c.server.stopping.Load()
		keepAlive := c.server.Handle(c, r)
		if c.hijacked {
			return
		}
		c.betweenRequests.Store(true)
		if !keepAlive || c.server.stopping.Load() {
			break
		}
		if c.watcher != nil && c.watcher.Stop() {
			c.watching.Done()
		}
		c.watching.Wait() // it too is waiting for the next request
	}
	c.linger() // the Reader is not reused, since an upload may still be reading it
}

func (c *Conn) handshake() bool {
	c.TLSConfig = c.server.TLS()
	conn := tls.Server(c, c.TLSConfig)
	err := conn.Handshake()
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		_, _ = io.WriteString(c, "HTTP/1.0 400 Bad Request\r\n\r\nThis port needs TLS; use an https:// URL for it.\n")
	}
	if err != nil {
		if !errors.Is(err, io.EOF) { // as from a TCP health check
			c.server.Logger.Warn("TLS handshake failed", "client", c.RemoteAddr().String(), "error", err)
		}
		return false
	}
	c.Stream = conn
	return true
}

// readRequest returns the next request. Otherwise status refuses it, or is 0 if there was none.
func (c *Conn) readRequest() (_ *http.Request, status int) {
	if _, err := c.Reader.Peek(1); err != nil {
		return nil, 0
	}
	c.betweenRequests.Store(false)
	buffered, _ := c.Reader.Peek(c.Reader.Buffered())
	c.header.start(buffered)
	// Some clients send a line end after a body.
	if end, _ := c.Reader.Peek(2); string(end) == "\r\n" {
		_, _ = c.Reader.Discard(2)
	}
	r, err := http.ReadRequest(c.Reader)
	switch readErr := c.header.stop(); {
	case errors.Is(readErr, errHeaderTooLarge):
		return nil, http.StatusRequestHeaderFieldsTooLarge
	case readErr != nil && err != nil:
		return nil, 0
	case err != nil:
		return nil, http.StatusBadRequest
	case r.ProtoMajor != 1:
		return nil, http.StatusHTTPVersionNotSupported
	}
	fields := 0
	for name, values := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) { // ReadRequest lets a space before the colon pass
			return nil, http.StatusBadRequest
		}
		fields += len(values)
	}
	if fields > maxHeaderFields {
		return nil, http.StatusRequestHeaderFieldsTooLarge
	}
	return r, 0
}

// A headerLimiter reads a Conn's Stream. Between start and stop, it applies the limits on a header.
type headerLimiter struct {
	conn         *Conn
	active       bool
	bytes, lines int // read so far
	hasDeadline  bool
	err          error
}

func (l *headerLimiter) start(buffered []byte) {
	l.active, l.bytes, l.lines = true, len(buffered), bytes.Count(buffered, []byte{'\n'})
}

// stop returns the error of reading, which the parser may have reported as bad syntax.
func (l *headerLimiter) stop() error {
	if l.hasDeadline {
		_ = l.conn.SetReadDeadline(time.Time{})
	}
	l.active, l.hasDeadline = false, false
	return l.err
}

func (l *headerLimiter) Read(p []byte) (n int, err error) {
	if !l.active {
		return l.conn.Stream.Read(p)
	}
	// The parser wants more, so all that came before belongs to the header.
	if l.bytes >= MaxHeaderBytes || l.lines > maxHeaderFields+2 {
		l.err = errHeaderTooLarge
		return 0, l.err
	}
	if !l.hasDeadline {
		_ = l.conn.SetReadDeadline(time.Now().Add(l.conn.server.HeaderTimeout))
		l.hasDeadline = true
	}
	n, l.err = l.conn.Stream.Read(p[:min(len(p), MaxHeaderBytes-l.bytes)])
	l.bytes += n
	l.lines += bytes.Count(p[:n], []byte{'\n'})
	return n, l.err
}

// linger closes c once the client has had time to read the response.
func (c *Conn) linger() {
	defer c.Close()
	if CloseWrite(c.Stream) == nil && c.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, struct{ io.Reader }{c.Conn})
	}
}

// Respond sends the whole of h's response to r at once, and reports whether c may
// carry another request. It does not wait for r's body, which h must not read.
func (c *Conn) Respond(r *http.Request, h http.Handler) (keepAlive bool) {
	w := response{header: http.Header{}}
	h.ServeHTTP(&w, r.WithContext(context.WithValue(c.ctx, http.LocalAddrContextKey, c.LocalAddr())))
	keepAlive = !r.Close && r.ContentLength == 0
	w.header.Set("Content-Length", strconv.Itoa(w.body.Len()))

	var out bytes.Buffer
	w.WriteHeader(http.StatusOK)
	WriteHeader(&out, w.status, w.header, keepAlive)
	if r.Method != http.MethodHead {
		out.Write(w.body.Bytes())
	}
	return c.SendHeader(out.Bytes(), w.status) == nil && keepAlive
}

// SendHeader sends what [WriteHeader] wrote, and whatever follows it in p. It may be
// called from any goroutine, and fails once a final response has begun.
func (c *Conn) SendHeader(p []byte, status int) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	if c.answered {
		return errAnswered
	}
	_, err := c.Stream.Write(p[c.probes:])
	c.probes, c.answered = 0, status >= http.StatusOK
	return err
}

// CloseIfClientLeaves watches the connection while a slow request is being
// answered. Call it at most once for a request, when that has been read to its end.
func (c *Conn) CloseIfClientLeaves() {
	c.watching.Add(1)
	if c.watcher == nil {
		c.watcher = time.AfterFunc(watchDelay, c.watch)
	} else {
		c.watcher.Reset(watchDelay)
	}
}

// watch closes c if the client leaves. The end of its input does not show that,
// since a client such as "nc -N" half-closes after its request. Only a write does,
// so watch sends the bytes with which every response begins, one at a time.
func (c *Conn) watch() {
	start := time.Now()
	_, err := c.Reader.Peek(1)
	c.watching.Done()
	if err == nil {
		return
	}
	if err != io.EOF || time.Since(start) > halfCloseTime {
		c.Close()
		return
	}
	for pause := 10 * time.Millisecond; c.probe(); pause *= 3 {
		select {
		case <-time.After(pause):
		case <-c.ctx.Done():
			return
		}
	}
}

// probe sends one more byte ahead, and reports whether it did.
func (c *Conn) probe() bool {
	c.sending.Lock()
	defer c.sending.Unlock()
	if c.answered || c.probes == len(statusLineStart) {
		return false
	}
	c.probes++
	_, err := io.WriteString(c.Stream, statusLineStart[c.probes-1:c.probes])
	if err != nil {
		c.Close()
	}
	return err == nil
}

const statusLineStart = "HTTP/1.1 "

// WriteHeader writes a response's status line and header.
func WriteHeader(out *bytes.Buffer, status int, header http.Header, keepAlive bool) {
	out.WriteString(statusLineStart)
	out.Write(strconv.AppendInt(out.AvailableBuffer(), int64(status), 10))
	out.WriteByte(' ')
	out.WriteString(http.StatusText(status))
	out.WriteString("\r\n")
	_ = header.Write(out) // a Buffer takes everything
	if status >= http.StatusOK && header["Date"] == nil {
		out.WriteString("Date: " + time.Now().UTC().Format(http.TimeFormat) + "\r\n")
	}
	if !keepAlive {
		out.WriteString("Connection: close\r\n")
	}
	out.WriteString("\r\n")
}

// A response is an http.ResponseWriter that keeps what it is given.
type response struct {
	status int
	header http.Header
	body   bytes.Buffer
}

func (w *response) Header() http.Header         { return w.header }
func (w *response) WriteHeader(status int)      { w.status = cmp.Or(w.status, status) }
func (w *response) Write(p []byte) (int, error) { return w.body.Write(p) }

package egressproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dialfence/dialfence/internal/httpserver"
	"github.com/dialfence/dialfence/netutil"
)

// A tunnel joins a client to its target after a CONNECT request.
type tunnel struct {
	server *Server
	client *httpserver.Conn
	target net.Conn
	event  Event // who asked for what, to report a revocation

	// request is nil once the tunnel is open, so that an idle tunnel does not keep it in memory.
	request atomic.Pointer[request]
	// serverName is the TLS server name, if that is not the target's name.
	serverName atomic.Pointer[string]

	stopWatching func() bool  // stops watching for the client's connection to be closed
	finished     atomic.Int32 // directions that have ended
}

// connect serves a CONNECT request. It returns once the tunnel is open, which
// frees the large stack that dialing took.
func (s *Server) connect(r *request) {
	t := &tunnel{server: s, client: r.conn, event: r.event}
	t.request.Store(r)
	dialer := s.connectingDialer(r.event.Scope, t.observe).WithHooks(t.recheckServerName, nil)
	var err error
	if t.target, err = s.dial(t.client.Context(), r.event.Scope, r.RequestURI, dialer.DialContext); err != nil {
		r.fail(err).sendTo(r)
		return
	}
	t.request.Store(nil)
	t.stopWatching = context.AfterFunc(t.client.Context(), func() { t.target.Close() })
	r.report(ResultAllowed, http.StatusOK, nil)

	early := t.client.Hijack() // sent without waiting for our answer
	if _, err := io.WriteString(t.client.Stream, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		t.close()
		return
	}
	up := &stream{dst: t.target, src: t.client.Stream, client: t.client}
	if !s.opts.SkipServerNameCheck {
		up.hello = &helloScanner{check: t.checkServerName}
		up.onRefusal = t.refuseHello
	}
	go t.relay(&stream{dst: t.client.Stream, src: t.target, client: t.client})

	// Checking a ClientHello takes a large stack too, so wait a moment for one here.
	if len(early) > 0 {
		err = up.write(early)
	} else {
		err = up.copyFirst()
	}
	if err != nil {
		t.finish(up, err)
		return
	}
	go t.relay(up)
}

// observe receives the Dialer's decisions about this tunnel.
func (t *tunnel) observe(_ context.Context, d netutil.Decision) {
	if r := t.request.Load(); r != nil {
		r.addDecision(d)
	} else if d.Revoked {
		// The Dialer closed the target's side, but both directions may be waiting for the client.
		t.client.Close()
		t.report(ResultRevoked, nil, d)
	}
}

func (t *tunnel) report(result Result, err error, decisions ...netutil.Decision) {
	e := t.event
	e.Result, e.Err, e.Decisions = result, err, decisions
	t.server.report(e)
}

// A serverNameError is the policy's refusal of a TLS server name.
type serverNameError struct{ decision netutil.Decision }

func (e *serverNameError) Error() string {
	return fmt.Sprintf("the tunnel's TLS server name is not its target, and the policy %s", e.decision)
}

// checkServerName checks the name in a ClientHello as if it had been the tunnel's target.
func (t *tunnel) checkServerName(name string) error {
	destinations := netutil.Destinations(t.target)
	if len(destinations) == 0 {
		return nil // the connection is from Options.DialOwn
	}
	if h, err := netutil.ParseHost(name); err == nil && (h.Name == "" || h.Name == destinations[0].Host) {
		return nil // an IP address selects no other site
	}
	t.serverName.Store(&name)
	for _, dest := range destinations {
		if err := t.decideServerName(name, dest); err != nil {
			return err
		}
	}
	return nil
}

// recheckServerName is a Restrict hook, which a change of policy calls.
func (t *tunnel) recheckServerName(d netutil.Decision) error {
	if name := t.serverName.Load(); name != nil {
		return t.decideServerName(*name, netutil.Destination{Host: d.Host, Addr: d.Addr})
	}
	return nil
}

func (t *tunnel) decideServerName(name string, dest netutil.Destination) error {
	d := t.server.policyDialer(t.event.Scope).Decide(name, dest.Addr)
	if d.Allowed || dest.Host == "" && d.Reason != netutil.ReasonDenyListed {
		return nil // a tunnel to an IP address is permitted for every site there that is not denied
	}
	return &serverNameError{d}
}

// accessDenied is a TLS record with that fatal alert.
const accessDenied = "\x15\x03\x03\x00\x02\x02\x31"

// refuseHello reports the error of scanning a ClientHello, and whether it ends the tunnel.
func (t *tunnel) refuseHello(err error) bool {
	var decisions []netutil.Decision
	if refusal, ok := errors.AsType[*serverNameError](err); ok {
		decisions = append(decisions, refusal.decision)
	}
	if t.server.opts.Audit != nil {
		t.report(ResultAllowed, err, decisions...)
		return false
	}
	t.report(ResultDenied, err, decisions...)
	_, _ = io.WriteString(t.client.Stream, accessDenied)
	return true
}

func (t *tunnel) relay(s *stream) { t.finish(s, s.copy()) }

// finish passes on the end of a stream.
func (t *tunnel) finish(s *stream, err error) {
	switch {
	case t.finished.Add(1) == 2:
		t.close()
	case errors.Is(err, errCannotWrite):
		// dst has gone, but what it sent before may still be on its way to src.
	case err != nil || errors.Is(httpserver.CloseWrite(s.dst), errors.ErrUnsupported):
		t.close()
	}
}

func (t *tunnel) close() {
	t.stopWatching()
	t.client.Close()
	t.target.Close()
}

const (
	bufferSize     = 32 << 10
	firstBytesWait = 10 * time.Millisecond
)

var (
	buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

	errCannotWrite = errors.New("the peer does not take any more data")
)

// A stream is one direction of a tunnel.
type stream struct {
	dst, src net.Conn
	client   *httpserver.Conn

	hello     *helloScanner // nil if no ClientHello can come any more
	onRefusal func(error) (stop bool)
}

// write sends p on. It turns a failure into errCannotWrite, so that it can be told from a failure to read.
func (s *stream) write(p []byte) error {
	if s.hello != nil {
		var err error
		if p, err = s.hello.scan(p); err != nil && s.onRefusal(err) {
			return err
		}
		if s.hello.done {
			s.hello = nil
		}
	}
	if len(p) == 0 {
		return nil
	}
	if _, err := s.dst.Write(p); err != nil {
		return errCannotWrite
	}
	return nil
}

// copyFirst copies what src sends at once, if anything. It leaves the end of the stream for copy to find.
func (s *stream) copyFirst() error {
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	_ = s.src.SetReadDeadline(time.Now().Add(firstBytesWait))
	n, err := s.src.Read(buf[:])
	_ = s.src.SetReadDeadline(time.Time{})
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, io.EOF) {
		err = nil
	}
	return cmp.Or(s.write(buf[:n]), err)
}

// copyBuffered copies until src ends. It holds a buffer all the while, and works on any connection.
func (s *stream) copyBuffered() error {
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	for {
		n, readErr := s.src.Read(buf[:])
		if err := s.write(buf[:n]); err != nil || errors.Is(readErr, io.EOF) {
			return err
		}
		if readErr != nil {
			return readErr
		}
	}
}

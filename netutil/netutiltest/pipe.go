package netutiltest

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"
)

// pipeBuffer is how much a writer may be ahead of the reader. net.Pipe has no
// buffer, and deadlocks when both ends write at once, as in a failing TLS handshake.
const pipeBuffer = 256 << 10

// A pipe is the state that the two ends of a connection share.
type pipe struct {
	mu      sync.Mutex
	changed chan struct{} // closed and replaced whenever a waiter should look again
}

// A pipeEnd is a net.Conn. Its fields after peer are guarded by pipe.mu.
type pipeEnd struct {
	pipe *pipe
	addr netip.AddrPort
	peer *pipeEnd

	inbox                       bytes.Buffer
	closed                      bool
	readDeadline, writeDeadline time.Time
}

func newPipe(clientAddr, serverAddr netip.AddrPort) (client, server *pipeEnd) {
	p := &pipe{changed: make(chan struct{})}
	client, server = &pipeEnd{pipe: p, addr: clientAddr}, &pipeEnd{pipe: p, addr: serverAddr}
	client.peer, server.peer = server, client
	return client, server
}

// update runs change under the lock and wakes the waiters.
func (p *pipe) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.wake()
}

func (p *pipe) wake() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// await runs step under the lock until it is done, the end is closed or the deadline passes.
func (e *pipeEnd) await(deadline *time.Time, step func() (done bool, err error)) error {
	e.pipe.mu.Lock()
	defer e.pipe.mu.Unlock()
	for {
		if e.closed {
			return net.ErrClosed
		}
		var expired <-chan time.Time
		if !deadline.IsZero() {
			if !time.Now().Before(*deadline) {
				return os.ErrDeadlineExceeded
			}
			expired = time.After(time.Until(*deadline))
		}
		if done, err := step(); done {
			return err
		}
		changed := e.pipe.changed
		e.pipe.mu.Unlock()
		select {
		case <-changed:
		case <-expired:
		}
		e.pipe.mu.Lock()
	}
}

func (e *pipeEnd) Read(p []byte) (n int, err error) {
	err = e.await(&e.readDeadline, func() (bool, error) {
		if e.inbox.Len() == 0 && len(p) > 0 {
			return e.peer.closed, io.EOF
		}
		n = copy(p, e.inbox.Next(len(p)))
		e.pipe.wake()
		return true, nil
	})
	return n, err
}

func (e *pipeEnd) Write(p []byte) (n int, err error) {
	err = e.await(&e.writeDeadline, func() (bool, error) {
		if e.peer.closed {
			return true, io.ErrClosedPipe
		}
		if room := min(pipeBuffer-e.peer.inbox.Len(), len(p)-n); room > 0 {
			e.peer.inbox.Write(p[n : n+room])
			n += room
			e.pipe.wake()
		}
		return n == len(p), nil
	})
	return n, err
}

func (e *pipeEnd) Close() error {
	e.pipe.update(func() { e.closed = true })
	return nil
}

func (e *pipeEnd) SetDeadline(t time.Time) error {
	e.pipe.update(func() { e.readDeadline, e.writeDeadline = t, t })
	return nil
}

func (e *pipeEnd) SetReadDeadline(t time.Time) error {
	e.pipe.update(func() { e.readDeadline = t })
	return nil
}

func (e *pipeEnd) SetWriteDeadline(t time.Time) error {
	e.pipe.update(func() { e.writeDeadline = t })
	return nil
}

func (e *pipeEnd) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(e.addr) }
func (e *pipeEnd) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(e.peer.addr) }

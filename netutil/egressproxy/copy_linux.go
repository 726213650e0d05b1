package egressproxy

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dialfence/dialfence/internal/httpserver"
)

const (
	// pipeSize is the most that one call of splice moves.
	pipeSize = 1 << 20
	// burstGap is the pause after which a transfer is over and its pipe is closed.
	burstGap = 100 * time.Millisecond
)

// copy copies until src ends.
//
// io.Copy would hold a pipe or a buffer while it waits, which makes six
// descriptors for an idle tunnel. This holds neither: it borrows a buffer when
// there is something to read, and splices through a pipe only during a burst.
func (s *stream) copy() error {
	c := socketCopier{stream: s, rawSrc: rawSocket(s.src)}
	if c.rawSrc == nil {
		return s.copyBuffered()
	}
	for {
		n, err := c.copyOnce()
		if err == nil && n == bufferSize && s.hello == nil {
			err = c.spliceBurst()
		}
		if err != nil || n == 0 {
			return err
		}
	}
}

// rawSocket returns the TCP socket of conn, or nil if bytes must go through conn's own methods.
func rawSocket(conn net.Conn) syscall.RawConn {
	if client, ok := conn.(*httpserver.Conn); ok {
		conn = client.Conn
	}
	// A Dialer's connection has SetNoDelay only if it wraps a plain *net.TCPConn.
	tcp, ok := conn.(interface {
		syscall.Conn
		SetNoDelay(bool) error
	})
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	return raw
}

type socketCopier struct {
	*stream
	rawSrc syscall.RawConn
}

// copyOnce waits for data and copies up to one buffer of it. It returns 0 when src ends.
func (c *socketCopier) copyOnce() (int, error) {
	var buf *[bufferSize]byte
	n, err := whenReady(c.rawSrc.Read, func(fd int) (int, error) {
		buf = buffers.Get().(*[bufferSize]byte)
		n, err := unix.Read(fd, buf[:])
		if n <= 0 {
			buffers.Put(buf)
			buf = nil
		}
		return n, err
	})
	if n == 0 {
		return 0, err
	}
	defer buffers.Put(buf)
	c.client.MarkActive()
	return n, c.write(buf[:n])
}

// spliceBurst copies inside the kernel until src pauses or ends.
func (c *socketCopier) spliceBurst() error {
	var pipe [2]int
	rawDst := rawSocket(c.dst)
	if rawDst == nil || unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil // copyOnce carries on without a pipe
	}
	defer unix.Close(pipe[0])
	defer unix.Close(pipe[1])
	_, _ = unix.FcntlInt(uintptr(pipe[0]), unix.F_SETPIPE_SZ, pipeSize) // a smaller pipe works too

	for {
		if err := c.src.SetReadDeadline(time.Now().Add(burstGap)); err != nil {
			return err
		}
		inPipe, err := whenReady(c.rawSrc.Read, func(fd int) (int, error) { return splice(pipe[1], fd, pipeSize) })
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if inPipe == 0 {
			return c.src.SetReadDeadline(time.Time{})
		}
		for inPipe > 0 {
			n, err := whenReady(rawDst.Write, func(fd int) (int, error) { return splice(fd, pipe[0], inPipe) })
			if err != nil {
				return errCannotWrite
			}
			c.client.MarkActive()
			inPipe -= n
		}
	}
}

func splice(dst, src, limit int) (int, error) {
	n, err := unix.Splice(src, nil, dst, nil, limit, unix.SPLICE_F_NONBLOCK)
	return int(n), err
}

// whenReady repeats a system call on a socket until it does not fail with EAGAIN.
// wait is the socket's RawConn.Read or RawConn.Write.
func whenReady(wait func(func(fd uintptr) bool) error, call func(fd int) (int, error)) (int, error) {
	var n int
	var callErr error
	err := wait(func(fd uintptr) bool {
		n, callErr = call(int(fd))
		for errors.Is(callErr, unix.EINTR) {
			n, callErr = call(int(fd))
		}
		return !errors.Is(callErr, unix.EAGAIN)
	})
	if err != nil {
		return 0, err
	}
	return max(n, 0), callErr
}

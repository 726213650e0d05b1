package egressproxy

import (
	"errors"
	"io"
	"net"
	"sync"
)

const bufferSize = 32 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

var (
	errCannotWrite = errors.New("the peer does not take any more data")
	errNoHalfClose = errors.New("the connection cannot be half-closed")
)

// copyBuffered copies src to dst until src ends. It holds a buffer all the
// while, and works on any connection.
func copyBuffered(dst, src net.Conn) error {
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	for {
		n, err := src.Read(buf[:])
		if n > 0 {
			if err := write(dst, buf[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// write turns every failure into errCannotWrite, so that it can be told from a failure to read.
func write(dst net.Conn, p []byte) error {
	if _, err := dst.Write(p); err != nil {
		return errCannotWrite
	}
	return nil
}

func closeWrite(conn net.Conn) error {
	if c, ok := conn.(interface{ CloseWrite() error }); ok {
		return c.CloseWrite()
	}
	return errNoHalfClose
}

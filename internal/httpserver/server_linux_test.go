package httpserver

import (
	"bufio"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The tests of egressproxy cover the rest of this package.

func startServer(t *testing.T, maxConns int) (dialFrom func(ip string) net.Conn) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := &Server{
		Handle:   func(c *Conn, r *http.Request) bool { return c.Respond(r, http.NotFoundHandler()) },
		MaxConns: maxConns, HeaderTimeout: time.Hour, IdleTimeout: time.Hour, Logger: slog.New(slog.DiscardHandler),
	}
	go func() { _ = s.Serve(ln) }()
	t.Cleanup(s.Close)
	return func(ip string) net.Conn {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}).Dial("tcp", ln.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		return conn
	}
}

func ask(t *testing.T, conn net.Conn, request string) int {
	_, err := io.WriteString(conn, request)
	require.NoError(t, err)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	resp.Body.Close()
	return resp.StatusCode
}

const get = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"

func TestAFloodDisplacesOnlyItself(t *testing.T) {
	dialFrom := startServer(t, 3)
	slow, oldest := dialFrom("127.0.0.1"), dialFrom("127.0.0.2")
	for range 20 {
		dialFrom("127.0.0.2")
	}
	require.Equal(t, http.StatusNotFound, ask(t, dialFrom("127.0.0.2"), get))
	require.Equal(t, http.StatusServiceUnavailable, ask(t, oldest, ""))
	require.Equal(t, http.StatusNotFound, ask(t, slow, get))
}

func TestFewStrangersHoldMuchMemory(t *testing.T) {
	dialFrom := startServer(t, 1000)
	large := "GET / HTTP/1.1\r\nX: " + strings.Repeat("x", 2*bulkyBytes)
	slow, closed := dialFrom("127.0.0.1"), make(chan struct{}, 2*maxBulky)
	_, err := io.WriteString(slow, large)
	require.NoError(t, err)
	for range maxBulky + 9 {
		conn := dialFrom("127.0.0.2")
		_, _ = io.WriteString(conn, large)
		go func() {
			if _, err := io.ReadAll(conn); !errors.Is(err, os.ErrDeadlineExceeded) {
				closed <- struct{}{}
			}
		}()
	}
	require.Eventually(t, func() bool { return len(closed) == 10 }, 30*time.Second, time.Millisecond)
	require.Equal(t, http.StatusNotFound, ask(t, slow, "\r\n\r\n"))
}

func TestRequestSyntax(t *testing.T) {
	dialFrom := startServer(t, 100)
	for request, want := range map[string]int{
		"\r\n" + get:               http.StatusNotFound,
		"GET / HTTP/1.0\n\n":       http.StatusNotFound,
		"SSH-2.0-client\r\n":       http.StatusBadRequest,
		"PRI * HTTP/2.0\r\n\r\nSM": http.StatusHTTPVersionNotSupported,
		"POST / HTTP/1.1\r\nContent-Length : 5\r\n\r\n":                     http.StatusBadRequest,
		"POST / HTTP/1.1\r\nContent-Length: 5\r\nContent-Length: 6\r\n\r\n": http.StatusBadRequest,
		"POST / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n":                http.StatusBadRequest,
	} {
		require.Equal(t, want, ask(t, dialFrom("127.0.0.1"), request), "%q", request)
	}
}

func TestFitConns(t *testing.T) {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 764, Max: limit.Max}))
	require.Equal(t, []int{100, 700, 50}, []int{FitConns(10_000, 7), FitConns(10_000, 1), FitConns(50, 7)})
}

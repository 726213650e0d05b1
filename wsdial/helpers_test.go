package wsdial_test

import (
	"bufio"
	"context"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
	"github.com/dialfence/dialfence/wsdial"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A lab is a network in memory on which gnb.svc, the one listed name, is 10.0.0.1.
type lab struct {
	dialer *netutil.Dialer
	dns    netutiltest.Resolver
	net    netutiltest.Network
}

func newLab(t *testing.T) *lab {
	l := &lab{}
	l.dns.Set("gnb.svc", "10.0.0.1")
	var err error
	l.dialer, err = netutil.NewDialer(
		netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("gnb.svc")},
		&netutil.Options{Resolver: &l.dns, Connect: l.net.Connect})
	require.NoError(t, err)
	return l
}

// serve plays script on each connection of ln, and then waits for the client to close.
func serve(t *testing.T, ln net.Listener, script func(net.Conn)) {
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				script(conn)
				_, _ = io.Copy(io.Discard, conn)
			})
		}
	})
	t.Cleanup(func() {
		ln.Close()
		running.Wait() // hangs if the client has left a connection open
	})
}

// answer reads the handshake and sends text, in which %s is the key that accepts it.
func answer(text string) func(net.Conn) {
	return func(conn net.Conn) {
		if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			sum := sha1.Sum([]byte(req.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
			fmt.Fprint(conn, strings.Replace(text, "%s", base64.StdEncoding.EncodeToString(sum[:]), 1))
		}
	}
}

const upgrade = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n"

// echo answers each message with itself.
func echo(w http.ResponseWriter, r *http.Request) {
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"ntn"}})
	if err != nil {
		return
	}
	defer ws.CloseNow()
	ws.SetReadLimit(-1)
	for {
		kind, message, err := ws.Read(r.Context())
		if err != nil || kind != websocket.MessageText || ws.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}

func fixed(c wsdial.Credentials) *wsdial.Options {
	return &wsdial.Options{Credentials: func(context.Context) (wsdial.Credentials, error) { return c, nil }}
}

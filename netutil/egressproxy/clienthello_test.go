package egressproxy_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

// A recordingConn keeps what is written to it, and has nothing to read.
type recordingConn struct {
	net.Conn
	written bytes.Buffer
}

func (c *recordingConn) Write(p []byte) (int, error) { return c.written.Write(p) }
func (c *recordingConn) Read([]byte) (int, error)    { return 0, io.EOF }

// clientHello returns the handshake message that crypto/tls sends for a name.
func clientHello(name string) []byte {
	var conn recordingConn
	_ = tls.Client(&conn, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake() // nobody answers
	return conn.written.Bytes()[5:]
}

// records splits a handshake message into records of the given size.
func records(message []byte, size int) (out string) {
	for part := range slices.Chunk(message, size) {
		out += string([]byte{22, 3, 1, byte(len(part) >> 8), byte(len(part))}) + string(part)
	}
	return out
}

func TestTheServerNameIsChecked(t *testing.T) {
	config := testcert.NewCA(t).ServerConfig(t, "listed.test")
	site := serveTCP(t, func(conn *net.TCPConn) { _, _ = io.Copy(io.Discard, tls.Server(conn, config)) })
	policy := allow("listed.test, sibling.test, 127.0.0.1")
	policy.Posture.ListedNamesOnly, policy.Deny = true, allowlist.MustParse("denied.test")
	dialer := newDialer(t, policy, netutil.Options{})
	p := startProxy(t, dialer, egressproxy.Options{})
	handshake := func(p *proxy, target, name string) error {
		return tls.Client(p.tunnel(t, named(target, site)).TCPConn, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake()
	}
	for _, name := range []string{"listed.test", "LISTED.test", "", "sibling.test"} {
		require.NoError(t, handshake(p, "listed.test", name), name)
	}
	require.NoError(t, handshake(p, "127.0.0.1", "decoy.test"), "the address itself is permitted")
	require.ErrorContains(t, handshake(p, "127.0.0.1", "denied.test"), "access denied")
	require.ErrorContains(t, handshake(p, "listed.test", "decoy.test"), "access denied")
	event := p.lastEvent()
	require.Equal(t, []any{egressproxy.ResultDenied, "decoy.test"}, []any{event.Result, event.Decisions[0].Host})

	p.awaitConns(t, 5)
	policy.Allow = allowlist.MustParse("listed.test, 127.0.0.1")
	require.NoError(t, dialer.SetPolicy(policy))
	p.awaitConns(t, 4) // the tunnel that carries sibling.test

	require.NoError(t, handshake(startProxy(t, dialer, egressproxy.Options{SkipServerNameCheck: true}), "listed.test", "decoy.test"))
	auditing := startProxy(t, dialer, egressproxy.Options{Audit: newDialer(t, netutil.Policy{Posture: netutil.Unrestricted()}, netutil.Options{})})
	require.NoError(t, handshake(auditing, "listed.test", "decoy.test"))
	d := auditing.lastEvent().Decisions[0]
	require.Equal(t, []any{false, "decoy.test"}, []any{d.Allowed, d.Host})
}

func TestAHelloIsFoundHoweverItIsSent(t *testing.T) {
	received := make(chan string)
	site := serveTCP(t, func(conn *net.TCPConn) {
		data, _ := io.ReadAll(conn)
		received <- string(data)
	})
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	const whole, warning, changeCipherSpec = 1 << 14, "\x15\x03\x01\x00\x02\x01\x5a", "\x14\x03\x03\x00\x01\x01"
	first := records(clientHello("listed.test"), whole)
	for form, frame := range map[string]func(hello []byte) string{
		"one record":           func(hello []byte) string { return records(hello, whole) },
		"a record per byte":    func(hello []byte) string { return records(hello, 1) },
		"records of 100 bytes": func(hello []byte) string { return records(hello, 100) },
		"after empty records":  func(hello []byte) string { return "\x16\x03\x01\x00\x00\x17\x03\x01\x00\x00" + records(hello, whole) },
		"after a warning":      func(hello []byte) string { return warning + records(hello, whole) },
		"around a warning":     func(hello []byte) string { return records(hello[:50], whole) + warning + records(hello[50:], whole) },
		"an odd version":       func(hello []byte) string { return "\x16\x00\x00" + records(hello, whole)[3:] },
		"a second hello":       func(hello []byte) string { return first + changeCipherSpec + records(hello, whole) },
	} {
		for _, segment := range []int{0, 7, whole} { // 0 is with the CONNECT request
			for name, permitted := range map[string]bool{"listed.test": true, "decoy.test": false} {
				hello := clientHello(name)
				data, request := frame(hello), connect(named("listed.test", site), "")
				if segment == 0 {
					request += data
				}
				c := p.send(t, request)
				require.Equal(t, http.StatusOK, c.reply(t).Status)
				if segment > 0 {
					for part := range slices.Chunk([]byte(data), segment) {
						_, _ = c.Write(part) // the proxy may have closed the tunnel
					}
				}
				_ = c.CloseWrite()
				got := <-received
				require.Equal(t, permitted, got == data, "%s, segments of %d, %s", form, segment, name)
				require.True(t, form == "a second hello" || !strings.Contains(got, "decoy"), form)
			}
		}
	}

	truncated := clientHello("listed.test")[:204]
	copy(truncated[1:], []byte{0, 0, 200})
	for _, data := range []string{records(truncated, whole), records(append([]byte{1, 2, 0, 0}, make([]byte, 2<<16)...), whole)} {
		c := p.tunnel(t, named("listed.test", site))
		_, _ = io.WriteString(c, data)
		require.Less(t, len(<-received), len(data))
		require.ErrorContains(t, p.lastEvent().Err, "cannot be checked")
	}
}

func TestOtherProtocolsAreNotHeldUp(t *testing.T) {
	target := named("listed.test", serveTCP(t, echo))
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	for _, opening := range []string{
		"S", "SSH-2.0-client\r\n", "\x16", "\x16\x03\x01", "\x16\x03\x01\x40\x00\x02\x00\x00\x30", "\x00\x00\x00\x08\x04\xd2\x16\x2f",
		"\x16\x03\x00\x00\x20\x01\x00\x00\x00\x00\x00\x00\xdd\x07\x00\x00", // MongoDB: 790 bytes, request 288
	} {
		c := p.tunnel(t, target)
		_, err := io.WriteString(c, opening)
		require.NoError(t, err)
		got := make([]byte, len(opening))
		_, err = io.ReadFull(c.reader, got)
		require.NoError(t, err)
		require.Equal(t, opening, string(got))
		c.requireEcho(t)
	}
}

package egressproxy_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

// attemptsAfter sends input to a proxy on an in-memory network, and returns where
// the proxy tried to connect. Only 10.0.0.1:80 is permitted, by address or by name.
func attemptsAfter(t *testing.T, input []byte) (attempts []string) {
	synctest.Test(t, func(t *testing.T) {
		var front, back netutiltest.Network
		var dns netutiltest.Resolver
		dns.Set("listed.test", "10.0.0.1", "169.254.169.254", "10.0.0.3")
		dns.Set("decoy.test", "10.0.0.2")
		dns.Rebind("flip.test", "10.0.0.1", "127.0.0.1")
		policy := netutil.Policy{
			Posture: netutil.Posture{Named: netutil.Private},
			Allow:   allowlist.MustParse("10.0.0.1:80, listed.test:80, flip.test:80"),
			Deny:    allowlist.MustParse("10.0.0.3"),
		}
		origin := &http.Server{Handler: http.RedirectHandler("http://decoy.test/", http.StatusFound)}
		defer origin.Close()
		server, err := egressproxy.New(newDialer(t, policy, netutil.Options{Resolver: &dns, Connect: back.Connect}), &egressproxy.Options{Logger: discard})
		require.NoError(t, err)
		defer server.Close()
		originListener, proxyListener := back.Listen("10.0.0.1:80"), front.Listen("127.0.0.1:3128")
		go func() { _ = origin.Serve(originListener) }()
		go func() { _ = server.Serve(proxyListener) }()

		var conn net.Conn
		conn, err = front.Connect(context.Background(), "tcp", "127.0.0.1:3128")
		require.NoError(t, err)
		go func() { _, _ = conn.Write(input) }()
		_, _ = io.Copy(io.Discard, conn) // ends, at the latest, with the idle timeout
		conn.Close()
		time.Sleep(time.Minute) // net/http lingers after an error
		attempts = back.Attempts()
	})
	return attempts
}

func TestTheFuzzTargetSeesConnections(t *testing.T) {
	for _, request := range requestKinds {
		require.Equal(t, []string{"10.0.0.1:80"}, attemptsAfter(t, []byte(request("listed.test:80", ""))))
	}
}

func FuzzNoRequestReachesARefusedAddress(f *testing.F) {
	for _, target := range []string{
		"listed.test:80", "listed.test:81", "LISTED.test.:80", "decoy.test:80", "10.0.0.1:80", "10.0.0.2:80", "[::ffff:10.0.0.2]:80",
		"listed.test:80@10.0.0.2:80", "10.0.0.2:80#listed.test", "167772162:80", "[fe80::1%25lo]:80", "127.0.0.1:3128",
	} {
		f.Add([]byte(connect(target, "") + forward("decoy.test", "")))
		f.Add([]byte(forward(target, "Connection: Host, Upgrade\r\nUpgrade: h2c\r\n") + connect("decoy.test:80", "")))
	}
	f.Add([]byte(forward("flip.test", "") + connect("flip.test:80", "")))
	f.Add([]byte(forward("listed.test", "Content-Length: 4\r\nTransfer-Encoding: chunked\r\n") + "0\r\n\r\n" + forward("10.0.0.2", "")))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, address := range attemptsAfter(t, input) {
			require.Equal(t, "10.0.0.1:80", address)
		}
	})
}

package netutil_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
)

func TestADialEndsWithItsRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts openAttempts
		l := newLab(t, allowOnly("*.svc"), attempts.install)
		l.silentName(t, "silent.svc", 0, 64, "80")
		l.dns.Set("mute.svc", "10.1.0.1")
		serve(t, l.net.Listen("10.1.0.1:443"), func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })

		c := l.Client(&netutil.ClientOptions{Timeout: 100 * time.Millisecond})
		for _, url := range []string{"http://silent.svc", "https://mute.svc"} {
			for range 20 {
				require.ErrorIs(t, errorOf(get(c, url)), context.DeadlineExceeded)
			}
			synctest.Wait()
			open, _ := attempts.counts()
			require.Zero(t, open, url)
			require.Zero(t, l.Tracked(), url)
		}
	})
}

func TestADialEndsSoonAfterAnotherConnectionServedItsRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, allowOnly("a.test"))
		s.dns.Rebind("a.test", "10.0.0.1", "10.0.0.2")
		s.silent(t, "10.0.0.2:80")
		c := s.client(t, s.Dialer, netutil.ClientOptions{})
		busy, err := c.Get("http://a.test/")
		require.NoError(t, err)
		time.AfterFunc(time.Second, func() {
			_, _ = io.Copy(io.Discard, busy.Body)
			busy.Body.Close()
		})

		mustGet(t, c, "http://a.test/")
		require.Equal(t, 2, s.Tracked())
		time.Sleep(time.Second)
		synctest.Wait()
		require.Equal(t, 1, s.Tracked())
	})
}

func TestTLSFailuresKeepTheirTypes(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	_, err := get(s.Client(nil), "https://a.test")
	require.IsType(t, &tls.CertificateVerificationError{}, errors.Unwrap(err))
	require.ErrorAs(t, err, new(x509.UnknownAuthorityError))
	require.ErrorIs(t, errorOf(get(s.Client(nil), "https://a.test:80")), http.ErrSchemeMismatch)
}

// endlessBody returns a request body of up to 1 GiB.
func endlessBody() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), 1<<30) }

func TestARevokedStreamingPOSTIsDenied(t *testing.T) {
	for _, protocol := range []string{"http", "https", "h2"} {
		receiving := make(chan struct{})
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.CopyN(io.Discard, r.Body, 100_000)
			receiving <- struct{}{}
			_, _ = io.Copy(io.Discard, r.Body)
		}))
		server.Config.ErrorLog, server.EnableHTTP2 = log.New(io.Discard, "", 0), protocol == "h2"
		if protocol == "http" {
			server.Start()
		} else {
			server.StartTLS()
		}
		defer server.Close()

		base := server.Client().Transport.(*http.Transport)
		for i := range 20 {
			d := newDialer(t, allowOnly(server.Listener.Addr().String()), nil)
			c := d.Client(&netutil.ClientOptions{Transport: base})
			if i%2 == 0 && protocol != "https" { // there, net/http reports only that it closed its *tls.Conn
				c = clientOf(t, d.Transport(base))
			}
			req, err := http.NewRequest(http.MethodPost, server.URL, endlessBody())
			require.NoError(t, err)
			if i%4 < 2 {
				req.ContentLength = 1 << 30
			}
			go func() {
				<-receiving
				assert.NoError(t, d.SetPolicy(netutil.Policy{}))
			}()
			_, err = c.Do(req) //nolint:bodyclose // there is no response
			if protocol == "h2" && i%2 == 0 && strings.Contains(fmt.Sprint(err), "client conn is closed") {
				continue // net/http can lose the cause in a race, and only a Client restores it
			}
			require.ErrorIs(t, err, netutil.ErrDenied, "%s, request %d", protocol, i)
		}
	}
}

func TestAProxysTLSAlertDescribesAsItDoesForADial(t *testing.T) {
	l := newLab(t, allowOnly("8.8.8.8"), withProxy(netutil.Proxy{URL: "https://" + proxyAddr}))
	serve(t, l.net.Listen(proxyAddr), func(conn net.Conn) {
		_ = tls.Server(conn, &tls.Config{}).Handshake() // it has no certificate, so it sends an alert
	})
	for _, err := range []error{dialErr(t, l.Dialer, "8.8.8.8:443"), errorOf(get(l.Client(nil), "https://8.8.8.8"))} {
		require.ErrorContains(t, err, "remote error")
		require.Equal(t, denycode.ReasonUnreachable, denycode.Describe(err).Reason)
	}
}

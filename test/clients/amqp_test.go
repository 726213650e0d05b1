package clients

import (
	"crypto/tls"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func guardAMQP(config *amqp.Config, dialer *netutil.Dialer) {
	config.Dial = func(network, address string) (net.Conn, error) {
		conn, err := dialer.Dial(network, address)
		if err != nil {
			return nil, err
		}
		// The client clears this deadline when the handshake is complete.
		return conn, conn.SetDeadline(time.Now().Add(30 * time.Second))
	}
}

func TestAMQP(t *testing.T) {
	for scheme, ca := range map[string]*testcert.CA{"amqp": nil, "amqps": testcert.NewCA(t)} {
		t.Run(scheme, func(t *testing.T) {
			// The server reads the protocol header, and hangs up.
			server, headers := listen(t), make(chan string, 1)
			ln, tlsConfig := server.Listener, (*tls.Config)(nil)
			if ca != nil {
				ln, tlsConfig = tls.NewListener(server, serverTLS(t, ca)), ca.ClientConfig()
			}
			serve(ln, func(conn net.Conn) {
				header, _ := io.ReadAll(io.LimitReader(conn, 8))
				headers <- string(header)
			})

			testRecipe(t, server.as(listedName), func(dialer *netutil.Dialer, address string) error {
				config := amqp.Config{TLSClientConfig: tlsConfig.Clone()}
				guardAMQP(&config, dialer)
				_, err := amqp.DialConfig(scheme+"://"+address, config)
				require.Error(t, err)
				if len(headers) == 0 {
					return err
				}
				require.Equal(t, "AMQP\x00\x00\x09\x01", <-headers)
				return nil
			})
		})
	}
}

// The network and the clock of this test are simulated.
func TestAMQPTrapACustomDialHasNoHandshakeTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network netutiltest.Network
		silent := network.Listen("127.0.0.1:5672")
		defer silent.Close()
		serve(silent, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
		dialer := newDialer(t, listingPolicy("127.0.0.1:5672"), &netutil.Options{Connect: network.Connect})

		guarded, plain := amqp.Config{}, amqp.Config{Dial: dialer.Dial}
		guardAMQP(&guarded, dialer)
		start := time.Now()
		_, err := amqp.DialConfig("amqp://127.0.0.1", guarded)
		require.Error(t, err)
		require.Equal(t, 30*time.Second, time.Since(start))

		ended := make(chan struct{})
		go func() {
			defer close(ended)
			_, _ = amqp.DialConfig("amqp://127.0.0.1", plain)
		}()
		select {
		case <-ended:
			t.Error("the handshake ended by itself")
		case <-time.After(time.Hour):
		}
		require.NoError(t, dialer.SetPolicy(netutil.Policy{})) // closes the connection
		<-ended
	})
}

package clients

import (
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func connectNATS(url string, dialer *netutil.Dialer, opts ...nats.Option) (*nats.Conn, error) {
	opts = append(opts, nats.SetCustomDialer(dialer), nats.SkipHostLookup())
	return nats.Connect(url, opts...)
}

// startNATS starts a real server, and returns a function that gives its address under a name.
func startNATS(t *testing.T, opts natsserver.Options) (*natsserver.Server, func(name string) string) {
	opts.Host, opts.Port, opts.NoLog, opts.NoSigs = "127.0.0.1", natsserver.RANDOM_PORT, true, true
	server, err := natsserver.NewServer(&opts)
	require.NoError(t, err)
	server.Start()
	t.Cleanup(server.Shutdown)
	require.True(t, server.ReadyForConnections(time.Minute))
	port := server.Addr().(*net.TCPAddr).Port
	return server, func(name string) string { return fmt.Sprint(name, ":", port) }
}

func TestNATS(t *testing.T) {
	_, as := startNATS(t, natsserver.Options{})
	testRecipe(t, as(listedName), func(dialer *netutil.Dialer, address string) error {
		conn, err := connectNATS("nats://"+address, dialer, nats.Timeout(time.Minute))
		if err != nil {
			return err
		}
		defer conn.Close()
		return conn.FlushTimeout(time.Minute)
	})
}

func TestNATSTrapItResolvesFirst(t *testing.T) {
	_, as := startNATS(t, natsserver.Options{})
	_, err := nats.Connect(as(listedName), nats.SetCustomDialer(listingDialer(t, as(listedName))))
	require.ErrorIs(t, err, netutil.ErrDenied, "a listed name is refused")

	conn, err := nats.Connect(as(deniedName), nats.SetCustomDialer(denyingDialer(t)), nats.Timeout(time.Minute))
	require.NoError(t, err, "a denied name is reached")
	conn.Close()
}

func TestNATSAdvertisesOtherServers(t *testing.T) {
	other := startSink(t)
	cluster := natsserver.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: natsserver.RANDOM_PORT}
	server, as := startNATS(t, natsserver.Options{Cluster: cluster})
	startNATS(t, natsserver.Options{Cluster: cluster, Routes: natsserver.RoutesFromStr("nats://" + server.ClusterAddr().String()), ClientAdvertise: other.as(unlistedName)})

	dialer, refused := reportingDialer(t, as(listedName))
	conn, err := connectNATS(as(listedName), dialer, nats.Timeout(time.Minute), nats.ReconnectWait(10*time.Millisecond))
	require.NoError(t, err)
	defer conn.Close()
	require.Eventually(t, func() bool {
		return slices.Contains(conn.DiscoveredServers(), "nats://"+other.as(unlistedName))
	}, time.Minute, 10*time.Millisecond)

	server.Shutdown()
	for address := range refused { // the first server's own IP address may come before it
		if address == other.as(unlistedName) {
			break
		}
	}
	require.Zero(t, other.connections(t))
}

package clients

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
)

func init() { logging.Disable() }

func guardRedis(opts *redis.Options, dialer *netutil.Dialer) {
	opts.Dialer = dialer.DialContext
	if opts.TLSConfig != nil {
		opts.Dialer = dialer.TLSDialFunc(opts.TLSConfig)
	}
	if dialer.Enforces() { // for these, the client looks up the name by itself, even a refused one
		opts.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	}
}

// startRedis starts a real Redis server, and returns its port and an unguarded client.
func startRedis(t *testing.T, args ...string) (port int, admin *redis.Client) {
	port = freePort(t)
	cmd := exec.CommandContext(t.Context(), testenv.Path(t, "DIALFENCE_REDIS"),
		append([]string{"--bind", "127.0.0.1", "--port", fmt.Sprint(port), "--save", "", "--dir", t.TempDir()}, args...)...)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context has killed it

	admin = redis.NewClient(&redis.Options{Addr: fmt.Sprint("127.0.0.1:", port)})
	t.Cleanup(func() { admin.Close() })
	require.Eventually(t, func() bool { return admin.Ping(t.Context()).Err() == nil }, time.Minute, 50*time.Millisecond)
	return port, admin
}

func freePort(t *testing.T) int {
	ln := listen(t)
	defer ln.Close()
	return ln.port()
}

func pingRedis(t *testing.T, url string, configure func(*redis.Options)) error {
	opts, err := redis.ParseURL(url)
	require.NoError(t, err)
	opts.MaxRetries, opts.DialerRetries, opts.ReadTimeout = -1, 1, time.Minute
	configure(opts)
	client := redis.NewClient(opts)
	defer client.Close()
	return client.Ping(t.Context()).Err()
}

func TestRedis(t *testing.T) {
	port, _ := startRedis(t)
	testRecipe(t, fmt.Sprint(listedName, ":", port), func(dialer *netutil.Dialer, address string) error {
		return pingRedis(t, "redis://"+address, func(opts *redis.Options) { guardRedis(opts, dialer) })
	})
}

func TestRedisWithTLS(t *testing.T) {
	port, _ := startRedis(t)
	ca, front := testcert.NewCA(t), listen(t)
	serve(tls.NewListener(front, serverTLS(t, ca)), func(conn net.Conn) {
		if server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			defer server.Close()
			go func() { _, _ = io.Copy(conn, server) }()
			_, _ = io.Copy(server, conn)
		}
	})
	testRecipe(t, front.as(listedName), func(dialer *netutil.Dialer, address string) error {
		return pingRedis(t, "rediss://"+address, func(opts *redis.Options) {
			opts.TLSConfig.RootCAs = ca.Pool
			guardRedis(opts, dialer)
		})
	})
}

func TestRedisTrapAPlainDialerTurnsTLSOff(t *testing.T) {
	port, _ := startRedis(t) // it speaks only plaintext
	address := fmt.Sprint(listedName, ":", port)
	require.NoError(t, pingRedis(t, "rediss://"+address, func(opts *redis.Options) { opts.Dialer = listingDialer(t, address).DialContext }))
}

func TestRedisTrapItLooksUpARefusedName(t *testing.T) {
	dialer, address := listingDialer(t), startSink(t).as(unlistedName)
	before := dns.Lookups(unlistedName)
	require.ErrorIs(t, pingRedis(t, "redis://"+address, func(opts *redis.Options) { guardRedis(opts, dialer) }), netutil.ErrDenied)
	require.Equal(t, before, dns.Lookups(unlistedName))

	require.ErrorIs(t, pingRedis(t, "redis://"+address, func(opts *redis.Options) { opts.Dialer = dialer.DialContext }), netutil.ErrDenied)
	require.Greater(t, dns.Lookups(unlistedName), before)
}

func TestRedisClusterAnnouncesItsNodes(t *testing.T) {
	port, admin := startRedis(t, "--cluster-enabled", "yes", "--cluster-port", fmt.Sprint(freePort(t)),
		"--cluster-preferred-endpoint-type", "hostname", "--cluster-announce-hostname", listedName)
	require.NoError(t, admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	require.Eventually(t, func() bool {
		return strings.Contains(admin.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
	}, time.Minute, 100*time.Millisecond)

	seed := fmt.Sprint(listedName, ":", port)
	set := func() error {
		client := redis.NewClusterClient(&redis.ClusterOptions{
			Addrs: []string{seed}, Dialer: listingDialer(t, seed).DialContext, DialerRetries: 1, ReadTimeout: time.Minute,
			MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		})
		defer client.Close()
		return client.Set(t.Context(), "key", "value", 0).Err()
	}
	require.NoError(t, set())

	other := startSink(t)
	require.NoError(t, admin.ConfigSet(t.Context(), "cluster-announce-hostname", unlistedName).Err())
	require.NoError(t, admin.ConfigSet(t.Context(), "cluster-announce-port", fmt.Sprint(other.port())).Err())
	require.ErrorIs(t, set(), netutil.ErrDenied)
	require.Zero(t, other.connections(t))
}

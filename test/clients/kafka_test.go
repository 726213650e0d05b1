package clients

import (
	"crypto/tls"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

func newKafkaClient(dialer *netutil.Dialer, tlsConfig *tls.Config, opts ...kgo.Opt) (*kgo.Client, error) {
	dial := dialer.DialContext
	if tlsConfig != nil {
		dial = dialer.TLSDialFunc(tlsConfig)
	}
	return kgo.NewClient(append(opts, kgo.Dialer(dial))...)
}

// advertisingListener makes kfake advertise another address than it listens on.
type advertisingListener struct {
	net.Listener
	advertised namedAddr
}

func (l advertisingListener) Addr() net.Addr { return l.advertised }

type namedAddr string

func (a namedAddr) Network() string { return "tcp" }
func (a namedAddr) String() string  { return string(a) }

// startKafka starts a cluster of one broker on ln, which advertises the given address.
func startKafka(t *testing.T, ln net.Listener, advertised string) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "events"),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return advertisingListener{ln, namedAddr(advertised)}, nil }))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
}

func TestKafka(t *testing.T) {
	for name, ca := range map[string]*testcert.CA{"plaintext": nil, "TLS": testcert.NewCA(t)} {
		t.Run(name, func(t *testing.T) {
			broker := listen(t)
			ln, tlsConfig := broker.Listener, (*tls.Config)(nil)
			if ca != nil {
				ln, tlsConfig = tls.NewListener(broker, serverTLS(t, ca)), ca.ClientConfig()
			}
			startKafka(t, ln, broker.as(listedName))

			testRecipe(t, broker.as(listedName), func(dialer *netutil.Dialer, address string) error {
				client, err := newKafkaClient(dialer, tlsConfig, kgo.SeedBrokers(address))
				require.NoError(t, err)
				defer client.Close()
				if err := client.Ping(t.Context()); err != nil {
					return err
				}
				return client.ProduceSync(t.Context(), &kgo.Record{Topic: "events"}).FirstErr()
			})
		})
	}
}

func TestKafkaTrapABrokerAdvertisesAnotherAddress(t *testing.T) {
	seed, other := listen(t), startSink(t)
	startKafka(t, seed, other.as(unlistedName))
	dialer, refused := reportingDialer(t, seed.as(listedName))
	client, err := newKafkaClient(dialer, nil, kgo.SeedBrokers(seed.as(listedName)))
	require.NoError(t, err)
	defer client.Close()

	client.Produce(t.Context(), &kgo.Record{Topic: "events"}, nil)
	require.Equal(t, other.as(unlistedName), <-refused)
	require.Zero(t, other.connections(t))
}

func TestKafkaTrapTLSAndADialerExcludeEachOther(t *testing.T) {
	_, err := kgo.NewClient(kgo.SeedBrokers(startSink(t).as(listedName)), kgo.Dialer(listingDialer(t).DialContext), kgo.DialTLS())
	require.ErrorContains(t, err, "cannot set both")
}

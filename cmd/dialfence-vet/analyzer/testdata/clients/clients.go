// Package clients has the libraries of the catalog: unguarded, in their trap, and guarded.
package clients

import (
	"context"
	"crypto/tls"
	"database/sql"
	"net"
	"net/http"
	"net/url"

	"github.com/IBM/sarama"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	coder "github.com/coder/websocket"
	"github.com/dialfence/dialfence/netutil"
	"github.com/go-git/go-git/v5"
	gorilla "github.com/gorilla/websocket"
	"github.com/hashicorp/go-retryablehttp"
	vault "github.com/hashicorp/vault/api"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/nats-io/nats.go"
	prometheus "github.com/prometheus/common/config"
	"github.com/redis/go-redis/v9"
	"golang.org/x/oauth2"
	"google.golang.org/grpc"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport/spdy"
)

func GRPC(d *netutil.Dialer, address string, secure bool) {
	guard := grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		return d.DialContext(ctx, "tcp", address)
	})
	grpc.NewServer()
	grpc.NewClient("localhost:50051")
	grpc.NewClient(address, grpc.WithUserAgent("")) // want `grpc.NewClient is not guarded`
	grpc.NewClient(address, guard)                  // want `grpc.NewClient resolves names .* passthrough`
	grpc.NewClient("passthrough:///"+address, guard)

	always, sometimes := []grpc.DialOption{guard}, []grpc.DialOption{}
	if secure {
		always = append(always, grpc.WithUserAgent(""))
		sometimes = append(sometimes, guard)
	}
	grpc.NewClient("passthrough:///"+address, always...)
	grpc.NewClient("passthrough:///"+address, sometimes...) // want `grpc.NewClient is not guarded`

	grpc.NewClient(address, grpc.WithContextDialer(func(_ context.Context, address string) (net.Conn, error) {
		return net.Dial("tcp", address) // want `net.Dial`
	}))
}

func WebSocket(ctx context.Context, d *netutil.Dialer, u string) {
	gorilla.DefaultDialer.Dial(u, nil) // want `websocket.DefaultDialer`
	(&gorilla.Dialer{}).Dial(u, nil)   // want `websocket.Dialer is not guarded`
	(&gorilla.Dialer{NetDialContext: d.DialContext}).Dial(u, nil)
	(&gorilla.Dialer{NetDialContext: d.DialContext, Proxy: http.ProxyFromEnvironment}).Dial(u, nil) // want `websocket.Dialer.Proxy`
	copied := *gorilla.DefaultDialer
	copied.NetDialContext = d.DialContext // want `leaves the environment's proxy`
	copied.Dial(u, nil)

	coder.Dial(ctx, u, nil)                         // want `websocket.Dial`
	coder.Dial(ctx, u, &coder.DialOptions{Host: u}) // want `websocket.Dial`
	coder.Dial(ctx, u, &coder.DialOptions{HTTPClient: d.Client(nil)})
}

func Postgres(ctx context.Context, d *netutil.Dialer, dsn string) {
	sql.Open("pgx", dsn) // want `sql.Open`
	sql.Open("sqlite3", dsn)
	pgx.Connect(ctx, dsn) // want `pgx.Connect`

	config, _ := pgx.ParseConfig(dsn)
	pgx.ConnectConfig(ctx, config) // want `pgx.ConnectConfig is not guarded`
	config.DialFunc = d.DialContext
	pgx.ConnectConfig(ctx, config) // want `pgx.ConnectConfig resolves names .* LookupFunc`
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	pgx.ConnectConfig(ctx, config)
	sql.Open("pgx", stdlib.RegisterConnConfig(config))
}

func PostgresFromCaller(ctx context.Context, d *netutil.Dialer, a, b *pgx.ConnConfig) {
	pgx.ConnectConfig(ctx, a)
	b.DialFunc = d.DialContext
	pgx.ConnectConfig(ctx, b) // want `LookupFunc`
}

func Redis(d *netutil.Dialer, u string, config *tls.Config) {
	redis.NewClient(&redis.Options{Addr: u}) // want `redis.NewClient`
	redis.NewClient(&redis.Options{Addr: u, Dialer: d.DialContext})
	redis.NewClient(&redis.Options{Addr: u, Dialer: d.DialContext, TLSConfig: config}) // want `redis.Options.Dialer turns TLS off`
	parsed, _ := redis.ParseURL(u)
	parsed.Dialer = d.DialContext // want `turns TLS off`
	redis.NewClient(parsed)
}

func RedisWithTLS(d *netutil.Dialer, u string) {
	opts, _ := redis.ParseURL(u)
	opts.Dialer = d.DialContext
	if opts.TLSConfig != nil {
		opts.Dialer = d.TLSDialFunc(opts.TLSConfig)
	}
	redis.NewClient(opts)
}

type adapter struct{ d *netutil.Dialer }

func (a adapter) Dial(network, address string) (net.Conn, error) {
	return a.d.DialContext(context.Background(), network, address)
}

func Brokers(d *netutil.Dialer, u string, auth func() nats.Option) {
	nats.Connect(u, auth())                           // want `nats.Connect is not guarded`
	nats.Connect(u, nats.SetCustomDialer(adapter{d})) // want `nats.Connect resolves names .*SkipHostLookup`
	nats.Connect(u, nats.SetCustomDialer(adapter{d}), nats.SkipHostLookup())

	config := sarama.NewConfig()
	sarama.NewClient([]string{u}, config) // want `sarama.NewClient is not guarded`
	config.Net.Proxy.Dialer = adapter{d}
	sarama.NewClient([]string{u}, config) // want `Net.Proxy.Enable`
	config.Net.Proxy.Enable = true
	sarama.NewClient([]string{u}, config)
}

func OAuth2(ctx context.Context, d *netutil.Dialer, config *oauth2.Config) *http.Client {
	config.Client(ctx)                                          // want `oauth2.Config.Client is not guarded: pass context.WithValue`
	config.Client(context.WithValue(ctx, "key", d.Client(nil))) // want `oauth2.Config.Client`
	guarded, cancel := context.WithCancel(context.WithValue(ctx, oauth2.HTTPClient, d.Client(nil)))
	defer cancel()
	config.Client(guarded)
	return &http.Client{Transport: &oauth2.Transport{
		Base:   d.Transport(nil),
		Source: config.TokenSource(ctx), // want `oauth2.Config.TokenSource`
	}}
}

func Retryable(d *netutil.Dialer) (a, b, c *retryablehttp.Client) {
	a = retryablehttp.NewClient() // want `retryablehttp.NewClient is not guarded`
	a.HTTPClient.Transport.(*http.Transport).Proxy = http.ProxyFromEnvironment
	b = retryablehttp.NewClient() // want `retryablehttp.NewClient retries a refusal`
	b.HTTPClient = d.Client(nil)
	c = retryablehttp.NewClient()
	c.HTTPClient = d.Client(nil)
	c.CheckRetry = func(error) bool { return false }
	return a, b, c
}

func Prometheus(d *netutil.Dialer, config prometheus.HTTPClientConfig) {
	guard := prometheus.WithDialContextFunc(d.DialContext)
	prometheus.NewClientFromConfig(config, "")        // want `config.NewClientFromConfig is not guarded`
	prometheus.NewClientFromConfig(config, "", guard) // want `clear ProxyConfig$`
	config.ProxyConfig = prometheus.ProxyConfig{}
	prometheus.NewClientFromConfig(config, "", guard)
	prometheus.NewClientFromConfig(prometheus.HTTPClientConfig{}, "", guard)
}

func AWS(d *netutil.Dialer) (a, b, c aws.Config) {
	guard := func(t *http.Transport) { t.DialContext, t.Proxy = d.DialContext, nil }
	awsconfig.LoadDefaultConfig()                                        // want `config.LoadDefaultConfig`
	awsconfig.LoadDefaultConfig(awsconfig.WithHTTPClient(d.Client(nil))) // want `config.WithHTTPClient breaks instance roles`

	a, _ = awsconfig.LoadDefaultConfig()
	a.HTTPClient = awshttp.NewBuildableClient().WithTransportOptions(guard) // want `call Freeze`
	b, _ = awsconfig.LoadDefaultConfig()
	b.HTTPClient = awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.DialContext = d.DialContext // want `leaves the environment's proxy`
	}).Freeze()
	c, _ = awsconfig.LoadDefaultConfig()
	c.HTTPClient = awshttp.NewBuildableClient().WithTransportOptions(guard).Freeze()
	return a, b, c
}

func Vault(d *netutil.Dialer) {
	a, b, c := vault.DefaultConfig(), vault.DefaultConfig(), vault.DefaultConfig()
	vault.NewClient(a)                                       // want `api.NewClient is not guarded`
	a.HttpClient.Transport = d.Transport(nil)                // want `gives Vault a bare transport`
	b.HttpClient = &http.Client{Transport: d.Transport(nil)} // want `gives Vault a bare transport`
	c.HttpClient = d.Client(nil)
	vault.NewClient(a)
	vault.NewClient(b)
	vault.NewClient(c)
}

func Kubernetes(d *netutil.Dialer, own *rest.Config, host string, kubeconfig []byte) {
	rest.HTTPClientFor(&rest.Config{Host: host}) // want `rest.Config is not guarded`

	copied := rest.CopyConfig(own)
	copied.Host = host // want `rest.Config.Host points the operator's own client elsewhere`
	rest.HTTPClientFor(copied)

	a, _ := clientcmd.RESTConfigFromKubeConfig(kubeconfig) // want `clientcmd.RESTConfigFromKubeConfig`
	a.Host = host
	rest.HTTPClientFor(a)

	b, _ := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	b.Dial, b.Proxy = d.DialContext, nil // want `rest.Config.Dial leaves the environment's proxy`
	rest.HTTPClientFor(b)

	c, _ := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	c.Dial = d.DialContext
	c.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	rest.HTTPClientFor(c)
	spdy.RoundTripperFor(c) // want `spdy.RoundTripperFor ignores the guard`
	spdy.RoundTripperFor(own)
}

func Git(dir string, options any) {
	git.PlainClone(dir, options) // want `git.PlainClone`
}

type Provider struct{ NewRedis func(*redis.Options) any }

func NewRedis(opts *redis.Options) any { return redis.NewClient(opts) } // want `redis.NewClient`

func ThroughFunctionValue(u string) {
	p := &Provider{NewRedis: NewRedis}
	p.NewRedis(&redis.Options{Addr: u})
}

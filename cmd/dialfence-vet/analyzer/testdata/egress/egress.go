// Package egress takes its guards from an Egress, and uses the Dialer's adapters.
package egress

import (
	"context"
	"net/http"

	"example.org/acme/sdk"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	prometheus "github.com/prometheus/common/config"
	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc"
	"k8s.io/client-go/rest"
)

func HTTP(ctx context.Context, e *egressconfig.Egress, r egressconfig.Resource, u string) *retryablehttp.Client {
	client, _ := e.ClientFor(r)
	sdk.New(u, sdk.WithHTTPClient(client)).List(u)
	transport, _ := e.TransportFor(r)
	(&http.Client{Transport: transport}).Get(u)
	transport.Proxy = http.ProxyFromEnvironment // want `hides the target .* egress.TransportFor`

	req, _ := http.NewRequestWithContext(egressconfig.WithResource(ctx, r), http.MethodGet, u, nil)
	http.DefaultClient.Do(req) // want `http.DefaultClient is not guarded: use egress.ClientFor`

	retrying := retryablehttp.NewClient()
	retrying.HTTPClient, retrying.CheckRetry = client, netutil.StopOnRefusal(nil)
	return retrying
}

func Adapters(ctx context.Context, e *egressconfig.Egress, r egressconfig.Resource, u string) {
	d, _ := e.DialerFor(r)
	grpc.NewClient("passthrough:///"+u, grpc.WithContextDialer(d.DialTCP))
	nats.Connect(u, nats.SetCustomDialer(d), nats.SkipHostLookup())
	config, _ := pgx.ParseConfig(u)
	config.DialFunc, config.LookupFunc = d.DialByName, netutil.SkipLookup
	pgx.ConnectConfig(ctx, config)
	options, _ := redis.ParseURL(u)
	options.Dialer = d.DialByName // want `turns TLS off`
}

func BothHooks(d *netutil.Dialer, other *http.Transport, host string) {
	guarded := d.Transport(nil)
	rest.HTTPClientFor(&rest.Config{Host: host, Dial: guarded.DialContext, Proxy: guarded.Proxy})
	rest.HTTPClientFor(&rest.Config{Host: host, Dial: guarded.DialContext, Proxy: other.Proxy}) // want `rest.Config.Proxy hides`
}

func ProxyOfTheBase(d *netutil.Dialer, host string) {
	config := &rest.Config{Host: host, Proxy: http.ProxyFromEnvironment}
	guarded := d.Transport(&http.Transport{Proxy: config.Proxy})
	config.Dial, config.Proxy = guarded.DialContext, guarded.Proxy
	rest.HTTPClientFor(config)
}

func ProxyWhileOff(d *netutil.Dialer, a, b prometheus.HTTPClientConfig) {
	if d.Enforces() {
		a.ProxyConfig = prometheus.ProxyConfig{}
	} else {
		b.ProxyConfig = prometheus.ProxyConfig{}
	}
	prometheus.NewClientFromConfig(a, "", prometheus.WithDialContextFunc(d.DialContext))
	prometheus.NewClientFromConfig(b, "", prometheus.WithDialContextFunc(d.DialContext)) // want `clear ProxyConfig$`
}

func WrappedInPlace(d *netutil.Dialer, c, used *http.Client, u string) {
	if u != "" {
		c.Transport = &http.Transport{}
	}
	c.Transport = d.Transport(c.Transport.(*http.Transport))

	used.Transport = &http.Transport{} // want `http.Transport is not guarded`
	used.Get(u)
	used.Transport = d.Transport(used.Transport.(*http.Transport))
}

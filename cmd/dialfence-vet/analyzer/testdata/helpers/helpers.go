// Package helpers has the functions that package cross calls.
package helpers

import (
	"context"
	"net"
	"net/http"
	"os/exec"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
	"github.com/jackc/pgx/v5"
	"golang.org/x/oauth2"
	"google.golang.org/grpc"
)

func Guarded(d *netutil.Dialer) *http.Transport { return d.Transport(nil) }

func Unguarded() *http.Transport { return &http.Transport{} } // want `http.Transport`

func Guard(d *netutil.Dialer, base *http.Transport) *http.Transport { return d.Transport(base) }

func Secure(c *http.Client, d *netutil.Dialer) { c.Transport = d.Transport(nil) }

func SetDialer(t *http.Transport, d *netutil.Dialer) { t.DialContext = d.DialContext }

func Tune(t *http.Transport) *http.Transport {
	t.MaxIdleConns = 1
	return t
}

func NewClient(rt http.RoundTripper) *http.Client { return &http.Client{Transport: rt} }

func NewClientOrDefault(d *netutil.Dialer, rt http.RoundTripper) *http.Client {
	if rt == nil {
		rt = d.Transport(nil)
	}
	return &http.Client{Transport: rt}
}

type traced struct{ next http.RoundTripper }

func (t *traced) RoundTrip(req *http.Request) (*http.Response, error) { return t.next.RoundTrip(req) }

func Trace(next http.RoundTripper) http.RoundTripper { return &traced{next} }

func GuardOptions(d *netutil.Dialer) []grpc.DialOption {
	return []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		return d.DialContext(ctx, "tcp", address)
	})}
}

func PlainOptions(extra ...grpc.DialOption) []grpc.DialOption {
	return append(extra, grpc.WithUserAgent("operator"))
}

func Dial(address string, opts ...grpc.DialOption) {
	grpc.NewClient("passthrough:///"+address, opts...)
}

func GuardPostgres(config *pgx.ConnConfig, d *netutil.Dialer) {
	config.DialFunc = d.DialContext
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
}

func WithClient(ctx context.Context, c *http.Client) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, c)
}

func Run(ctx context.Context, name string, args ...string) error {
	return exec.CommandContext(ctx, name, args...).Run()
}

func RunGuarded(d *netutil.Dialer, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	egressproxy.Attach(cmd, d, nil)
	return cmd.Run()
}

func Command(name string, args ...string) *exec.Cmd { return exec.Command(name, args...) }

type Options struct {
	Name      string
	Transport http.RoundTripper
}

func FromOptions(o Options) *http.Client { return &http.Client{Transport: o.Transport} }

func FromPointer(o *Options) *http.Client { return &http.Client{Transport: o.Transport} }

func Configure(opts ...func(*Options)) *http.Client {
	var o Options
	for _, opt := range opts {
		opt(&o)
	}
	return FromOptions(o)
}

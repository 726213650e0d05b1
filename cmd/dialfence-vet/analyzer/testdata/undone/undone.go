// Package undone has guards that are taken out again.
package undone

import (
	"context"
	"net"
	"net/http"
	"net/url"

	"github.com/dialfence/dialfence/netutil"
)

func Proxy(d *netutil.Dialer, u *url.URL) *http.Transport {
	t := d.Transport(nil)
	t.Proxy = http.ProxyURL(u) // want `http.Transport.Proxy hides the target from the guard: .*dialer.Via`
	t.Proxy = nil
	return t
}

func ProxyOfClone(d *netutil.Dialer) *http.Transport {
	t := d.Transport(nil).Clone()
	t.Proxy = http.ProxyFromEnvironment // want `http.Transport.Proxy`
	return t
}

func ProxyInLiteral(d *netutil.Dialer) *http.Transport {
	return &http.Transport{
		Proxy:       http.ProxyFromEnvironment, // want `http.Transport.Proxy`
		DialContext: d.DialContext,
	}
}

func ProxyRemains(d *netutil.Dialer) *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DialContext = d.DialContext // want `http.Transport.DialContext leaves the environment's proxy in place`
	return t
}

func DialHooks(d *netutil.Dialer, dial netutil.DialFunc) *http.Transport {
	t := d.Transport(nil)
	plain := &net.Dialer{}
	t.DialContext = plain.DialContext                                                       // want `http.Transport.DialContext replaces the guard`
	t.DialTLSContext = func(_ context.Context, network, address string) (net.Conn, error) { // want `http.Transport.DialTLSContext replaces`
		return net.Dial(network, address)
	}
	t.DialTLSContext = dial // want `http.Transport.DialTLSContext replaces`
	t.DialContext = nil     // want `http.Transport.DialContext replaces`
	t.DialTLSContext = d.TLSDialFunc(nil)
	return t
}

func TransportReplaced(d *netutil.Dialer) (a, b, c *http.Client) {
	a, b, c = d.Client(nil), d.Client(nil), &http.Client{Transport: d.Transport(nil)}
	a.Transport = http.DefaultTransport // want `http.Client.Transport replaces the guard`
	b.Transport = &http.Transport{}     // want `http.Client.Transport replaces the guard`
	c.Transport = nil                   // want `http.Client.Transport replaces the guard`
	return a, b, c
}

type reconciler struct{ transport *http.Transport }

func NewReconciler(d *netutil.Dialer) *reconciler { return &reconciler{d.Transport(nil)} }

func (r *reconciler) UseProxy(u *url.URL) {
	r.transport.Proxy = http.ProxyURL(u) // want `http.Transport.Proxy`
}

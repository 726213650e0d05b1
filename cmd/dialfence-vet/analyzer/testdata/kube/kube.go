// Package kube uses the helpers of the Kubernetes libraries.
package kube

import (
	"net/http"

	"github.com/dialfence/dialfence/netutil"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func NoProxy(d *netutil.Dialer, host string) {
	rest.HTTPClientFor(&rest.Config{Host: host, Dial: d.DialContext, Proxy: http.ProxyURL(nil)})
}

func OwnClient(d *netutil.Dialer, host string) {
	kubernetes.NewForConfigAndClient(&rest.Config{Host: host}, d.Client(nil))
	kubernetes.NewForConfigAndClient(&rest.Config{Host: host}, http.DefaultClient) // want `http.DefaultClient`
}

func TransportDefaults(d *netutil.Dialer) []*http.Transport {
	return []*http.Transport{
		d.Transport(utilnet.SetTransportDefaults(&http.Transport{})),
		utilnet.SetTransportDefaults(&http.Transport{}), // want `http.Transport is not guarded`
		utilnet.SetTransportDefaults(d.Transport(nil)),
		utilnet.SetTransportDefaults(&http.Transport{DialContext: d.DialContext}), // want `net.SetTransportDefaults adds the environment's proxy`
	}
}

package clients

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/test/interop/apiserver"
)

// To keep a kubeconfig's proxy-url when the policy is enforced, pass it as Resource.Proxy.
func guardRESTConfig(cfg *rest.Config, dialer *netutil.Dialer) {
	base := &http.Transport{Proxy: cfg.Proxy, DialContext: cfg.Dial}
	if base.Proxy == nil {
		base.Proxy = http.ProxyFromEnvironment // as client-go does
	}
	guarded := dialer.Transport(base)
	cfg.Dial, cfg.Proxy = guarded.DialContext, guarded.Proxy
}

func TestClientGoKeepsItsProxyInTheModeOff(t *testing.T) {
	_, proxy, target := apps(t, nil)
	cfg := &rest.Config{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.address()})}
	guardRESTConfig(cfg, off(t))
	client, err := rest.HTTPClientFor(cfg)
	require.NoError(t, err)
	requireBody(t, client, "http://"+target.address(), "HTTP/1.1")
	target.requireUntouched(t)
}

func TestClientGo(t *testing.T) {
	env := &envtest.Environment{}
	apiserver.Start(t, env)
	server, err := url.Parse(env.Config.Host)
	require.NoError(t, err)
	dialer := guard(t, server.Host, nil)
	_, _, unlisted := apps(t, nil)

	connect := func(host string) *kubernetes.Clientset {
		cfg := rest.CopyConfig(env.Config)
		cfg.Host = host
		cfg.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: unlisted.address()}) // as a kubeconfig's proxy-url sets it
		guardRESTConfig(cfg, dialer)
		clientset, err := kubernetes.NewForConfig(cfg)
		require.NoError(t, err)
		return clientset
	}
	list := func(c *kubernetes.Clientset) error {
		_, err := c.CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{})
		return err
	}

	clientset := connect(env.Config.Host)
	require.NoError(t, list(clientset))
	require.ErrorIs(t, list(connect("https://"+unlisted.address())), netutil.ErrDenied)
	unlisted.requireUntouched(t)

	watch, err := clientset.CoreV1().Namespaces().Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.NoError(t, dialer.SetPolicy(netutil.Policy{}))
	for range watch.ResultChan() { // ends only because the connection was closed
	}
	require.ErrorIs(t, list(clientset), netutil.ErrDenied)
}

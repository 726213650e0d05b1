package clients

import (
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/prometheus/common/config"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func newScrapeClient(cfg config.HTTPClientConfig, dialer *netutil.Dialer) (client *http.Client, err error) {
	if dialer.Enforces() { // with the library's proxy, the Dialer would never see the target
		if cfg.ProxyURL.URL != nil {
			if dialer, err = dialer.Via(cfg.ProxyURL.String(), nil); err != nil {
				return nil, err
			}
		}
		cfg.ProxyConfig = config.ProxyConfig{}
		if cfg.OAuth2 != nil {
			cfg.OAuth2.ProxyConfig = config.ProxyConfig{}
		}
	}
	return config.NewClientFromConfig(cfg, "scrape", config.WithDialContextFunc(dialer.DialContext))
}

var tokenServer = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"access_token": "t0ken", "token_type": "Bearer", "expires_in": 3600}`)
})

func TestPrometheusWithOAuth2(t *testing.T) {
	_, listed, unlisted := apps(t, nil)
	issuer := listen(t, "127.0.0.1:0")
	serveHTTP(t, issuer, nil, tokenServer)
	dialer := guard(t, listed.address()+","+issuer.address(), nil)
	newClient := func(tokenHost string) *http.Client {
		cfg := config.HTTPClientConfig{OAuth2: &config.OAuth2{ClientID: "id", ClientSecret: "secret", TokenURL: "http://" + tokenHost}}
		cfg.OAuth2.ProxyURL.URL = &url.URL{Scheme: "http", Host: issuer.address()} // left in place, it would answer for any target
		client, err := newScrapeClient(cfg, dialer)
		require.NoError(t, err)
		return client
	}

	requireBody(t, newClient(issuer.address()), "http://"+listed.address(), "HTTP/1.1Bearer t0ken")
	requireDenied(t, newClient(issuer.address()), "http://"+unlisted.address())
	_, err := get(newClient(unlisted.address()), "http://"+listed.address())
	require.ErrorContains(t, err, netutil.ErrDenied.Error(), "the token URL is guarded too")
	unlisted.requireUntouched(t)
}

func TestPrometheusWithATenantsProxy(t *testing.T) {
	dialer, proxy, unlisted := apps(t, nil) // the permitted "proxy" answers for any target
	var cfg config.HTTPClientConfig
	cfg.ProxyURL.URL = &url.URL{Scheme: "http", Host: proxy.address()}

	client, err := newScrapeClient(cfg, dialer)
	require.NoError(t, err)
	requireDenied(t, client, "http://"+unlisted.address())

	client, err = newScrapeClient(cfg, off(t))
	require.NoError(t, err)
	requireBody(t, client, "http://"+unlisted.address(), "HTTP/1.1")
	unlisted.requireUntouched(t)
}

package egressconfig_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func TestGuardDefaultTransport(t *testing.T) {
	granted, credentials, everyone := newSite(t, true), newSite(t, false), newSite(t, true)
	original := http.DefaultTransport
	early := &http.Client{Transport: original}
	mustFetch(t, early, credentials.URL) // leaves a connection in its pool

	egress, _ := newEgress(t, egressconfig.Config{}, fmt.Sprintf("allow: %q, scopes: {a: %q, %s: %q}", everyone.addr, granted.addr, egressconfig.OperatorScope, credentials.addr), egressconfig.Options{})
	restore := egress.GuardDefaultTransport()
	defer restore()
	guarded := http.DefaultTransport.(*http.Transport)
	guarded.TLSClientConfig = everyone.trust()

	get := func(client *http.Client, scope, url string) (string, error) {
		ctx := t.Context()
		if scope != "" {
			ctx = egressconfig.WithResource(ctx, egressconfig.Resource{Scope: scope, TLS: granted.trust()})
		}
		require.Equal(t, scope, egressconfig.ResourceFrom(ctx).Scope)
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		require.NoError(t, err)
		return send(client, req)
	}
	clone := &http.Client{Transport: guarded.Clone()}
	for _, c := range []struct {
		client           *http.Client
		scope, url, want string // want is "" for a refusal
	}{
		{http.DefaultClient, "a", granted.URL, "HTTP/2.0 200 0"},
		{http.DefaultClient, "b", granted.URL, ""},
		{http.DefaultClient, "", granted.URL, ""},
		{http.DefaultClient, "", everyone.URL, "HTTP/2.0 200 0"},
		{http.DefaultClient, egressconfig.OperatorScope, credentials.URL, "HTTP/1.1 200 0"},
		{http.DefaultClient, "a", credentials.URL, ""},
		{http.DefaultClient, "", credentials.URL, ""},
		{clone, "", everyone.URL, "HTTP/2.0 200 0"},
		{clone, "a", credentials.URL, ""},
		{early, "", credentials.URL, ""},
	} {
		got, err := get(c.client, c.scope, c.url)
		require.Equal(t, c.want, got, "%+v: %v", c, netutil.Unredact(err))
		require.Equal(t, c.want == "", errors.Is(err, netutil.ErrDenied))
	}

	restore()
	require.Same(t, original, http.DefaultTransport)
	mustFetch(t, http.DefaultClient, credentials.URL)
	http.DefaultClient.CloseIdleConnections()
}

func TestAnAuditedDefaultTransportLogsOnlyTheResourcesScope(t *testing.T) {
	server := newSite(t, false)
	egress, log := newEgress(t, egressconfig.Config{Mode: egressconfig.Audit}, "posture: AllowlistOnly", egressconfig.Options{})
	defer egress.GuardDefaultTransport()()
	mustFetch(t, &http.Client{Transport: egress.Dialer().Scope("a").Transport(http.DefaultTransport.(*http.Transport))}, server.URL)
	logged := lines(log.take())
	require.Len(t, logged, 1)
	require.Contains(t, logged[0], `"scope":"a"`)

	mustFetch(t, http.DefaultClient, server.URL)
	require.Len(t, lines(log.take()), 1)
}

var everyMode = []egressconfig.Mode{egressconfig.Off, egressconfig.Audit, egressconfig.Enforce}

func setDefaultTransport(t *testing.T, transport http.RoundTripper) {
	original := http.DefaultTransport
	http.DefaultTransport = transport
	t.Cleanup(func() { http.DefaultTransport = original })
}

// fetchFor sends a request for a scope, as an SDK without a hook does.
func fetchFor(t *testing.T, scope, url string) string {
	req, err := http.NewRequestWithContext(egressconfig.WithResource(t.Context(), egressconfig.Resource{Scope: scope}), http.MethodGet, url, nil)
	require.NoError(t, err)
	result, err := send(http.DefaultClient, req)
	require.NoError(t, netutil.Unredact(err))
	return result
}

func TestTheDefaultTransportKeepsItsSettings(t *testing.T) {
	server := newSite(t, true)
	for _, mode := range everyMode {
		for _, want := range []string{"HTTP/2.0 200 0", "HTTP/1.1 200 0"} {
			setDefaultTransport(t, &http.Transport{TLSClientConfig: server.trust(), ForceAttemptHTTP2: true})
			egress, _ := newEgress(t, egressconfig.Config{Mode: mode}, fmt.Sprintf("allow: %q", server.addr), egressconfig.Options{})
			restore := egress.GuardDefaultTransport()
			if want == "HTTP/1.1 200 0" {
				http.DefaultTransport.(*http.Transport).TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{}
			}

			before := server.accepted.Load()
			require.Equal(t, want, mustFetch(t, http.DefaultClient, server.URL))
			require.Equal(t, want, fetchFor(t, "a", server.URL))
			require.Equal(t, want, fetchFor(t, "b", server.URL))
			require.Equal(t, want, mustFetch(t, clientFor(t, egress, egressconfig.Resource{Scope: "a"}), server.URL))
			require.EqualValues(t, 3, server.accepted.Load()-before, "one connection for each scope")

			http.DefaultClient.CloseIdleConnections()
			require.Eventually(t, func() bool { return server.open.Load() == 0 }, time.Minute, time.Millisecond)
			restore()
		}
	}
}

// A tracingTransport stands for a program's own wrapper.
type tracingTransport struct {
	http.Transport
	requests int
}

func (w *tracingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	w.requests++
	return w.Transport.RoundTrip(req)
}

func TestOnlyEnforceReplacesAWrappedDefaultTransport(t *testing.T) {
	server := newSite(t, false)
	for _, mode := range everyMode {
		wrapper := new(tracingTransport)
		setDefaultTransport(t, wrapper)
		egress, log := newEgress(t, egressconfig.Config{Mode: mode}, "posture: AllowlistOnly", egressconfig.Options{})
		restore := egress.GuardDefaultTransport()
		_, err := fetch(http.DefaultClient, server.URL)
		if mode == egressconfig.Enforce {
			require.ErrorIs(t, err, netutil.ErrDenied)
			require.Contains(t, log.take(), "Replaced the program's own http.DefaultTransport")
		} else {
			require.NoError(t, err)
			fetchFor(t, "a", server.URL)
			require.Equal(t, 2, wrapper.requests)
			require.Equal(t, mode == egressconfig.Audit, strings.Contains(log.take(), `"scope":"a"`))
		}
		restore()
	}
}

func TestACloneWithItsOwnProxyHasItsTargetChecked(t *testing.T) {
	secure := newSite(t, true)
	proxy := newProxy(t, secure.addr)
	for _, mode := range everyMode {
		var dns netutiltest.Resolver
		dns.Set("example.com", "8.8.8.8")
		dns.Set("internal.example.com", "8.8.8.8", "10.0.0.1")
		setDefaultTransport(t, &http.Transport{TLSClientConfig: secure.trust(), ProxyConnectHeader: http.Header{"X-Role": {"kept"}}})
		egress, log := newEgress(t, egressconfig.Config{Mode: mode}, fmt.Sprintf("posture: PublicOnly, deny: denied.example.com, allow: %q", proxy.addr),
			egressconfig.Options{Dialer: netutil.Options{Resolver: &dns, Connect: onlyTo(proxy.addr, new(netutiltest.Network))}})
		restore := egress.GuardDefaultTransport()
		clone := http.DefaultTransport.(*http.Transport).Clone()
		clone.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.addr})
		client := &http.Client{Transport: clone}

		mustFetch(t, client, "https://example.com/")
		require.Contains(t, proxy.requests.take(), "X-Role:[kept]")
		for _, name := range []string{"denied.example.com", "internal.example.com"} {
			_, err := fetch(client, "https://"+name)
			require.Equal(t, mode == egressconfig.Enforce, errors.Is(err, netutil.ErrDenied), err)
			require.Equal(t, mode == egressconfig.Enforce, proxy.requests.take() == "")
			require.Equal(t, mode != egressconfig.Off, strings.Contains(log.take(), `"host":"`+name))
		}
		clone.CloseIdleConnections()
		restore()
	}
}

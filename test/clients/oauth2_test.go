package clients

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/dialfence/dialfence/netutil"
)

func newOAuth2Client(ctx context.Context, config *clientcredentials.Config, dialer *netutil.Dialer) *http.Client {
	guarded := dialer.Client(&netutil.ClientOptions{MaxRedirects: -1})
	return config.Client(context.WithValue(ctx, oauth2.HTTPClient, guarded))
}

var tokenServer = respond("application/json", `{"access_token": "t0ken", "token_type": "Bearer"}`)

func oauth2Config(issuer string) *clientcredentials.Config {
	return &clientcredentials.Config{ClientID: "id", TokenURL: "http://" + issuer}
}

func TestOAuth2(t *testing.T) {
	listed := serveHTTP(t, nil, tokenServer).as(listedName)
	t.Run("the API", func(t *testing.T) {
		testRecipe(t, listed, func(dialer *netutil.Dialer, address string) error {
			return get(newOAuth2Client(t.Context(), oauth2Config(listed), dialer), "http://"+address)
		})
	})
	t.Run("the token URL", func(t *testing.T) {
		testRecipe(t, listed, func(dialer *netutil.Dialer, address string) error {
			return get(newOAuth2Client(t.Context(), oauth2Config(address), dialer), "http://"+listed)
		})
	})
}

func TestOAuth2TrapGuardingBaseLeavesTheTokenURLOpen(t *testing.T) {
	listed, issuer := serveHTTP(t, nil, tokenServer).as(listedName), serveHTTP(t, nil, tokenServer).as(unlistedName)
	transport := &oauth2.Transport{Source: oauth2Config(issuer).TokenSource(t.Context()), Base: listingDialer(t, listed).Transport(nil)}
	require.NoError(t, get(&http.Client{Transport: transport}, "http://"+listed))
}

func TestOAuth2TrapTheTokenFollowsRedirects(t *testing.T) {
	tokens := make(chan string, 2)
	elsewhere := serveHTTP(t, nil, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { tokens <- r.Header.Get("Authorization") })).as(unlistedName)
	api, issuer := serveHTTP(t, nil, redirect("http://"+elsewhere)).as(listedName), serveHTTP(t, nil, tokenServer).as(listedName)
	dialer := denyingDialer(t) // permits all three

	require.NoError(t, get(newOAuth2Client(t.Context(), oauth2Config(issuer), dialer), "http://"+api))
	require.Empty(t, tokens)

	following := oauth2Config(issuer).Client(context.WithValue(t.Context(), oauth2.HTTPClient, &http.Client{Transport: dialer.Transport(nil)}))
	require.NoError(t, get(following, "http://"+api))
	require.Equal(t, "Bearer t0ken", <-tokens)
}

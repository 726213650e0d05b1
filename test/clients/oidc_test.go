package clients

import (
	"context"
	"encoding/base64"
	"net/http"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/dialfence/dialfence/netutil"
)

// The provider keeps the client for its keys. UserInfo and NewRemoteKeySet need such a context too.
func newOIDCProvider(ctx context.Context, issuer string, dialer *netutil.Dialer) (*oidc.Provider, error) {
	return oidc.NewProvider(oidc.ClientContext(ctx, dialer.Client(nil)), issuer)
}

// startIssuer serves a discovery document that puts the keys and the user's details at elsewhere.
func startIssuer(t *testing.T, elsewhere string) string {
	return serveHTTP(t, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		respond("application/json", `{"issuer": "http://`+r.Host+`", "jwks_uri": "http://`+elsewhere+`", "userinfo_endpoint": "http://`+elsewhere+`"}`)(w, r)
	})).as(listedName)
}

func TestOIDC(t *testing.T) {
	testRecipe(t, startIssuer(t, listedName), func(dialer *netutil.Dialer, address string) error {
		_, err := newOIDCProvider(t.Context(), "http://"+address, dialer)
		return err
	})
}

func TestOIDCTrapTheIssuerNamesOtherServers(t *testing.T) {
	other := startSink(t)
	issuer := startIssuer(t, other.as(unlistedName))
	dialer := listingDialer(t, issuer)
	provider, err := newOIDCProvider(t.Context(), "http://"+issuer, dialer)
	require.NoError(t, err)

	encode := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
	token := encode(`{"alg": "RS256"}`) + "." + encode(`{"iss": "http://`+issuer+`", "aud": "app", "exp": 9999999999}`) + "." + encode("signature")
	_, err = provider.Verifier(&oidc.Config{ClientID: "app"}).Verify(t.Context(), token)
	require.ErrorContains(t, err, netutil.ErrDenied.Error())

	user := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "t0ken"})
	_, err = provider.UserInfo(oidc.ClientContext(t.Context(), dialer.Client(nil)), user)
	require.ErrorIs(t, err, netutil.ErrDenied)
	require.Zero(t, other.connections(t))

	_, err = provider.UserInfo(t.Context(), user)
	require.Error(t, err)
	require.NotZero(t, other.connections(t), "UserInfo does not use the provider's client")
}

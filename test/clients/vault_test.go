package clients

import (
	"context"
	"errors"
	"net/http"
	"testing"

	vault "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

func newVaultClient(address string, tlsConfig *vault.TLSConfig, dialer *netutil.Dialer) (*vault.Client, error) {
	config := vault.DefaultConfig()
	config.Address = address
	if err := config.ConfigureTLS(tlsConfig); err != nil { // before HttpClient is replaced
		return nil, err
	}
	config.HttpClient = dialer.Client(&netutil.ClientOptions{
		Transport:    config.HttpClient.Transport.(*http.Transport),
		Timeout:      -1, // config.Timeout applies
		MaxRedirects: -1, // the SDK follows a standby's redirect itself
	})
	config.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		if errors.Is(err, netutil.ErrDenied) {
			return false, err
		}
		return vault.DefaultRetryPolicy(ctx, resp, err)
	}
	client, err := vault.NewClient(config)
	if err != nil {
		return nil, err
	}
	client.ClearToken() // or the operator's own VAULT_TOKEN would go to the tenant's server
	return client, nil
}

// vaultServer answers a read with the token that it was sent.
var vaultServer = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	respond("application/json", `{"data": {"token": "`+r.Header.Get("X-Vault-Token")+`"}}`)(w, r)
})

func readVault(t *testing.T, client *vault.Client) (token any, err error) {
	secret, err := client.Logical().ReadWithContext(t.Context(), "secret/a")
	if err != nil {
		return nil, err
	}
	return secret.Data["token"], nil
}

func TestVault(t *testing.T) {
	t.Setenv("VAULT_TOKEN", "the-operators-own")
	ca := testcert.NewCA(t)
	testRecipe(t, serveHTTP(t, ca, vaultServer).as(listedName), func(dialer *netutil.Dialer, address string) error {
		client, err := newVaultClient("https://"+address, &vault.TLSConfig{CACertBytes: ca.PEM}, dialer)
		require.NoError(t, err)
		token, err := readVault(t, client)
		require.Empty(t, token)
		return err
	})
}

func TestVaultStandbyRedirects(t *testing.T) {
	active, other := serveHTTP(t, nil, vaultServer).as(listedName), startSink(t)
	readThrough := func(target string) (any, error) {
		standby := serveHTTP(t, nil, redirect("http://"+target)).as(listedName)
		client, err := newVaultClient("http://"+standby, &vault.TLSConfig{}, listingDialer(t, standby, active))
		require.NoError(t, err)
		client.SetToken("the-tenants")
		return readVault(t, client)
	}

	token, err := readThrough(active)
	require.NoError(t, err)
	require.Equal(t, "the-tenants", token)

	_, err = readThrough(other.as(unlistedName))
	require.ErrorIs(t, err, netutil.ErrDenied)
	require.Zero(t, other.connections(t))
}

func TestVaultTrapAUnixAddressReplacesTheTransportsDialer(t *testing.T) {
	socket, path := startUnixSink(t)
	client, err := vault.NewClient(&vault.Config{Address: "unix://" + path, HttpClient: &http.Client{Transport: listingDialer(t).Transport(nil)}})
	require.NoError(t, err)
	_, err = readVault(t, client)
	require.NotErrorIs(t, err, netutil.ErrDenied)
	require.NotZero(t, socket.connections(t))

	_, err = newVaultClient("unix://"+path, &vault.TLSConfig{}, listingDialer(t))
	require.ErrorContains(t, err, "unix://")
}

func TestVaultTrapConfigureTLSFailsOnAGuardedClient(t *testing.T) {
	config := &vault.Config{HttpClient: listingDialer(t).Client(nil)}
	require.ErrorContains(t, config.ConfigureTLS(&vault.TLSConfig{}), "unsupported HTTPClient transport")
}

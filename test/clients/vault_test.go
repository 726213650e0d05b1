package clients

import (
	"net/http"
	"testing"

	vault "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

// Afterwards, whatever needs the concrete transport fails or panics, such as
// SetMaxIdleConnections and OutputCurlString. Set its limits before it is wrapped.
func newVaultClient(address string, tlsConfig *vault.TLSConfig, dialer *netutil.Dialer) (*vault.Client, error) {
	config := vault.DefaultConfig()
	config.Address = address
	if err := config.ConfigureTLS(tlsConfig); err != nil { // before the transport is replaced
		return nil, err
	}
	base := config.HttpClient.Transport.(*http.Transport)
	config.HttpClient.Transport = dialer.Client(&netutil.ClientOptions{Transport: base, Timeout: -1}).Transport // config.Timeout applies
	config.CheckRetry = netutil.StopOnRefusal(vault.DefaultRetryPolicy)                                         //nolint:bodyclose // it makes no request
	client, err := vault.NewClient(config)
	if err == nil && dialer.Enforces() {
		client.ClearToken() // or the operator's own VAULT_TOKEN would go to the tenant's server
	}
	return client, err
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
		if dialer.Enforces() {
			require.Empty(t, token)
		}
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

package clients

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"testing"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/httptransport"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/option"
	gtransport "google.golang.org/api/transport/grpc"
	"google.golang.org/grpc"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
)

// Accept only the kinds of key that you need: an external account can also name a file of the operator.
func googleCredentials(kind credentials.CredType, key []byte, dialer *netutil.Dialer) (*auth.Credentials, error) {
	return credentials.NewCredentialsFromJSON(kind, key, &credentials.DetectOptions{
		Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"},
		Client: dialer.Client(nil), // for the URLs in the key
	})
}

// For a gRPC client, such as that of Pub/Sub.
func googleGRPCOptions(creds *auth.Credentials, dialer *netutil.Dialer) []option.ClientOption {
	return []option.ClientOption{option.WithAuthCredentials(creds), option.WithGRPCDialOption(grpc.WithContextDialer(dialer.DialTCP))}
}

// For option.WithHTTPClient of a REST client, which then ignores other credentials.
func googleHTTPClient(creds *auth.Credentials, dialer *netutil.Dialer) (*http.Client, error) {
	client := &http.Client{Transport: dialer.Transport(nil)}
	return client, httptransport.AddAuthorizationMiddleware(client, creds)
}

// startIssuer starts a token service. It also stands in for the metadata service, so that the SDK looks for no other.
func startIssuer(t *testing.T) *countingListener {
	issuer := listen(t, "127.0.0.1:0")
	serveHTTP(t, issuer, nil, tokenServer)
	t.Setenv("GCE_METADATA_HOST", issuer.address())
	return issuer
}

func serviceAccountKey(t *testing.T, issuer *countingListener) []byte {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return fmt.Appendf(nil, `{"type": "service_account", "client_email": "a@example.com", "private_key": %q, "token_uri": "http://%s"}`, private, issuer.address())
}

func externalAccountKey(source, issuer *countingListener) []byte {
	return fmt.Appendf(nil, `{"type": "external_account", "audience": "a", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
		"credential_source": {"url": "http://%s"}, "token_url": "http://%s"}`, source.address(), issuer.address())
}

// startGoogleAPI starts a gRPC server, and returns a function that calls it as Google's generated clients do.
func startGoogleAPI(t *testing.T) (*countingListener, func(...option.ClientOption) error) {
	ca, ln := testcert.NewCA(t), listen(t, "127.0.0.1:0")
	server := grpc.NewServer(grpc.Creds(grpccredentials.NewTLS(ca.ServerConfig(t, "127.0.0.1"))))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	t.Cleanup(server.Stop)
	go func() { _ = server.Serve(ln) }()
	return ln, func(opts ...option.ClientOption) error {
		trust := option.WithGRPCDialOption(grpc.WithTransportCredentials(grpccredentials.NewTLS(ca.ClientConfig())))
		conn, err := gtransport.Dial(t.Context(), append(opts, option.WithEndpoint(ln.address()), trust)...)
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		return err
	}
}

func TestGoogleOverGRPC(t *testing.T) {
	issuer, unlisted := startIssuer(t), startIssuer(t)
	api, call := startGoogleAPI(t)
	dialer := guard(t, api.address()+","+issuer.address(), nil)
	callWith := func(kind credentials.CredType, key []byte, dialer *netutil.Dialer) error {
		creds, err := googleCredentials(kind, key, dialer)
		require.NoError(t, err)
		return call(googleGRPCOptions(creds, dialer)...)
	}

	denied := netutil.ErrDenied.Error()
	require.ErrorContains(t, callWith(credentials.ServiceAccount, serviceAccountKey(t, issuer), guard(t, issuer.address(), nil)), denied, "the API")
	api.requireUntouched(t)
	require.NoError(t, callWith(credentials.ServiceAccount, serviceAccountKey(t, issuer), dialer))
	require.NoError(t, callWith(credentials.ExternalAccount, externalAccountKey(issuer, issuer), dialer))
	require.NoError(t, callWith(credentials.ExternalAccount, externalAccountKey(issuer, issuer), off(t)))
	require.ErrorContains(t, callWith(credentials.ServiceAccount, serviceAccountKey(t, unlisted), dialer), denied, "token_uri")
	require.ErrorContains(t, callWith(credentials.ExternalAccount, externalAccountKey(issuer, unlisted), dialer), denied, "token_url")
	require.ErrorContains(t, callWith(credentials.ExternalAccount, externalAccountKey(unlisted, issuer), dialer), denied, "credential_source")
	unlisted.requireUntouched(t)
}

func TestGoogleOverHTTP(t *testing.T) {
	_, listed, unlisted := apps(t, nil)
	issuer := startIssuer(t)
	dialer := guard(t, listed.address()+","+issuer.address(), nil)
	creds, err := googleCredentials(credentials.ServiceAccount, serviceAccountKey(t, issuer), dialer)
	require.NoError(t, err)
	client, err := googleHTTPClient(creds, dialer)
	require.NoError(t, err)
	requireBody(t, client, "http://"+listed.address(), "HTTP/1.1Bearer t0ken")
	requireDenied(t, client, "http://"+unlisted.address())
	unlisted.requireUntouched(t)
}

func TestGoogleTrapAKeyNamesItsOwnTokenURL(t *testing.T) {
	unlisted := startIssuer(t)
	api, call := startGoogleAPI(t)
	dialer := guard(t, api.address(), nil)
	require.NoError(t, call(
		option.WithAuthCredentialsJSON(option.ExternalAccount, externalAccountKey(unlisted, unlisted)),
		option.WithGRPCDialOption(grpc.WithContextDialer(dialer.DialTCP))))
	require.NotZero(t, unlisted.accepted.Load())
}

func TestGoogleTrapAnHTTPClientBreaksAGRPCClient(t *testing.T) {
	startIssuer(t)
	api, call := startGoogleAPI(t)
	require.ErrorContains(t, call(option.WithHTTPClient(guard(t, api.address(), nil).Client(nil))), "WithHTTPClient is incompatible")
}

// The same key, with the same metadata service in it, works for the operator and for no tenant.
func TestOnlyTheOperatorReachesItsMetadataService(t *testing.T) {
	metadata, issuer := startIssuer(t), startIssuer(t)
	config := egressconfig.Config{Policy: netutil.Policy{
		Posture: netutil.AllowlistOnly(),
		Allow:   allowlist.MustParse(issuer.address()),
		Scopes:  map[string]allowlist.List{egressconfig.OperatorScope: allowlist.MustParse(metadata.address())},
	}}
	egress, err := config.New(&egressconfig.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	fetchToken := func(scope string) error {
		creds, err := googleCredentials(credentials.ExternalAccount, externalAccountKey(metadata, issuer), egress.Dialer().Scope(scope))
		require.NoError(t, err)
		_, err = creds.Token(t.Context())
		return err
	}

	require.ErrorIs(t, fetchToken("team-a"), netutil.ErrDenied)
	require.ErrorIs(t, fetchToken(""), netutil.ErrDenied)
	metadata.requireUntouched(t)
	require.NoError(t, fetchToken(egressconfig.OperatorScope))
	require.ErrorIs(t, fetchToken("team-a"), netutil.ErrDenied, "also while the operator's connection is open")
}

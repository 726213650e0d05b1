package clients

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

// Every service client made from the result is guarded, also one that assumes a tenant's role.
func loadAWSConfig(ctx context.Context, dialer *netutil.Dialer, opts ...func(*config.LoadOptions) error) (aws.Config, error) {
	// Load first: the credential providers keep the SDK's own client.
	cfg, err := config.LoadDefaultConfig(ctx, opts...)
	if err != nil {
		return aws.Config{}, err
	}
	base, ok := cfg.HTTPClient.(*awshttp.BuildableClient) // it holds AWS_CA_BUNDLE
	if !ok {
		base = awshttp.NewBuildableClient()
	}
	cfg.HTTPClient = base.WithTransportOptions(func(transport *http.Transport) {
		guarded := dialer.Transport(transport)
		transport.DialContext, transport.Proxy = guarded.DialContext, guarded.Proxy
	}).Freeze() // or a service client may replace DialContext
	return cfg, nil
}

func stopRetryingRefusals(cfg *aws.Config) {
	refused := retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
		if errors.Is(err, netutil.ErrDenied) {
			return aws.FalseTernary
		}
		return aws.UnknownTernary
	})
	cfg.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.Retryables = append([]retry.IsErrorRetryable{refused}, o.Retryables...)
		})
	}
}

var stsServer = respond("text/xml", `<GetCallerIdentityResponse><GetCallerIdentityResult><Account>1</Account></GetCallerIdentityResult></GetCallerIdentityResponse>`)

// useAWSKeys sets made-up credentials, so that the SDK looks for no others.
func useAWSKeys(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
}

func useAWSCABundle(t *testing.T) *testcert.CA {
	ca, path := testcert.NewCA(t), filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(path, ca.PEM, 0o600))
	t.Setenv("AWS_CA_BUNDLE", path)
	return ca
}

func callSTS(t *testing.T, cfg aws.Config, endpoint string) error {
	cfg.Region, cfg.BaseEndpoint = "test", &endpoint
	_, err := sts.NewFromConfig(cfg).GetCallerIdentity(t.Context(), nil)
	return err
}

func callGuardedSTS(t *testing.T, dialer *netutil.Dialer, endpoint string) error {
	cfg, err := loadAWSConfig(t.Context(), dialer)
	require.NoError(t, err)
	stopRetryingRefusals(&cfg)
	return callSTS(t, cfg, endpoint)
}

func TestAWS(t *testing.T) {
	useAWSKeys(t)
	server := serveHTTP(t, useAWSCABundle(t), stsServer)
	for _, mode := range []string{"legacy", "standard"} {
		t.Setenv("AWS_DEFAULTS_MODE", mode)
		testRecipe(t, server.as(listedName), func(dialer *netutil.Dialer, address string) error {
			return callGuardedSTS(t, dialer, "https://"+address)
		})
	}
}

func TestAWSKeepsItsProxyOnlyInTheModeOff(t *testing.T) {
	useAWSKeys(t)
	proxy, other := serveHTTP(t, nil, stsServer).as(listedName), startSink(t)
	withProxy := config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy}) // as HTTP_PROXY would, which net/http reads only once
	}))
	for dialer, want := range map[*netutil.Dialer]error{offDialer(t): nil, listingDialer(t, proxy): netutil.ErrDenied} {
		cfg, err := loadAWSConfig(t.Context(), dialer, withProxy)
		require.NoError(t, err)
		stopRetryingRefusals(&cfg)
		require.ErrorIs(t, callSTS(t, cfg, "http://"+other.as(unlistedName)), want)
	}
	require.Zero(t, other.connections(t))
}

// The SDK follows a 307 for a request without a body, such as a read from S3.
func TestAWSRedirect(t *testing.T) {
	useAWSKeys(t)
	other := startSink(t)
	listed := serveHTTP(t, nil, redirect("http://"+other.as(unlistedName))).as(listedName)
	cfg, err := loadAWSConfig(t.Context(), listingDialer(t, listed))
	require.NoError(t, err)
	require.ErrorIs(t, get(cfg.HTTPClient.(*http.Client), "http://"+listed), netutil.ErrDenied)
	require.Zero(t, other.connections(t))
}

func TestAWSTrapItRetriesARefusal(t *testing.T) {
	useAWSKeys(t)
	endpoint := "http://" + startSink(t).as(unlistedName)
	synctest.Test(t, func(t *testing.T) { // the clock is simulated
		dialer, refused := reportingDialer(t)
		require.ErrorIs(t, callGuardedSTS(t, dialer, endpoint), netutil.ErrDenied)
		require.Len(t, refused, 1)

		dialer, refused = reportingDialer(t)
		cfg, err := loadAWSConfig(t.Context(), dialer)
		require.NoError(t, err)
		require.ErrorIs(t, callSTS(t, cfg, endpoint), netutil.ErrDenied)
		require.Len(t, refused, 3)
	})
}

func TestAWSTrapAPlainClientFailsWithACABundle(t *testing.T) {
	useAWSKeys(t)
	useAWSCABundle(t)
	_, err := config.LoadDefaultConfig(t.Context(), config.WithHTTPClient(listingDialer(t).Client(nil)))
	require.ErrorContains(t, err, "unable to add custom RootCAs")
}

func TestAWSTrapADefaultsModeReplacesTheDialerOfABuildableClient(t *testing.T) {
	useAWSKeys(t)
	t.Setenv("AWS_DEFAULTS_MODE", "standard")
	unfrozen := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.DialContext = listingDialer(t).DialContext
	})
	cfg, err := config.LoadDefaultConfig(t.Context(), config.WithHTTPClient(unfrozen))
	require.NoError(t, err)
	require.NoError(t, callSTS(t, cfg, "http://"+serveHTTP(t, nil, stsServer).as(unlistedName)))
}

// The "instance metadata service" here is a server of the test, on loopback.
func TestAWSTrapTheInstanceRoleLookupSharesTheClient(t *testing.T) {
	metadata := serveHTTP(t, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		body := "role" // the session token, and the list of roles
		if strings.HasSuffix(r.URL.Path, "/role") {
			body = `{"Code": "Success", "AccessKeyId": "id", "SecretAccessKey": "secret", "Token": "t", "Expiration": "2100-01-01T00:00:00Z"}`
		}
		respond("text/plain", body)(w, r)
	}))
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://"+metadata.as("127.0.0.1"))
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
	listed := serveHTTP(t, nil, stsServer).as(listedName)
	dialer := listingDialer(t, listed)

	shared, err := config.LoadDefaultConfig(t.Context(), config.WithHTTPClient(dialer.Client(nil)), config.WithRetryer(func() aws.Retryer { return aws.NopRetryer{} }))
	require.NoError(t, err)
	require.ErrorIs(t, callSTS(t, shared, "http://"+listed), netutil.ErrDenied, "the credentials cannot be fetched")

	require.NoError(t, callGuardedSTS(t, dialer, "http://"+listed))
	require.ErrorIs(t, callGuardedSTS(t, dialer, "http://"+metadata.as("127.0.0.1")), netutil.ErrDenied, "a tenant's endpoint still cannot go there")
}

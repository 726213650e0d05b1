package clients

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func guardRetryableHTTP(client *retryablehttp.Client, dialer *netutil.Dialer) {
	client.HTTPClient = dialer.Client(nil)
	client.CheckRetry = netutil.StopOnRefusal(client.CheckRetry) //nolint:bodyclose // it makes no request
}

func newRetryableClient() *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.Logger = nil
	return client
}

func getWithRetries(dialer *netutil.Dialer, address string) error {
	client := newRetryableClient()
	guardRetryableHTTP(client, dialer)
	return get(client.StandardClient(), "http://"+address)
}

func TestRetryableHTTP(t *testing.T) {
	testRecipe(t, serveHTTP(t, nil, respond("text/plain", "")).as(listedName), getWithRetries)
}

func TestRetryableHTTPRedirectIsRefusedOnce(t *testing.T) {
	other := startSink(t)
	listed := serveHTTP(t, nil, redirect("http://"+other.as(unlistedName))).as(listedName)
	dialer, refused := reportingDialer(t, listed)
	require.ErrorIs(t, getWithRetries(dialer, listed), netutil.ErrDenied)
	require.Len(t, refused, 1)
	require.Zero(t, other.connections(t))
}

func TestRetryableHTTPTrapItRetriesARefusalUntilTheDeadline(t *testing.T) {
	address := startSink(t).as(unlistedName)
	synctest.Test(t, func(t *testing.T) { // the clock is simulated
		dialer, refused := reportingDialer(t)
		client := newRetryableClient()
		client.HTTPClient = dialer.Client(nil)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, "http://"+address, nil)
		require.NoError(t, err)

		_, err = client.Do(req) //nolint:bodyclose // there is no response
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, netutil.ErrDenied)
		require.Greater(t, len(refused), 1)
	})
}

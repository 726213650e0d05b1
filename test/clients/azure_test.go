package clients

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

// The options of every HTTP client embed these, and so do those of every credential.
// Give them to a tenant's credential too, and not to the operator's own.
func azureOptions(dialer *netutil.Dialer) azcore.ClientOptions {
	return azcore.ClientOptions{Transport: &http.Client{Transport: dialer.Transport(nil)}}
}

// Despite its name, the hook may return any connection that carries AMQP, so the
// port and the protocol stay as they were. tlsConfig may be nil.
func eventHubsOptions(dialer *netutil.Dialer, tlsConfig *tls.Config) *azeventhubs.ProducerClientOptions {
	return &azeventhubs.ProducerClientOptions{NewWebSocketConn: func(ctx context.Context, p azeventhubs.WebSocketConnParams) (net.Conn, error) {
		u, err := url.Parse(p.Host)
		if err != nil {
			return nil, err
		}
		return dialer.TLSDialFunc(tlsConfig)(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "5671")))
	}}
}

func TestAzure(t *testing.T) {
	testRecipe(t, serveHTTP(t, nil, respond("text/plain", "")).as(listedName), func(dialer *netutil.Dialer, address string) error {
		options := azureOptions(dialer)
		options.Retry.MaxRetries = -1
		client, err := azcore.NewClient("test", "v1.0.0", runtime.PipelineOptions{}, &options)
		require.NoError(t, err)
		req, err := runtime.NewRequest(t.Context(), http.MethodGet, "http://"+address)
		require.NoError(t, err)
		resp, err := client.Pipeline().Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	})
}

func connectEventHubs(ctx context.Context, t *testing.T, address string, options *azeventhubs.ProducerClientOptions) error {
	client, err := azeventhubs.NewProducerClientFromConnectionString("Endpoint=sb://"+address+"/;SharedAccessKeyName=a;SharedAccessKey=b", "hub", options)
	require.NoError(t, err)
	defer client.Close(ctx)
	_, err = client.NewEventDataBatch(ctx, nil)
	return err
}

func TestEventHubs(t *testing.T) {
	// The server reads the protocol header, and hangs up.
	ca, server, headers := testcert.NewCA(t), listen(t), make(chan string, 10)
	serve(tls.NewListener(server, serverTLS(t, ca)), func(conn net.Conn) {
		header, _ := io.ReadAll(io.LimitReader(conn, 8))
		headers <- string(header)
	})
	testRecipe(t, server.as(listedName), func(dialer *netutil.Dialer, address string) error {
		options := eventHubsOptions(dialer, ca.ClientConfig())
		options.RetryOptions.MaxRetries = -1
		err := connectEventHubs(t.Context(), t, address, options)
		if len(headers) == 0 {
			require.ErrorContains(t, err, netutil.ErrDenied.Error()) // the SDK keeps only the text
			return netutil.ErrDenied
		}
		for len(headers) > 0 {
			require.Equal(t, "AMQP\x03\x01\x00\x00", <-headers)
		}
		return nil
	})
}

func TestEventHubsTrapARefusalSurfacesAsADeadline(t *testing.T) {
	address := startSink(t).as(unlistedName)
	synctest.Test(t, func(t *testing.T) { // the clock is simulated
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		err := connectEventHubs(ctx, t, address, eventHubsOptions(listingDialer(t), nil))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, netutil.ErrDenied)
	})
}

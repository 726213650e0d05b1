package clients

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

// The client replaces the exporter's TLS settings, proxy and timeout, so base has the first two.
func otlpOverHTTP(url string, base *http.Transport, dialer *netutil.Dialer) []otlptracehttp.Option {
	client := &http.Client{Transport: dialer.Transport(base), Timeout: 10 * time.Second}
	return []otlptracehttp.Option{otlptracehttp.WithEndpointURL(url), otlptracehttp.WithHTTPClient(client)}
}

// A second WithDialOption would replace this one.
func otlpOverGRPC(endpoint string, dialer *netutil.Dialer) []otlptracegrpc.Option {
	return []otlptracegrpc.Option{
		otlptracegrpc.WithEndpoint("passthrough:///" + endpoint),
		otlptracegrpc.WithDialOption(grpc.WithContextDialer(dialer.DialTCP)),
	}
}

func upload(t *testing.T, client otlptrace.Client) error {
	require.NoError(t, client.Start(t.Context()))
	defer func() { require.NoError(t, client.Stop(t.Context())) }()
	return client.UploadTraces(t.Context(), nil)
}

func TestOTLPOverHTTP(t *testing.T) {
	ca := testcert.NewCA(t)
	dialer, listed, unlisted := apps(t, ca)
	base := &http.Transport{TLSClientConfig: ca.ClientConfig()}
	require.NoError(t, upload(t, otlptracehttp.NewClient(otlpOverHTTP("https://"+listed.address(), base, dialer)...)))
	require.ErrorIs(t, upload(t, otlptracehttp.NewClient(otlpOverHTTP("https://"+unlisted.address(), base, dialer)...)), netutil.ErrDenied)
	unlisted.requireUntouched(t)

	options := append(otlpOverHTTP("https://"+listed.address(), nil, dialer), otlptracehttp.WithTLSClientConfig(ca.ClientConfig()))
	require.ErrorContains(t, upload(t, otlptracehttp.NewClient(options...)), "certificate", "the exporter's TLS settings are ignored")
}

type traceCollector struct {
	collector.UnimplementedTraceServiceServer
}

func (traceCollector) Export(context.Context, *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestOTLPOverGRPC(t *testing.T) {
	server, listed, unlisted := grpc.NewServer(), listen(t, "127.0.0.1:0"), listen(t, "127.0.0.1:0")
	collector.RegisterTraceServiceServer(server, traceCollector{})
	defer server.Stop()
	go func() { _ = server.Serve(listed) }()
	go func() { _ = server.Serve(unlisted) }()
	export := func(to *countingListener, more ...otlptracegrpc.Option) error {
		options := append(otlpOverGRPC(to.address(), guard(t, listed.address(), nil)),
			otlptracegrpc.WithInsecure(), otlptracegrpc.WithTimeout(time.Minute), otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{}))
		return upload(t, otlptracegrpc.NewClient(append(options, more...)...))
	}

	require.NoError(t, export(listed))
	require.ErrorContains(t, export(unlisted), netutil.ErrDenied.Error())
	unlisted.requireUntouched(t)
	require.NoError(t, export(unlisted, otlptracegrpc.WithDialOption(grpc.WithNoProxy())), "a second WithDialOption removes the guard")
}

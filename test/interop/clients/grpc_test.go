package clients

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func TestGRPC(t *testing.T) {
	ca := testcert.NewCA(t)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(ca.ServerConfig(t, "app.test"))))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	defer server.Stop()
	listed, unlisted := listen(t, "127.0.0.1:0"), listen(t, "127.0.0.1:0")
	go func() { _ = server.Serve(listed) }()
	go func() { _ = server.Serve(unlisted) }()

	var dns netutiltest.Resolver
	dns.Set("app.test", "127.0.0.1")
	named := func(l *countingListener) string { return strings.Replace(l.address(), "127.0.0.1", "app.test", 1) }
	dialer := guard(t, named(listed)+",127.0.0.1", &netutil.Options{Resolver: &dns})
	check := func(endpoint string) error {
		creds := credentials.NewTLS(ca.ClientConfig())

		conn, err := grpc.NewClient("passthrough:///"+endpoint, grpc.WithContextDialer(dialer.DialTCP), grpc.WithTransportCredentials(creds))

		require.NoError(t, err)
		defer conn.Close()
		_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		return err
	}

	require.NoError(t, check(named(listed)))
	// gRPC keeps only the text of a dial's error.
	require.ErrorContains(t, check(named(unlisted)), netutil.ErrDenied.Error())
	require.ErrorContains(t, check("unix:"+t.TempDir()+"/socket"), netutil.ErrInvalidTarget.Error())
	unlisted.requireUntouched(t)
}

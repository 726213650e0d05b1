package clients

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func guardPgx(config *pgx.ConnConfig, dialer *netutil.Dialer) {
	config.LookupFunc, config.DialFunc = netutil.SkipLookup, dialer.DialByName
}

// startPostgres starts a server that lets every client in, and reports each request to cancel.
func startPostgres(t *testing.T) (ln listener, canceled <-chan struct{}) {
	ln = listen(t)
	cancels := make(chan struct{}, 1)
	serve(ln, func(conn net.Conn) {
		backend := pgproto3.NewBackend(conn, conn)
		message, _ := backend.ReceiveStartupMessage()
		switch message.(type) {
		case *pgproto3.CancelRequest:
			cancels <- struct{}{}
		case *pgproto3.StartupMessage:
			backend.Send(&pgproto3.AuthenticationOk{})
			backend.Send(&pgproto3.BackendKeyData{ProcessID: 1, SecretKey: []byte("1234")})
			backend.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
			_ = backend.Flush()
			_, _ = io.Copy(io.Discard, conn)
		}
	})
	return ln, cancels
}

// connectPgx connects to hosts after configure has changed the parsed settings.
func connectPgx(t *testing.T, hosts string, configure func(*pgx.ConnConfig)) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig("postgres://user@" + hosts + "/db?sslmode=disable")
	require.NoError(t, err)
	configure(config)
	conn, err := pgx.ConnectConfig(t.Context(), config)
	if err == nil {
		t.Cleanup(func() { conn.Close(context.Background()) })
	}
	return conn, err
}

func TestPgx(t *testing.T) {
	server, _ := startPostgres(t)
	testRecipe(t, server.as(listedName), func(dialer *netutil.Dialer, address string) error {
		_, err := connectPgx(t, address, func(config *pgx.ConnConfig) { guardPgx(config, dialer) })
		return err
	})
}

func TestPgxChecksEveryHostAndRefusesSockets(t *testing.T) {
	server, _ := startPostgres(t)
	other, dialer := startSink(t), listingDialer(t, server.as(listedName))
	_, err := connectPgx(t, other.as(unlistedName)+","+server.as(listedName), func(config *pgx.ConnConfig) { guardPgx(config, dialer) })
	require.NoError(t, err)
	require.Zero(t, other.connections(t))

	_, err = connectPgx(t, listedName, func(config *pgx.ConnConfig) {
		config.Host = t.TempDir()
		guardPgx(config, dialer)
	})
	require.ErrorIs(t, err, netutil.ErrInvalidTarget)
}

func TestPgxTrapItResolvesFirst(t *testing.T) {
	server, _ := startPostgres(t)
	_, err := connectPgx(t, server.as(listedName), func(config *pgx.ConnConfig) {
		config.DialFunc = listingDialer(t, server.as(listedName)).DialContext
	})
	require.ErrorIs(t, err, netutil.ErrDenied, "a listed name is refused")

	_, err = connectPgx(t, server.as(deniedName), func(config *pgx.ConnConfig) { config.DialFunc = denyingDialer(t).DialContext })
	require.NoError(t, err, "a denied name is reached")
}

func TestPgxTrapItCancelsByRedialingTheAddress(t *testing.T) {
	server, canceled := startPostgres(t)
	dialer := listingDialer(t, server.as(listedName))

	conn, err := connectPgx(t, server.as(listedName), func(config *pgx.ConnConfig) {
		guardPgx(config, dialer)
		config.DialFunc = dialer.DialContext
	})
	require.NoError(t, err)
	require.ErrorIs(t, conn.PgConn().CancelRequest(t.Context()), netutil.ErrDenied)

	conn, err = connectPgx(t, server.as(listedName), func(config *pgx.ConnConfig) { guardPgx(config, dialer) })
	require.NoError(t, err)
	require.NoError(t, conn.PgConn().CancelRequest(t.Context()))
	<-canceled
}

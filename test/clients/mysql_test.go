package clients

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func openMySQL(config *mysql.Config, dialer *netutil.Dialer) (*sql.DB, error) {
	config.DialFunc = dialer.DialContext
	if dialer.Enforces() {
		config.AllowAllFiles = false // or the server could ask for any file of the operator
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func pingMySQL(t *testing.T, dialer *netutil.Dialer, dsn string) error {
	config, err := mysql.ParseDSN(dsn)
	require.NoError(t, err)
	db, err := openMySQL(config, dialer)
	require.NoError(t, err)
	defer db.Close()
	require.False(t, config.AllowAllFiles && dialer.Enforces())
	return db.PingContext(t.Context())
}

func TestMySQL(t *testing.T) {
	// The server greets with error 1040, "too many connections", which only it can have sent.
	server := listen(t)
	serve(server, func(conn net.Conn) { _, _ = conn.Write([]byte("\x07\x00\x00\x00\xff\x10\x04full")) })

	testRecipe(t, server.as(listedName), func(dialer *netutil.Dialer, address string) error {
		err := pingMySQL(t, dialer, "user@tcp("+address+")/db?allowAllFiles=true")
		if errors.Is(err, &mysql.MySQLError{Number: 1040}) {
			return nil
		}
		require.Error(t, err)
		return err
	})
}

func TestMySQLTrapARegisteredDialerCoversOneNetwork(t *testing.T) {
	dialer, other := listingDialer(t), startSink(t)
	socket, path := startUnixSink(t)
	mysql.RegisterDialContext("tcp", func(ctx context.Context, address string) (net.Conn, error) {
		return dialer.DialContext(ctx, "tcp", address)
	})
	defer mysql.DeregisterDialContext("tcp")
	require.NoError(t, mysql.SetLogger(&mysql.NopLogger{}))

	for dsn, server := range map[string]*sink{"tcp4(" + other.as(unlistedName) + ")/db": other, "unix(" + path + ")/db": socket} {
		db, err := sql.Open("mysql", dsn)
		require.NoError(t, err)
		require.Error(t, db.PingContext(t.Context()))
		db.Close()
		require.NotZero(t, server.connections(t), dsn)

		require.Error(t, pingMySQL(t, dialer, dsn))
		require.Zero(t, server.connections(t), dsn)
	}
}

package conntrack_test

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/conntrack"
)

var errRefused = errors.New("refused")

func track(t *testing.T, tracker *conntrack.Tracker[string], scope string, conn net.Conn) (net.Conn, *conntrack.Entry) {
	_, entry := tracker.Register(t.Context(), scope, "owner", nil)
	conn, err := entry.Finish(conn, nil)
	require.NoError(t, err)
	require.Same(t, entry, conntrack.Find(conn))
	return conn, entry
}

func TestARevokedAttemptClosesWhatItOpens(t *testing.T) {
	var tracker conntrack.Tracker[string]
	ctx, entry := tracker.Register(t.Context(), "a", "owner", nil)
	require.Len(t, tracker.InScope("a"), 1)
	require.Empty(t, tracker.InScope("b"))

	done, first := entry.Revoke(errRefused)
	require.True(t, first)
	require.ErrorIs(t, ctx.Err(), context.Canceled)
	_, first = entry.Revoke(errors.New("again"))
	require.False(t, first)

	conn, peer := net.Pipe()
	_, err := entry.Finish(conn, nil)
	require.Same(t, errRefused, err)
	<-done
	_, err = peer.Read(nil)
	require.ErrorIs(t, err, io.EOF)
	require.Empty(t, tracker.All())
}

func TestRevokingEitherLayerEndsATunnel(t *testing.T) {
	for layer := range 2 {
		var tracker conntrack.Tracker[string]
		socket, _ := net.Pipe()
		carrierConn, carrier := track(t, &tracker, "", socket)
		conn, tunnel := track(t, &tracker, "", carrierConn)
		closes := 0
		tunnel.OnClose(func() { closes++ })

		entries := []*conntrack.Entry{carrier, tunnel}
		done, first := entries[layer].Revoke(errRefused)
		require.True(t, first)
		<-done
		require.Equal(t, 1, closes)
		_, err := conn.Write([]byte{1})
		require.ErrorIs(t, err, errRefused)

		done, first = entries[1-layer].Revoke(errRefused)
		require.False(t, first, "it is the same connection")
		<-done
		require.Empty(t, tracker.All())
		tunnel.OnClose(func() { closes++ })
		require.Equal(t, 2, closes)
	}
}

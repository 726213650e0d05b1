package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
)

func TestServesAndPrints(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	reader, writer := io.Pipe()
	code := make(chan int, 1)
	go func() { code <- run(ctx, []string{"--listen=127.0.0.1:0", "--cell=00101:1"}, writer, writer) }()
	lines := bufio.NewScanner(reader)
	next := func() string {
		require.True(t, lines.Scan())
		return lines.Text()
	}

	address, ok := strings.CutPrefix(next(), "listening on ")
	require.True(t, ok)
	conn, _, err := websocket.Dial(ctx, "ws://"+address, nil)
	require.NoError(t, err)
	defer conn.CloseNow()
	require.NoError(t, conn.Write(ctx, websocket.MessageText, []byte(`{"cmd":"x"}`)))
	require.Equal(t, `<- {"cmd":"x"}`, next())
	require.Contains(t, next(), "Unknown command type: x")
	stop()
	require.Zero(t, <-code)
}

func TestBadArguments(t *testing.T) {
	for arg, want := range map[string]string{
		"--listen=0.0.0.0:8001": "not a loopback address",
		"--cell=00101":          "such as 00101:6733824",
		"--cell=1:1":            "5 or 6 digits",
		"extra":                 "unexpected argument",
	} {
		var stderr strings.Builder
		require.NotZero(t, run(t.Context(), []string{arg}, io.Discard, &stderr))
		require.Contains(t, stderr.String(), want)
	}
}

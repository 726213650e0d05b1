// Package ocudutest reads the exchanges that were recorded with OCUDU's own server.
package ocudutest

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// An Exchange is one request to a fresh server. Its name starts with ok_, err_ or closed_.
type Exchange struct {
	Name    string `json:"name"`
	Request string `json:"request"`
	Opcode  string `json:"request_opcode"` // "binary", or "" for text
	Reply   string `json:"reply"`          // "" if the connection was dropped
}

// Recorded returns the exchanges, or skips the test if they are not at hand.
func Recorded(tb testing.TB) []Exchange {
	tb.Helper()
	var exchanges []Exchange
	for decoder := json.NewDecoder(bytes.NewReader(testenv.Conformance(tb, "ocudu-frames.jsonl"))); decoder.More(); {
		var e Exchange
		require.NoError(tb, decoder.Decode(&e))
		exchanges = append(exchanges, e)
	}
	require.NotEmpty(tb, exchanges)
	return exchanges
}

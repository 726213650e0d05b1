package main

import (
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLogCountsWhatIsNotRead(t *testing.T) {
	const lines = 1000
	reader, writer := io.Pipe()
	log := startLog(writer, "json", slog.LevelInfo)
	for range lines {
		log.Info(strings.Repeat("x", 10_000)) // nobody reads yet
	}
	require.NotZero(t, log.dropped.Load())

	for decoder, seen := json.NewDecoder(reader), 0; seen != lines; {
		entry := struct{ Lines int }{1}
		require.NoError(t, decoder.Decode(&entry))
		seen += entry.Lines
		require.LessOrEqual(t, seen, lines)
	}
	log.Close()
}

func TestLogCloseFlushesButDoesNotHang(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	log := startLog(&out, "text", slog.LevelInfo)
	log.Info("last")
	log.Close()
	require.Contains(t, out.String(), "msg=last\n")

	reader, writer := io.Pipe()
	defer reader.Close()
	log = startLog(writer, "text", slog.LevelInfo)
	log.Info("never read")
	log.Close()
}

// Go ends a program only for a broken standard output or error, so this takes a process.
func TestLogSurvivesAClosedPipe(t *testing.T) {
	if os.Getenv("DIALFENCE_TEST_CLOSED_LOG") != "" {
		log := startLog(os.Stderr, "json", slog.LevelInfo)
		log.Info("lost")
		log.Close()
		<-log.closed
		require.EqualValues(t, 1, log.dropped.Load())
		return
	}
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	reader.Close()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env, child.Stderr = append(os.Environ(), "DIALFENCE_TEST_CLOSED_LOG=1"), writer
	output, err := child.Output()
	require.NoError(t, err, "%s", output)
}

package main

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	logQueueBytes = 4 << 20               // past this, lines are dropped
	logDelay      = 10 * time.Millisecond // lets the lines of a busy moment share a write
	logExitWait   = 2 * time.Second       // for the reader to take the last lines

	// pipeBuf is the most that a pipe takes in one piece, without mixing in what a child process writes.
	pipeBuf = 4096
)

// A queuedLog is a logger whose callers never wait for its reader, so that
// enforcement does not either. It drops and counts what the reader does not take.
type queuedLog struct {
	*slog.Logger
	out     io.Writer
	dropped atomic.Uint64 // lines

	mu    sync.Mutex
	queue []byte

	wake, closing, closed chan struct{}
}

// startLog returns a log that writes "json" or "text" lines to out. Close it before the program exits.
func startLog(out io.Writer, format string, level slog.Level) *queuedLog {
	// Otherwise a write to a closed standard error ends the program. Unlike
	// signal.Ignore, this is not inherited by a child process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	l := &queuedLog{out: out, wake: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{})}
	opts := &slog.HandlerOptions{Level: level}
	if format == "text" {
		l.Logger = slog.New(slog.NewTextHandler(l, opts))
	} else {
		l.Logger = slog.New(slog.NewJSONHandler(l, opts))
	}
	go l.run()
	return l
}

// Write queues one line.
func (l *queuedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue)+len(line) > logQueueBytes {
		l.dropped.Add(1)
		return len(line), nil
	}
	l.queue = append(l.queue, line...)
	select {
	case l.wake <- struct{}{}:
	default:
	}
	return len(line), nil
}

// Close writes the queued lines, unless the reader takes too long.
func (l *queuedLog) Close() {
	close(l.closing)
	select {
	case <-l.closed:
	case <-time.After(logExitWait):
	}
}

func (l *queuedLog) run() {
	defer close(l.closed)
	var batch []byte
	var reported uint64
	for closing := false; ; {
		select {
		case <-l.wake:
			time.Sleep(logDelay)
		case <-l.closing:
			closing = true
		}
		l.mu.Lock()
		batch, l.queue = l.queue, batch[:0]
		l.mu.Unlock()

		works := len(batch) > 0 && l.flush(batch)
		if dropped := l.dropped.Load(); works && dropped > reported {
			l.Warn("Dropped log lines that were not read in time", "lines", dropped-reported)
			reported = dropped
		} else if closing {
			return
		}
	}
}

// flush writes whole lines, and reports whether out took them all.
func (l *queuedLog) flush(lines []byte) bool {
	for len(lines) > 0 {
		end := bytes.LastIndexByte(lines[:min(len(lines), pipeBuf)], '\n') + 1
		if end == 0 {
			end = bytes.IndexByte(lines, '\n') + 1
		}
		if _, err := l.out.Write(lines[:end]); err != nil {
			l.dropped.Add(uint64(bytes.Count(lines, []byte{'\n'})))
			return false
		}
		lines = lines[end:]
	}
	return true
}

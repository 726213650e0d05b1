package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// listen leaves out MPTCP and keep-alive probes, which cost system calls for each
// client. The idle timeout finds the clients that have vanished.
func listen(ctx context.Context, network, address string) (net.Listener, error) {
	if network == "unix" {
		removeStaleSocket(address)
	}
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	return config.Listen(ctx, network, address)
}

// removeStaleSocket removes a socket that nothing listens on. A killed server leaves one
// behind, which would stop every restart.
func removeStaleSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != os.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // if it stays, Listen reports that
	}
}

// A server is the proxy, or forward-auth.
type server interface {
	Serve(net.Listener) error
	Shutdown(context.Context) error
}

// untilStopped returns a context that SIGINT or SIGTERM ends. A second signal ends the process at once.
func untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	running, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(running, stop)
	return running, stop
}

// serve runs s until ln fails or running ends, and then gives the open connections time to finish.
func serve(running context.Context, log *slog.Logger, s server, ln net.Listener, grace time.Duration) (err error) {
	failed := make(chan error, 1)
	go func() { failed <- s.Serve(ln) }()
	select {
	case err = <-failed:
	case <-running.Done():
	}
	log.Info("Shutting down")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(running), grace)
	defer cancel()
	if s.Shutdown(ctx) != nil {
		log.Warn("Closed the connections that were still open")
	}
	return err
}

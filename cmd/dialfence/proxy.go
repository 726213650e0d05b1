package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

type proxyFlags struct {
	config              egressconfig.Config
	options             egressproxy.Options
	clients             proxyClientFlags
	listen, adminListen string
	maxConnsPerScope    int
	shutdownTimeout     time.Duration
	logFormat           *string
}

func newProxyCommand() *cobra.Command {
	var f proxyFlags
	cmd := &cobra.Command{
		Use:   "proxy --policy FILE [--listen ADDRESS]",
		Short: "Run a forward proxy that enforces a policy",
		Long: `Run an HTTP forward proxy that connects only where the policy permits. It tunnels
CONNECT and forwards plain HTTP, and does not intercept TLS.

The policy file is reloaded when it changes, which closes the tunnels that it now
refuses. Each decision is logged to standard error.

To listen on anything but loopback, it needs --credentials, --client-ca, or
--source-rules that end in "deny all;". SIGTERM or SIGINT stops it gracefully.`,
		Example: `  dialfence proxy --policy policy.yaml &
  curl --proxy http://127.0.0.1:3128 https://example.com/

  dialfence proxy --policy policy.yaml --listen :3128 --credentials credentials.txt --admin-listen :9090`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.config.PolicyFile, "policy", "", "the policy `file` (required)")
	flags.StringVar(&f.config.CandidateFile, "candidate-policy", "", "a policy `file` that is not enforced; its decisions are logged and its disagreements counted")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:3128", "the `address` of the proxy")
	flags.StringVar(&f.adminListen, "admin-listen", "", "an `address` to serve /metrics, /healthz and /readyz on")
	flags.IntVar(&f.options.MaxConns, "max-conns", egressproxy.DefaultMaxConns, "the most client connections; one more gets 503")
	flags.IntVar(&f.maxConnsPerScope, "max-conns-per-scope", 0, "the most connections to targets for one scope; 0 is no limit")
	flags.DurationVar(&f.options.HeaderTimeout, "header-timeout", egressproxy.DefaultHeaderTimeout, "how long a client may take to send a request's header")
	flags.DurationVar(&f.options.IdleTimeout, "idle-timeout", egressproxy.DefaultIdleTimeout, "how long a tunnel or other connection may pass no data")
	flags.DurationVar(&f.shutdownTimeout, "shutdown-timeout", 25*time.Second, "how long open tunnels may go on after a signal to stop")
	f.logFormat = choiceFlag(cmd, "log-format", "", "the `format` of the log", "json", "text")
	f.clients.bind(cmd)
	addUpstreamFlags(cmd, &f.config)
	return cmd
}

func (f *proxyFlags) run(cmd *cobra.Command) error {
	if err := f.validate(); err != nil {
		return err
	}
	metrics := newProxyMetrics()
	f.options.Logger, f.options.Observe = f.logger(cmd), metrics.countEvent
	if err := f.clients.apply(cmd, &f.options); err != nil {
		return err
	}
	egress, err := f.egress(cmd, metrics)
	if err != nil {
		return err
	}

	ln, err := net.Listen("tcp", f.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer ln.Close()
	var adminListener net.Listener
	if f.adminListen != "" {
		if adminListener, err = net.Listen("tcp", f.adminListen); err != nil {
			return fmt.Errorf("--admin-listen: %w", err)
		}
		defer adminListener.Close()
		f.options.OwnAddrs = []net.Addr{adminListener.Addr()}
	}
	proxy, err := egressproxy.New(egress.Dialer(), &f.options)
	if err != nil {
		return err
	}
	if err := proxy.CheckListener(ln); err != nil {
		return fmt.Errorf("%w (--credentials, --client-ca or --source-rules)", err)
	}

	// Reloads go on during the shutdown, while tunnels are still open.
	reloading, stopReloading := context.WithCancel(context.WithoutCancel(cmd.Context()))
	defer stopReloading()
	go func() { _ = egress.Start(reloading) }() // it never fails
	return f.serve(cmd.Context(), proxy, ln, adminListener, metrics)
}

func (f *proxyFlags) validate() error {
	switch {
	case f.config.PolicyFile == "":
		return errors.New("--policy is required")
	case f.listen == "":
		return errors.New("--listen is blank; give an address such as 127.0.0.1:3128")
	case f.options.MaxConns <= 0 || f.options.HeaderTimeout <= 0 || f.options.IdleTimeout <= 0:
		return errors.New("--max-conns, --header-timeout and --idle-timeout must be greater than 0")
	case f.maxConnsPerScope < 0 || f.shutdownTimeout < 0:
		return errors.New("--max-conns-per-scope and --shutdown-timeout must not be negative")
	}
	return nil
}

func (f *proxyFlags) logger(cmd *cobra.Command) *slog.Logger {
	if *f.logFormat == "text" {
		return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	}
	return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
}

func (f *proxyFlags) egress(cmd *cobra.Command, metrics *proxyMetrics) (_ *egressconfig.Egress, err error) {
	if f.config.PolicyFile == "-" { // there is nothing to reload
		f.config.PolicyFile = ""
		if f.config.Policy, err = readWith(cmd, "-", parsePolicy); err != nil {
			return nil, err
		}
	}
	return f.config.New(&egressconfig.Options{
		Dialer: netutil.Options{MaxConnsPerScope: f.maxConnsPerScope, Observe: leaveToTheProxy},
		Logger: f.options.Logger,
		OnLoad: metrics.recordLoad,
	})
}

// leaveToTheProxy keeps egressconfig from logging the refusals that the proxy logs with their client.
func leaveToTheProxy(context.Context, netutil.Decision) {}

// serve runs the proxy until a signal comes or a listener fails. adminListener may be nil.
func (f *proxyFlags) serve(ctx context.Context, proxy *egressproxy.Server, ln, adminListener net.Listener, metrics *proxyMetrics) error {
	defer proxy.Close()
	running, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	logger, failed := f.options.Logger, make(chan error, 2)
	if adminListener != nil {
		admin := &http.Server{Handler: adminHandler(running, proxy, metrics), ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
		defer admin.Close()
		go func() { failed <- admin.Serve(adminListener) }()
		logger.Info("Serving metrics and health checks", "address", adminListener.Addr().String())
	}
	go func() { failed <- proxy.Serve(ln) }()
	logger.Info("Listening", "address", ln.Addr().String())

	select {
	case err := <-failed:
		return err
	case <-running.Done():
	}
	stop() // a second signal ends the process at once
	logger.Info("Shutting down", "connections", proxy.Conns())
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), f.shutdownTimeout)
	defer cancel()
	if err := proxy.Shutdown(grace); err != nil {
		logger.Warn("Closed the connections that were still open", "error", err)
	}
	return nil
}

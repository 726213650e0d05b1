package main

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/configfile"
)

type forwardAuthCommand struct {
	rulesPath, listen string
	flags             filterFlags

	log     *slog.Logger
	filter  *denycode.Filter
	applied []byte // the text of the rules in force
}

func newForwardAuthCommand() *cobra.Command {
	var c forwardAuthCommand
	cmd := &cobra.Command{
		Use:   "forward-auth --rules FILE --trusted-proxies LIST",
		Short: "Refuse HTTP clients by source address, on behalf of Traefik, Caddy or nginx",
		Long: `forward-auth is an authorization endpoint for Traefik's forwardAuth, Caddy's
forward_auth and nginx's auth_request. It responds with 200 if the rules permit the
client in X-Forwarded-For, and otherwise with the rule's status. A peer that is not a
trusted proxy, or a request that names no client, gets 403.

Code 444 becomes 403, since a proxy cannot pass it on. nginx passes on only 403, so
have it send "proxy_set_header X-Original-URI $request_uri;", which marks its requests.

The rules are reloaded when the file changes, and on SIGHUP. If the file is invalid,
the last good rules stay.`,
		Example: `  echo 'allow 192.0.2.0/24; deny all code=404;' > office.rules
  dialfence forward-auth --rules office.rules --trusted-proxies 127.0.0.1 \
      --exempt-path /.well-known/acme-challenge/`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	cmd.Flags().StringVar(&c.rulesPath, "rules", "", "the `file` of allow and deny rules")
	cmd.Flags().StringVar(&c.listen, "listen", "127.0.0.1:9180", "the `address` to listen on; unix:PATH trusts whoever may open that socket")
	c.flags.bind(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("rules"))
	return cmd
}

func (c *forwardAuthCommand) run(cmd *cobra.Command) (err error) {
	c.log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	opts, network := c.flags.options(), "tcp"
	address, isUnix := strings.CutPrefix(c.listen, "unix:")
	if isUnix {
		network, opts.TrustUnixSocket = "unix", true
	} else if opts.TrustedProxies.Len() == 0 {
		return errors.New("--trusted-proxies must list the proxy that asks, or every request would get 403")
	}
	opts.Observe = c.logRefusal
	if c.filter, err = denycode.NewFilter(denycode.Rules{}, opts); err != nil {
		return err
	}
	if err := c.apply(readFile(cmd, c.rulesPath)); err != nil {
		return err
	}

	// followRules listens for SIGHUP only some of the time, and it must never end the program.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	var following sync.WaitGroup
	defer following.Wait()
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	if isUnix {
		removeStaleSocket(address)
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	if c.rulesPath != "-" {
		following.Go(func() { c.followRules(ctx, cmd) })
	}
	return c.serve(ctx, listener)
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

// serve responds to the proxy until ctx ends.
func (c *forwardAuthCommand) serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           c.filter.ForwardAuth(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute, // longer than the proxies keep an idle connection
		ErrorLog:          slog.NewLogLogger(c.log.Handler(), slog.LevelWarn),
		// Otherwise net/http responds with 200 to "OPTIONS *", whoever asks.
		DisableGeneralOptionsHandler: true,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	c.log.Info("listening", "address", listener.Addr())

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = server.Shutdown(grace) // Close ends what is left
		return nil
	}
}

// followRules applies each change to the rules file until ctx ends. SIGHUP skips the wait.
func (c *forwardAuthCommand) followRules(ctx context.Context, cmd *cobra.Command) {
	read := func() ([]byte, error) { return readFile(cmd, c.rulesPath) }
	reload := func(data []byte, err error) {
		if err := c.apply(data, err); err != nil {
			c.log.Error("keeping the last good rules", "error", err)
		}
	}
	for {
		untilHangup, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
		configfile.Follow(untilHangup, c.rulesPath, time.Second, reload)
		stop()
		if ctx.Err() != nil {
			return
		}
		reload(read())
	}
}

// apply puts the result of reading the rules file in force, unless it is already.
func (c *forwardAuthCommand) apply(data []byte, readErr error) error {
	if readErr != nil || c.applied != nil && bytes.Equal(data, c.applied) {
		return readErr
	}
	rules, err := denycode.ParseRules(string(data))
	if err != nil {
		return inFile(c.rulesPath, err)
	}
	c.filter.SetRules(rules)
	c.applied = data
	for _, warning := range rules.Warnings() {
		c.log.Warn(warning)
	}
	c.log.Info("loaded the rules", "file", displayName(c.rulesPath))
	return nil
}

func (c *forwardAuthCommand) logRefusal(r *http.Request, v denycode.Verdict) {
	switch {
	case v.Err != nil:
		c.log.Info("refused", "status", v.Status, "peer", r.RemoteAddr, "error", v.Err)
	case v.Status != 0:
		c.log.Info("refused", "status", v.Status, "client", v.Client, "rule", v.Rule, "origin", v.Rule.Origin())
	}
}

package main

import (
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/httpserver"
)

const forwardAuthMaxConns = 10_000

type forwardAuthCommand struct {
	rulesPath, listen string
	flags             filterFlags

	log *queuedLog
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

func (c *forwardAuthCommand) run(cmd *cobra.Command) error {
	c.log = startLog(cmd.ErrOrStderr(), "text", slog.LevelInfo)
	defer c.log.Close()
	opts, network := c.flags.options(), "tcp"
	address, isUnix := strings.CutPrefix(c.listen, "unix:")
	if isUnix {
		network, opts.TrustUnixSocket = "unix", true
	} else if opts.TrustedProxies.Len() == 0 {
		return errors.New("--trusted-proxies must list the proxy that asks, or every request would get 403")
	}
	opts.Observe = c.logRefusal
	filter, err := denycode.NewFilter(denycode.Rules{}, opts)
	if err != nil {
		return err
	}
	files := &reloader{cmd: cmd, log: c.log.Logger}
	err = files.load("rules", func(contents [][]byte) error {
		rules, err := parseSourceRules(c.log.Logger, contents[0])
		if err == nil {
			filter.SetRules(rules)
		}
		return err
	}, c.rulesPath)
	if err != nil {
		return err
	}
	defer files.start()()

	running, stop := untilStopped(cmd.Context())
	defer stop()
	ln, err := listen(running, network, address)
	if err != nil {
		return err
	}
	handler := filter.ForwardAuth()
	server := &httpserver.Server{
		Handle: func(conn *httpserver.Conn, r *http.Request) bool {
			// Only a trusted proxy may keep its connection. The range may hold tenants' pods, so each address gets a share.
			trusted := isUnix || opts.TrustedProxies.MatchAddr(netip.AddrPortFrom(conn.Addr, 1))
			r.Close = r.Close || !trusted || !conn.Admit(conn.Addr.String(), true)
			return conn.Respond(r, handler)
		},
		MaxConns:      httpserver.FitConns(forwardAuthMaxConns, 1),
		HeaderTimeout: 10 * time.Second,
		IdleTimeout:   5 * time.Minute, // longer than the proxies keep an idle connection
		Logger:        c.log.Logger,
	}
	c.log.Info("listening", "address", ln.Addr())
	return serve(running, c.log.Logger, server, ln, 10*time.Second)
}

func parseSourceRules(log *slog.Logger, content []byte) (denycode.Rules, error) {
	rules, err := denycode.ParseRules(string(content))
	if err != nil {
		return rules, err
	}
	for _, warning := range rules.Warnings() {
		log.Warn("The source rules may not do what was meant", "warning", warning)
	}
	return rules, nil
}

func (c *forwardAuthCommand) logRefusal(r *http.Request, v denycode.Verdict) {
	switch {
	case v.Err != nil:
		c.log.Info("refused", "status", v.Status, "peer", r.RemoteAddr, "error", v.Err)
	case v.Status != 0:
		c.log.Info("refused", "status", v.Status, "client", v.Client, "rule", v.Rule, "origin", v.Rule.Origin())
	}
}

// filterFlags are the options of a source filter, which forward-auth and ingress share.
type filterFlags struct{ opts denycode.FilterOptions }

func (f *filterFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(&f.opts.TrustedProxies, "trusted-proxies", "the `addresses` of the proxies whose forwarding header is believed")
	flags.IntVar(&f.opts.TrustedHops, "trusted-hops", 0, "the `number` of proxies that add to that header, if you cannot list them all")
	flags.StringVar(&f.opts.ClientHeader, "client-header", "", "the `header` to read in place of X-Forwarded-For: Forwarded, or one with a single address")
	flags.StringArrayVar(&f.opts.ExemptPaths, "exempt-path", nil, "a `path` that every client may request; a final / covers the paths below it (repeatable)")
	flags.StringVar(&f.opts.Name, "name", "", "the `name` that says who refused (default dialfence)")
	flags.StringVar(&f.opts.Link, "link", "", "the `URL` at which a client that gets 511 can gain access")
	flags.BoolVar(&f.opts.OmitProxyStatus, "omit-proxy-status", false, "leave out the Proxy-Status header")
}

// options returns the parsed flags.
func (f *filterFlags) options() *denycode.FilterOptions {
	opts := f.opts
	if strings.EqualFold(opts.ClientHeader, "Forwarded") {
		opts.ClientHeader, opts.UseForwarded = "", true
	}
	return &opts
}

package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/egressproxy"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

type proxyCommand struct {
	policy, candidate, allScopes string
	credentials, sourceRules     string
	tlsCert, tlsKey, clientCA    string
	listen, adminListen          string
	audit                        bool
	maxConnsPerScope             int
	shutdownTimeout              time.Duration
	logFormat                    *string
	config                       egressconfig.Config
	options                      egressproxy.Options

	// Set by run.
	log     *queuedLog
	metrics *proxyMetrics
	files   *reloader
	egress  *egressconfig.Egress
	server  *egressproxy.Server
}

func newProxyCommand() *cobra.Command {
	var c proxyCommand
	cmd := &cobra.Command{
		Use:   "proxy --policy FILE [--listen ADDRESS]",
		Short: "Run a forward proxy that enforces a policy",
		Long: `Run an HTTP forward proxy that connects only where the policy permits. It tunnels
CONNECT and forwards plain HTTP, and does not intercept TLS.

Every file is reloaded when it changes, and on SIGHUP, which closes the tunnels that
are now refused. Each decision is logged to standard error.

To listen on anything but loopback, it needs --credentials, --client-ca, or
--source-rules that end in "deny all;". SIGTERM or SIGINT stops it gracefully.`,
		Example: `  dialfence proxy --policy policy.yaml &
  curl --proxy http://127.0.0.1:3128 https://example.com/

  dialfence proxy --policy policy.yaml --listen :3128 --credentials credentials.txt --admin-listen :9090

  dialfence proxy --policy policy.yaml --audit 2> decisions.log`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&c.policy, "policy", "", "the policy `file` (required)")
	flags.StringVar(&c.candidate, "candidate-policy", "", "a policy `file` that is not enforced; its decisions are logged and its disagreements counted")
	flags.BoolVar(&c.audit, "audit", false, "refuse no destination but the proxy's own listeners, and log what the policy would do")
	flags.StringVar(&c.allScopes, "all-scopes", "", "the `user` that gets every scope's grant, such as an operator that serves all tenants")
	flags.BoolVar(&c.options.SkipServerNameCheck, "skip-server-name-check", false, "let a tunnel carry TLS for a server name that the policy refuses")
	flags.StringVar(&c.listen, "listen", "127.0.0.1:3128", "the `address` of the proxy")
	flags.StringVar(&c.adminListen, "admin-listen", "", "an `address` to serve /metrics, /healthz and /readyz on")
	flags.IntVar(&c.options.MaxConns, "max-conns", egressproxy.DefaultMaxConns, "the most client connections; lowered to fit the limit on file descriptors")
	flags.IntVar(&c.maxConnsPerScope, "max-conns-per-scope", 0, "the most connections to targets for one scope; 0 is no limit")
	flags.DurationVar(&c.options.HeaderTimeout, "header-timeout", egressproxy.DefaultHeaderTimeout, "how long a client may take to send a request's header")
	flags.DurationVar(&c.options.IdleTimeout, "idle-timeout", egressproxy.DefaultIdleTimeout, "how long a tunnel or other connection may pass no data")
	flags.DurationVar(&c.shutdownTimeout, "shutdown-timeout", 25*time.Second, "how long open tunnels may go on after a signal to stop")
	c.logFormat = choiceFlag(cmd, "log-format", "", "the `format` of the log", "json", "text")
	flags.StringVar(&c.credentials, "credentials", "", "a `file` with a line SCOPE:PASSWORD for each client; the scope is the client's user name")
	flags.StringVar(&c.sourceRules, "source-rules", "", "a `file` of rules on the clients' addresses, such as \"allow 10.0.0.0/8; deny all;\"")
	flags.StringVar(&c.tlsCert, "tls-cert", "", "a PEM `file` with a certificate, to speak HTTPS to the clients")
	flags.StringVar(&c.tlsKey, "tls-key", "", "a PEM `file` with the key of --tls-cert")
	flags.StringVar(&c.clientCA, "client-ca", "", "a PEM `file` with the CAs of client certificates, whose common name is the client's scope")
	addUpstreamFlags(cmd, &c.config)
	return cmd
}

func (c *proxyCommand) validate(cmd *cobra.Command) error {
	// A flag that is given must have a value, so that an unset shell variable does not turn a check off.
	for _, name := range []string{"listen", "credentials", "source-rules", "tls-cert", "tls-key", "client-ca", "all-scopes"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is blank; give it a value, or leave the flag out", name)
		}
	}
	switch {
	case c.policy == "":
		return errors.New("--policy is required")
	case c.options.MaxConns <= 0 || c.options.HeaderTimeout <= 0 || c.options.IdleTimeout <= 0:
		return errors.New("--max-conns, --header-timeout and --idle-timeout must be greater than 0")
	case c.maxConnsPerScope < 0 || c.shutdownTimeout < 0:
		return errors.New("--max-conns-per-scope and --shutdown-timeout must not be negative")
	case c.tlsCert+c.tlsKey+c.clientCA != "" && (c.tlsCert == "" || c.tlsKey == ""):
		return errors.New("TLS needs both --tls-cert and --tls-key")
	case c.allScopes != "" && c.credentials == "" && c.clientCA == "":
		return errors.New("--all-scopes names a user, so it needs --credentials or --client-ca")
	case c.audit && c.candidate != "":
		return errors.New("give --audit or --candidate-policy, not both; under --audit, --policy is the one on trial")
	}
	return c.config.Validate()
}

func (c *proxyCommand) run(cmd *cobra.Command) error {
	if err := c.validate(cmd); err != nil {
		return err
	}
	c.log = startLog(cmd.ErrOrStderr(), *c.logFormat, slog.LevelInfo)
	defer c.log.Close()
	c.metrics = newProxyMetrics(c.log)
	c.options.Logger, c.options.Observe = c.log.Logger, c.metrics.countEvent
	c.files = &reloader{cmd: cmd, log: c.log.Logger, onLoad: c.metrics.recordLoad}
	if err := errors.Join(c.loadAccess(), c.loadPolicies()); err != nil {
		return err
	}

	running, stop := untilStopped(cmd.Context())
	defer stop()
	ln, err := listen(running, "tcp", c.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer ln.Close()
	var adminListener net.Listener
	if c.adminListen != "" {
		if adminListener, err = listen(running, "tcp", c.adminListen); err != nil {
			return fmt.Errorf("--admin-listen: %w", err)
		}
		defer adminListener.Close()
		c.options.OwnAddrs = []net.Addr{adminListener.Addr()}
	}
	if c.server, err = egressproxy.New(c.egress.Dialer(), &c.options); err != nil {
		return err
	}
	if err := c.server.CheckListener(ln); err != nil {
		return fmt.Errorf("%w (--credentials, --client-ca or --source-rules)", err)
	}
	if limit := c.server.MaxConns(); limit < c.options.MaxConns {
		c.log.Warn("Lowered --max-conns to fit the limit on file descriptors (ulimit -n)", "connections", limit)
	}
	if c.audit {
		c.log.Warn("Audit mode: the policy is not enforced")
	}

	defer c.files.start()() // reloads go on during the shutdown, while tunnels are still open
	if adminListener != nil {
		admin := c.metrics.adminServer(running, c.server, c.log.Logger)
		defer admin.Close()
		go func() { _ = admin.Serve(adminListener) }() // if it fails, the health checks do
		c.log.Info("Serving metrics and health checks", "address", adminListener.Addr().String())
	}
	c.log.Info("Listening", "address", ln.Addr().String())
	return serve(running, c.log.Logger, c.server, ln, c.shutdownTimeout)
}

// loadPolicies makes c.egress, and keeps its policies current.
func (c *proxyCommand) loadPolicies() error {
	opts := netutil.Options{MaxConnsPerScope: c.maxConnsPerScope, Observe: leaveToTheProxy}
	err := c.files.load("policy", func(contents [][]byte) error {
		policy, err := c.parsePolicy(contents[0])
		switch {
		case err != nil:
		case c.egress == nil:
			c.config.Policy = policy
			c.egress, err = c.config.New(&egressconfig.Options{Dialer: opts, ShowErrors: true, Logger: c.log.Logger})
		default:
			err = c.egress.SetPolicy(policy)
		}
		if err == nil {
			c.metrics.recordPolicy(contents[0], c.audit)
		}
		return err
	}, c.policy)
	switch {
	case err != nil:
	case c.audit:
		c.options.Audit, err = unrestrictedDialer(c.config.Proxy, opts)
	case c.candidate != "":
		err = c.files.load("candidate", func(contents [][]byte) error {
			policy, err := c.parsePolicy(contents[0])
			if err != nil {
				return err
			}
			return c.egress.SetCandidate(&policy)
		}, c.candidate)
	}
	return err
}

func (c *proxyCommand) parsePolicy(content []byte) (netutil.Policy, error) {
	policy, err := policyfile.Parse(content)
	if err != nil || c.allScopes == "" {
		return policy, err
	}
	return withAllScopes(policy, c.allScopes)
}

// withAllScopes returns p with every scope's grant given to one scope, or to everyone if scope is "".
func withAllScopes(p netutil.Policy, scope string) (netutil.Policy, error) {
	if len(p.Scopes) == 0 {
		return p, nil
	}
	all, err := allowlist.Union(slices.Collect(maps.Values(p.Scopes))...)
	if err != nil {
		return p, err
	}
	p = p.Clone()
	if scope == "" {
		p.Allow, err = allowlist.Union(p.Allow, all)
	} else {
		p.Scopes[scope] = all
	}
	return p, err
}

// unrestrictedDialer returns the Dialer that connects in audit mode.
func unrestrictedDialer(upstream netutil.Proxy, opts netutil.Options) (*netutil.Dialer, error) {
	if upstream.URL != "" || upstream.FromEnvironment {
		opts.Proxy = &upstream
	}
	return netutil.NewDialer(netutil.Policy{Posture: netutil.Unrestricted()}, &opts)
}

// leaveToTheProxy keeps egressconfig from logging the refusals that the proxy logs with their client.
func leaveToTheProxy(context.Context, netutil.Decision) {}

// loadAccess reads the files that say who may use the proxy, and keeps the server current with them.
func (c *proxyCommand) loadAccess() error {
	load := func(setting string, edit func(o *egressproxy.Options, contents [][]byte) error, paths ...string) error {
		if paths[0] == "" {
			return nil
		}
		return c.files.load(setting, func(contents [][]byte) error {
			next := c.options
			next.TLS = next.TLS.Clone()
			err := edit(&next, contents)
			if err == nil && c.server != nil {
				err = c.server.SetAccess(&next)
			}
			if err == nil {
				c.options = next
			}
			return err
		}, paths...)
	}
	if c.tlsCert != "" {
		c.options.TLS = &tls.Config{}
	}
	return errors.Join(
		load("credentials", func(o *egressproxy.Options, contents [][]byte) (err error) {
			o.Credentials, err = parseCredentials(contents[0])
			if errors.Is(err, errNoCredentials) && c.server != nil {
				// The last password was removed, and must stop working. Nobody knows this one.
				o.Credentials, err = []egressproxy.Credential{{User: "nobody", Password: rand.Text()}}, nil
				c.log.Warn("The credentials file is empty, so every password is refused")
			}
			isAllScopesUser := func(credential egressproxy.Credential) bool { return credential.User == c.allScopes }
			if err == nil && c.allScopes != "" && c.clientCA == "" && !slices.ContainsFunc(o.Credentials, isAllScopesUser) {
				c.log.Warn("The user of --all-scopes has no credential", "user", c.allScopes)
			}
			return err
		}, c.credentials),
		load("source-rules", func(o *egressproxy.Options, contents [][]byte) error {
			rules, err := parseSourceRules(c.log.Logger, contents[0])
			o.Sources = &rules
			return err
		}, c.sourceRules),
		load("certificate", func(o *egressproxy.Options, contents [][]byte) error {
			certificate, err := tls.X509KeyPair([]byte(text.Decode(string(contents[0]))), []byte(text.Decode(string(contents[1]))))
			o.TLS.Certificates = []tls.Certificate{certificate}
			return err
		}, c.tlsCert, c.tlsKey),
		load("client-ca", func(o *egressproxy.Options, contents [][]byte) error {
			o.TLS.ClientCAs = x509.NewCertPool()
			if !o.TLS.ClientCAs.AppendCertsFromPEM([]byte(text.Decode(string(contents[0])))) {
				return errors.New("it has no PEM certificate")
			}
			return nil
		}, c.clientCA),
	)
}

var errNoCredentials = errors.New("it has no credential; write a line SCOPE:PASSWORD for each client")

// parseCredentials reads lines of SCOPE:PASSWORD. Its errors quote nothing, since the file is secret.
func parseCredentials(data []byte) ([]egressproxy.Credential, error) {
	content := text.Decode(string(data))
	var credentials []egressproxy.Credential
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		scope, password, _ := strings.Cut(line, ":")
		scope, password = strings.TrimSpace(scope), strings.TrimSpace(password)
		if scope == "" || password == "" || strings.ContainsFunc(scope+password, isSpaceOrInvisible) {
			return nil, fmt.Errorf("line %d: write SCOPE:PASSWORD, with no space, comment or invisible character in either", i+1)
		}
		credentials = append(credentials, egressproxy.Credential{User: scope, Password: password, Scope: scope})
	}
	if len(credentials) == 0 {
		return nil, errNoCredentials
	}
	return credentials, nil
}

func isSpaceOrInvisible(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }

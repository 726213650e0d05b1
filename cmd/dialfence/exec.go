package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/cmd/dialfence/internal/isolate"
	"github.com/dialfence/dialfence/cmd/dialfence/internal/supervise"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/confine"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/egressproxy"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// exitExecFailed is exec's own failure. As for env and docker run, it is a status that commands rarely use.
const exitExecFailed = 125

type execFlags struct {
	config                              egressconfig.Config
	policy, scope                       string
	allScopes, apiServer, audit, reload bool
	proxyOnly, isolate, verbose         bool
	logFormat                           *string
}

func newExecCommand() *cobra.Command {
	var f execFlags
	cmd := &cobra.Command{
		Use:   "exec --policy FILE [--scope NAME | --all-scopes] [--audit] [--reload] [--proxy-only | --isolate] -- COMMAND...",
		Short: "Run a command, and check every connection that it makes",
		Long: `Run a command so that it and its descendants reach only what the policy permits.

HTTP_PROXY and its other spellings name a proxy that enforces the policy. Whatever
goes around the proxy is checked too: each connection, datagram and DNS query. That
needs Linux 5.9, and no privileges. Refusals are logged to standard error.

Signals are passed on. The exit status is the command's, 128 plus the number of the
signal that killed it, or 125 if the command could not be run or confined.`,
		Example: `  dialfence exec --policy policy.yaml -- helm dependency update
  dialfence exec --policy policy.yaml --audit -- ./operator 2> decisions.log
  dialfence exec --policy policy.yaml --scope team-a --isolate -- git clone --recurse-submodules "$URL"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			state, err := f.run(cmd, args)
			if err != nil {
				return &exitError{exitExecFailed, err}
			}
			return &exitError{status: supervise.ExitLike(state)}
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return &exitError{exitExecFailed, fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())}
	})
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	flags.StringVar(&f.policy, "policy", "", "the policy `file` (required)")
	flags.StringVar(&f.scope, "scope", "", "also permit what the policy grants to the scope with this `name`")
	flags.BoolVar(&f.allScopes, "all-scopes", false, "also permit what the policy grants to any scope")
	flags.BoolVar(&f.apiServer, "api-server", false, "also permit the pod's API server, from KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, unless the policy denies it")
	flags.BoolVar(&f.audit, "audit", false, "refuse nothing, and log what the policy would decide, for learn")
	flags.BoolVar(&f.reload, "reload", false, "follow changes of the policy file, to which the command must be unable to write")
	flags.BoolVar(&f.proxyOnly, "proxy-only", false, "only set the proxy variables; a program that ignores them is not checked")
	flags.BoolVar(&f.isolate, "isolate", false, "run the command in user and network namespaces whose only way out is the proxy")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "log permitted connections too")
	f.logFormat = choiceFlag(cmd, "log-format", "", "the `format` of the log", "json", "text")
	addUpstreamFlags(cmd, &f.config)
	return cmd
}

// addUpstreamFlags adds --upstream-proxy and the flags that go with it.
func addUpstreamFlags(cmd *cobra.Command, config *egressconfig.Config) {
	var flags flag.FlagSet
	config.BindProxyFlags(&flags, "upstream")
	cmd.Flags().AddGoFlagSet(&flags)
}

func (f *execFlags) validate(args []string) error {
	switch {
	case len(args) == 0:
		return errors.New("name a command after --")
	case f.policy == "":
		return errors.New("--policy is required")
	case f.scope != "" && f.allScopes:
		return errors.New("give --scope or --all-scopes, not both")
	case f.proxyOnly && f.isolate:
		return errors.New("give --proxy-only or --isolate, not both")
	case f.audit && f.isolate:
		return errors.New("--audit refuses nothing, but --isolate cuts off all that ignores the proxy; give one of them")
	case f.reload && f.policy == "-":
		return errors.New("--reload needs a file, not standard input")
	case f.apiServer && (os.Getenv(apiHostVariable) == "" || os.Getenv(apiPortVariable) == ""):
		return fmt.Errorf("--api-server needs %s and %s, which every pod has", apiHostVariable, apiPortVariable)
	}
	return nil
}

// run returns how the command ended.
func (f *execFlags) run(cmd *cobra.Command, args []string) (*os.ProcessState, error) {
	if err := f.validate(args); err != nil {
		return nil, err
	}
	level := slog.LevelWarn
	if f.verbose || f.audit {
		level = slog.LevelInfo
	}
	log := startLog(cmd.ErrOrStderr(), *f.logFormat, level)
	defer log.Close()
	reloader := &reloader{cmd: cmd, log: log.Logger}
	dialer, err := f.dialer(reloader)
	if err != nil {
		return nil, err
	}

	child := exec.Command(args[0], args[1:]...)
	if child.Err != nil {
		return nil, child.Err
	}
	child.Stdin, child.Stdout, child.Stderr = standardInput(cmd), cmd.OutOrStdout(), cmd.ErrOrStderr()
	var network isolate.Network
	// The only client is the command, whose watch or stream may be silent for long.
	options := &egressproxy.Options{Logger: log.Logger, IdleTimeout: 365 * 24 * time.Hour}
	if f.isolate {
		options.DialOwn = network.Dial
	}
	if f.audit {
		log.Warn("Audit mode: the policy is not enforced")
		if options.Audit, err = unrestrictedDialer(f.config.Proxy, netutil.Options{}); err != nil {
			return nil, err
		}
	}
	proxy, err := egressproxy.Attach(child, dialer, options)
	if err != nil {
		return nil, err
	}
	defer proxy.Close()

	stopReloading := func() {}
	defer func() { stopReloading() }()
	return supervise.Run(child, func() (wait func() error, err error) {
		switch wait = child.Wait; {
		case f.proxyOnly:
			err = child.Start()
		case f.isolate:
			err = startIsolated(child, &network, proxy)
		default:
			wait, err = f.startConfined(child, dialer, log.Logger)
		}
		if f.reload { // it catches SIGHUP, which under nohup the command must first inherit as ignored
			stopReloading = reloader.start()
		}
		return wait, err
	})
}

// dialer returns a Dialer whose policy r keeps up to date, once r is started.
func (f *execFlags) dialer(r *reloader) (*netutil.Dialer, error) {
	if err := f.config.Validate(); err != nil {
		return nil, err
	}
	if upstream := &f.config.Proxy; f.audit && (upstream.URL != "" || upstream.FromEnvironment) {
		upstream.Mode = netutil.InsecureProxyResolves // it is asked for the name, as the command itself would ask
	}
	var egress *egressconfig.Egress
	err := r.load("policy", func(contents [][]byte) error {
		policy, err := f.effectivePolicy(contents[0])
		if err != nil {
			return err
		}
		if _, ok := policy.Scopes[f.scope]; !ok && f.scope != "" {
			r.log.Warn("The policy grants this scope nothing of its own", "scope", f.scope)
		}
		if address, _ := netip.ParseAddrPort(apiServerAddress()); f.apiServer && policy.Decide("", address).Reason == netutil.ReasonDenyListed {
			r.log.Warn("The policy denies the API server, and deny wins over --api-server; narrow that entry if the command needs it", "address", address)
		}
		if egress != nil {
			return egress.SetPolicy(policy)
		}
		f.config.Policy = policy
		egress, err = f.config.New(&egressconfig.Options{Logger: r.log, ShowErrors: true, Dialer: netutil.Options{Observe: leaveToTheProxy}})
		return err
	}, f.policy)
	if err != nil {
		return nil, err
	}
	return egress.Dialer().Scope(f.scope), nil
}

// The kubelet sets these in every container.
const (
	apiHostVariable = "KUBERNETES_SERVICE_HOST"
	apiPortVariable = "KUBERNETES_SERVICE_PORT"
	apiServiceName  = "kubernetes.default.svc"
)

func apiServerAddress() string {
	return net.JoinHostPort(os.Getenv(apiHostVariable), os.Getenv(apiPortVariable))
}

// effectivePolicy returns a file's policy with what the flags add to it.
func (f *execFlags) effectivePolicy(content []byte) (netutil.Policy, error) {
	policy, err := policyfile.Parse(content)
	if err == nil && f.allScopes {
		policy, err = withAllScopes(policy, "")
	}
	if err != nil || !f.apiServer {
		return policy, err
	}
	apiServer, err := allowlist.Parse(apiServerAddress() + "," + net.JoinHostPort(apiServiceName, os.Getenv(apiPortVariable)))
	if err != nil {
		return policy, fmt.Errorf("--api-server: %w", err)
	}
	policy.Allow, err = allowlist.Union(policy.Allow, apiServer)
	return policy, err
}

// proxyAddress returns the "ip:port" that Attach has put in child's environment.
func proxyAddress(child *exec.Cmd) string {
	const variable = "http_proxy="
	i := slices.IndexFunc(child.Env, func(entry string) bool { return strings.HasPrefix(entry, variable) })
	proxyURL, _ := url.Parse(strings.TrimPrefix(child.Env[i], variable)) // Attach wrote it
	return proxyURL.Host
}

func (f *execFlags) startConfined(child *exec.Cmd, dialer *netutil.Dialer, logger *slog.Logger) (wait func() error, err error) {
	options := &confine.Options{Audit: f.audit, Logger: logger, Exempt: []netip.AddrPort{netip.MustParseAddrPort(proxyAddress(child))}}

	// Attach made git refuse ssh:// and git://, which are checked here like everything else.
	isForGit := func(entry string) bool { return strings.HasPrefix(entry, "GIT_") }
	child.Env = slices.DeleteFunc(child.Env, isForGit)
	child.Env = append(child.Env, slices.DeleteFunc(os.Environ(), func(entry string) bool { return !isForGit(entry) })...)

	if f.apiServer { // its watches need no proxy
		direct := strings.Join([]string{os.Getenv(apiHostVariable), "kubernetes.default", apiServiceName, apiServiceName + ".cluster.local"}, ",")
		child.Env = append(child.Env, "no_proxy="+direct, "NO_PROXY="+direct)
	}

	process, err := confine.Start(child, dialer, options)
	if errors.Is(err, confine.ErrUnavailable) {
		err = fmt.Errorf("%w; --proxy-only runs the command with only the proxy variables, which it may ignore", err)
	}
	return process.Wait, err
}

// startIsolated starts child in namespaces, and serves the proxy there at the
// address that child's environment already names.
func startIsolated(child *exec.Cmd, network *isolate.Network, proxy *egressproxy.Server) error {
	ln, err := network.Start(child, proxyAddress(child))
	if err != nil {
		return fmt.Errorf("--isolate: %w", err)
	}
	go func() { _ = proxy.Serve(ln) }() // if it fails, the command's connections do
	return nil
}

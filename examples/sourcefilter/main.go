// Command sourcefilter is a reverse proxy that refuses clients by source address,
// with the status that the admin chooses. It takes its rules from a file or from
// the annotations of an Ingress, and can print them for nginx, HAProxy or Traefik instead.
//
//	sourcefilter --rules office.rules --upstream http://127.0.0.1:3000
//	sourcefilter --ingress ingress.yaml --print nginx
//
// SIGHUP reloads the rules; if that fails, the old ones stay. The exit status is
// 1 for bad rules or a failure to serve, and 2 for bad flags.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/dialfence/dialfence/denycode"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	status := run(ctx, os.Args[1:], reload, os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

type config struct {
	source   source
	filter   denycode.FilterOptions
	listen   string
	upstream *url.URL
	print    string
	id       string
}

func run(ctx context.Context, args []string, reload <-chan os.Signal, stdout, stderr io.Writer) int {
	c, err := parseFlags(args, stderr)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	}

	rules, warnings, err := c.source.load(&c.filter)
	for _, warning := range warnings {
		fmt.Fprintln(stderr, "sourcefilter: warning:", warning)
	}
	switch {
	case err != nil:
	case c.print != "":
		err = printRules(stdout, rules, c)
	default:
		err = serve(ctx, rules, c, reload, slog.New(slog.NewTextHandler(stderr, nil)))
	}
	if err != nil {
		fmt.Fprintln(stderr, "sourcefilter:", err)
		return 1
	}
	return 0
}

// parseFlags also prints its error.
func parseFlags(args []string, stderr io.Writer) (*config, error) {
	var c config
	flags := flag.NewFlagSet("sourcefilter", flag.ContinueOnError)
	flags.SetOutput(stderr)
	c.bind(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if strings.EqualFold(c.filter.ClientHeader, "Forwarded") {
		c.filter.ClientHeader, c.filter.UseForwarded = "", true
	}
	err := c.validate(flags.Args())
	if err != nil {
		fmt.Fprintf(stderr, "sourcefilter: %v (see --help)\n", err)
	}
	return &c, err
}

func (c *config) bind(flags *flag.FlagSet) {
	flags.StringVar(&c.source.rules, "rules", "", "`file` of rules in nginx's access syntax")
	flags.StringVar(&c.source.ingress, "ingress", "", "manifest `file` with an Ingress, in YAML or JSON")
	flags.StringVar(&c.source.name, "ingress-name", "", "`name` or namespace/name of the Ingress, if the file has several")
	flags.StringVar(&c.source.configMap, "configmap", "", "manifest `file` with the ingress controller's ConfigMap, for defaults")
	flags.StringVar(&c.source.prefix, "annotations-prefix", denycode.DefaultPrefix, "`prefix` of the annotations")

	flags.Var(&c.filter.TrustedProxies, "trusted-proxies", "`addresses` of the proxies whose forwarding header is believed")
	flags.IntVar(&c.filter.TrustedHops, "trusted-hops", 0, "`number` of proxies that add to that header, if you cannot list them all")
	flags.StringVar(&c.filter.ClientHeader, "client-header", "", "`header` to read in place of X-Forwarded-For: Forwarded, or one with a single address")
	flags.Func("exempt-path", "`path` that every client may request; a final / covers the paths below it (repeatable)", func(path string) error {
		c.filter.ExemptPaths = append(c.filter.ExemptPaths, path)
		return nil
	})
	flags.BoolVar(&c.filter.OmitProxyStatus, "omit-proxy-status", false, "leave out the Proxy-Status header")
	flags.StringVar(&c.filter.Name, "name", "sourcefilter", "`name` under which to refuse")
	flags.StringVar(&c.filter.Link, "link", "", "`URL` at which a client that gets 511 can gain access")

	flags.StringVar(&c.listen, "listen", "127.0.0.1:8080", "`address` to serve on")
	flags.Func("upstream", "`URL` to pass permitted requests to", func(s string) (err error) {
		if c.upstream, err = url.Parse(s); err != nil || c.upstream.Host == "" || c.upstream.Scheme != "http" && c.upstream.Scheme != "https" {
			return errors.New("write a URL such as http://127.0.0.1:3000")
		}
		return nil
	})
	flags.StringVar(&c.print, "print", "", "print and exit; `what` is one of "+strings.Join(printFormats, ", "))
	flags.StringVar(&c.id, "nginx-id", "site", "`id` that names this site's variables or middleware in what --print prints")
}

// validate checks the flags together. args are the arguments after them.
func (c *config) validate(args []string) error {
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q", args[0])
	case (c.source.rules == "") == (c.source.ingress == ""):
		return errors.New("give exactly one of --rules and --ingress")
	case c.source.rules != "" && c.source.name+c.source.configMap != "":
		return errors.New("--ingress-name and --configmap need --ingress")
	case (c.upstream == nil) == (c.print == ""):
		return errors.New("give exactly one of --upstream and --print")
	case c.print != "" && !slices.Contains(printFormats, c.print):
		return errors.New("--print takes one of " + strings.Join(printFormats, ", "))
	}
	_, err := denycode.NewFilter(denycode.Rules{}, &c.filter)
	return err
}

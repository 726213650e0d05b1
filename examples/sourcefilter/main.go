// Command sourcefilter is a reverse proxy that refuses clients by source address,
// with the status that the admin chooses. It takes its rules from a file or from
// the annotations of an Ingress, and can print them for stock nginx instead.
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
	nginxID  string
}

func run(ctx context.Context, args []string, reload <-chan os.Signal, stdout, stderr io.Writer) int {
	c, err := parseFlags(args, stderr)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	}

	rules, warnings, err := c.source.load()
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

	flags.StringVar(&c.source.rules, "rules", "", "`file` of rules in nginx's access syntax")
	flags.StringVar(&c.source.ingress, "ingress", "", "manifest `file` with an Ingress, in YAML or JSON")
	flags.StringVar(&c.source.name, "ingress-name", "", "`name` or namespace/name of the Ingress, if the file has several")
	flags.StringVar(&c.source.configMap, "configmap", "", "manifest `file` with the ingress controller's ConfigMap, for defaults")
	flags.StringVar(&c.source.prefix, "annotations-prefix", denycode.DefaultPrefix, "`prefix` of the annotations")

	flags.Var(&c.filter.TrustedProxies, "trusted-proxies", "`addresses` of the proxies whose forwarding header is believed")
	flags.StringVar(&c.filter.ClientHeader, "client-header", "", "`header` to read in place of X-Forwarded-For")
	flags.StringVar(&c.filter.Name, "name", "sourcefilter", "`name` under which to refuse")
	flags.StringVar(&c.filter.Link, "link", "", "`URL` at which a client that gets 511 can gain access")

	flags.StringVar(&c.listen, "listen", "127.0.0.1:8080", "`address` to serve on")
	flags.Func("upstream", "`URL` to pass permitted requests to", func(s string) (err error) {
		if c.upstream, err = url.Parse(s); err != nil || c.upstream.Host == "" || c.upstream.Scheme != "http" && c.upstream.Scheme != "https" {
			return errors.New("write a URL such as http://127.0.0.1:3000")
		}
		return nil
	})
	flags.StringVar(&c.print, "print", "", "print and exit; `what` is rules, nginx, nginx-http or nginx-server")
	flags.StringVar(&c.nginxID, "nginx-id", "site", "`id` that keeps this site's nginx variable apart from the others")

	err := flags.Parse(args)
	if err != nil {
		return nil, err
	}
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case (c.source.rules == "") == (c.source.ingress == ""):
		err = errors.New("give exactly one of --rules and --ingress")
	case c.source.rules != "" && c.source.name+c.source.configMap != "":
		err = errors.New("--ingress-name and --configmap need --ingress")
	case (c.upstream == nil) == (c.print == ""):
		err = errors.New("give exactly one of --upstream and --print")
	case !slices.Contains([]string{"", "rules", "nginx", "nginx-http", "nginx-server"}, c.print):
		err = errors.New("--print takes rules, nginx, nginx-http or nginx-server")
	default:
		_, err = denycode.NewFilter(denycode.Rules{}, &c.filter)
	}
	if err != nil {
		fmt.Fprintf(stderr, "sourcefilter: %v (see --help)\n", err)
	}
	return &c, err
}

func printRules(w io.Writer, rules denycode.Rules, c *config) error {
	if c.print == "rules" {
		_, err := fmt.Fprintln(w, rules)
		return err
	}
	nginx, err := rules.Nginx(c.nginxID, &c.filter)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, map[string]string{
		"nginx":        "# In the http block:\n" + nginx.HTTP + "\n# First in the server block:\n" + nginx.Server,
		"nginx-http":   nginx.HTTP,
		"nginx-server": nginx.Server,
	}[c.print])
	return err
}

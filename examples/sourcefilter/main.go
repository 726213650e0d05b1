// Command sourcefilter shows denycode's middleware in front of a reverse proxy. It
// refuses clients by source address, and logs the rule that refused each.
//
//	sourcefilter --rules office.rules --upstream http://127.0.0.1:3000
//
// SIGHUP reloads the rules; if that fails, the old ones stay.
package main

import (
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

func main() {
	rulesPath := flag.String("rules", "", "`file` of source rules")
	upstreamURL := flag.String("upstream", "", "`URL` to pass permitted requests to")
	listen := flag.String("listen", "127.0.0.1:8080", "`address` to serve on")
	var trusted allowlist.List
	flag.Var(&trusted, "trusted-proxies", "`addresses` of the proxies whose X-Forwarded-For is believed")
	flag.Parse()
	upstream, err := url.Parse(*upstreamURL)
	if err != nil || upstream.Host == "" || *rulesPath == "" || flag.NArg() > 0 {
		log.Fatal("usage: sourcefilter --rules FILE --upstream http://HOST:PORT")
	}

	filter, err := newFilter(trusted, slog.Default())
	if err != nil {
		log.Fatal(err)
	}
	if err := loadRules(filter, *rulesPath); err != nil {
		log.Fatal(err)
	}
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	go func() {
		for range reload {
			if err := loadRules(filter, *rulesPath); err != nil {
				slog.Error("the old rules stay", "error", err)
			}
		}
	}()

	server := &http.Server{Addr: *listen, Handler: filter.Handler(newProxy(upstream, trusted)), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

// newFilter returns a Filter that refuses everyone until it is given rules.
func newFilter(trusted allowlist.List, logger *slog.Logger) (*denycode.Filter, error) {
	return denycode.NewFilter(denycode.Rules{}, &denycode.FilterOptions{
		TrustedProxies: trusted,
		Name:           "sourcefilter",
		Observe: func(_ *http.Request, v denycode.Verdict) {
			if v.Status != 0 {
				logger.Info("refused", "status", v.Status, "client", v.Client, "rule", v.Rule, "origin", v.Rule.Origin(), "error", v.Err)
			}
		},
	})
}

func loadRules(filter *denycode.Filter, path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	rules, err := denycode.ParseRules(string(text))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, warning := range rules.Warnings() {
		slog.Warn(warning)
	}
	filter.SetRules(rules)
	return nil
}

// newProxy stands for your application. The upstream believes the forwarding headers, so
// incoming ones are passed on only from a trusted proxy.
func newProxy(upstream *url.URL, trusted allowlist.List) http.Handler {
	//dialfence:allow the upstream is a flag that the admin sets
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(upstream)
		r.Out.Host = r.In.Host
		if peer, err := netip.ParseAddrPort(r.In.RemoteAddr); err != nil || !trusted.MatchAddr(peer) {
			r.Out.Header.Del("X-Real-IP")
			r.SetXForwarded()
			return
		}
		r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
		r.SetXForwarded()
		for _, name := range []string{"X-Forwarded-Proto", "X-Forwarded-Host"} {
			if values, ok := r.In.Header[name]; ok {
				r.Out.Header[name] = values
			}
		}
	}}
}

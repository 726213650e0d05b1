package main

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"os"
	"time"

	"github.com/dialfence/dialfence/denycode"
)

// serve runs the proxy until ctx ends.
func serve(ctx context.Context, rules denycode.Rules, c *config, reload <-chan os.Signal, log *slog.Logger) error {
	opts := c.filter
	opts.Observe = func(r *http.Request, v denycode.Verdict) {
		switch {
		case v.Err != nil:
			log.Info("refused", "status", v.Status, "peer", r.RemoteAddr, "header", v.Header, "error", v.Err)
		case v.Status != 0:
			log.Info("refused", "status", v.Status, "client", v.Client, "header", v.Header, "rule", v.Rule, "origin", v.Rule.Origin())
		}
	}
	filter, err := denycode.NewFilter(rules, &opts)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.listen)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:           filter.Handler(newProxy(c, log)),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	log.Info("serving", "address", listener.Addr(), "upstream", c.upstream.Redacted())

	for {
		select {
		case <-reload:
			reloadRules(filter, c.source, log)
		case err := <-failed:
			return err
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
			defer cancel()
			return server.Shutdown(grace)
		}
	}
}

func reloadRules(filter *denycode.Filter, s source, log *slog.Logger) {
	rules, warnings, err := s.load()
	for _, warning := range warnings {
		log.Warn(warning.Error())
	}
	if err != nil {
		log.Error("the old rules stay", "error", err)
		return
	}
	filter.SetRules(rules)
	log.Info("reloaded")
}

func newProxy(c *config, log *slog.Logger) http.Handler {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = nil
	transport.DisableCompression = true // or it would ask for gzip, and unpack the reply
	return &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  slog.NewLogLogger(log.Handler(), slog.LevelError),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(c.upstream)
			r.Out.Host = r.In.Host
			setForwarded(r, &c.filter)
		},
	}
}

// setForwarded tells the upstream about the client. The upstream believes us, so
// only a trusted peer's claims go on to it.
func setForwarded(r *httputil.ProxyRequest, opts *denycode.FilterOptions) {
	if peer, err := netip.ParseAddrPort(r.In.RemoteAddr); err != nil || !opts.TrustedProxies.MatchAddr(peer) {
		r.Out.Header.Del(opts.ClientHeader)
		r.Out.Header.Del("X-Real-IP")
		r.SetXForwarded()
		return
	}
	r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
	r.SetXForwarded()
	// Behind a load balancer that ends TLS, our own "http" would make a redirect loop.
	for _, name := range []string{"X-Forwarded-Proto", "X-Forwarded-Host"} {
		if claim, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = claim
		}
	}
}

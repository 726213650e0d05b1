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
		case v.Status == 0:
		case v.Err != nil:
			log.Info("refused", "status", v.Status, "peer", r.RemoteAddr, "header", v.Header, "error", v.Err)
		default:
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
			reloadRules(filter, c, log)
		case err := <-failed:
			return err
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
			defer cancel()
			return server.Shutdown(grace)
		}
	}
}

func reloadRules(filter *denycode.Filter, c *config, log *slog.Logger) {
	rules, warnings, err := c.source.load(&c.filter)
	for _, warning := range warnings {
		log.Warn(warning)
	}
	if err != nil {
		log.Error("the old rules stay", "error", err)
		return
	}
	filter.SetRules(rules)
	log.Info("reloaded")
}

func newProxy(c *config, log *slog.Logger) http.Handler {
	//dialfence:allow the upstream is a flag that the admin sets
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = nil
	transport.DisableCompression = true // otherwise it asks for gzip and decompresses the response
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

// setForwarded tells the upstream about the client. The upstream trusts these headers,
// so incoming ones are passed on only from a trusted proxy.
func setForwarded(r *httputil.ProxyRequest, opts *denycode.FilterOptions) {
	if !isTrustedPeer(r.In.RemoteAddr, opts) {
		r.Out.Header.Del(opts.ClientHeader)
		r.Out.Header.Del("X-Real-IP")
		r.SetXForwarded()
		return
	}
	r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
	r.SetXForwarded()
	// Behind a load balancer that terminates TLS, reporting "http" would cause a redirect loop.
	for _, name := range []string{"X-Forwarded-Proto", "X-Forwarded-Host"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}

// isTrustedPeer follows the filter, for which a count of hops without a list trusts every peer.
func isTrustedPeer(remoteAddr string, opts *denycode.FilterOptions) bool {
	if opts.TrustedProxies.Len() == 0 {
		return opts.TrustedHops > 0
	}
	peer, err := netip.ParseAddrPort(remoteAddr)
	return err == nil && opts.TrustedProxies.MatchAddr(peer)
}

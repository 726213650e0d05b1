package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/denycode"
)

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

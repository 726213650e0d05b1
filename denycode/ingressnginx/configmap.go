package ingressnginx

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/text"
)

const (
	useForwardedHeaders = "use-forwarded-headers"
	enableRealIP        = "enable-real-ip"
	useProxyProtocol    = "use-proxy-protocol"
	proxyRealIPCIDR     = "proxy-real-ip-cidr"
	forwardedForHeader  = "forwarded-for-header"
	xForwardedFor       = "X-Forwarded-For"
)

var accessKeys = []accessSetting{
	{useProxyProtocol, isTrue, "ingress-nginx checks the client that the PROXY protocol names; turn the protocol on in the new proxy " +
		"(nginx: listen ... proxy_protocol; HAProxy: accept-proxy; Traefik: proxyProtocol.trustedIPs; Caddy: the proxy_protocol listener wrapper)"},
	{"main-snippet", isSet, snippetDetail},
	{"http-snippet", mayControlAccess, snippetDetail},
	{"server-snippet", mayControlAccess, snippetDetail},
	{"location-snippet", mayControlAccess, snippetDetail},
	{"stream-snippet", isSet, snippetDetail},
	{"global-auth-url", isSet, authenticationDetail},
	{"enable-modsecurity", isTrue, firewallDetail},
	{"block-user-agents", isSet, "refusing clients by User-Agent is not carried over"},
	{"block-referers", isSet, "refusing clients by Referer is not carried over"},
}

// Warnings names what in the ConfigMap decides who gets in and is not carried over. opts
// are the options that the rules will run with, and may be nil. It is a warning if they
// find the client's address in another way than ingress-nginx does.
func (c Controller) Warnings(opts *denycode.FilterOptions) (warnings []string) {
	for _, warning := range (denycode.AnnotationReader{Prefix: c.Prefix, Defaults: c.ConfigMap}).Warnings(nil) {
		warnings = append(warnings, warning.Error())
	}
	if warning := c.clientWarning(cmp.Or(opts, &denycode.FilterOptions{})); warning != "" {
		warnings = append(warnings, warning)
	}
	for _, setting := range accessKeys {
		if setting.isActive(c.ConfigMap[setting.name]) {
			warnings = append(warnings, "ConfigMap key "+setting.name+": "+setting.detail)
		}
	}
	return warnings
}

// HasAccessSettings reports whether the ConfigMap has a key that changes who gets in. It
// tells the controller's ConfigMap from the others in a cluster.
func (c Controller) HasAccessSettings() bool {
	keys := []string{"whitelist-source-range", "allowlist-source-range", "denylist-source-range", "block-cidrs", useForwardedHeaders, enableRealIP, proxyRealIPCIDR}
	for _, setting := range accessKeys {
		keys = append(keys, setting.name)
	}
	return slices.ContainsFunc(keys, func(key string) bool { return isSet(c.ConfigMap[key]) })
}

// A ClientSource is where ingress-nginx finds the address that it checks. With neither
// ProxyProtocol nor Header, that is the peer of the connection.
type ClientSource struct {
	ProxyProtocol bool   // in the PROXY preamble
	Header        string // in this header

	// Proxies are the peers that may name the client. The list is empty if ingress-nginx
	// believes every peer, since any client could then choose its address.
	Proxies allowlist.List
}

// ClientSource returns where ingress-nginx finds the client. The PROXY protocol wins over
// a header: its load balancer does not read HTTP, and passes on the client's own header.
func (c Controller) ClientSource() ClientSource {
	switch {
	case isTrue(c.ConfigMap[useProxyProtocol]):
		return ClientSource{ProxyProtocol: true, Proxies: c.realIPProxies()}
	case isTrue(c.ConfigMap[useForwardedHeaders]) || isTrue(c.ConfigMap[enableRealIP]):
		return ClientSource{Header: cmp.Or(strings.TrimSpace(c.ConfigMap[forwardedForHeader]), xForwardedFor), Proxies: c.realIPProxies()}
	}
	return ClientSource{}
}

// realIPProxies returns proxy-real-ip-cidr, or nothing if it is invalid or has a /0.
func (c Controller) realIPProxies() allowlist.List {
	var prefixes []netip.Prefix
	for _, item := range strings.Fields(strings.ReplaceAll(c.ConfigMap[proxyRealIPCIDR], ",", " ")) {
		prefix, err := netip.ParsePrefix(item)
		if addr, addrErr := netip.ParseAddr(item); addrErr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil || prefix.Bits() == 0 {
			return allowlist.List{}
		}
		prefixes = append(prefixes, prefix.Masked())
	}
	proxies, err := allowlist.FromPrefixes(prefixes...)
	if err != nil {
		return allowlist.List{}
	}
	return proxies
}

// TrustedProxies returns the proxies whose forwarding header ingress-nginx believes, and
// that header, for [denycode.FilterOptions]. Both are empty unless [Controller.ClientSource]
// has a header and proxies.
func (c Controller) TrustedProxies() (proxies allowlist.List, header string) {
	if source := c.ClientSource(); source.Header != "" && source.Proxies.Len() > 0 {
		return source.Proxies, source.Header
	}
	return allowlist.List{}, ""
}

// clientWarning returns "" if opts find the client as ingress-nginx does. Where
// the ConfigMap lists no proxies, or opts count hops, any trusted proxy will do.
func (c Controller) clientWarning(opts *denycode.FilterOptions) string {
	source, key := c.ClientSource(), enableRealIP
	if isTrue(c.ConfigMap[useForwardedHeaders]) {
		key = useForwardedHeaders
	}
	switch {
	case source.ProxyProtocol && (opts.TrustedProxies.Len() > 0 || opts.TrustedHops > 0):
		return "ConfigMap key " + useProxyProtocol + ": its load balancer passes on a client's own headers, so any client can choose its address if these rules trust that load balancer"
	case source.ProxyProtocol && key == useForwardedHeaders:
		return "ConfigMap key " + key + ": with " + useProxyProtocol + ", these rules read no header; if a CDN is in front of the load balancer, name the CDN alone with --trusted-proxies and --client-header"
	case source.Header == "":
		return ""
	}
	proxies, header := source.Proxies, source.Header
	sameHeader := !opts.UseForwarded && strings.EqualFold(header, cmp.Or(opts.ClientHeader, xForwardedFor))
	sameProxies := opts.TrustedHops > 0 || opts.TrustedProxies.Len() > 0 && (proxies.Len() == 0 || proxies.Equal(opts.TrustedProxies))
	if sameHeader && sameProxies {
		return ""
	}

	from, fix := "the proxies in "+proxyRealIPCIDR, "--trusted-proxies "+proxies.String()
	if proxies.Len() == 0 {
		from, fix = "any peer, because "+proxyRealIPCIDR+" is unset, invalid or /0", "--trusted-proxies with your load balancer's addresses"
	}
	if !strings.EqualFold(header, xForwardedFor) {
		fix += " and --client-header " + text.Quote(header)
	}
	return fmt.Sprintf("ConfigMap key %s: ingress-nginx checks the client named in %s by %s; these rules would check the load balancer's address instead, so use %s",
		key, text.Safe(header, 100), from, fix)
}

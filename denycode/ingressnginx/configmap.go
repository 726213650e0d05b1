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
	{useProxyProtocol, isTrue, "ingress-nginx checks the client that the PROXY protocol names; turn the protocol on in the new proxy, or the rules will check the load balancer's address"},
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
	if warning := c.forwardedClientWarning(cmp.Or(opts, &denycode.FilterOptions{})); warning != "" {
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

// TrustedProxies returns the proxies whose forwarding header ingress-nginx believes, and
// that header, for [denycode.FilterOptions]. The list is empty if it believes none. It is
// also empty if it believes every peer, since any client could then choose its address.
func (c Controller) TrustedProxies() (proxies allowlist.List, header string) {
	if c.forwardedHeaderKey() == "" {
		return allowlist.List{}, ""
	}
	var prefixes []netip.Prefix
	for _, item := range strings.Fields(strings.ReplaceAll(c.ConfigMap[proxyRealIPCIDR], ",", " ")) {
		prefix, err := netip.ParsePrefix(item)
		if addr, addrErr := netip.ParseAddr(item); addrErr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil || prefix.Bits() == 0 {
			return allowlist.List{}, ""
		}
		prefixes = append(prefixes, prefix.Masked())
	}
	proxies, err := allowlist.FromPrefixes(prefixes...)
	if err != nil || proxies.Len() == 0 {
		return allowlist.List{}, ""
	}
	return proxies, c.clientHeader()
}

func (c Controller) clientHeader() string {
	return cmp.Or(strings.TrimSpace(c.ConfigMap[forwardedForHeader]), xForwardedFor)
}

// forwardedHeaderKey returns the key that makes ingress-nginx read the client from a header, or "".
func (c Controller) forwardedHeaderKey() string {
	switch {
	case isTrue(c.ConfigMap[useForwardedHeaders]):
		return useForwardedHeaders
	case isTrue(c.ConfigMap[enableRealIP]) && !isTrue(c.ConfigMap[useProxyProtocol]):
		return enableRealIP
	}
	return ""
}

// forwardedClientWarning returns "" if opts find the client as ingress-nginx does. Where
// the ConfigMap lists no proxies, or opts count hops, any trusted proxy will do.
func (c Controller) forwardedClientWarning(opts *denycode.FilterOptions) string {
	key := c.forwardedHeaderKey()
	if key == "" {
		return ""
	}
	proxies, _ := c.TrustedProxies()
	header := c.clientHeader()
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

package noproxy_test

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpproxy"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/noproxy"
)

func TestParse(t *testing.T) {
	list := noproxy.Parse(" A.example., .svc.:443,,*.b.example, ::ffff:10.1.2.3/104, [fd00::1]:80, *., c.example:http")
	require.False(t, list.All)
	require.Equal(t, "a.example:1-65535,*.a.example:1-65535,*.b.example:1-65535,*.svc:443,10.0.0.0/8,[fd00::1]:80", list.Hosts.String())
}

func TestMatchesAsNetHTTPDoes(t *testing.T) {
	items := strings.Fields(`* *:80 a.example A.EXAMPLE:80 .a.example *.a.example:443 *a.example example a.example: a.example:080 :80 .
		bücher.example 10.0.0.1 10.0.0.1:80 .10.0.0.1 10.0.0.9/24 10.0.0.0/8:80 0.0.0.0/0 ::/0 ::ffff:10.0.0.1 ::ffff:0:0/96
		fd00::1 [fd00::1] [fd00::1]:443 fd00::/8 http://a.example any a.example:80-443 a.example;any a.*.example`)
	targets := strings.Fields(`a.example:80 a.example:443 b.a.example:80 b.a.example:443 ba.example:80 xn--bcher-kva.example:80
		10.0.0.1:80 10.0.0.1:443 10.0.1.1:80 [fd00::1]:80 [fd00::1]:443 [2001:db8::1]:80 any:80`)
	for _, item := range items {
		list := noproxy.Parse(item)
		proxyFor := (&httpproxy.Config{HTTPProxy: "proxy", NoProxy: item}).ProxyFunc()
		for _, text := range targets {
			proxy, err := proxyFor(&url.URL{Scheme: "http", Host: text})
			require.NoError(t, err)
			target, err := host.ParseTarget(text)
			require.NoError(t, err)
			got := list.MatchName(target.Name, target.Port)
			if target.Name == "" {
				got = list.MatchAddr(netip.AddrPortFrom(target.Addr, target.Port))
			}
			require.Equal(t, proxy == nil, got, "%s with NO_PROXY=%s", text, item)
		}
	}
}

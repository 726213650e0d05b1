package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

func middlewareComparisons() []comparison {
	return []comparison{
		{"middleware, permitted", 0, true, middleware(false)},
		{"middleware, permitted, behind a proxy", 0, true, middleware(true)},
	}
}

// middleware compares the filter with the least that any such check must do.
//
//go:noinline
func middleware(proxied bool) func() (side, []side) {
	return func() (side, []side) {
		rules, err := denycode.ParseRules("deny 2001:db8::/32 code=511; allow 0.0.0.0/0; deny all;")
		check(err)
		var opts denycode.FilterOptions
		r := newRand()
		requests := make([]*http.Request, inputs)
		for i := range requests {
			requests[i] = httptest.NewRequest(http.MethodGet, "/", nil)
			requests[i].RemoteAddr = netip.AddrPortFrom(randomIPv4(r), 40000).String()
			if proxied {
				opts.TrustedProxies = allowlist.MustParse("10.0.0.0/8")
				requests[i].RemoteAddr = "10.0.0.1:40000"
				requests[i].Header.Set("X-Forwarded-For", fmt.Sprintf("%s, 10.0.0.2", randomIPv4(r)))
			}
		}
		filter, err := denycode.NewFilter(rules, &opts)
		check(err)
		served := 0
		handler := filter.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served++ }))
		w := httptest.NewRecorder()
		return counting("Handler", inputs, func() int {
				served = 0
				for _, req := range requests {
					handler.ServeHTTP(w, req)
				}
				return served
			}), []side{counting("parsing RemoteAddr", inputs, func() (n int) {
				for _, req := range requests {
					_, err := netip.ParseAddrPort(req.RemoteAddr)
					n += count(err == nil)
				}
				return n
			})}
	}
}

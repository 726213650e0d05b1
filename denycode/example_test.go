package denycode_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

func ExampleParseRules() {
	rules, err := denycode.ParseRules(`
		deny  192.168.1.0/24 code=511;  # the guest network
		allow 192.168.0.0/16;
		deny  all;`)
	if err != nil {
		log.Fatal(err)
	}
	for _, client := range []string{"192.168.1.7", "192.168.2.7", "203.0.113.9"} {
		fmt.Println(client, rules.Status(netip.MustParseAddr(client)))
	}
	// Output:
	// 192.168.1.7 511
	// 192.168.2.7 0
	// 203.0.113.9 403
}

func ExampleFromAnnotations() {
	rules, err := denycode.FromAnnotations(map[string]string{
		"nginx.ingress.kubernetes.io/whitelist-source-range":           "10.0.0.0/8, 192.0.2.7",
		"nginx.ingress.kubernetes.io/whitelist-source-range-deny-code": "511",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rules)
	// Output:
	// allow 10.0.0.0/8;
	// allow 192.0.2.7;
	// deny all code=511;
}

func ExampleAnnotationReader_Warnings() {
	annotations := map[string]string{"ingress.kubernetes.io/whitelist-source-range": "10.0.0.0/8"}
	for _, warning := range (denycode.AnnotationReader{}).Warnings(annotations) {
		fmt.Println(warning)
	}
	// Output:
	// annotation ingress.kubernetes.io/whitelist-source-range: is enforced here, but ingress-nginx ignores it; did you mean nginx.ingress.kubernetes.io/whitelist-source-range?
}

func ExampleBuilder() {
	var b denycode.Builder
	b.Deny(allowlist.MustParse("10.9.0.0/16"), denycode.StatusDrop)
	b.Allow(allowlist.MustParse("10.0.0.0/8, fd00::/8"))
	rules, err := b.DenyRest(http.StatusNotFound)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rules)
	// Output:
	// deny 10.9.0.0/16 code=444;
	// allow 10.0.0.0/8;
	// allow fd00::/8;
	// deny all code=404;
}

func ExampleFilter() {
	filter, err := denycode.NewFilter(denycode.MustParseRules("allow 192.0.2.0/24; deny all code=511;"), &denycode.FilterOptions{
		TrustedProxies: allowlist.MustParse("10.0.0.0/8"),
		Observe: func(_ *http.Request, v denycode.Verdict) {
			fmt.Println("log:", v.Client, "from", v.Header, "matched", v.Rule)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	handler := filter.Handler(http.NotFoundHandler())

	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr = "10.0.0.1:40000"
	r.Header.Set("X-Forwarded-For", "192.0.2.7, 203.0.113.9")
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	fmt.Println(w.Code, w.Header().Get("Proxy-Status"))
	// Output:
	// log: 203.0.113.9 from X-Forwarded-For matched deny all code=511;
	// 511 dialfence; error=http_request_denied; details="source address not permitted"
}

func ExampleRefusedBy() {
	filter, err := denycode.NewFilter(denycode.MustParseRules("deny all;"), &denycode.FilterOptions{Name: "edge"})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(filter.Handler(http.NotFoundHandler()))
	defer server.Close()

	resp, err := server.Client().Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	if name, refused := denycode.RefusedBy(resp); refused {
		fmt.Println(resp.StatusCode, "from", name+"; other credentials will not help")
	}
	// Output:
	// 403 from edge; other credentials will not help
}

func ExampleRules_Nginx() {
	config, err := denycode.MustParseRules("deny 192.0.2.0/24 code=511; allow all;").Nginx("shop", nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(config.HTTP, config.Server)
	// Output:
	// geo $dialfence_shop {
	//     default 0;
	//     192.0.2.0/24 511;
	// }
	// if ($dialfence_shop = 511) { rewrite ^ /.dialfence/shop/511 last; }
	// location = /.dialfence/shop/511 {
	//     internal;
	//     client_max_body_size 0;
	//     default_type "text/plain; charset=utf-8";
	//     add_header Proxy-Status "dialfence; error=http_request_denied; details=\"source address not permitted\"" always;
	//     add_header Cache-Control "no-store" always;
	//     add_header X-Content-Type-Options "nosniff" always;
	//     return 511 "511 Network Authentication Required\ndialfence refused this request because of the address that it came from. The application did not see it.\n";
	// }
	// # Malformed requests skip the checks above, so they must not reach the site's error pages.
	// # This hides the error_page lines of the http block: repeat those below.
	// error_page 400 405 414 421 494 495 496 497 501 505 /.dialfence/rejected.html;
	// if ($uri = /.dialfence/rejected.html) { return 400 "The request is malformed or not supported.\n"; }
}

func ExampleFilter_ForwardAuth() {
	filter, err := denycode.NewFilter(denycode.MustParseRules("allow 192.0.2.0/24; deny all code=511;"), &denycode.FilterOptions{
		TrustedProxies: allowlist.MustParse("10.0.0.0/24"),
		ExemptPaths:    []string{"/.well-known/acme-challenge/"},
	})
	if err != nil {
		log.Fatal(err)
	}

	// What Traefik or Caddy asks about two requests from 203.0.113.9.
	for _, path := range []string{"/admin", "/.well-known/acme-challenge/token"} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = "10.0.0.1:40000"
		r.Header.Set("X-Forwarded-For", "203.0.113.9")
		r.Header.Set("X-Forwarded-Uri", path)
		w := httptest.NewRecorder()
		filter.ForwardAuth().ServeHTTP(w, r)
		fmt.Println(path, w.Code)
	}
	// Output:
	// /admin 511
	// /.well-known/acme-challenge/token 200
}

func ExampleRules_HAProxy() {
	config, err := denycode.MustParseRules("allow 10.0.0.0/8; deny all code=444;").HAProxy("shop", nil)
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(config) {
		if strings.Contains(line, "10.0.0.0/8") || strings.Contains(line, "reject") {
			fmt.Print(line)
		}
	}
	// Output:
	// acl dialfence.shop.ipv4.0 var(txn.dialfence.shop.client) -m ip 10.0.0.0/8
	// http-request reject if { var(txn.dialfence.shop.status) -m int 444 }
}

func ExampleRules_Traefik() {
	list, err := denycode.MustParseRules("allow 10.0.0.0/8; deny all code=404;").Traefik(nil)
	fmt.Println(list.SourceRange, list.RejectStatusCode, err)

	_, err = denycode.MustParseRules("allow 10.0.0.0/8; deny all code=444;").Traefik(nil)
	fmt.Println(err)
	// Output:
	// [10.0.0.0/8] 404 <nil>
	// an ipAllowList of Traefik cannot respond with 444; use forward-auth instead ("dialfence forward-auth" or Filter.ForwardAuth)
}

func ExampleRules_Warnings() {
	fmt.Println(denycode.MustParseRules("allow 10.0.0.0/8;").Warnings())
	// Output:
	// [the rules are an allowlist, so clients that match none of them are refused; end the rules with "deny all;" or "allow all;"]
}

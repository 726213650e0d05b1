// Package destinations has destinations that are constant, and ones that only seem to be.
package destinations

import (
	"context"
	"fmt"
	"log/syslog"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const api = "https://api.example.com/"

func Constant(id string) {
	u := url.URL{Scheme: "https", Host: "api.example.com", Path: id}
	u.RawQuery = id
	http.Get(u.String())
	http.Get(fmt.Sprintf("%vitems/%v", api, id))
	http.Get(strings.TrimSuffix(api, "/") + "/items/" + id)
	net.Dial("tcp", net.JoinHostPort("localhost", "8125"))
	syslog.Dial("", "", 0, id)
}

func setHost(u *url.URL, host string) { u.Host = host }

func NotConstant(host string) {
	http.Get((&url.URL{Scheme: "https", Host: host}).String()) // want `http.Get`
	http.Get(strings.TrimSuffix(api, "/") + host)              // want `http.Get`
	net.Dial("tcp", net.JoinHostPort(host, "8125"))            // want `net.Dial`
	syslog.Dial("udp", host, 0, "")                            // want `syslog.Dial`

	assigned := url.URL{Scheme: "https", Host: "api.example.com"}
	assigned.Host = host
	http.Get(assigned.String()) // want `http.Get`

	passed := url.URL{Scheme: "https", Host: "api.example.com"}
	setHost(&passed, host)
	http.Get(passed.String()) // want `http.Get`
}

func ThroughProxy(proxy *url.URL) {
	chosen := &http.Transport{Proxy: http.ProxyURL(proxy)} // want `http.Transport`
	(&http.Client{Transport: chosen}).Get(api)

	clone := http.DefaultTransport.(*http.Transport).Clone() // want `http.DefaultTransport`
	clone.Proxy = http.ProxyURL(proxy)
	(&http.Client{Transport: clone}).Get(api)

	(&http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment}}).Get(api)
}

func ThroughDialFunction(backend string) {
	elsewhere := &http.Transport{DialContext: func(_ context.Context, network, _ string) (net.Conn, error) {
		return net.Dial(network, backend) // want `net.Dial`
	}}
	(&http.Client{Transport: elsewhere}).Get(api)

	same := &http.Transport{DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
		return net.Dial("tcp4", address)
	}}
	(&http.Client{Transport: same}).Get(api)
}

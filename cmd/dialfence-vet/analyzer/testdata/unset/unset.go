// Package unset has fields that stay nil, so that a client falls back to its default transport.
package unset

import (
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/dialfence/dialfence/netutil"

	"operator.test/helpers"
)

type onlyWithTLS struct {
	dialer    *netutil.Dialer
	transport http.RoundTripper
}

func NewOnlyWithTLS(d *netutil.Dialer, config *tls.Config) *onlyWithTLS {
	s := &onlyWithTLS{dialer: d}
	if config != nil {
		s.transport = d.Transport(&http.Transport{TLSClientConfig: config})
	}
	return s
}

func (s *onlyWithTLS) Send(u string) {
	(&http.Client{Transport: s.transport}).Get(u) // want `http.Client`
}

type always struct{ transport http.RoundTripper }

var prototype any = &always{}

func NewAlways(d *netutil.Dialer, kind string) (*always, error) {
	s := &always{}
	switch kind {
	case "plain":
		s.transport = d.Transport(nil)
	case "scoped":
		s.transport = d.Scope(kind).Transport(nil)
	case "disabled":
		return nil, nil
	default:
		return s, errors.New("unknown kind")
	}
	return s, nil
}

func (s *always) Send(u string) { (&http.Client{Transport: s.transport}).Get(u) }

func OptionsOfAnotherPackage(d *netutil.Dialer, u string, passed helpers.Options) {
	helpers.FromOptions(helpers.Options{Name: u}).Get(u)  // want `helpers.FromOptions is not guarded .* pass it a guard in o`
	helpers.FromPointer(&helpers.Options{Name: u}).Get(u) // want `helpers.FromPointer`

	helpers.FromOptions(helpers.Options{Transport: d.Transport(nil)}).Get(u)
	helpers.FromOptions(passed).Get(u)
	helpers.Configure(func(o *helpers.Options) { o.Transport = d.Transport(nil) }).Get(u)

	later := &helpers.Options{}
	later.Transport = d.Transport(nil)
	helpers.FromPointer(later).Get(u)
}

type Config struct {
	Name      string
	Transport http.RoundTripper
}

func sometimesOmitted(c Config) *http.Client { return &http.Client{Transport: c.Transport} } // want `http.Client`

func neverOmitted(c Config) *http.Client { return &http.Client{Transport: c.Transport} }

func (c *Config) complete(d *netutil.Dialer) { c.Transport = d.Transport(nil) }

func completed(c Config, d *netutil.Dialer) *http.Client {
	c.complete(d)
	return &http.Client{Transport: c.Transport}
}

func OwnOptions(d *netutil.Dialer, u string) {
	sometimesOmitted(Config{Transport: d.Transport(nil)}).Get(u)
	sometimesOmitted(Config{Name: u}).Get(u)
	neverOmitted(Config{Transport: d.Transport(nil)}).Get(u)
	completed(Config{Name: u}, d).Get(u)
}

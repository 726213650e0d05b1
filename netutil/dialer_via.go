package netutil

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/proxydial"
)

// A tenantProxy is a proxy that was given to Via.
type tenantProxy struct {
	server *proxydial.Server
	behind *tenantProxy // an earlier one through which it is reached, or nil
}

var (
	errUDPVia      = errors.New("UDP cannot go through a proxy")
	errLocalTarget = errors.New("a loopback or link-local address cannot be reached through a tenant's proxy")
)

// Via returns a Dialer that goes through a proxy that a tenant chose. proxyURL
// is written as [Proxy.URL] is. config is for an https proxy, and may be nil.
// A malformed URL is [ErrInvalidTarget]. No error quotes the URL.
//
// Each dial checks the proxy as it does any destination, and reaches it the way
// that d would: through [Options.Proxy], if there is one. It checks the target
// too, and asks the proxy for a tunnel to a permitted address. A change of
// policy closes the connection if it refuses either.
//
// The Dialer never connects to a target directly. NO_PROXY does not apply to
// the target, UDP is [ErrInvalidTarget], and a loopback or link-local address is
// [ErrDenied]. [Dialer.Scope] keeps the proxy.
func (d *Dialer) Via(proxyURL string, config *tls.Config) (*Dialer, error) {
	if err := d.validate(); err != nil {
		return nil, err
	}
	server, err := proxydial.ParseServer(proxyURL, config)
	if err != nil {
		return nil, d.Redact(viaError(invalidTarget(err)))
	}
	derived := *d
	derived.via = &tenantProxy{server, d.via}
	return &derived, nil
}

// withoutVia returns the Dialer that reaches d's proxy.
func (d *Dialer) withoutVia() *Dialer {
	derived := *d
	derived.via = d.via.behind
	return &derived
}

// viaError says that err, which may be nil, is about the proxy and not the target.
func viaError(err error) error {
	if err == nil {
		return nil
	}
	// The mark keeps the error a net.Error, as that of any other failed lookup is.
	return failure.Mark(failure.KindOf(err), fmt.Errorf("the tenant's proxy: %w", err))
}

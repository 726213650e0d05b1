package egressproxy

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"time"

	"github.com/dialfence/dialfence/denycode"
)

// The limits that apply unless [Options] sets others.
const (
	DefaultMaxConns      = 10_000
	DefaultHeaderTimeout = 10 * time.Second
	DefaultIdleTimeout   = 10 * time.Minute
)

// maxHeaderBytes limits the header of a request, and of a forwarded response.
const maxHeaderBytes = 64 << 10

// Options configure a [Server].
type Options struct {
	// Credentials, if not nil, makes the proxy answer 407 to a client that
	// presents neither one of them nor a client certificate.
	Credentials []Credential

	// TLS, if not nil, makes the proxy speak HTTPS to its clients. If it has
	// ClientCAs, a client must present a certificate from one of them, or else one
	// of Credentials. The certificate's common name is the client's scope.
	TLS *tls.Config

	// Sources, if not nil, refuses clients by their IP address, before any
	// credential is looked at. Forwarding headers are not trusted.
	Sources *denycode.Rules

	// OwnAddrs are the program's other TCP listeners, such as the one for metrics.
	// Like the proxy's own listeners, they are refused as targets under any policy.
	OwnAddrs []net.Addr

	// MaxConns limits the open client connections, tunnels included. One more gets
	// 503. The default is DefaultMaxConns.
	MaxConns int

	// HeaderTimeout limits the time that a client may take over the TLS handshake,
	// and over the header of a request. The default is DefaultHeaderTimeout.
	HeaderTimeout time.Duration

	// IdleTimeout closes a tunnel, or any other client connection, on which no byte
	// has passed in either direction for this long, or up to an eighth longer. The
	// default is DefaultIdleTimeout.
	IdleTimeout time.Duration

	// Logger gets a line for each decision: at level Warn for a refusal or a
	// failure, and otherwise Info. The default is slog.Default().
	Logger *slog.Logger

	// Observe gets each [Event], for metrics. It is called from many goroutines at once.
	Observe func(Event)
}

// withDefaults returns a copy of o, which may be nil, with the defaults filled in.
func (o *Options) withDefaults() (Options, error) {
	var c Options
	if o != nil {
		c = *o
	}
	if c.MaxConns < 0 || c.HeaderTimeout < 0 || c.IdleTimeout < 0 {
		return c, errors.New("egressproxy: MaxConns, HeaderTimeout and IdleTimeout must not be negative")
	}
	c.MaxConns = cmp.Or(c.MaxConns, DefaultMaxConns)
	c.HeaderTimeout = cmp.Or(c.HeaderTimeout, DefaultHeaderTimeout)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, DefaultIdleTimeout)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Sources != nil {
		c.Sources = new(*c.Sources)
	}
	if c.TLS != nil {
		c.TLS = c.TLS.Clone()
		c.TLS.NextProtos = []string{"http/1.1"}
		if c.TLS.ClientCAs != nil && c.TLS.ClientAuth != tls.RequireAndVerifyClientCert {
			c.TLS.ClientAuth = tls.VerifyClientCertIfGiven
		}
	}
	return c, nil
}

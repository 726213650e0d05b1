package wsdial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/net/http/httpguts"

	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/proxydial"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

// Dial connects to a ws or wss URL without user info. opts may be nil.
//
// The context and the timeout limit the dial only, not the connection that it
// returns. Reading a message over [Options.MaxMessage] from that connection
// fails with websocket.ErrMessageTooBig.
func Dial(ctx context.Context, d *netutil.Dialer, url string, opts *Options) (*websocket.Conn, error) {
	opts = opts.withDefaults()
	ctx, cancel := opts.withTimeout(ctx)
	defer cancel()

	e, err := checkEndpoint(ctx, d, url)
	if err != nil {
		return nil, d.Redact(e.wrap(err))
	}
	ws, _, err := e.open(ctx, d, opts)
	return ws, d.Redact(e.wrap(err))
}

// An endpoint is a parsed ws or wss URL.
type endpoint struct {
	url    *url.URL
	target host.Target
}

func (e endpoint) secure() bool { return e.url.Scheme == "wss" }

// wrap says where an error happened, leaving out the path and query, which may be secret.
func (e endpoint) wrap(err error) error {
	switch {
	case err == nil:
		return nil
	case e.url == nil:
		return fmt.Errorf("wsdial: %w", err)
	}
	return fmt.Errorf("wsdial: %s://%s: %w", e.url.Scheme, e.target, err)
}

// checkEndpoint parses a URL and checks it against the policy, without I/O.
func checkEndpoint(ctx context.Context, d *netutil.Dialer, rawURL string) (endpoint, error) {
	u, t, err := host.ParseURL(rawURL)
	if errors.Is(err, host.ErrScheme) || err == nil && u.Scheme != "ws" && u.Scheme != "wss" {
		err = errors.New("the URL's scheme must be ws or wss")
	}
	if err != nil {
		return endpoint{}, fmt.Errorf("%w: %w", netutil.ErrInvalidTarget, err)
	}
	return endpoint{u, t}, d.Check(ctx, t.String())
}

// open returns the WebSocket and the Dialer's connection beneath it.
func (e endpoint) open(ctx context.Context, d *netutil.Dialer, opts *Options) (*websocket.Conn, net.Conn, error) {
	if err := opts.checkHeader(); err != nil {
		return nil, nil, err
	}
	creds, err := opts.credentials(ctx, e.secure())
	if err != nil {
		return nil, nil, err
	}
	conn, err := e.connect(ctx, d, opts)
	if err != nil {
		return nil, nil, err
	}
	ws, err := e.handshake(ctx, conn, creds, opts)
	if err != nil {
		return nil, nil, err
	}
	ws.SetReadLimit(max(opts.MaxMessage, -1))
	return ws, conn, nil
}

func (e endpoint) connect(ctx context.Context, d *netutil.Dialer, opts *Options) (conn net.Conn, err error) {
	if !e.secure() {
		ctx = proxydial.WithUse(ctx, proxydial.PlainHTTP)
	}
	if opts.Addrs != nil {
		conn, err = d.DialAddrs(ctx, "tcp", e.target.Name, opts.Addrs)
	} else {
		conn, err = d.DialContext(ctx, "tcp", e.target.String())
	}
	if err != nil && !errors.Is(err, netutil.ErrDenied) {
		// The Dialer's error, and not ErrUnreachable, decides what a tenant is told.
		return nil, failure.Mark(failure.KindOf(err), fmt.Errorf("%w: %w", ErrUnreachable, err))
	}
	return conn, err
}

// Credentials are what a client shows to a wss server, and what it trusts.
// Either one with a ws URL is [ErrCredentials], since it would not be protected.
type Credentials struct {
	// TLS is copied. Its minimum version is raised to TLS 1.2, and an empty
	// ServerName is the URL's host. nil trusts the system's roots.
	TLS *tls.Config

	// Token is sent as a bearer token. White space around it is dropped.
	Token string
}

// Options configure [Dial] and [Exchange].
type Options struct {
	// Credentials runs after the URL has passed Check and before the lookup, so a refused
	// destination causes no Secret read, and a credential failure says nothing about the network.
	Credentials func(ctx context.Context) (Credentials, error)

	// Timeout limits the whole call, including Credentials. The default is 5 s,
	// and a negative value leaves only the context's deadline.
	Timeout time.Duration

	// MaxMessage limits a message that is read, and the request of Exchange. The
	// default is 16 KiB, and a negative value means no limit.
	MaxMessage int64

	// Header is added to the handshake. "Host" replaces the Host header, and changes
	// neither the address dialed nor the TLS server name. Put a token in
	// Credentials, which never sends it in plaintext.
	Header http.Header

	// Subprotocols are offered to the server, in order of preference.
	Subprotocols []string

	// Addrs, if not nil, take the place of the lookup: they are checked and
	// dialed as if the URL's host had resolved to them, by netutil.Dialer.DialAddrs.
	Addrs []netip.AddrPort
}

// withDefaults returns a copy of o, which may be nil.
func (o *Options) withDefaults() *Options {
	var c Options
	if o != nil {
		c = *o
	}
	c.Timeout = cmp.Or(c.Timeout, 5*time.Second)
	c.MaxMessage = cmp.Or(c.MaxMessage, 16<<10)
	return &c
}

func (o *Options) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if o.Timeout < 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, o.Timeout)
}

// canonicalHeader returns a copy of Header in which "host" and "authorization"
// have the spelling that Get and Set use. Other names keep theirs, which a server may need.
func (o *Options) canonicalHeader() http.Header {
	header := make(http.Header, len(o.Header))
	for name, values := range o.Header {
		if canonical := http.CanonicalHeaderKey(name); canonical == "Host" || canonical == "Authorization" {
			name = canonical
		}
		header[name] = append(header[name], values...)
	}
	return header
}

// checkHeader finds what net/http would refuse only after connecting. It quotes
// no value and no malformed name, either of which may hold a secret.
func (o *Options) checkHeader() error {
	for name, values := range o.Header {
		if !httpguts.ValidHeaderFieldName(name) {
			return fmt.Errorf("%w: a name in Header is empty, or has a space, a colon or another separator", ErrInvalidHeader)
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return fmt.Errorf("%w: the value of %s has a line end or another control character", ErrInvalidHeader, text.Quote(name))
			}
		}
	}
	if hosts := o.canonicalHeader()["Host"]; len(hosts) > 1 || len(hosts) == 1 && !httpguts.ValidHostHeader(hosts[0]) {
		return fmt.Errorf("%w: Host must be one ASCII host, with an optional port", ErrInvalidHeader)
	}
	for i, protocol := range o.Subprotocols {
		if protocol == "" || !httpguts.ValidHeaderFieldValue(protocol) {
			return fmt.Errorf("%w: Subprotocols[%d] is empty, or has a line end or another control character", ErrInvalidHeader, i)
		}
	}
	return nil
}

// credentials returns credentials that can be used, or an error that is ErrCredentials.
func (o *Options) credentials(ctx context.Context, secure bool) (Credentials, error) {
	if o.Credentials == nil {
		return Credentials{}, nil
	}
	c, err := o.Credentials(ctx)
	blank := c.Token != "" && strings.TrimSpace(c.Token) == ""
	c.Token = strings.TrimSpace(c.Token)
	switch {
	case err != nil:
	case !secure && (c.Token != "" || c.TLS != nil):
		err = errors.New("a token or a TLS configuration needs a wss URL")
	case blank || strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		err = errors.New("the token must be printable ASCII without spaces")
	case c.TLS != nil && c.TLS.MaxVersion != 0 && c.TLS.MaxVersion < tls.VersionTLS12:
		err = errors.New("the TLS configuration does not permit TLS 1.2 or later")
	}
	if err != nil {
		return Credentials{}, &failure.CredentialsError{Err: err}
	}
	return c, nil
}

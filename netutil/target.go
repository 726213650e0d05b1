package netutil

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

// A Host is a DNS name or an IP address, in the form in which policies compare
// them. Exactly one of Name and Addr is set, except in the zero Host.
type Host struct {
	Name   string     // lower-case ASCII, without a trailing dot
	Rooted bool       // the name was written with a trailing dot
	Addr   netip.Addr // never IPv4-mapped, and never with a zone
}

// String returns the name without a trailing dot, or the address without
// brackets. That is the form for a TLS server name.
func (h Host) String() string { return host.Host(h).String() }

// A Target is a host and a port: the destination of a dial.
type Target struct {
	Host
	Port uint16
}

// String returns "host:port" for [Dialer.DialContext] or [Policy.Check]. A name
// keeps its trailing dot, and an IPv6 address is in brackets.
func (t Target) String() string { return host.Target{Host: host.Host(t.Host), Port: t.Port}.String() }

// ParseHost reads a DNS name, an IPv4 address, or an IPv6 address without
// brackets, exactly as a Dialer does. A Unicode name becomes its xn-- form.
// Text that resolvers disagree on, such as 127.1, is an error. The error
// matches [ErrInvalidTarget].
func ParseHost(s string) (Host, error) {
	h, err := host.Parse(s)
	if err != nil {
		return Host{}, invalidText(s, err)
	}
	return Host(h), nil
}

// ParseTarget reads "host:port", with an IPv6 address in brackets, exactly as a
// Dialer does. The error matches [ErrInvalidTarget].
func ParseTarget(address string) (Target, error) {
	t, err := parseTarget(address)
	return Target{Host(t.Host), t.Port}, err
}

// URLOptions configure [ParseURLTarget].
type URLOptions struct {
	// AllowUserInfo accepts a user name and a password, as in
	// ssh://git@github.com/org/repo. By default they are an error, because they
	// put a secret in a resource and can make one host look like another.
	AllowUserInfo bool

	// DefaultPorts gives the port for a URL that has none, by lower-case scheme.
	// It adds to the built-in ports and overrides them.
	DefaultPorts map[string]uint16
}

// ParseURLTarget returns the host and port of a URL of any scheme. Pass the
// result's String to [Policy.Check] or [Dialer.Check]. opts may be nil.
//
// A URL without a port has the default port of its scheme. The usual ones are
// built in: those of http, https, ws, wss, oci, ssh, git, amqp, nats, mqtt,
// redis, postgres, mysql and others. Without one, the URL must have a port.
//
// The error matches [ErrInvalidTarget], and never quotes the URL.
//
// A URL is an error if some client could take another host or port from the rest
// of it, as in postgres://a/db?host=b. So is a scheme such as unix or dns, in which
// the host is not what is dialed, unless opts.DefaultPorts has it.
func ParseURLTarget(url string, opts *URLOptions) (Target, error) {
	if opts == nil {
		opts = &URLOptions{}
	}
	u, t, err := host.ParseAnyURL(url, host.URLOptions(*opts))
	if err != nil {
		return Target{}, invalidTarget(err)
	}
	if host.IsLocalScheme(u.Scheme) && opts.DefaultPorts[u.Scheme] == 0 {
		return Target{}, invalidTarget(host.ErrLocalScheme)
	}
	if err := host.CheckURL(url); err != nil {
		return Target{}, invalidTarget(err)
	}
	return Target{Host(t.Host), t.Port}, nil
}

// parseTarget reads "host:port".
func parseTarget(address string) (host.Target, error) {
	t, err := host.ParseTarget(address)
	if err != nil {
		return host.Target{}, invalidText(address, err)
	}
	return t, nil
}

// parseURLTarget reads an http, https, ws or wss URL. Its error does not quote the URL.
func parseURLTarget(url string) (host.Target, error) {
	_, t, err := host.ParseURL(url)
	if err != nil {
		return host.Target{}, invalidTarget(err)
	}
	return t, nil
}

func invalidTarget(cause error) error { return fmt.Errorf("%w: %w", ErrInvalidTarget, cause) }

// invalidText is invalidTarget with the text quoted, unless the text may be a
// URL or hold a password, which a caller can pass by mistake.
func invalidText(s string, cause error) error {
	if strings.ContainsAny(s, "@/?#") {
		return invalidTarget(cause)
	}
	return fmt.Errorf("%w %s: %w", ErrInvalidTarget, text.Quote(s), cause)
}

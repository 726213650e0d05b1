package proxydial

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/tlsclient"
)

// A Server is one proxy.
type Server struct {
	Target host.Target // where the proxy listens
	SOCKS  bool

	user *url.Userinfo
	tls  *tls.Config // nil unless the scheme is https
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// ParseServer reads a proxy's URL, in which the scheme defaults to http. config
// is for an https proxy, and may be nil. No error quotes the URL, which may hold a password.
func ParseServer(rawURL string, config *tls.Config) (*Server, error) {
	if rawURL = strings.TrimSpace(rawURL); !strings.Contains(rawURL, "://") {
		rawURL = "http://" + rawURL
	}
	u, err := url.Parse(rawURL)
	if err != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("write scheme://[user:password@]host[:port], with special characters in the password escaped")
	}
	port, ok := defaultPorts[u.Scheme]
	if !ok {
		return nil, errors.New("the scheme must be http, https, socks5 or socks5h")
	}
	if u.Port() != "" {
		port = u.Port()
	}
	target, err := host.ParseTarget(net.JoinHostPort(u.Hostname(), port))
	if err != nil {
		return nil, err
	}

	s := &Server{Target: target, SOCKS: strings.HasPrefix(u.Scheme, "socks"), user: u.User}
	if u.Scheme == "https" {
		s.tls = tlsclient.Config(config, target.Host)
		s.tls.NextProtos = []string{"http/1.1"}
	}
	return s, nil
}

// URL returns the proxy's URL without its credentials.
func (s *Server) URL() *url.URL {
	u := &url.URL{Scheme: "http", Host: s.Target.String()}
	if s.SOCKS {
		u.Scheme = "socks5"
	} else if s.tls != nil {
		u.Scheme = "https"
	}
	return u
}

// Authorization returns the value for the Proxy-Authorization header, or "".
func (s *Server) Authorization() string {
	if s.user == nil {
		return ""
	}
	password, _ := s.user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(s.user.Username()+":"+password))
}

// IsLocal reports whether addr is loopback or link-local, and so names a
// different machine depending on who connects to it.
func IsLocal(addr netip.Addr) bool { return addr.IsLoopback() || addr.IsLinkLocalUnicast() }

// Reaches reports whether addr is the same machine for the proxy as for us.
func (s *Server) Reaches(addr netip.Addr) bool {
	return !IsLocal(addr) || s.Target.Addr.IsLoopback() || s.Target.Name == "localhost"
}

// Open connects to the proxy with connect, and starts TLS if it is an https proxy.
func (s *Server) Open(ctx context.Context, connect func(context.Context) (net.Conn, error)) (net.Conn, error) {
	conn, err := connect(ctx)
	if err == nil && s.tls != nil {
		conn, err = tlsclient.Handshake(ctx, conn, s.tls)
	}
	if err != nil {
		return nil, fmt.Errorf("proxy %s: %w", s.Target, err)
	}
	return conn, nil
}

// Tunnel asks the proxy on conn, which came from Open, for a tunnel to address.
// header is added to a CONNECT request. If the proxy refuses, the error is a
// [StatusError]. On any error Tunnel closes conn.
func (s *Server) Tunnel(ctx context.Context, conn net.Conn, address string, header http.Header) error {
	stop := context.AfterFunc(ctx, func() { conntrack.Abort(conn) })
	var err error
	if s.SOCKS {
		err = s.socksConnect(conn, address)
	} else {
		err = s.httpConnect(conn, address, header)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conntrack.Abort(conn)
	}
	return err
}

// A StatusError is the HTTP status with which a proxy refused a tunnel.
type StatusError int

func (e StatusError) Error() string { return fmt.Sprint("the proxy answered ", int(e)) }

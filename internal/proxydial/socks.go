package proxydial

import (
	"errors"
	"net"
	"net/http"
	"strings"

	"golang.org/x/net/proxy"
)

// openConn is a proxy.Dialer that returns a connection which is already open.
type openConn struct{ conn net.Conn }

func (o openConn) Dial(_, _ string) (net.Conn, error) { return o.conn, nil }

func (s *Server) socksConnect(conn net.Conn, address string) error {
	var auth *proxy.Auth
	if s.user != nil {
		password, _ := s.user.Password()
		auth = &proxy.Auth{User: s.user.Username(), Password: password}
	}
	socks, err := proxy.SOCKS5("tcp", s.Target.String(), auth, openConn{conn})
	if err != nil {
		return err
	}
	_, err = socks.Dial("tcp", address)

	// The errors of the SOCKS client differ only in their text.
	if op, ok := errors.AsType[*net.OpError](err); ok {
		switch cause := op.Err.Error(); {
		case errors.Is(err, net.ErrClosed): // a revocation, whose text has names that a tenant chose
		case strings.Contains(cause, "authentication"):
			return StatusError(http.StatusProxyAuthRequired)
		case strings.Contains(cause, "not allowed by ruleset"):
			return StatusError(http.StatusForbidden)
		}
	}
	return err
}

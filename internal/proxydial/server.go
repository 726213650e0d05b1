// Package proxydial connects through HTTP, HTTPS and SOCKS5 proxies. It parses
// proxy URLs, reads the proxy environment variables, chooses the proxy for a
// target, and speaks CONNECT and SOCKS5 on a connection that the caller opens.
// It knows nothing of policies.
package proxydial

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/proxy"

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

// DefaultPorts has the port of each scheme of a proxy.
var DefaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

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
	port, ok := DefaultPorts[u.Scheme]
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

// URLWithCredentials returns the URL for http.Transport.Proxy.
func (s *Server) URLWithCredentials() *url.URL {
	u := s.URL()
	u.User = s.user
	return u
}

// authorization returns the value for the Proxy-Authorization header, or "".
func (s *Server) authorization() string {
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

// maxResponseBytes limits a proxy's response to CONNECT, with any 1xx responses before it.
const maxResponseBytes = 64 << 10

var statusLine = regexp.MustCompile(`^HTTP/\d\.\d +(\d{3})\s`)

// httpConnect sends CONNECT and reads the response. It looks only at the status,
// since a client must ignore Content-Length and Transfer-Encoding on a successful
// response (RFC 9110, section 9.3.6), which http.ReadResponse does not.
func (s *Server) httpConnect(conn net.Conn, address string, header http.Header) error {
	if _, err := conn.Write(s.connectRequest(address, header)); err != nil {
		return err
	}
	response := &io.LimitedReader{R: conn, N: maxResponseBytes}
	for {
		status, err := readStatus(response)
		switch {
		case err != nil && response.N == 0:
			return errors.New("the answer's header is longer than 64 KiB")
		case err != nil:
			return err
		case status/100 == 2:
			return nil
		case status/100 != 1 || status == http.StatusSwitchingProtocols:
			return StatusError(status)
		}
	}
}

func (s *Server) connectRequest(address string, extra http.Header) []byte {
	header := make(http.Header, len(extra)+1)
	for name, values := range extra {
		header[http.CanonicalHeaderKey(name)] = values
	}
	if auth := s.authorization(); auth != "" {
		header.Set("Proxy-Authorization", auth)
	}
	request := bytes.NewBufferString("CONNECT " + address + " HTTP/1.1\r\nHost: " + address + "\r\n")
	// WriteSubset drops malformed names and replaces line ends in values. A Buffer cannot fail.
	_ = header.WriteSubset(request, map[string]bool{"Host": true, "Content-Length": true, "Transfer-Encoding": true})
	request.WriteString("\r\n")
	return request.Bytes()
}

// readStatus reads one response header and returns its status. It reads byte by
// byte, because what follows belongs to the target, which may speak first.
func readStatus(r io.Reader) (int, error) {
	var header []byte
	var b [1]byte
	for !bytes.HasSuffix(header, []byte("\n\r\n")) && !bytes.HasSuffix(header, []byte("\n\n")) {
		if _, err := io.ReadFull(r, b[:]); err != nil {
			return 0, err
		}
		header = append(header, b[0])
	}
	match := statusLine.FindSubmatch(header)
	if match == nil {
		return 0, errors.New("the answer is not HTTP")
	}
	return strconv.Atoi(string(match[1]))
}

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

// PrepareForward rewrites req, a request for target, to be sent to the proxy
// itself. The request line gets the canonical form of target, whatever the Host
// header says, so that the proxy connects to the host that was checked.
func (s *Server) PrepareForward(req *http.Request, target host.Target) {
	target.Rooted = false
	req.URL.Opaque = "//" + strings.TrimSuffix(target.String(), ":80") + "/" + relativePath(req.URL)
	if auth := s.authorization(); auth != "" {
		req.Header.Set("Proxy-Authorization", auth)
	}
}

// relativePath returns the path that net/http would send for u, without its first slash.
func relativePath(u *url.URL) string {
	if rest, ok := strings.CutPrefix(u.Opaque, "//"); ok {
		_, path, _ := strings.Cut(rest, "/")
		return path
	}
	return strings.TrimPrefix(cmp.Or(u.Opaque, u.EscapedPath()), "/")
}

// IsRefusal reports whether the response to a forwarded request is the proxy's own
// refusal. A 403 could also come from the target, so it counts only with a header that
// marks it as the proxy's own.
func IsRefusal(resp *http.Response) bool {
	if resp.StatusCode != http.StatusForbidden {
		return resp.StatusCode == http.StatusProxyAuthRequired
	}
	h := resp.Header
	return h.Get("X-Squid-Error") != "" || h.Get("X-Smokescreen-Error") != "" || deniedInProxyStatus(h.Values("Proxy-Status"))
}

var (
	listMember  = regexp.MustCompile(`(?:"(?:\\.|[^"\\])*"|[^",])+`)
	deniedError = regexp.MustCompile(`;\s*error=(?:http_request_denied|destination_ip_prohibited)\s*(?:;|$)`)
)

// sourceFilterDetails is in the Proxy-Status of a denycode.Filter. The filter
// runs at the target, and a proxy may pass its header on without adding a member.
const sourceFilterDetails = `details="source address not permitted"`

// deniedInProxyStatus reports whether the last member of Proxy-Status, which is
// that of the proxy nearest to us (RFC 9209), denied the request.
func deniedInProxyStatus(lines []string) bool {
	members := listMember.FindAllString(strings.Join(lines, ","), -1)
	if len(members) == 0 {
		return false
	}
	last := members[len(members)-1]
	return deniedError.MatchString(last) && !strings.Contains(last, sourceFilterDetails)
}

package netutil

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"golang.org/x/net/proxy"
)

// maxProxyHeader bounds a proxy's answer to CONNECT.
const maxProxyHeader = 64 << 10

// dialProxy connects to the proxy itself. The admin chose it, so it is not judged.
func (d *Dialer) dialProxy(ctx context.Context, p *proxyServer) (conn net.Conn, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("proxy %s: %w", p.target, err)
		}
	}()
	addrs := []netip.AddrPort{netip.AddrPortFrom(p.target.Addr, p.target.Port)}
	if p.target.Name != "" {
		if addrs, err = d.lookup(ctx, "tcp", p.target); err != nil {
			return nil, err
		}
	}
	addrs = interleave(addrs, func(a netip.AddrPort) bool { return a.Addr().Is4() })
	conn, _, err = race(ctx, len(addrs), func(ctx context.Context, i int) (net.Conn, error) {
		return d.shared.opts.Connect(ctx, "tcp", addrs[i].String())
	})
	if err != nil || p.tls == nil {
		return conn, err
	}
	return handshakeTLS(ctx, conn, p.tls)
}

// tunnel returns a connection to address through the proxy.
func (d *Dialer) tunnel(ctx context.Context, p *proxyServer, address string) (net.Conn, error) {
	conn, err := d.dialProxy(ctx, p)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { abort(conn) })
	if p.socks {
		err = p.askSOCKS(conn, address)
	} else {
		err = p.askConnect(conn, address)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		abort(conn)
		return nil, fmt.Errorf("tunnel to %s through proxy %s: %w", address, p.target, err)
	}
	return conn, nil
}

// authorization returns the value of Proxy-Authorization, or "".
func (p *proxyServer) authorization() string {
	if p.user == nil {
		return ""
	}
	password, _ := p.user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(p.user.Username()+":"+password))
}

func (p *proxyServer) askConnect(conn net.Conn, address string) error {
	request := "CONNECT " + address + " HTTP/1.1\r\nHost: " + address + "\r\n"
	if auth := p.authorization(); auth != "" {
		request += "Proxy-Authorization: " + auth + "\r\n"
	}
	if _, err := io.WriteString(conn, request+"\r\n"); err != nil {
		return err
	}
	header, err := readHeader(conn)
	if err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(header)), &http.Request{Method: http.MethodConnect})
	if err != nil {
		return errors.New("the answer is not HTTP")
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return &ProxyError{StatusCode: resp.StatusCode}
	}
	return nil
}

// readHeader reads up to the empty line. It reads byte by byte, because what
// follows belongs to the target, which may speak first.
func readHeader(r io.Reader) ([]byte, error) {
	var header []byte
	var b [1]byte
	for !bytes.HasSuffix(header, []byte("\n\r\n")) && !bytes.HasSuffix(header, []byte("\n\n")) {
		if len(header) == maxProxyHeader {
			return nil, errors.New("the answer's header is longer than 64 KiB")
		}
		if _, err := io.ReadFull(r, b[:]); err != nil {
			return nil, err
		}
		header = append(header, b[0])
	}
	return header, nil
}

// opened is a proxy.Dialer that hands out a connection which is already open.
type opened struct{ conn net.Conn }

func (o opened) Dial(_, _ string) (net.Conn, error) { return o.conn, nil }

func (p *proxyServer) askSOCKS(conn net.Conn, address string) error {
	var auth *proxy.Auth
	if p.user != nil {
		password, _ := p.user.Password()
		auth = &proxy.Auth{User: p.user.Username(), Password: password}
	}
	socks, err := proxy.SOCKS5("tcp", p.target.String(), auth, opened{conn})
	if err != nil {
		return err
	}
	if _, err = socks.Dial("tcp", address); err == nil {
		return nil
	}
	// The SOCKS client tells its errors apart only by their text.
	var op *net.OpError
	if errors.As(err, &op) {
		switch cause := op.Err.Error(); {
		case strings.Contains(cause, "authentication"):
			return &ProxyError{StatusCode: http.StatusProxyAuthRequired}
		case strings.Contains(cause, "not allowed by ruleset"):
			return &ProxyError{StatusCode: http.StatusForbidden}
		}
	}
	return err
}

package proxies

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// permitted is the status of every page that these tests guard.
const permitted = http.StatusNoContent

// page answers in the content phase. A plain return would run before allow and deny.
const page = "location / { try_files /none =204; }\n"

// A reply has the status denycode.StatusDrop, and no header, if the connection closed without a byte.
type reply struct {
	status int
	header http.Header
	body   string
}

// get sends one request from a loopback address. Headers are whole lines.
func get(t *testing.T, from, server, host, path string, headers ...string) reply {
	t.Helper()
	return send(t, from, server, "GET "+path, append(headers, "Host: "+host)...)
}

// send is get for any method. The request is a method and a path, such as "TRACE /".
func send(t *testing.T, from, server, request string, headers ...string) reply {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	conn, err := dialer.DialContext(t.Context(), "tcp", server)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n", request, strings.Join(headers, "\r\n"))
	require.NoError(t, err)

	r := bufio.NewReader(conn)
	if _, err := r.Peek(1); errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return reply{status: denycode.StatusDrop}
	}
	resp, err := http.ReadResponse(r, nil)
	require.NoError(t, err)
	defer resp.Body.Close()
	require.NotEqual(t, denycode.StatusDrop, resp.StatusCode, "444 is never sent")
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return reply{resp.StatusCode, resp.Header, string(body)}
}

func (r reply) refusedBy() string {
	name, _ := denycode.RefusedBy(&http.Response{StatusCode: r.status, Header: r.header})
	return name
}

// site returns the part of an http block that serves host under rules.
func site(t *testing.T, addr, host string, rules denycode.Rules, opts *denycode.FilterOptions, rest string) string {
	t.Helper()
	config, err := rules.Nginx(host, opts)
	require.NoError(t, err)
	return fmt.Sprintf("%sserver {\nlisten %s;\nserver_name %s;\n%s%s}\n", config.HTTP, addr, host, config.Server, rest)
}

// needLoopbackRange skips on systems, such as macOS, whose loopback is one address.
func needLoopbackRange(t *testing.T) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		testenv.Missing(t, "clients cannot bind 127.0.0.2: "+err.Error())
	}
	listener.Close()
}

package egressconfig_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// A lockedBuffer collects what several goroutines write.
type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

// take returns what was written since the last call.
func (b *lockedBuffer) take() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.buf.Reset()
	return b.buf.String()
}

// A site is a real server on loopback that records its requests and counts its connections.
type site struct {
	*httptest.Server
	addr           string
	requests       lockedBuffer
	accepted, open atomic.Int64
}

func newSite(t *testing.T, secure bool) *site {
	s := &site{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(&s.requests, r.Proto, r.Method, r.Host, r.RequestURI, r.Header)
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		} else if r.URL.Path == "/large" {
			_, _ = w.Write(make([]byte, 17<<20))
		}
	}))
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.accepted.Add(1)
			s.open.Add(1)
		case http.StateClosed:
			s.open.Add(-1)
		}
	}
	if s.EnableHTTP2 = secure; secure {
		s.StartTLS()
	} else {
		s.Start()
	}
	s.addr = s.Listener.Addr().String()
	t.Cleanup(s.Close)
	return s
}

// trust returns new TLS settings, as an operator builds them from a Secret.
func (s *site) trust() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	return &tls.Config{RootCAs: roots}
}

// newProxy starts a proxy that records its requests. It answers a forwarded one
// itself, and opens every tunnel to the given address, whatever name it was asked for.
func newProxy(t *testing.T, tunnelTo string) *site {
	p := &site{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(&p.requests, r.Method, r.RequestURI, r.Header)
		if r.Method != http.MethodConnect {
			return
		}
		server, err := net.Dial("tcp", tunnelTo)
		require.NoError(t, err)
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		require.NoError(t, err)
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
	}))
	p.addr = p.Listener.Addr().String()
	t.Cleanup(p.Close)
	return p
}

// newEgress returns an Egress with a policy in YAML's flow style, and its log in JSON.
func newEgress(t *testing.T, config egressconfig.Config, policy string, opts egressconfig.Options) (*egressconfig.Egress, *lockedBuffer) {
	var err error
	config.Policy, err = policyfile.Parse([]byte("{" + policy + "}"))
	require.NoError(t, err)
	var log lockedBuffer
	opts.Logger = slog.New(slog.NewJSONHandler(&log, nil))
	egress, err := config.New(&opts)
	require.NoError(t, err)
	log.take()
	return egress, &log
}

func clientFor(t *testing.T, egress *egressconfig.Egress, r egressconfig.Resource) *http.Client {
	client, err := egress.ClientFor(r)
	require.NoError(t, err)
	return client
}

// send returns the protocol, status and size of the response.
func send(client *http.Client, req *http.Request) (string, error) {
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	n, err := io.Copy(io.Discard, resp.Body)
	return fmt.Sprint(resp.Proto, " ", resp.StatusCode, " ", n), err
}

func fetch(client *http.Client, url string) (string, error) {
	req, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("X-Api-Key", "secret")
	return send(client, req)
}

func mustFetch(t *testing.T, client *http.Client, url string) string {
	t.Helper()
	result, err := fetch(client, url)
	require.NoError(t, err)
	return result
}

func lines(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == '\n' }) }

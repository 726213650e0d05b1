package egressproxy

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/httpserver"
)

// A Credential is a user name and password for Basic authentication, as in the
// proxy URL http://user:password@proxy:3128. To rotate a password, list the old
// and the new one for a while.
type Credential struct {
	User, Password string

	// Scope is the scope of the clients that present it. If it is "", they get
	// that of the Server's Dialer.
	Scope string
}

var (
	errNoCredential    = errors.New("the client presented no credential")
	errWrongCredential = errors.New("the client's credential is wrong")
	errNoCommonName    = errors.New("the client's certificate has no common name to use as its scope")
	errTwoScopes       = errors.New("the client's certificate and its password are for different scopes")
	errNoLongerValid   = errors.New("the client's address, password or certificate is no longer accepted")
)

// An access says who may use the proxy, and under which scope. It never changes.
type access struct {
	scopes map[passwordHash]string
	shared bool // clients can have different scopes

	tls       *tls.Config // nil for plain HTTP
	clientCAs *x509.CertPool

	sources      *denycode.Rules // nil if any address may
	refuseSource http.Handler
}

// A passwordHash is the hash of "user:password", so that the time of a lookup says nothing about a password.
type passwordHash [sha256.Size]byte

func newAccess(o *Options) (*access, error) {
	a := &access{scopes: map[passwordHash]string{}}
	if o.Credentials != nil && len(o.Credentials) == 0 {
		return nil, errors.New("egressproxy: Credentials is empty; to ask for no credential, leave it nil")
	}
	for i, c := range o.Credentials {
		if c.User == "" || c.Password == "" || strings.Contains(c.User, ":") {
			return nil, fmt.Errorf("egressproxy: credential %d needs a password, and a user name without a colon", i+1)
		}
		key := sha256.Sum256([]byte(c.User + ":" + c.Password))
		if scope, ok := a.scopes[key]; ok && scope != c.Scope {
			return nil, fmt.Errorf("egressproxy: credential %d is also given for another scope", i+1)
		}
		a.scopes[key] = c.Scope
		a.shared = a.shared || c.Scope != o.Credentials[0].Scope
	}
	if o.TLS != nil {
		a.tls, a.clientCAs = o.TLS.Clone(), o.TLS.ClientCAs
		a.tls.NextProtos = []string{"http/1.1"}
		if a.clientCAs != nil && a.tls.ClientAuth != tls.RequireAndVerifyClientCert {
			a.tls.ClientAuth = tls.VerifyClientCertIfGiven
		}
		a.shared = a.shared || a.clientCAs != nil
	}
	if o.Sources != nil {
		filter, err := denycode.NewFilter(*o.Sources, &denycode.FilterOptions{Name: proxyName})
		if err != nil {
			return nil, err
		}
		a.sources, a.refuseSource = new(*o.Sources), filter.Handler(http.NotFoundHandler())
	}
	return a, nil
}

// SetAccess replaces the Credentials, TLS and Sources of the Server's Options with
// those of opts. It closes the connections and tunnels of the clients that they no
// longer accept under the same scope. After an error, such as [ErrOpenProxy], nothing has changed.
func (s *Server) SetAccess(opts *Options) error {
	a, err := newAccess(opts)
	switch {
	case err != nil:
		return err
	case (a.tls == nil) != (s.http.TLS == nil):
		return errors.New("egressproxy: a running proxy cannot turn TLS on or off")
	case a.isOpen() && s.exposed.Load():
		return ErrOpenProxy
	}
	s.access.Store(a)
	for _, c := range s.http.Conns() {
		if recheck := c.Recheck.Load(); recheck != nil {
			(*recheck)()
		}
	}
	return nil
}

// keepChecking makes SetAccess close r's connection if it takes away what a granted.
func (s *Server) keepChecking(r *request, a *access, password passwordHash) {
	c, client, scope := r.conn, r.event.Client, r.event.Scope
	recheck := func() {
		now := s.access.Load()
		if now == a {
			return
		}
		if newScope, err := now.scope(c, password); err != nil || newScope != scope || now.sourceStatus(c) != 0 {
			c.Close()
			s.report(Event{Result: ResultRevoked, Client: client, Scope: scope, Err: errNoLongerValid})
		}
	}
	c.Recheck.Store(&recheck)
	recheck() // SetAccess may have run since the caller loaded a
}

// admit counts c toward its scope's share or, where only source rules tell clients apart, its address's.
func (a *access) admit(c *httpserver.Conn, scope string) bool {
	if a.sources != nil && !a.needsCredential() {
		return c.Admit(c.Addr.String(), true)
	}
	return c.Admit(scope, a.shared)
}

func (a *access) needsCredential() bool { return a.clientCAs != nil || len(a.scopes) > 0 }

// isOpen reports whether anyone at all may use the proxy.
func (a *access) isOpen() bool {
	return !a.needsCredential() && (a.sources == nil || !a.sources.RefusesUnlisted())
}

// sourceStatus returns the status with which the source rules refuse a client, or 0.
func (a *access) sourceStatus(c *httpserver.Conn) int {
	if a.sources == nil {
		return 0
	}
	return a.sources.Status(c.Addr) // the rules refuse the zero address
}

// scope returns the scope of a client. Everything that it presents must be valid.
func (a *access) scope(c *httpserver.Conn, password passwordHash) (string, error) {
	if !a.needsCredential() {
		return "", nil
	}
	scope, known := a.scopes[password]
	if !known && password != (passwordHash{}) {
		return "", errWrongCredential
	}
	name, err := a.commonName(c)
	switch {
	case err != nil:
		return "", err
	case name == "" && !known:
		return "", errNoCredential
	case name == "":
		return scope, nil
	case known && scope != name:
		return "", errTwoScopes
	}
	return name, nil
}

// commonName returns the name in the client's certificate, or "" if it has none that counts.
func (a *access) commonName(c *httpserver.Conn) (string, error) {
	if a.clientCAs == nil {
		return "", nil
	}
	state := c.Stream.(*tls.Conn).ConnectionState()
	if len(state.VerifiedChains) == 0 {
		return "", nil
	}
	leaf := state.PeerCertificates[0]
	if c.TLSConfig != a.tls && !a.clientCAs.Equal(c.TLSConfig.ClientCAs) { // they changed after the handshake
		opts := x509.VerifyOptions{Roots: a.clientCAs, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		for _, intermediate := range state.PeerCertificates[1:] {
			opts.Intermediates.AddCert(intermediate)
		}
		if _, err := leaf.Verify(opts); err != nil {
			return "", err
		}
	}
	if leaf.Subject.CommonName == "" {
		return "", errNoCommonName
	}
	return leaf.Subject.CommonName, nil
}

// hashPassword reads the Proxy-Authorization headers. It returns zero if there is
// none, and a hash that no credential has if they are malformed.
func hashPassword(headers []string) passwordHash {
	if len(headers) == 0 {
		return passwordHash{}
	}
	scheme, encoded, _ := strings.Cut(headers[0], " ")
	userAndPassword, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	if err != nil || len(headers) > 1 || !strings.EqualFold(scheme, "Basic") {
		userAndPassword = nil
	}
	return sha256.Sum256(userAndPassword)
}

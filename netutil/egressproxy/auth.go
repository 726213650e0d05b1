package egressproxy

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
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
)

// An authenticator finds the scope of a client.
type authenticator struct {
	// scopes is keyed by the hash of "user:password", so that the time of a lookup
	// says nothing about a password.
	scopes       map[[sha256.Size]byte]string
	certificates bool
}

func newAuthenticator(o *Options) (authenticator, error) {
	a := authenticator{scopes: map[[sha256.Size]byte]string{}, certificates: o.TLS != nil && o.TLS.ClientCAs != nil}
	if o.Credentials != nil && len(o.Credentials) == 0 {
		return a, errors.New("egressproxy: Credentials is empty; to ask for no credential, leave it nil")
	}
	for i, c := range o.Credentials {
		if c.User == "" || c.Password == "" || strings.Contains(c.User, ":") {
			return a, fmt.Errorf("egressproxy: credential %d needs a password, and a user name without a colon", i+1)
		}
		key := sha256.Sum256([]byte(c.User + ":" + c.Password))
		if scope, ok := a.scopes[key]; ok && scope != c.Scope {
			return a, fmt.Errorf("egressproxy: credential %d is also given for another scope", i+1)
		}
		a.scopes[key] = c.Scope
	}
	return a, nil
}

func (a *authenticator) required() bool { return a.certificates || len(a.scopes) > 0 }

// scope returns the scope of r's client. Everything that the client presents must be valid.
func (a *authenticator) scope(r *http.Request) (string, error) {
	if !a.required() {
		return "", nil
	}
	scope, err := a.passwordScope(r.Header["Proxy-Authorization"])
	if !a.certificates || r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return scope, err
	}
	switch name := r.TLS.VerifiedChains[0][0].Subject.CommonName; {
	case name == "":
		return "", errNoCommonName
	case errors.Is(err, errWrongCredential):
		return "", err
	case err == nil && scope != name:
		return "", errTwoScopes
	default:
		return name, nil
	}
}

func (a *authenticator) passwordScope(headers []string) (string, error) {
	if len(headers) == 0 {
		return "", errNoCredential
	}
	scheme, encoded, _ := strings.Cut(headers[0], " ")
	userAndPassword, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	scope, ok := a.scopes[sha256.Sum256(userAndPassword)]
	if !ok || err != nil || len(headers) > 1 || !strings.EqualFold(scheme, "Basic") {
		return "", errWrongCredential
	}
	return scope, nil
}

package egressproxy

import (
	"crypto/rand"
	"errors"
	"net"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/netutil"
)

// Attach starts a proxy for cmd alone, and sets cmd.Env so that cmd and its
// children use it. Call it after setting cmd.Env and before starting cmd, and
// close the Server when cmd has ended. For a scope, pass d.Scope(name).
//
// The proxy listens on loopback, and demands a random credential that only cmd is
// given. HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and their other spellings name it, and
// NO_PROXY is cleared. Node is told to use them, and git to refuse the protocols
// that would not. opts may be nil, and must not have Credentials or TLS.
//
// Environment variables are only advice: a program that ignores them, such as
// ssh, is not guarded. Package confine checks every connection of any program.
func Attach(cmd *exec.Cmd, d *netutil.Dialer, opts *Options) (*Server, error) {
	var o Options
	if opts != nil {
		o = *opts
	}
	if o.Credentials != nil || o.TLS != nil {
		return nil, errors.New("egressproxy: Attach makes its own credential; leave Credentials and TLS nil")
	}
	if cmd.Process != nil {
		return nil, errors.New("egressproxy: the command has already started")
	}
	credential := Credential{User: "dialfence", Password: rand.Text()}
	o.Credentials = []Credential{credential}
	s, err := New(d, &o)
	if err != nil {
		return nil, err
	}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.attached = ln
	go func() { _ = s.Serve(ln) }() // if it fails, the command's connections do

	proxyURL := url.URL{Scheme: "http", User: url.UserPassword(credential.User, credential.Password), Host: ln.Addr().String()}
	cmd.Env = withoutDirectGit(withProxy(cmd.Environ(), proxyURL.String()), proxyURL.String())
	return s, nil
}

var (
	proxyVariables   = []string{"http_proxy", "https_proxy", "all_proxy", "ftp_proxy", "grpc_proxy", "npm_config_proxy", "npm_config_https_proxy"}
	noProxyVariables = []string{"no_proxy", "no_grpc_proxy", "npm_config_noproxy"}
)

// withProxy sets the proxy variables in lower and upper case. It drops their
// other spellings, because some programs read them in any case.
func withProxy(env []string, proxyURL string) []string {
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToLower(entry), "=")
		return slices.Contains(proxyVariables, name) || slices.Contains(noProxyVariables, name)
	})
	for _, name := range proxyVariables {
		env = append(env, name+"="+proxyURL, strings.ToUpper(name)+"="+proxyURL)
	}
	return append(env, "no_proxy=", "NO_PROXY=", "NODE_USE_ENV_PROXY=1")
}

// directGitProtocols use no HTTP proxy.
var directGitProtocols = []string{"ssh", "git", "ext"}

// withoutDirectGit makes git refuse directGitProtocols, as "git -c" would. Setting
// GIT_ALLOW_PROTOCOL would either refuse local clones, or let submodules name local paths.
// It also sets http.proxy, which in a configuration file would beat the variables.
func withoutDirectGit(env []string, proxyURL string) []string {
	var settings []string
	for i, entry := range env {
		switch name, value, _ := strings.Cut(entry, "="); {
		case name == "GIT_CONFIG_PARAMETERS" && value != "":
			settings = []string{value}
		case name == "GIT_ALLOW_PROTOCOL": // it overrides the settings
			kept := slices.DeleteFunc(strings.Split(value, ":"), func(p string) bool { return slices.Contains(directGitProtocols, p) })
			env[i] = name + "=" + strings.Join(kept, ":")
		}
	}
	for _, protocol := range directGitProtocols {
		settings = append(settings, "'protocol."+protocol+".allow=never'")
	}
	settings = append(settings, "'http.proxy="+proxyURL+"'")
	return append(env, "GIT_CONFIG_PARAMETERS="+strings.Join(settings, " "))
}

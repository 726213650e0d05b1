package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

// proxyClientFlags name the files that say who may use the proxy.
type proxyClientFlags struct {
	credentials, sourceRules  string
	tlsCert, tlsKey, clientCA string
}

func (f *proxyClientFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.credentials, "credentials", "", "a `file` with a line SCOPE:PASSWORD for each client; the scope is the client's user name")
	flags.StringVar(&f.sourceRules, "source-rules", "", "a `file` of rules on the clients' addresses, such as \"allow 10.0.0.0/8; deny all;\"")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "a PEM `file` with a certificate, to speak HTTPS to the clients")
	flags.StringVar(&f.tlsKey, "tls-key", "", "a PEM `file` with the key of --tls-cert")
	flags.StringVar(&f.clientCA, "client-ca", "", "a PEM `file` with the CAs of client certificates, whose common name is the client's scope")
}

// apply reads the files into opts. A flag that is given must name a file, so
// that an unset shell variable does not turn a check off.
func (f *proxyClientFlags) apply(cmd *cobra.Command, opts *egressproxy.Options) (err error) {
	for _, name := range []string{"credentials", "source-rules", "tls-cert", "tls-key", "client-ca"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is blank; name a file, or leave the flag out", name)
		}
	}
	if f.credentials != "" {
		if opts.Credentials, err = readWith(cmd, f.credentials, parseCredentials); err != nil {
			return err
		}
	}
	if f.sourceRules != "" {
		rules, err := readWith(cmd, f.sourceRules, denycode.ParseRules)
		if err != nil {
			return err
		}
		for _, warning := range rules.Warnings() {
			opts.Logger.Warn("The source rules may not do what was meant", "warning", warning)
		}
		opts.Sources = &rules
	}
	opts.TLS, err = f.tlsConfig(cmd)
	return err
}

// readWith parses a text file.
func readWith[T any](cmd *cobra.Command, path string, parse func(string) (T, error)) (value T, err error) {
	data, err := readFile(cmd, path)
	if err != nil {
		return value, err
	}
	value, err = parse(text.Decode(string(data)))
	return value, inFile(path, err)
}

// parseCredentials reads lines of SCOPE:PASSWORD. Its errors quote nothing, since the file is secret.
func parseCredentials(content string) ([]egressproxy.Credential, error) {
	var credentials []egressproxy.Credential
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		scope, password, _ := strings.Cut(line, ":")
		scope, password = strings.TrimSpace(scope), strings.TrimSpace(password)
		if scope == "" || password == "" || strings.ContainsFunc(scope+password, isSpaceOrInvisible) {
			return nil, fmt.Errorf("line %d: write SCOPE:PASSWORD, with no space, comment or invisible character in either", i+1)
		}
		credentials = append(credentials, egressproxy.Credential{User: scope, Password: password, Scope: scope})
	}
	if len(credentials) == 0 {
		return nil, errors.New("it has no credential; write a line SCOPE:PASSWORD for each client")
	}
	return credentials, nil
}

func isSpaceOrInvisible(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }

// tlsConfig returns nil if the proxy is to speak plain HTTP.
func (f *proxyClientFlags) tlsConfig(cmd *cobra.Command) (*tls.Config, error) {
	if f.tlsCert == "" && f.tlsKey == "" && f.clientCA == "" {
		return nil, nil
	}
	if f.tlsCert == "" || f.tlsKey == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	certificate, err := tls.LoadX509KeyPair(f.tlsCert, f.tlsKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	if f.clientCA != "" {
		config.ClientCAs, err = readWith(cmd, f.clientCA, parseCertPool)
	}
	return config, err
}

func parseCertPool(content string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(content)) {
		return nil, errors.New("it has no PEM certificate")
	}
	return pool, nil
}

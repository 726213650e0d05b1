package egressconfig

import (
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// BindFlags defines flags on fs that fill in c. With the prefix "egress" they are
//
//	--egress-posture, --egress-allow, ...    the flags of netutil.Policy.BindFlags
//	--egress-policy-file                     a file with the whole policy, instead of those
//	--egress-candidate-policy-file           a policy file to try without enforcing it
//	--egress-cluster-domain, ...             the flags of netutil.Cluster.BindFlags
//	--egress-proxy, ...                      the flags of Config.BindProxyFlags
//
// If c has no posture, it gets AllowlistOnly: exactly the listed destinations are
// permitted, and none if the list is empty. For pflag, pass fs to AddGoFlagSet.
func (c *Config) BindFlags(fs *flag.FlagSet, prefix string) {
	if c.Policy.Posture == (netutil.Posture{}) {
		c.Policy.Posture = netutil.AllowlistOnly()
	}
	var policyFlags flag.FlagSet
	c.Policy.BindFlags(&policyFlags, prefix)
	policyFlags.VisitAll(func(f *flag.Flag) {
		fs.Var(&policyValue{f, c}, f.Name, f.Usage)
	})
	c.bindFileFlags(fs, prefix)
	c.Cluster.BindFlags(fs, prefix)
	c.BindProxyFlags(fs, prefix)
}

// A policyValue wraps a flag of the policy to record that it was used, so that
// Validate can refuse a file that would silently replace it.
type policyValue struct {
	flag   *flag.Flag
	config *Config
}

func (v *policyValue) String() string {
	if v.flag == nil { // the flag package calls String on a zero value
		return ""
	}
	return v.flag.Value.String()
}

func (v *policyValue) Set(text string) error {
	if strings.TrimSpace(text) != "" {
		v.config.policyFlag = v.flag.Name
	}
	return v.flag.Value.Set(text)
}

// BindAllowlistFlags is an alternative to [Config.BindFlags] for a program that
// has already released a flag with a list of permitted hosts. It defines that
// flag, --policy-file and --candidate-policy-file.
//
// The list flag may be repeated. Its entries are added to c.Policy.Allow, and
// change the posture to AllowlistOnly. A blank value leaves c.Policy as it is, so
// set the posture to Unrestricted first if blank has always meant that.
func (c *Config) BindAllowlistFlags(fs *flag.FlagSet, name string) {
	usage := "the only permitted destinations, as a `list` such as api.prod.svc:8001,10.20.0.0/16; may be repeated"
	if c.Policy.Posture == netutil.Unrestricted() {
		usage += ". Empty permits every destination"
	}
	fs.Func(name, usage, func(text string) error {
		if strings.TrimSpace(text) == "" {
			return nil
		}
		list, err := allowlist.Parse(text)
		if err != nil {
			return err
		}
		if list.Len() == 0 { // commenting out the last entry must not open everything
			return fmt.Errorf("the list has no entry; to %s, leave it blank", c.defaultEffect())
		}
		c.policyFlag = name
		c.Policy.Posture = netutil.AllowlistOnly()
		c.Policy.Allow, err = allowlist.Union(c.Policy.Allow, list)
		return err
	})
	c.bindFileFlags(fs, "")
}

func (c *Config) bindFileFlags(fs *flag.FlagSet, prefix string) {
	name := flagName(prefix, "policy-file")
	fs.Func(name, "a YAML `file` with the whole policy, instead of the flags that list destinations; it is reloaded when it changes", func(path string) error {
		if c.policyFileFlag != "" && c.PolicyFile != "" {
			return errors.New("the flag is repeated, and one file would replace the other; merge the two")
		}
		c.PolicyFile, c.policyFileFlag = path, name
		return nil
	})
	fs.StringVar(&c.CandidateFile, flagName(prefix, "candidate-policy-file"), c.CandidateFile,
		"a policy `file` that is not enforced; where it would decide differently, that is logged")
}

var proxyModes = map[string]netutil.ProxyMode{
	"ByAddress":        netutil.ProxyByAddress,
	"InsecureSendName": netutil.InsecureProxySendName,
	"InsecureResolves": netutil.InsecureProxyResolves,
}

// BindProxyFlags defines the flags that fill in c.Proxy. [Config.BindFlags] calls
// it. With the prefix "egress" they are
//
//	--egress-proxy                   the proxy's URL
//	--egress-proxy-from-environment  use HTTPS_PROXY, HTTP_PROXY and NO_PROXY instead
//	--egress-no-proxy                hosts to reach directly, in the syntax of NO_PROXY
//	--egress-proxy-mode              ByAddress, InsecureSendName or InsecureResolves
func (c *Config) BindProxyFlags(fs *flag.FlagSet, prefix string) {
	// Validate checks the URL. An error here would be printed with the URL's password.
	fs.Func(flagName(prefix, "proxy"), "the `URL` of an http, https or socks5 proxy to connect through", func(url string) error {
		c.Proxy.URL = strings.TrimSpace(url)
		return nil
	})
	fs.BoolVar(&c.Proxy.FromEnvironment, flagName(prefix, "proxy-from-environment"), c.Proxy.FromEnvironment,
		"connect through the proxy in HTTPS_PROXY and HTTP_PROXY, and follow NO_PROXY")
	fs.StringVar(&c.Proxy.NoProxy, flagName(prefix, "no-proxy"), c.Proxy.NoProxy,
		"`hosts` to reach without that proxy, in the syntax of NO_PROXY")
	fs.Func(flagName(prefix, "proxy-mode"), "the `mode` of that proxy: ByAddress (the default) asks it for a checked IP address; InsecureSendName and InsecureResolves ask it for the name", func(name string) error {
		mode, ok := proxyModes[name]
		if !ok {
			return errors.New("write ByAddress, InsecureSendName or InsecureResolves")
		}
		c.Proxy.Mode = mode
		return nil
	})
}

// flagName joins a prefix and a name as netutil.Policy.BindFlags does.
func flagName(prefix, name string) string {
	if prefix == "" || strings.HasSuffix(prefix, "-") || strings.HasSuffix(prefix, ".") {
		return prefix + name
	}
	return prefix + "-" + name
}

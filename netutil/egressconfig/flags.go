package egressconfig

import (
	"cmp"
	"errors"
	"flag"
	"slices"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/flagvalue"
	"github.com/dialfence/dialfence/netutil"
)

// givenFlags records which flags were given, so that each overrides the program's
// preset and never another flag, in whatever order they come.
type givenFlags struct {
	policy     []string // the flags that changed Policy
	policyFile string   // the flag for PolicyFile, if it was given

	mode, posture, proxyURL, proxyFromEnvironment bool
	proxyMode, tenantProxyMode, modeWasOff        bool
}

// BindFlags defines flags on fs that fill in c. With the prefix "egress" they are
//
//	--egress-mode                            enforce, audit or off
//	--egress-posture, --egress-allow, ...    the flags of netutil.Policy.BindFlags
//	--egress-policy-file                     a file with the whole policy, instead of those
//	--egress-candidate-policy-file           a policy file to try without enforcing it
//	--egress-cluster-domain, ...             the flags of netutil.Cluster.BindFlags
//	--egress-proxy, ...                      the flags of Config.BindProxyFlags
//	--egress-tenant-proxy-mode               what a tenant's proxy is asked for
//
// A flag that is not blank replaces what the program has preset in c, except that
// the entries of Deny and the cluster's ranges only ever grow. Unless a flag says
// otherwise, giving a policy turns a preset [Off] into [Enforce], and listing
// destinations turns a preset Unrestricted into AllowlistOnly.
//
// If c has no posture, it gets AllowlistOnly: exactly the listed destinations are
// permitted, and none if the list is empty. For pflag, pass fs to AddGoFlagSet.
func (c *Config) BindFlags(fs *flag.FlagSet, prefix string) {
	prefix = flagvalue.Prefix(prefix)
	if c.Policy.Posture == (netutil.Posture{}) {
		c.Policy.Posture = netutil.AllowlistOnly()
	}
	bindEnum(fs, prefix+"mode", &c.Mode, modeNames, func() { c.given.mode = true },
		"the `mode`: enforce the policy, only audit it, or off; a flag that gives a policy turns off into enforce")

	var policyFlags flag.FlagSet
	c.Policy.BindFlags(&policyFlags, prefix)
	policyFlags.VisitAll(func(f *flag.Flag) {
		fs.Var(&flagvalue.Funcs{Get: f.Value.String, Parse: func(text string) error {
			if strings.TrimSpace(text) != "" && !slices.Contains(c.given.policy, f.Name) {
				c.dropPreset(strings.TrimPrefix(f.Name, prefix))
				c.policyFlagGiven(f.Name)
			}
			return f.Value.Set(text)
		}}, f.Name, f.Usage)
	})
	c.bindFileFlags(fs, prefix)
	c.Cluster.BindFlags(fs, prefix)
	c.BindProxyFlags(fs, prefix)
	bindEnum(fs, prefix+"tenant-proxy-mode", &c.TenantProxyMode, proxyModeNames, func() { c.given.tenantProxyMode = true },
		"the `mode` of a proxy that a tenant names, as for --"+prefix+"proxy-mode; the proxy itself is always checked")
}

// dropPreset clears the part of the policy that a flag is about to set for the first time.
func (c *Config) dropPreset(name string) {
	p := &c.Policy
	switch name {
	case "posture":
		c.given.posture = true
	case "allow":
		p.Allow = allowlist.List{}
	case "scope":
		p.Scopes = nil
	case "names-within":
		p.NamesWithin = nil
	case "unlisted-ports":
		p.UnlistedPorts = nil
	case "nat64":
		p.NAT64 = nil
	}
	if (name == "allow" || name == "scope") && !c.given.posture && p.Posture == netutil.Unrestricted() {
		p.Posture = netutil.AllowlistOnly() // the list would restrict nothing
	}
}

func (c *Config) policyFlagGiven(name string) {
	c.given.policy = append(c.given.policy, name)
	if c.given.policyFile == "" {
		c.PolicyFile = ""
	}
	c.turnOn(Enforce)
}

// turnOn replaces a preset Off with mode, unless the mode's own flag was given.
func (c *Config) turnOn(mode Mode) {
	c.given.modeWasOff = c.given.modeWasOff || c.Mode == Off
	if c.given.modeWasOff && !c.given.mode && c.Mode != Enforce {
		c.Mode = mode
	}
}

// BindAllowlistFlags is an alternative to [Config.BindFlags] for a program that
// has already released a flag with a list of permitted hosts. It defines that
// flag, --policy-file and --candidate-policy-file.
//
// The list flag may be repeated. Its entries are added to c.Policy.Allow, and
// change the posture to AllowlistOnly. A blank value leaves c as it is, so set
// the mode to [Off] first if blank has always meant no restriction.
func (c *Config) BindAllowlistFlags(fs *flag.FlagSet, name string) {
	usage := "the only permitted destinations, as a `list` such as api.prod.svc:8001,10.20.0.0/16; may be repeated"
	if c.permitsEverything() {
		usage += ". Empty permits every destination"
	}
	fs.Var(&flagvalue.Funcs{Get: func() string { return c.Policy.Allow.String() }, Parse: func(text string) (err error) {
		if strings.TrimSpace(text) == "" {
			return nil
		}
		var list allowlist.List
		if parsed, err := allowlist.Parse(text); err == nil && parsed.IsZero() {
			return errors.New("the list has no entry") // commenting out the last one must not open everything
		}
		if err := list.Set(text); err != nil {
			return err
		}
		c.policyFlagGiven(name)
		c.Policy.Posture = netutil.AllowlistOnly()
		c.Policy.Allow, err = allowlist.Union(c.Policy.Allow, list)
		return err
	}}, name, usage)
	c.bindFileFlags(fs, "")
}

func (c *Config) bindFileFlags(fs *flag.FlagSet, prefix string) {
	fs.Var(&flagvalue.Funcs{Get: func() string { return c.PolicyFile }, Parse: func(path string) error {
		if c.given.policyFile != "" && c.PolicyFile != "" {
			return errors.New("the flag is repeated, and one file would replace the other; merge the two")
		}
		c.PolicyFile, c.given.policyFile = path, prefix+"policy-file"
		if path != "" {
			c.turnOn(Enforce)
		}
		return nil
	}}, prefix+"policy-file", "a YAML `file` with the whole policy, instead of the flags that list destinations; it is reloaded when it changes")

	fs.Var(&flagvalue.Funcs{Get: func() string { return c.CandidateFile }, Parse: func(path string) error {
		if c.CandidateFile = path; path != "" {
			c.turnOn(Audit)
		}
		return nil
	}}, prefix+"candidate-policy-file", "a policy `file` that is not enforced; where it would decide differently, that is logged")
}

var proxyModeNames = []string{
	netutil.ProxyByAddress:        "ByAddress",
	netutil.InsecureProxySendName: "InsecureSendName",
	netutil.InsecureProxyResolves: "InsecureResolves",
}

// BindProxyFlags defines the flags that fill in c.Proxy. [Config.BindFlags] calls
// it. With the prefix "egress" they are
//
//	--egress-proxy                   the proxy's URL
//	--egress-proxy-from-environment  use HTTPS_PROXY, HTTP_PROXY and NO_PROXY instead
//	--egress-no-proxy                hosts to reach directly, in the syntax of NO_PROXY
//	--egress-proxy-mode              ByAddress, InsecureSendName or InsecureResolves
func (c *Config) BindProxyFlags(fs *flag.FlagSet, prefix string) {
	prefix = flagvalue.Prefix(prefix)
	// Validate checks the URL. An error here would be printed with the URL's password.
	fs.Var(&flagvalue.Funcs{Get: func() string { return withoutUserInfo(c.Proxy.URL) }, Parse: func(text string) error {
		c.Proxy.URL = strings.TrimSpace(text)
		c.given.proxyURL = true
		if c.Proxy.URL != "" && !c.given.proxyFromEnvironment {
			c.Proxy.FromEnvironment = false
		}
		return nil
	}}, prefix+"proxy", "the `URL` of an http, https or socks5 proxy to connect through")

	fs.Var(&boolFlag{flagvalue.Funcs{Get: func() string { return strconv.FormatBool(c.Proxy.FromEnvironment) }, Parse: func(text string) (err error) {
		c.Proxy.FromEnvironment, err = strconv.ParseBool(text)
		c.given.proxyFromEnvironment = true
		if c.Proxy.FromEnvironment && !c.given.proxyURL {
			c.Proxy.URL = ""
		}
		return err
	}}}, prefix+"proxy-from-environment", "connect through the proxy in HTTPS_PROXY and HTTP_PROXY, and follow NO_PROXY")

	fs.StringVar(&c.Proxy.NoProxy, prefix+"no-proxy", c.Proxy.NoProxy, "`hosts` to reach without that proxy, in the syntax of NO_PROXY")
	bindEnum(fs, prefix+"proxy-mode", &c.Proxy.Mode, proxyModeNames, func() { c.given.proxyMode = true },
		"the `mode` of that proxy: ByAddress asks it for a checked IP address; InsecureSendName and InsecureResolves ask it for the name")
}

// withProxyFlags applies the flags to a proxy that the program has preset in Options, or to nil.
func (c *Config) withProxyFlags(preset *netutil.Proxy) *netutil.Proxy {
	if preset == nil || preset.FromEnvironment && c.given.proxyFromEnvironment {
		return nil
	}
	p := *preset
	p.NoProxy = cmp.Or(c.Proxy.NoProxy, p.NoProxy)
	if c.given.proxyMode {
		p.Mode = c.Proxy.Mode
	}
	return &p
}

func withoutUserInfo(proxyURL string) string {
	if at := strings.LastIndex(proxyURL, "@"); at >= 0 {
		return "..." + proxyURL[at:]
	}
	return proxyURL
}

// A boolFlag is a flag that needs no value.
type boolFlag struct{ flagvalue.Funcs }

func (*boolFlag) IsBoolFlag() bool { return true }
func (*boolFlag) Type() string     { return "bool" } // for the help of pflag

// bindEnum defines a flag that sets *value to the index of one of names, in any case, and then calls onSet.
func bindEnum[T ~int | ~uint8](fs *flag.FlagSet, name string, value *T, names []string, onSet func(), usage string) {
	get := func() string {
		if int(*value) < 0 || int(*value) >= len(names) {
			return "" // Validate reports it
		}
		return names[*value]
	}
	fs.Var(&flagvalue.Funcs{Get: get, Parse: func(text string) error {
		if text = strings.TrimSpace(text); text == "" {
			return nil
		}
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) })
		if i < 0 {
			return errors.New("write one of " + strings.Join(names, ", "))
		}
		*value = T(i)
		onSet()
		return nil
	}}, name, usage)
}

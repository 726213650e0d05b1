package egressconfig

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/configfile"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// A Mode says what is done with the policy.
type Mode int

const (
	// Enforce refuses what the policy refuses.
	Enforce Mode = iota

	// Audit is Off, and also logs what the policy would decide: each distinct scope,
	// target and verdict once an hour, as a line that dialfence learn reads.
	Audit

	// Off behaves as net/http and net.Dialer do: the environment's proxy, no limits
	// and plain errors. It is the preset for an operator that already has users.
	Off
)

var modeNames = []string{Enforce: "enforce", Audit: "audit", Off: "off"}

// A Config says where the policy comes from. Set the program's defaults, and
// then let [Config.BindFlags] fill in the rest. The zero Config refuses every
// destination. Do not copy a Config after binding its flags.
type Config struct {
	Mode Mode

	// Policy is enforced unless PolicyFile is set.
	Policy netutil.Policy

	// PolicyFile names a file that replaces all of Policy, and is reloaded when it changes.
	PolicyFile string

	// CandidateFile names a policy file that is reloaded but not enforced. See
	// netutil.Dialer.SetCandidate.
	CandidateFile string

	// Cluster is added to Policy, and to the policies in PolicyFile and CandidateFile. If
	// both Cluster and a file set the cluster's domain, and they differ, the file does not
	// load. A file's own tests run before Cluster is added.
	Cluster netutil.Cluster

	// Proxy is used if its URL or FromEnvironment is set.
	Proxy netutil.Proxy

	// TenantProxyMode is the mode of [Resource.Proxy].
	TenantProxyMode netutil.ProxyMode

	given givenFlags
}

// Validate reports flags that contradict each other, and a malformed policy or
// proxy. It reads no file. [Config.Load] and [Config.New] call it; call it first
// to tell a wrong command line from an unreadable file.
func (c *Config) Validate() error {
	switch {
	case c.Mode < Enforce || c.Mode > Off:
		return fmt.Errorf("the egress mode %d is none of Enforce, Audit and Off", c.Mode)
	case c.PolicyFile != "" && len(c.given.policy) > 0:
		return fmt.Errorf("give a policy file or --%s, not both; the file holds the whole policy", c.given.policy[0])
	case c.PolicyFile == "" && c.given.policyFile != "" && len(c.given.policy) == 0:
		// Falling back to the default could open everything because of an unset variable.
		effect := "use the default policy"
		if c.permitsEverything() {
			effect = "permit every destination"
		}
		return fmt.Errorf("--%s is blank; name the file, or leave the flag out to %s", c.given.policyFile, effect)
	case c.Proxy.URL != "" && c.Proxy.FromEnvironment:
		return errors.New("give the proxy's URL or take it from the environment, not both")
	}
	if proxy := c.proxy(); proxy != nil && (c.Mode == Enforce || proxy.URL != "") { // net/http ignores a malformed variable
		if _, err := proxy.Addresses(); err != nil {
			return err
		}
	}
	_, err := withCluster(c.Policy, c.Cluster)
	return err
}

func (c *Config) permitsEverything() bool {
	return c.Mode != Enforce || c.Policy.Posture == netutil.Unrestricted()
}

// Load reads the files once, and returns the policy to enforce and the candidate,
// which is nil if there is none. It is for commands that only print or check.
// It logs nothing; see netutil.Policy.Warnings.
func (c *Config) Load() (policy netutil.Policy, candidate *netutil.Policy, err error) {
	if err := c.Validate(); err != nil {
		return netutil.Policy{}, nil, err
	}
	if c.PolicyFile == "" {
		policy, err = withCluster(c.Policy.Clone(), c.Cluster)
	} else {
		policy, err = c.loadFile(c.PolicyFile)
	}
	if err != nil {
		return netutil.Policy{}, nil, err
	}
	if c.CandidateFile != "" {
		candidate = new(netutil.Policy)
		if *candidate, err = c.loadFile(c.CandidateFile); err != nil {
			return netutil.Policy{}, nil, err
		}
	}
	return policy, candidate, nil
}

// loadFile does not use policyfile.Load, which logs warnings to the default logger.
func (c *Config) loadFile(path string) (netutil.Policy, error) {
	data, err := configfile.Read(path)
	if err != nil {
		return netutil.Policy{}, err
	}
	p, err := policyfile.Parse(data)
	if err == nil {
		p, err = withCluster(p, c.Cluster)
	}
	if err != nil {
		return netutil.Policy{}, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// withCluster returns p with the cluster's domain and ranges added, if that is a valid policy.
func withCluster(p netutil.Policy, cluster netutil.Cluster) (_ netutil.Policy, err error) {
	if own := p.Cluster.Domain; own != "" && cluster.Domain != "" && own != cluster.Domain {
		return p, fmt.Errorf("the policy's cluster domain is %q, but the program was given %q", own, cluster.Domain)
	}
	p.Cluster.Domain = cmp.Or(p.Cluster.Domain, cluster.Domain)
	if p.Cluster.Ranges, err = allowlist.Union(p.Cluster.Ranges, cluster.Ranges); err != nil {
		return p, err
	}
	return p, p.Validate()
}

// proxy returns the configured proxy, or nil.
func (c *Config) proxy() *netutil.Proxy {
	if c.Proxy.URL == "" && !c.Proxy.FromEnvironment {
		return nil
	}
	return &c.Proxy
}

package netpol

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
)

// A format is the kind of object that is being compiled.
type format int

const (
	formatKubernetes format = iota
	formatCilium
)

// A compiler holds what is known about the cluster, and collects the result.
// The work for each Egress is done by an egressCompiler.
type compiler struct {
	opts   Options
	format format

	backends     []*backend
	serviceAddrs addrSet                    // the Service CIDRs and every known ClusterIP
	knowsCIDRs   bool                       // whether serviceAddrs has the Service CIDRs
	services     map[string]*corev1.Service // those of Options.Objects, by "name.namespace" and by ClusterIP
	apiServer    []addrsOnPorts

	rules    ruleSet
	egresses []*egressCompiler
	missing  BackendError
	warnings []string

	hasProxyFQDN bool // a proxy is opened by a toFQDNs rule, so its address is not known
}

type addrsOnPorts struct {
	addrs addrSet
	ports portRange
}

func newCompiler(opts Options, format format) (*compiler, error) {
	c := &compiler{opts: opts, format: format, services: map[string]*corev1.Service{}, missing: BackendError{causes: map[string]string{}}}
	// In this order, since each step uses what the earlier ones found.
	err := errors.Join(c.loadBackends(), c.loadServiceAddrs(), opts.validate(c.serviceAddrs), c.loadAPIServer())
	if err != nil {
		return nil, fmt.Errorf("netpol: %w", err)
	}
	return c, nil
}

// addEgresses adds the rules for what each Dialer permits.
func (c *compiler) addEgresses(egress []Egress) error {
	for _, e := range egress {
		ec, err := newEgressCompiler(c, e)
		if err != nil {
			return fmt.Errorf("netpol: %w", err)
		}
		ec.addRules()
		c.egresses = append(c.egresses, ec)
	}
	switch {
	case c.rules.tooLarge():
		return fmt.Errorf("netpol: the policy would have more than %d blocks, selectors and ports; list wider ranges", maxSize)
	case len(c.missing.Entries) > 0:
		return &c.missing
	}
	c.addWarnings()
	return nil
}

// isServiceAddr reports whether an address entry holds nothing but Service addresses.
func (c *compiler) isServiceAddr(e allowlist.Entry) bool {
	return c.serviceAddrs.containsRange(rangeOf(e))
}

// warn adds a warning, unless another Egress has caused the same one.
func (c *compiler) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

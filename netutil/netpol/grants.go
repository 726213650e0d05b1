package netpol

import (
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// ServiceGrants returns, for each namespace, the ClusterIPs and ports of its Services. As
// netutil.Policy.Scopes, they let a tenant reach the Services of its own namespace and no
// others. Call it again whenever a Service changes, since a deleted Service's ClusterIP
// can be given to another namespace. Replace all grants each time, as
// egressconfig.Egress.SetScopes does: a namespace that has no Service left is not in the
// result.
//
// The grants hold no names, because an ExternalName Service makes a name in one
// namespace lead anywhere. A tenant can still dial its Services by name, as long as
// the posture does not have ListedNamesOnly: the Dialer checks the address that the
// name resolves to.
//
// ExternalName Services, headless ones and those without a selector are left out.
// So is a ClusterIP that is also a Metadata address.
func ServiceGrants(services []corev1.Service) (map[string]allowlist.List, error) {
	byNamespace := map[string][]netip.AddrPort{}
	for i := range services {
		service := &services[i]
		if service.Namespace == "" {
			return nil, fmt.Errorf("netpol: the Service %q has no namespace", service.Name)
		}
		for _, b := range ServiceBackends(service) {
			for _, addr := range b.ClusterIPs {
				if netutil.Classify(addr) != netutil.Metadata {
					byNamespace[service.Namespace] = append(byNamespace[service.Namespace], netip.AddrPortFrom(addr, b.Port))
				}
			}
		}
	}

	grants := make(map[string]allowlist.List, len(byNamespace))
	for namespace, addrs := range byNamespace {
		grant, err := allowlist.FromAddrPorts(addrs...)
		if err != nil {
			return nil, fmt.Errorf("netpol: the Services of %q: %w", namespace, err)
		}
		grants[namespace] = grant
	}
	return grants, nil
}

package main

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

// lookUpCluster adds to opts what the cluster knows and the flags did not say,
// with the rights of whoever runs the command. After an error, opts has what was found.
func lookUpCluster(ctx context.Context, s *settings, policy *netutil.Policy, domain string, opts *netpol.Options) error {
	config, err := s.restConfig()
	if err != nil {
		return err
	}
	cluster, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()

	if len(opts.APIServer) == 0 {
		list, err := cluster.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=kubernetes"})
		if err != nil {
			return err
		}
		if opts.APIServer = apiServerEndpoints(list.Items); len(opts.APIServer) == 0 {
			return errors.New("the Service default/kubernetes has no endpoints")
		}
	}

	services, err := cluster.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	given := slices.Clone(opts.Backends)
	for i := range services.Items {
		for _, found := range backendsOf(&services.Items[i], opts.Namespace, domain) {
			found.Names = slices.DeleteFunc(found.Names, func(name string) bool { return leadsOutside(policy, name, found.Port) })
			if found = without(found, given); len(found.Names)+len(found.ClusterIPs) > 0 {
				opts.Backends = append(opts.Backends, found)
			}
		}
	}

	if len(opts.ServiceCIDRs) > 0 {
		return nil
	}
	ranges, err := cluster.NetworkingV1().ServiceCIDRs().List(ctx, metav1.ListOptions{}) // since Kubernetes 1.33
	if err != nil {
		return err
	}
	return appendServiceCIDRs(&opts.ServiceCIDRs, ranges.Items)
}

// apiServerEndpoints takes only the slice that the API server writes for itself,
// and not one that somebody else has labelled for its Service.
func apiServerEndpoints(all []discoveryv1.EndpointSlice) (addrs []netip.AddrPort) {
	for _, slice := range all {
		if slice.Name != "kubernetes" {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			for _, port := range slice.Ports {
				if addr, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil && port.Port != nil {
					addrs = append(addrs, netip.AddrPortFrom(addr, uint16(*port.Port)))
				}
			}
		}
	}
	return addrs
}

// backendsOf adds the names that a Service has for a pod in the controller's namespace.
func backendsOf(service *corev1.Service, controllerNamespace, domain string) []netpol.Backend {
	backends := netpol.ServiceBackends(service)
	names := []string{service.Name + "." + service.Namespace + ".svc." + domain}
	if service.Namespace == controllerNamespace {
		names = append(names, service.Name)
	}
	for i := range backends {
		backends[i].Names = slices.Concat(backends[i].Names, names)
	}
	return backends
}

// leadsOutside reports a short name of a Service that the policy lists with a
// trailing dot. That skips the search list, so "example.com." is not the Service
// example of the namespace com.
func leadsOutside(policy *netutil.Policy, name string, port uint16) bool {
	rooted := func(list allowlist.List) bool { return list.Rooted(name, port) }
	return strings.Count(name, ".") < 2 && (rooted(policy.Allow) || slices.ContainsFunc(slices.Collect(maps.Values(policy.Scopes)), rooted))
}

// without takes from found what --backend has said, so that a selector which a
// tenant wrote is not opened beside the one that the admin gave.
func without(found netpol.Backend, given []netpol.Backend) netpol.Backend {
	for _, g := range given {
		if g.Port == found.Port {
			found.Names = slices.DeleteFunc(found.Names, func(name string) bool { return slices.Contains(g.Names, name) })
			found.ClusterIPs = slices.DeleteFunc(found.ClusterIPs, func(addr netip.Addr) bool { return slices.Contains(g.ClusterIPs, addr) })
		}
	}
	return found
}

func appendServiceCIDRs(prefixes *[]netip.Prefix, ranges []networkingv1.ServiceCIDR) error {
	for _, r := range ranges {
		for _, cidr := range r.Spec.CIDRs {
			prefix, err := netip.ParsePrefix(cidr)
			if err != nil {
				return err
			}
			*prefixes = append(*prefixes, prefix)
		}
	}
	return nil
}

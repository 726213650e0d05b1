package netpol

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

// Objects are the objects of a cluster that say where its names and addresses
// lead, as a List call or kubectl get returns them. Any of them may be left out.
type Objects struct {
	// Services give a Backend for each TCP and UDP port, unless they are of type
	// ExternalName or have no selector. Where Options.Backends has one of a Service's
	// names or ClusterIPs on that port, its Target replaces the Service's pods.
	Services []corev1.Service

	// EndpointSlices give the API server's endpoints, from default/kubernetes. The others
	// can be a tenant's, and give only the numbers of named target ports, for Cilium.
	EndpointSlices []discoveryv1.EndpointSlice

	// ServiceCIDRs add to Options.ServiceCIDRs. A cluster has them from Kubernetes 1.33.
	ServiceCIDRs []networkingv1.ServiceCIDR
}

// Validate reports the objects that are malformed. [Compile] does the same, so
// call it only to find out which of several sources is at fault.
func (o Objects) Validate() error {
	c := &compiler{opts: Options{Objects: o}}
	_, err := apiServerEndpointsIn(o.EndpointSlices)
	return errors.Join(c.loadBackends(), c.loadServiceAddrs(), err)
}

// loadBackends validates Options.Backends, and adds those of the Services after them.
func (c *compiler) loadBackends() error {
	c.services, c.namespaces = map[string]*corev1.Service{}, map[string]bool{}
	var errs []error
	for i, given := range c.opts.Backends {
		errs = append(errs, inField(given.describe(i), c.addBackend(given, nil)))
	}
	for i := range c.opts.Objects.Services {
		service := &c.opts.Objects.Services[i]
		errs = append(errs, inField("Service "+text.Quote(service.Namespace+"/"+service.Name), c.addService(service)))
	}
	return errors.Join(errs...)
}

// describe names the ith of Options.Backends in an error.
func (b Backend) describe(i int) string {
	if b.flagValue != "" {
		return "--backend " + b.flagValue
	}
	return fmt.Sprintf("Backends[%d]", i)
}

func (c *compiler) addBackend(b Backend, service *corev1.Service) error {
	if b.Target.Namespace != "" {
		c.namespaces[b.Target.Namespace] = true
	}
	b, err := b.normalized()
	if err == nil {
		c.backends = append(c.backends, &backend{b, service, new(false)})
	}
	return err
}

func (c *compiler) addService(service *corev1.Service) error {
	c.services[service.Name+"."+service.Namespace], c.namespaces[service.Namespace] = service, true
	for _, addr := range serviceClusterIPs(service) {
		c.services[addr.String()] = service
	}

	switch {
	case service.Namespace == "":
		return errors.New("it has no metadata.namespace")
	case isAPIServer(service.ObjectMeta) && !c.opts.NoAPIServer:
		// It has no selector, but the API server has a rule already. This Backend opens nothing more.
		for _, port := range dialablePorts(service) {
			b := Backend{Names: serviceNames(service), ClusterIPs: serviceClusterIPs(service), Port: uint16(port.Port), Protocol: corev1.ProtocolTCP}
			c.backends = append(c.backends, &backend{b, service, new(false)})
		}
		return nil
	}
	for _, b := range serviceBackends(service) {
		if service.Namespace == c.opts.Namespace && host.IsName(service.Name) {
			b.Names = append(b.Names, service.Name)
		}
		if err := c.addBackend(b, service); err != nil {
			return err
		}
	}
	return nil
}

// loadServiceAddrs collects the Service CIDRs and the known ClusterIPs, and
// checks that no Backend leads to one.
func (c *compiler) loadServiceAddrs() error {
	var errs []error
	cidrs := slices.Clone(c.opts.ServiceCIDRs)
	for _, object := range c.opts.Objects.ServiceCIDRs {
		for _, cidr := range object.Spec.CIDRs {
			prefix, err := netip.ParsePrefix(cidr)
			errs = append(errs, inField("ServiceCIDR "+text.Quote(object.Name), err))
			cidrs = append(cidrs, prefix)
		}
	}
	var clusterIPs []netip.Addr
	for _, b := range c.backends {
		clusterIPs = append(clusterIPs, b.ClusterIPs...)
	}
	for i := range c.opts.Objects.Services {
		clusterIPs = append(clusterIPs, serviceClusterIPs(&c.opts.Objects.Services[i])...)
	}
	c.knowsCIDRs = len(cidrs) > 0
	c.serviceAddrs = policymodel.PrefixSet(cidrs...).Union(policymodel.SingleAddrs(clusterIPs...))

	for i, b := range c.opts.Backends {
		if at := slices.IndexFunc(normalizeAddrs(b.Target.Endpoints), c.serviceAddrs.Contains); at >= 0 {
			errs = append(errs, fmt.Errorf("%s: Target: %s is a ClusterIP, which no rule matches; give the pods behind it", b.describe(i), b.Target.Endpoints[at]))
		}
	}
	return errors.Join(errs...)
}

// isAPIServer reports whether a Service or an EndpointSlice is the API server's own.
func isAPIServer(meta metav1.ObjectMeta) bool {
	return meta.Namespace == metav1.NamespaceDefault && meta.Name == "kubernetes"
}

// ErrNoAPIServer is what [Compile] returns if Options neither say where the API
// server is nor set NoAPIServer.
var ErrNoAPIServer = errors.New("set exactly one of APIServer and NoAPIServer; `kubectl get endpointslice kubernetes -n default` shows the endpoints")

// loadAPIServer finds the API server's addresses: those in Options, and those of
// its EndpointSlice unless Options have more than its ClusterIP.
func (c *compiler) loadAPIServer() error {
	given, err := c.opts.apiServerEndpoints()
	switch {
	case err != nil:
		return err
	case c.opts.NoAPIServer && len(given) > 0:
		return errors.New("set exactly one of APIServer and NoAPIServer, not both")
	case c.opts.NoAPIServer:
		return nil
	}

	// Some network plugins see the ClusterIP, so it may be given, but not by itself.
	c.apiServer = given
	if slices.ContainsFunc(given, func(e policymodel.Group) bool { return len(e.Addrs.Minus(c.serviceAddrs)) > 0 }) {
		return nil
	}
	found, err := apiServerEndpointsIn(c.opts.Objects.EndpointSlices)
	c.apiServer = append(c.apiServer, found...)
	switch {
	case err != nil || len(found) > 0:
		return err
	case c.format == formatCilium:
		c.apiServer = nil // the kube-apiserver entity needs no address
		return nil
	case len(c.opts.APIServer) > 0:
		return fmt.Errorf("APIServer: %s is a ClusterIP, which most network plugins never see; give the endpoints behind it too", c.opts.APIServer[0])
	case len(given) > 0:
		return fmt.Errorf("APIServerRanges: %s has only ClusterIPs, which most network plugins never see; give the endpoints behind them too", c.opts.APIServerRanges)
	}
	return ErrNoAPIServer
}

func (o *Options) apiServerEndpoints() ([]policymodel.Group, error) {
	var (
		endpoints []policymodel.Group
		errs      []error
	)
	for _, endpoint := range o.APIServer {
		addr := host.Normalize(endpoint.Addr())
		if !isConnectable(addr) || endpoint.Port() == 0 {
			errs = append(errs, fmt.Errorf("APIServer: %s is not an address and a port to connect to", endpoint))
		}
		endpoints = append(endpoints, policymodel.Group{Addrs: policymodel.SingleAddrs(addr), Ports: portset.One(endpoint.Port())})
	}
	for e := range o.APIServerRanges.All() {
		if e.Name() != "" || portsOf(e) == portset.All {
			errs = append(errs, fmt.Errorf("APIServerRanges: %s: write addresses with a port, such as 10.0.0.0/28:443", e))
		}
		endpoints = append(endpoints, policymodel.Group{Addrs: policymodel.NewAddrSet(rangeOf(e)).Minus(policymodel.PrefixSet(netutil.Metadata.Prefixes()...)), Ports: portsOf(e)})
	}
	return endpoints, errors.Join(errs...)
}

func apiServerEndpointsIn(endpointSlices []discoveryv1.EndpointSlice) ([]policymodel.Group, error) {
	var endpoints []policymodel.Group
	for _, slice := range endpointSlices {
		if !isAPIServer(slice.ObjectMeta) {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			for _, address := range endpoint.Addresses {
				addr, _ := netip.ParseAddr(address)
				if addr = host.Normalize(addr); !isConnectable(addr) {
					return nil, fmt.Errorf("EndpointSlice default/kubernetes: %s is not an address to connect to", text.Quote(address))
				}
				for _, port := range slice.Ports {
					if port.Port == nil || *port.Port < 1 || *port.Port > portset.Max {
						return nil, errors.New("EndpointSlice default/kubernetes: each port needs a number from 1 to 65535")
					}
					endpoints = append(endpoints, policymodel.Group{Addrs: policymodel.SingleAddrs(addr), Ports: portset.One(uint16(*port.Port))})
				}
			}
		}
	}
	return endpoints, nil
}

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
		for _, b := range serviceBackends(service) {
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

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

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

// Objects are the objects of a cluster that say where its names and addresses
// lead, as a List call or kubectl get returns them. Any of them may be left out.
type Objects struct {
	// Services become Backends, as with [ServiceBackends]. Where Options.Backends
	// has the same host and port, that Backend is used instead.
	Services []corev1.Service

	// EndpointSlices give the API server's endpoints. Only default/kubernetes is
	// read: the API server writes that one itself, while others can be a tenant's.
	EndpointSlices []discoveryv1.EndpointSlice

	// ServiceCIDRs add to Options.ServiceCIDRs. A cluster has them from Kubernetes 1.33.
	ServiceCIDRs []networkingv1.ServiceCIDR
}

// Validate reports the objects that are malformed. [Compile] does the same, so
// call it only to find out which of several sources is at fault.
func (o Objects) Validate() error {
	c := &compiler{opts: Options{Objects: o}, services: map[string]*corev1.Service{}}
	_, err := apiServerEndpointsIn(o.EndpointSlices)
	return errors.Join(c.loadBackends(), c.loadServiceAddrs(), err)
}

// loadBackends validates Options.Backends, and adds those of the Services after them.
func (c *compiler) loadBackends() error {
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
	b, err := b.normalized()
	if err == nil {
		c.backends = append(c.backends, &backend{b, service, new(false)})
	}
	return err
}

func (c *compiler) addService(service *corev1.Service) error {
	c.services[service.Name+"."+service.Namespace] = service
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
	for _, b := range ServiceBackends(service) {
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
	c.serviceAddrs = prefixSet(cidrs...).union(singleAddrs(clusterIPs...))

	for i, b := range c.opts.Backends {
		if at := slices.IndexFunc(normalizeAddrs(b.Target.Endpoints), c.serviceAddrs.contains); at >= 0 {
			errs = append(errs, fmt.Errorf("%s: Target: %s is a ClusterIP, which no rule matches; give the pods behind it", b.describe(i), b.Target.Endpoints[at]))
		}
	}
	return errors.Join(errs...)
}

// isAPIServer reports whether a Service or an EndpointSlice is the API server's own.
func isAPIServer(meta metav1.ObjectMeta) bool {
	return meta.Namespace == metav1.NamespaceDefault && meta.Name == "kubernetes"
}

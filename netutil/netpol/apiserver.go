package netpol

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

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
	if slices.ContainsFunc(given, func(e addrsOnPorts) bool { return len(e.addrs.minus(c.serviceAddrs)) > 0 }) {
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

func (o *Options) apiServerEndpoints() ([]addrsOnPorts, error) {
	var (
		endpoints []addrsOnPorts
		errs      []error
	)
	for _, endpoint := range o.APIServer {
		addr := host.Normalize(endpoint.Addr())
		if !isConnectable(addr) || endpoint.Port() == 0 {
			errs = append(errs, fmt.Errorf("APIServer: %s is not an address and a port to connect to", endpoint))
		}
		endpoints = append(endpoints, addrsOnPorts{singleAddrs(addr), onePort(endpoint.Port())})
	}
	for e := range o.APIServerRanges.All() {
		if e.Name() != "" || portsOf(e) == allPorts {
			errs = append(errs, fmt.Errorf("APIServerRanges: %s: write addresses with a port, such as 10.0.0.0/28:443", e))
		}
		endpoints = append(endpoints, addrsOnPorts{entrySet(e).minus(metadata), portsOf(e)})
	}
	return endpoints, errors.Join(errs...)
}

func apiServerEndpointsIn(endpointSlices []discoveryv1.EndpointSlice) ([]addrsOnPorts, error) {
	var endpoints []addrsOnPorts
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
					if port.Port == nil || *port.Port < 1 || *port.Port > maxPort {
						return nil, errors.New("EndpointSlice default/kubernetes: each port needs a number from 1 to 65535")
					}
					endpoints = append(endpoints, addrsOnPorts{singleAddrs(addr), onePort(uint16(*port.Port))})
				}
			}
		}
	}
	return endpoints, nil
}

package netpol

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

// An Egress describes one Dialer of the program.
type Egress struct {
	// Policy counts with all its scopes, since they share the pod.
	Policy netutil.Policy

	// Proxy is the Dialer's netutil.Options.Proxy, or nil. The proxy is opened,
	// whatever Policy says of its address. A name needs no Backend if it always goes
	// through it: NO_PROXY has neither the name nor an address that listing it opens.
	// A proxy on loopback is confined with the pod, and so spares no name.
	//
	// The addresses that Policy permits stay open; to allow nothing but the proxy,
	// leave Policy zero.
	Proxy *netutil.Proxy

	// UDP opens the permitted ports for UDP as well as TCP.
	UDP bool
}

// Options describe the pods to confine and their cluster.
type Options struct {
	// Name and Namespace are those of the NetworkPolicy. Namespace may be left for
	// kubectl or kustomize to fill in.
	Name, Namespace string

	// PodSelector has the labels of the pods to confine. It must not be empty.
	PodSelector map[string]string

	// APIServer has the endpoints of the Service default/kubernetes, as its
	// EndpointSlices give them; not its ClusterIP. It is required, unless
	// NoAPIServer says that the pods do not need it.
	APIServer   []netip.AddrPort
	NoAPIServer bool

	// DNS is where queries go, by UDP and TCP. The default is the pods labelled
	// k8s-app=kube-dns in kube-system, and the default port is 53. NoDNS opens none.
	DNS   []Target
	NoDNS bool

	// ServiceCIDRs are the cluster's ranges of ClusterIPs. An entry inside them
	// needs a Backend. Without them, only the ClusterIPs of Backends are recognised.
	ServiceCIDRs []netip.Prefix

	// Backends say where names and ClusterIPs lead. One that no Egress permits opens
	// nothing, so it is safe to pass those of every Service in the cluster.
	Backends []Backend
}

// A Target is where packets arrive, after any translation: pods, addresses or both.
type Target struct {
	// Selector has the labels of the pods, which are in Namespace.
	Namespace string
	Selector  map[string]string

	// Endpoints are the addresses of what no selector can choose.
	Endpoints []netip.Addr

	// Port is a number, or the name of a container port of the pods.
	Port intstr.IntOrString
}

var kubeDNS = Target{Namespace: "kube-system", Selector: map[string]string{"k8s-app": "kube-dns"}}

// validate checks all but the Backends.
func (o *Options) validate(services addrSet) error {
	errs := []error{
		within("Name", invalid(o.Name, validation.IsDNS1123Subdomain)),
		within("PodSelector", validateSelector(o.PodSelector)),
	}
	if o.Namespace != "" {
		errs = append(errs, within("Namespace", invalid(o.Namespace, validation.IsDNS1123Label)))
	}
	for _, p := range o.ServiceCIDRs {
		if !p.IsValid() || p != p.Masked() || p.Addr().Is4In6() {
			errs = append(errs, fmt.Errorf("ServiceCIDRs: %s: write a CIDR block without host bits, such as 10.96.0.0/12", p))
		}
	}

	if o.NoAPIServer == (len(o.APIServer) > 0) {
		errs = append(errs, errors.New("set exactly one of APIServer and NoAPIServer; `kubectl get endpointslice kubernetes -n default` shows the endpoints"))
	}
	for _, endpoint := range o.APIServer {
		switch addr := host.Normalize(endpoint.Addr()); {
		case !routable(addr) || endpoint.Port() == 0:
			errs = append(errs, fmt.Errorf("APIServer: %s is not an address and a port to connect to", endpoint))
		case services.Contains(addr):
			errs = append(errs, fmt.Errorf("APIServer: %s is a ClusterIP, which no rule matches; give the endpoints behind it", endpoint))
		}
	}

	if o.NoDNS && len(o.DNS) > 0 {
		errs = append(errs, errors.New("set at most one of DNS and NoDNS"))
	}
	for i, t := range o.DNS {
		errs = append(errs, within(fmt.Sprintf("DNS[%d]", i), t.validate()))
	}
	// A ClusterIP beside others is fine: a cache on the node may answer there, untranslated.
	alive := func(t Target) bool {
		return len(t.Selector) > 0 || slices.ContainsFunc(t.Endpoints, func(a netip.Addr) bool { return !services.Contains(host.Normalize(a)) })
	}
	if len(o.DNS) > 0 && len(o.DNS[0].Endpoints) > 0 && !slices.ContainsFunc(o.DNS, alive) {
		errs = append(errs, errors.New("DNS has only ClusterIPs, which no rule matches; select the pods behind them"))
	}
	return errors.Join(errs...)
}

func (t *Target) validate() error {
	var errs []error
	if len(t.Selector) > 0 || len(t.Endpoints) == 0 {
		errs = append(errs,
			within("Namespace", invalid(t.Namespace, validation.IsDNS1123Label)),
			within("Selector", validateSelector(t.Selector)))
	}
	errs = append(errs, within("Endpoints", validateAddrs(t.Endpoints)))
	switch {
	case t.Port.Type == intstr.Int && (t.Port.IntVal < 0 || t.Port.IntVal > maxPort):
		errs = append(errs, fmt.Errorf("port %d is not from 1 to 65535", t.Port.IntVal))
	case t.Port.Type == intstr.String && len(t.Endpoints) > 0:
		errs = append(errs, fmt.Errorf("port %s: only pods have named ports; give Endpoints a number", text.Quote(t.Port.StrVal)))
	case t.Port.Type == intstr.String:
		errs = append(errs, within("Port", invalid(t.Port.StrVal, validation.IsValidPortName)))
	}
	return errors.Join(errs...)
}

// portOr returns t.Port, or fallback if that is not set.
func (t *Target) portOr(fallback uint16) intstr.IntOrString {
	if t.Port == (intstr.IntOrString{}) {
		return intstr.FromInt32(int32(fallback))
	}
	return t.Port
}

func validateSelector(labels map[string]string) error {
	if len(labels) == 0 {
		return errors.New("it is empty, which would select every pod of the namespace")
	}
	return metav1validation.ValidateLabels(labels, field.NewPath("label")).ToAggregate()
}

func validateAddrs(addrs []netip.Addr) error {
	for _, addr := range addrs {
		if !routable(host.Normalize(addr)) {
			return fmt.Errorf("%s is not an address to connect to", addr)
		}
	}
	return nil
}

func routable(addr netip.Addr) bool { return addr.IsValid() && !addr.IsUnspecified() }

// invalid turns the findings of one of apimachinery's checks into an error.
func invalid(value string, check func(string) []string) error {
	if findings := check(value); len(findings) > 0 {
		return fmt.Errorf("%s: %s", text.Quote(value), strings.Join(findings, "; "))
	}
	return nil
}

// within says which field err is about.
func within(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

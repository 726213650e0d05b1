package netpol

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/internal/text"
)

// Options describe the pods to confine and their cluster.
type Options struct {
	// Name and Namespace are those of the generated policy. Namespace may be left
	// empty for kubectl or kustomize to fill in.
	Name, Namespace string

	// PodSelector has the labels of the pods to confine. It must not be empty.
	PodSelector map[string]string

	// APIServer has the endpoints of the Service default/kubernetes, as its
	// EndpointSlice gives them. Its ClusterIP may be among them, for network plugins
	// that see it, but is not enough. [Compile] needs the endpoints from here, from
	// APIServerRanges or from Objects, unless NoAPIServer says that the pods do not use them.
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

	// Objects supply the API server's endpoints, the Service CIDRs and Backends
	// from the cluster's own objects.
	Objects Objects

	// ClusterDomain is the DNS domain of the Services in Objects, if it is neither
	// cluster.local nor the policy's Cluster.Domain.
	ClusterDomain string

	// APIServerRanges has subnets with a port, such as 10.0.0.0/28:443, for a managed
	// API server whose addresses change.
	APIServerRanges allowlist.List

	// MeshPorts are TCP ports that a service mesh needs besides the target port, such
	// as 15008 for Istio's ambient mode. They are opened on the pods of each opened
	// Backend, and on the permitted addresses in the policy's Cluster.Ranges.
	MeshPorts []uint16
}

// A Target is where packets arrive after any translation: pods, addresses or both.
type Target struct {
	// Selector has the labels of the pods, which are in Namespace.
	Namespace string
	Selector  map[string]string

	// Endpoints are the addresses of destinations that no selector can choose.
	Endpoints []netip.Addr

	// Port is a number, or the name of a container port of the pods.
	Port intstr.IntOrString
}

// dnsTargets returns where DNS queries go, with the defaults applied.
func (o *Options) dnsTargets() []Target {
	targets := slices.Clone(o.DNS)
	if len(targets) == 0 && !o.NoDNS {
		targets = []Target{{Namespace: "kube-system", Selector: map[string]string{"k8s-app": "kube-dns"}}}
	}
	for i := range targets {
		targets[i].Port = targets[i].portOr(53)
	}
	return targets
}

// validate checks everything but the Backends, the Objects and the API server.
func (o *Options) validate(serviceAddrs policymodel.AddrSet) error {
	errs := []error{
		inField("Name", validateWith(validation.IsDNS1123Subdomain, o.Name)),
		inField("PodSelector", validateSelector(o.PodSelector)),
		o.validateDNS(serviceAddrs),
	}
	if o.Namespace != "" {
		errs = append(errs, inField("Namespace", validateWith(validation.IsDNS1123Label, o.Namespace)))
	}
	if o.ClusterDomain != "" && !host.IsName(o.ClusterDomain) {
		errs = append(errs, fmt.Errorf("ClusterDomain: %s is not a domain such as cluster.local", text.Quote(o.ClusterDomain)))
	}
	for _, p := range o.ServiceCIDRs {
		if !p.IsValid() || p != p.Masked() || p.Addr().Is4In6() {
			errs = append(errs, fmt.Errorf("ServiceCIDRs: %s: write a CIDR block without host bits, such as 10.96.0.0/12", p))
		}
	}
	if slices.Contains(o.MeshPorts, 0) {
		errs = append(errs, errors.New("MeshPorts: port 0 is not from 1 to 65535"))
	}
	return errors.Join(errs...)
}

func (o *Options) validateDNS(serviceAddrs policymodel.AddrSet) error {
	var errs []error
	if o.NoDNS && len(o.DNS) > 0 {
		errs = append(errs, errors.New("set at most one of DNS and NoDNS"))
	}
	for i, t := range o.DNS {
		errs = append(errs, inField(fmt.Sprintf("DNS[%d]", i), t.validate()))
	}
	// A ClusterIP beside other targets is fine: a cache on the node may answer at it, untranslated.
	canMatch := func(t Target) bool {
		return len(t.Selector) > 0 || len(policymodel.SingleAddrs(normalizeAddrs(t.Endpoints)...).Minus(serviceAddrs)) > 0
	}
	if len(o.DNS) > 0 && len(o.DNS[0].Endpoints) > 0 && !slices.ContainsFunc(o.DNS, canMatch) {
		errs = append(errs, errors.New("DNS has only ClusterIPs, which no rule matches; select the pods behind them"))
	}
	return errors.Join(errs...)
}

func (t *Target) validate() error {
	var errs []error
	if len(t.Selector) > 0 || len(t.Endpoints) == 0 {
		errs = append(errs,
			inField("Namespace", validateWith(validation.IsDNS1123Label, t.Namespace)),
			inField("Selector", validateSelector(t.Selector)))
	}
	errs = append(errs, inField("Endpoints", validateAddrs(t.Endpoints)))
	switch {
	case t.Port.Type == intstr.Int && (t.Port.IntVal < 0 || t.Port.IntVal > portset.Max):
		errs = append(errs, fmt.Errorf("port %d is not from 1 to 65535", t.Port.IntVal))
	case t.Port.Type == intstr.String && len(t.Endpoints) > 0:
		errs = append(errs, fmt.Errorf("port %s: only pods have named ports; give Endpoints a number", text.Quote(t.Port.StrVal)))
	case t.Port.Type == intstr.String:
		errs = append(errs, inField("Port", validateWith(validation.IsValidPortName, t.Port.StrVal)))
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
		if !isConnectable(host.Normalize(addr)) {
			return fmt.Errorf("%s is not an address to connect to", addr)
		}
	}
	return nil
}

func isConnectable(addr netip.Addr) bool { return addr.IsValid() && !addr.IsUnspecified() }

// validateWith turns the messages of one of apimachinery's checks into an error.
func validateWith(check func(string) []string, value string) error {
	if messages := check(value); len(messages) > 0 {
		return fmt.Errorf("%s: %s", text.Quote(value), strings.Join(messages, "; "))
	}
	return nil
}

// inField puts the name of a field before err, unless err is nil.
func inField(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

const targetSyntax = "A target is pods, as namespace/label=value[,label=value][:port], or an address, as ip or ip:port."

// BindFlags defines these flags in fs. What o holds is their default.
//
//	--name NAME  --namespace NAMESPACE  --pod-selector LABEL=VALUE,...
//	--api-server IP:PORT|CIDR:PORT,...  --no-api-server
//	--dns TARGET  --no-dns
//	--service-cidr CIDR,...
//	--backend HOST:PORT=TARGET
//	--mesh-port PORT,...
//
// A TARGET is pods, as NAMESPACE/LABEL=VALUE[,LABEL=VALUE][:PORT], or an address
// with an optional port. Repeating --api-server, --dns, --service-cidr, --backend
// or --mesh-port adds to it. For pflag, pass fs to AddGoFlagSet.
func (o *Options) BindFlags(fs *flag.FlagSet) {
	fs.StringVar(&o.Name, "name", o.Name, "the `name` of the generated policy")
	fs.StringVar(&o.Namespace, "namespace", o.Namespace, "the `namespace` of the pods to confine")
	selectorUsage := "the `labels` of the pods to confine, as label=value[,label=value]"
	if len(o.PodSelector) > 0 {
		selectorUsage += " (default " + labels.FormatLabels(o.PodSelector) + ")"
	}
	fs.Func("pod-selector", selectorUsage, o.setPodSelector)
	fs.Func("api-server", "the API server's `endpoints`, each as ip:port or subnet:port; its ClusterIP alone is not enough", forEachItem(o.addAPIServer))
	fs.BoolVar(&o.NoAPIServer, "no-api-server", o.NoAPIServer, "do not open the API server")
	fs.Func("dns", "where DNS queries go, as a `target` (see --backend); may be repeated (default kube-system/k8s-app=kube-dns:53)", o.addDNS)
	fs.BoolVar(&o.NoDNS, "no-dns", o.NoDNS, "do not open DNS")
	fs.Func("service-cidr", "the cluster's `ranges` of ClusterIPs", forEachItem(o.addServiceCIDR))
	fs.Func("backend", "where a listed name or ClusterIP leads, as `host:port=target`; may be repeated. "+targetSyntax, o.addBackend)
	fs.Func("mesh-port", "`ports` that a service mesh needs on every permitted pod, such as 15008 for Istio's ambient mode", forEachItem(o.addMeshPort))
}

// forEachItem makes a flag that takes values separated by commas or spaces.
func forEachItem(add func(string) error) func(string) error {
	return func(value string) error {
		for item := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
			if err := add(item); err != nil {
				return err
			}
		}
		return nil
	}
}

func (o *Options) setPodSelector(value string) error {
	selector, err := labels.ConvertSelectorToLabelsMap(value)
	if err != nil {
		return fmt.Errorf("write label=value[,label=value]: %w", err)
	}
	o.PodSelector = selector
	return nil
}

func (o *Options) addAPIServer(item string) error {
	const hint = "write ip:port or subnet:port, such as 172.18.0.2:6443 or 10.0.0.0/28:443"
	list, err := allowlist.Parse(item)
	if err != nil {
		return fmt.Errorf("%s: %w", hint, err)
	}
	for e := range list.All() {
		first, last := e.Ports()
		switch {
		case e.Name() != "":
			return errors.New("a network policy needs an address, not a name")
		case portsOf(e) == portset.All:
			return errors.New("the port is missing; " + hint)
		case isSingleAddr(e) && first == last:
			o.APIServer = append(o.APIServer, netip.AddrPortFrom(rangeOf(e).From(), first))
			return nil
		}
	}
	return o.APIServerRanges.Set(item)
}

func (o *Options) addServiceCIDR(item string) error {
	prefix, err := netip.ParsePrefix(item)
	if err != nil {
		return fmt.Errorf("%s is not a CIDR block such as 10.96.0.0/12", text.Quote(item))
	}
	o.ServiceCIDRs = append(o.ServiceCIDRs, prefix)
	return nil
}

func (o *Options) addMeshPort(item string) error {
	port, err := host.ParsePort(item)
	if err == nil {
		o.MeshPorts = append(o.MeshPorts, port)
	}
	return err
}

func (o *Options) addDNS(value string) error {
	target, err := parseTarget(value)
	if err == nil {
		o.DNS = append(o.DNS, target)
	}
	return err
}

func (o *Options) addBackend(value string) error {
	from, to, ok := strings.Cut(value, "=")
	dialed, err := host.ParseTarget(from)
	if !ok || err != nil {
		return errors.New("write host:port=target, such as gnb.ran.svc:8001=ran/app=gnb:9001")
	}
	b := Backend{Port: dialed.Port, flagValue: value}
	if dialed.Name != "" {
		b.Names = []string{dialed.Name}
	} else {
		b.ClusterIPs = []netip.Addr{dialed.Addr}
	}
	if b.Target, err = parseTarget(to); err != nil {
		return err
	}
	o.Backends = append(o.Backends, b)
	return nil
}

func parseTarget(value string) (Target, error) {
	if h, err := host.Parse(value); err == nil && h.Name == "" {
		return Target{Endpoints: []netip.Addr{h.Addr}}, nil
	}
	if t, err := host.ParseTarget(value); err == nil && t.Name == "" {
		return Target{Endpoints: []netip.Addr{t.Addr}, Port: intstr.FromInt32(int32(t.Port))}, nil
	}
	pods, port, hasPort := strings.Cut(value, ":")
	namespace, selector, _ := strings.Cut(pods, "/")
	set, err := labels.ConvertSelectorToLabelsMap(selector)
	if err != nil || len(set) == 0 {
		return Target{}, fmt.Errorf("%s is not a target. %s", text.Quote(value), targetSyntax)
	}
	target := Target{Namespace: namespace, Selector: set}
	if !hasPort {
		return target, nil
	}
	target.Port = intstr.Parse(port)
	if target.Port.Type == intstr.Int || port == "" {
		_, err = host.ParsePort(port) // in a Target, port 0 would mean the default
	}
	return target, err
}

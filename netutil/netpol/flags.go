package netpol

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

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
		case portsOf(e) == allPorts:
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

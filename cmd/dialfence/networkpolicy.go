package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/manifest"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

type networkPolicyCommand struct {
	opts        netpol.Options
	policyFiles []string
	proxy       netutil.Proxy
	udp         bool
	format      *string
	output      *string
}

func newNetworkPolicyCommand() *cobra.Command {
	var c networkPolicyCommand
	cmd := &cobra.Command{
		Use:   "network-policy --policy FILE --pod-selector LABEL=VALUE [DUMP...]",
		Short: "Print the egress NetworkPolicy or CiliumNetworkPolicy for a policy",
		Long: `Print a network policy that lets the selected pods reach DNS, the API server and
what the policy files permit, and nothing else.

A network policy never sees a Service's name or ClusterIP, so it needs to know the
pods behind them. Each DUMP is a file, or - for standard input, with the output of

  kubectl get services,endpointslices,servicecidrs -A -o yaml

Leave out servicecidrs before Kubernetes 1.33. The flags --api-server, --service-cidr
and --backend can say the same without a dump.

Where the result is wider than the policy, a warning says so. The exit status is 0
whenever a result is printed. The Cilium format is checked against Cilium's schema,
and has not been run on Cilium.`,
		Example: `  kubectl get services,endpointslices,servicecidrs -A -o yaml > cluster.yaml
  dialfence network-policy --policy policy.yaml --namespace ops --pod-selector app=operator cluster.yaml

  # Without a dump, for a managed API server that moves within a subnet:
  dialfence network-policy --policy policy.yaml --pod-selector app=operator \
      --api-server 10.0.0.0/28:443 --backend gnb.ran.svc:8001=ran/app=gnb:9001

  # With names as toFQDNs:
  dialfence network-policy --format cilium --policy policy.yaml --pod-selector app=operator cluster.yaml

  # Nothing but a proxy:
  dialfence network-policy --proxy http://proxy.egress.svc:3128 --pod-selector app=operator cluster.yaml`,
		RunE: c.run,
	}
	shared := flag.NewFlagSet(cmd.Name(), flag.ContinueOnError)
	c.opts.BindFlags(shared)
	flags := cmd.Flags()
	flags.AddGoFlagSet(shared)
	flags.Lookup("name").Usage += " (default: the selector's values and -egress)"
	flags.StringArrayVar(&c.policyFiles, "policy", nil, "a policy `file`; repeat it for each Dialer in the pod")
	flags.StringVar(&c.opts.ClusterDomain, "cluster-domain", "", "the cluster's DNS `domain`, if it is neither cluster.local nor in the policy")
	flags.StringVar(&c.proxy.URL, "proxy", "", "the `URL` of the pods' proxy; without --policy, only the proxy is opened")
	flags.StringVar(&c.proxy.NoProxy, "no-proxy", "", "the pods' NO_PROXY `list`")
	flags.BoolVar(&c.udp, "udp", false, "open the permitted ports for UDP as well as TCP")
	c.format = choiceFlag(cmd, "format", "", "the `kind` of policy", "kubernetes", "cilium")
	c.output = choiceFlag(cmd, "output", "o", "the `encoding` of the result", "yaml", "json")
	return cmd
}

func (c *networkPolicyCommand) run(cmd *cobra.Command, dumps []string) error {
	switch {
	case len(c.policyFiles) == 0 && c.proxy.URL == "":
		return errors.New("give --policy FILE, or --proxy URL to open only a proxy")
	case len(c.opts.PodSelector) == 0:
		return errors.New("give --pod-selector LABEL=VALUE, the labels of the pods to confine")
	case c.proxy.NoProxy != "" && c.proxy.URL == "":
		return errors.New("--no-proxy needs --proxy")
	}
	if c.opts.Name == "" {
		c.opts.Name = networkPolicyName(c.opts.PodSelector)
	}
	egress, err := c.readEgress(cmd)
	if err != nil {
		return err
	}
	for _, path := range dumps {
		if err := c.readDump(cmd, path); err != nil {
			return err
		}
	}

	policy, warnings, err := c.compile(egress)
	if err != nil {
		return c.withAdvice(err)
	}
	for _, warning := range warnings {
		warn(cmd, "%s", warning)
	}
	if *c.output == "json" {
		return printJSON(cmd, policy)
	}
	result, err := yaml.Marshal(policy)
	if err != nil {
		return err
	}
	_, err = cmd.OutOrStdout().Write(result)
	return err
}

// networkPolicyName makes a name from a selector, so that the policies of two
// operators in one namespace do not replace each other.
func networkPolicyName(selector map[string]string) string {
	var words []string
	for _, label := range slices.Sorted(maps.Keys(selector)) {
		words = append(words, strings.ToLower(strings.ReplaceAll(selector[label], "_", "-")))
	}
	name := strings.Join(append(words, "egress"), "-")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "dialfence-egress"
	}
	return name
}

func (c *networkPolicyCommand) readEgress(cmd *cobra.Command) ([]netpol.Egress, error) {
	var proxy *netutil.Proxy
	if c.proxy.URL != "" {
		proxy = &c.proxy
	}
	if len(c.policyFiles) == 0 {
		return []netpol.Egress{{Proxy: proxy}}, nil
	}
	var egress []netpol.Egress
	for _, path := range c.policyFiles {
		policy, err := readPolicy(cmd, path)
		if err != nil {
			return nil, err
		}
		egress = append(egress, netpol.Egress{Policy: policy, Proxy: proxy, UDP: c.udp})
	}
	return egress, nil
}

// readDump adds the Services, EndpointSlices and ServiceCIDRs of a file to the options.
func (c *networkPolicyCommand) readDump(cmd *cobra.Command, path string) error {
	objects, err := readObjects(cmd, path)
	if err != nil {
		return err
	}
	var found netpol.Objects
	for _, object := range objects {
		switch group, _, _ := strings.Cut(object.APIVersion, "/"); group + " " + object.Kind {
		case "v1 Service":
			err = appendDecoded(&found.Services, object)
		case "discovery.k8s.io EndpointSlice":
			err = appendDecoded(&found.EndpointSlices, object)
		case "networking.k8s.io ServiceCIDR":
			err = appendDecoded(&found.ServiceCIDRs, object)
		}
		if err != nil {
			return inFile(path, err)
		}
	}
	if len(found.Services)+len(found.EndpointSlices)+len(found.ServiceCIDRs) == 0 {
		return inFile(path, errors.New("it has no Service, EndpointSlice or ServiceCIDR; if it is a policy file, put --policy before it"))
	}
	all := &c.opts.Objects
	all.Services = append(all.Services, found.Services...)
	all.EndpointSlices = append(all.EndpointSlices, found.EndpointSlices...)
	all.ServiceCIDRs = append(all.ServiceCIDRs, found.ServiceCIDRs...)
	return inFile(path, found.Validate())
}

func appendDecoded[T any](list *[]T, object manifest.Object) error {
	var decoded T
	if err := object.Decode(&decoded); err != nil {
		return err
	}
	*list = append(*list, decoded)
	return nil
}

func (c *networkPolicyCommand) compile(egress []netpol.Egress) (policy runtime.Object, warnings []string, err error) {
	if *c.format == "cilium" {
		return netpol.CompileCilium(c.opts, egress...)
	}
	if policy, err = netpol.Compile(c.opts, egress...); err != nil {
		return nil, nil, err
	}
	return policy, netpol.Warnings(c.opts, egress...), nil
}

// withAdvice says how to fix a compile error with this command's flags.
func (c *networkPolicyCommand) withAdvice(err error) error {
	if errors.Is(err, netpol.ErrNoAPIServer) {
		return errors.New("the API server's endpoints are not known; give --api-server IP:PORT, a dump that has the EndpointSlice default/kubernetes, or --no-api-server")
	}
	if _, ok := errors.AsType[*netpol.BackendError](err); !ok {
		return err
	}
	var sources []string
	for _, path := range c.policyFiles {
		sources = append(sources, displayName(path))
	}
	if c.proxy.URL != "" {
		sources = append(sources, "--proxy")
	}
	advice := "For a Service, give a dump that has it, or --backend HOST:PORT=NAMESPACE/LABEL=VALUE[:PORT]."
	if *c.format != "cilium" {
		advice += "\nFor a name outside the cluster, give --backend HOST:PORT=IP, set namesWithin, or use --proxy or --format cilium."
	}
	return fmt.Errorf("%s: it is not known where these lead:\n%w\n%s", strings.Join(sources, ", "), err, advice)
}

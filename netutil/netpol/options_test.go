package netpol_test

import (
	"flag"
	"io"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/netutil/netpol"
)

var serviceCIDRs = []netip.Prefix{netip.MustParsePrefix("10.96.0.0/12"), netip.MustParsePrefix("fd00:96::/108")}

func TestDNSAndTheAPIServer(t *testing.T) {
	opts := baseOptions()
	opts.ServiceCIDRs, opts.NoDNS, opts.NoAPIServer = serviceCIDRs, false, false
	opts.APIServer = []netip.AddrPort{netip.MustParseAddrPort("[::ffff:172.18.0.2]:6443"), netip.MustParseAddrPort("[fd00::2]:443")}
	denyAll := netpol.Egress{Policy: allowlistOnly("", "0.0.0.0/0, ::/0", "")}
	const apiServer = " | 172.18.0.2/32 on TCP/6443 | fd00::2/128 on TCP/443"
	require.Equal(t, "kube-system/k8s-app=kube-dns on TCP/53 UDP/53"+apiServer, compileSummary(t, opts, denyAll))

	opts.DNS = []netpol.Target{
		{Endpoints: addrs("10.96.0.10")},
		{Endpoints: addrs("169.254.20.10")},
		{Namespace: "openshift-dns", Selector: labels{"dns": "default"}, Port: intstr.FromInt(5353)},
	}
	require.Equal(t, "10.96.0.10/32 on TCP/53 UDP/53 | 169.254.20.10/32 on TCP/53 UDP/53 | openshift-dns/dns=default on TCP/5353 UDP/5353"+apiServer,
		compileSummary(t, opts, denyAll))
}

func TestBadOptions(t *testing.T) {
	apiServer := func(addr netip.AddrPort) func(*netpol.Options) {
		return func(o *netpol.Options) { o.NoAPIServer, o.APIServer = false, []netip.AddrPort{addr} }
	}
	dns := func(target netpol.Target) func(*netpol.Options) {
		return func(o *netpol.Options) { o.NoDNS, o.DNS = false, []netpol.Target{target} }
	}
	backend := func(change func(*netpol.Backend)) func(*netpol.Options) {
		return func(o *netpol.Options) {
			o.Backends = []netpol.Backend{{Names: []string{"a.test"}, Port: 80, Target: netpol.Target{Namespace: "a", Selector: labels{"app": "a"}}}}
			change(&o.Backends[0])
		}
	}
	for want, change := range map[string]func(*netpol.Options){
		`Name: ""`:                    func(o *netpol.Options) { o.Name = "" },
		`Namespace: "a.b"`:            func(o *netpol.Options) { o.Namespace = "a.b" },
		"PodSelector: it is empty":    func(o *netpol.Options) { o.PodSelector = nil },
		"PodSelector: label: Invalid": func(o *netpol.Options) { o.PodSelector = labels{"app": "a b"} },
		"ServiceCIDRs: invalid":       func(o *netpol.Options) { o.ServiceCIDRs = []netip.Prefix{{}} },
		"without host bits":           func(o *netpol.Options) { o.ServiceCIDRs = []netip.Prefix{netip.MustParsePrefix("10.96.0.1/12")} },
		"exactly one of APIServer":    func(o *netpol.Options) { o.NoAPIServer = false },
		"at most one of DNS":          func(o *netpol.Options) { o.DNS = []netpol.Target{{Endpoints: addrs("10.0.0.1")}} },

		"10.96.0.1:443 is a ClusterIP": apiServer(netip.MustParseAddrPort("10.96.0.1:443")),
		"10.0.0.1:0 is not":            apiServer(netip.MustParseAddrPort("10.0.0.1:0")),
		"APIServer: invalid":           apiServer(netip.AddrPort{}),

		"DNS has only ClusterIPs": dns(netpol.Target{Endpoints: addrs("10.96.0.10")}),
		"Selector: it is empty":   dns(netpol.Target{Namespace: "kube-system"}),
		"Endpoints: 0.0.0.0":      dns(netpol.Target{Endpoints: addrs("0.0.0.0")}),
		"only pods have named":    dns(netpol.Target{Endpoints: addrs("10.0.0.1"), Port: intstr.FromString("dns")}),

		"Backends[0]: it needs a Port": backend(func(b *netpol.Backend) { b.Port = 0 }),
		"Names or ClusterIPs":          backend(func(b *netpol.Backend) { b.Names = nil }),
		`name "*.test"`:                backend(func(b *netpol.Backend) { b.Names = []string{"*.test"} }),
		"belongs in ClusterIPs":        backend(func(b *netpol.Backend) { b.Names = []string{"10.96.0.1"} }),
		"ClusterIPs: invalid":          backend(func(b *netpol.Backend) { b.ClusterIPs = []netip.Addr{{}} }),
		"neither TCP nor UDP":          backend(func(b *netpol.Backend) { b.Protocol = "tcp" }),
		`Target: Namespace: ""`:        backend(func(b *netpol.Backend) { b.Target.Namespace = "" }),
		"Target: Selector: it is":      backend(func(b *netpol.Backend) { b.Target.Selector = nil }),
		"port 65536":                   backend(func(b *netpol.Backend) { b.Target.Port = intstr.FromInt(65536) }),
		`Port: "8001"`:                 backend(func(b *netpol.Backend) { b.Target.Port = intstr.FromString("8001") }),
	} {
		opts := baseOptions()
		opts.ServiceCIDRs = serviceCIDRs
		change(&opts)
		np, err := netpol.Compile(opts)
		require.ErrorContains(t, err, want)
		require.Nil(t, np)
	}
}

func parseFlags(args ...string) (netpol.Options, error) {
	opts := netpol.Options{Name: "egress", PodSelector: labels{"app": "default"}}
	flags := flag.NewFlagSet("test", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	opts.BindFlags(flags)
	err := flags.Parse(args)
	return opts, err
}

func TestFlags(t *testing.T) {
	opts, err := parseFlags("--namespace=ops", "--pod-selector=a=1,b=2",
		"--api-server=192.0.2.1:6443, [2001:db8::/64]:443", "--service-cidr=10.96.0.0/12", "--mesh-port=15008",
		"--dns=169.254.20.10", "--dns=openshift-dns/dns=default:5353",
		"--backend=gnb.ran.svc:8001=ran/app=gnb,example.com/part-of=ran:control", "--backend=a.test:443=172.16.0.7",
		"--backend=10.96.0.9:80=[fd00::9]:8080", "--backend=unlisted.test:80=172.16.0.8")
	require.NoError(t, err)
	require.Equal(t, "egress", opts.Name)
	require.Equal(t, "ops", opts.Namespace)
	require.Equal(t, labels{"a": "1", "b": "2"}, opts.PodSelector)

	egress := netpol.Egress{Policy: allowlistOnly("gnb.ran.svc:8001, a.test:443, 10.96.0.9:80", "", "")}
	np, err := netpol.Compile(opts, egress)
	require.NoError(t, err)
	require.Equal(t, []string{
		"169.254.20.10/32 on TCP/53 UDP/53",
		"openshift-dns/dns=default on TCP/5353 UDP/5353",
		"192.0.2.1/32 on TCP/6443",
		"2001:db8::/64 on TCP/443",
		"ran/app=gnb,example.com/part-of=ran on TCP/15008 TCP/control",
		"172.16.0.7/32 on TCP/443",
		"fd00::9/128 on TCP/8080",
	}, summary(np))
	require.Equal(t, []string{"--backend unlisted.test:80=172.16.0.8 has no effect; write its host and port as the policy lists them"}, netpol.Warnings(opts, egress))
}

func TestBadFlags(t *testing.T) {
	for arg, want := range map[string]string{
		"--pod-selector=app":                       "label=value",
		"--api-server=api.test:6443":               "not a name",
		"--api-server=10.0.0.1":                    "the port is missing",
		"--api-server=10.0.0.1/28:443":             "10.0.0.0/28",
		"--service-cidr=10.96.0.0":                 "not a CIDR block",
		"--mesh-port=0":                            "port",
		"--dns=kube-dns":                           "not a target",
		"--backend=gnb.ran.svc=ran/app=gnb":        "host:port=target",
		"--backend=gnb.ran.svc:8001=ran/":          "not a target",
		"--backend=gnb.ran.svc:8001=ran/app=gnb:0": "port",
	} {
		_, err := parseFlags(arg)
		require.ErrorContains(t, err, want, arg)
	}

	opts, err := parseFlags("--no-api-server", "--backend=a.test:80=Not_A_Namespace/app=a")
	require.NoError(t, err)
	_, err = netpol.Compile(opts)
	require.ErrorContains(t, err, "--backend a.test:80=Not_A_Namespace/app=a: Target: Namespace")
}

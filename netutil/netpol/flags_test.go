package netpol_test

import (
	"flag"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil/netpol"
)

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

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/examples/internal/controller"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

func bindNetworkPolicy(flags *flag.FlagSet) action {
	opts := netpol.Options{PodSelector: map[string]string{"app.kubernetes.io/name": controller.Name}}
	flags.StringVar(&opts.Name, "name", controller.Name+"-egress", "the NetworkPolicy's `name`")
	flags.StringVar(&opts.Namespace, "namespace", "ntn-system", "the controller's `namespace`")
	flags.Func("pod-selector", "the `labels` of the controller's pods (default "+labels.FormatLabels(opts.PodSelector)+")", func(text string) (err error) {
		opts.PodSelector, err = labels.ConvertSelectorToLabelsMap(text)
		return err
	})
	flags.Func("api-server", "the API server's endpoints, not its cluster IP, each as `ip:port`; the default is to look them up in the cluster",
		appendEach(&opts.APIServer, parseAddrPort))
	flags.Func("service-cidr", "the cluster's `ranges` of cluster IPs; the default is to look them up in the cluster", appendEach(&opts.ServiceCIDRs, netip.ParsePrefix))
	var backendFlags []string // the texts of the first Backends
	flags.Func("backend", "where a listed name or cluster IP leads, as `host:port=target`; may be repeated. "+targetSyntax, func(text string) error {
		backend, err := parseBackend(text)
		opts.Backends, backendFlags = append(opts.Backends, backend), append(backendFlags, text)
		return err
	})
	flags.Func("dns", "where DNS queries go, as a `target` (see --backend); may be repeated (default kube-system/k8s-app=kube-dns:53)", func(text string) error {
		target, err := parseTarget(text)
		opts.DNS = append(opts.DNS, target)
		return err
	})
	domain := flags.String("cluster-domain", "cluster.local", "the cluster's DNS `domain`")
	offline := flags.Bool("offline", false, "do not contact the cluster")

	return func(ctx context.Context, s *settings, _ string, stdout, stderr io.Writer) error {
		policy, err := s.policy()
		if err != nil {
			return err
		}
		warnIfUnrestricted(stderr, policy)
		lookupErr := errors.New("--offline is set")
		if !*offline {
			lookupErr = lookUpCluster(ctx, s, &policy, *domain, &opts)
		}
		switch {
		case len(opts.APIServer) == 0:
			return fmt.Errorf("give --api-server ip:port, since it could not be looked up: %w", lookupErr)
		case lookupErr != nil && !*offline:
			fmt.Fprintln(stderr, "warning: not everything could be looked up in the cluster:", lookupErr)
		}
		if len(opts.ServiceCIDRs) == 0 {
			fmt.Fprintln(stderr, "warning: without --service-cidr, an entry for a cluster IP may become a rule that never matches")
		}

		networkPolicy, err := netpol.Compile(opts, netpol.Egress{Policy: policy})
		if _, ok := errors.AsType[*netpol.BackendError](err); ok {
			return fmt.Errorf("%w\nCreate the Service first, or give --backend host:port=target. %s", err, targetSyntax)
		} else if err != nil {
			return err
		}
		for i, text := range backendFlags {
			if !hasEffect(opts, i, &policy, networkPolicy) {
				fmt.Fprintf(stderr, "warning: --backend %s has no effect; write its host and port as the policy lists them\n", text)
			}
		}
		return printManifests(stdout, networkPolicy)
	}
}

// hasEffect reports whether compiled depends on the ith Backend. Those with the
// same target are left out too, or each would hide the others.
func hasEffect(opts netpol.Options, i int, policy *netutil.Policy, compiled *networkingv1.NetworkPolicy) bool {
	given := opts.Backends[i]
	sameTarget := func(b netpol.Backend) bool { return reflect.DeepEqual(b.Target, given.Target) }
	opts.Backends = slices.DeleteFunc(slices.Clone(opts.Backends), sameTarget)
	without, err := netpol.Compile(opts, netpol.Egress{Policy: *policy})
	return err != nil || !reflect.DeepEqual(without, compiled)
}

// appendEach is a flag that takes values separated by commas or spaces, and may be repeated.
func appendEach[T any](values *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		for field := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
			value, err := parse(field)
			if err != nil {
				return err
			}
			*values = append(*values, value)
		}
		return nil
	}
}

func parseAddrPort(text string) (netip.AddrPort, error) {
	target, err := netutil.ParseTarget(text)
	if err == nil && target.Name != "" {
		err = errors.New("a NetworkPolicy needs an address, not a name")
	}
	return netip.AddrPortFrom(target.Addr, target.Port), err
}

const targetSyntax = "A target is pods, as namespace/label=value[,label=value][:port], or an address, as ip or ip:port."

func parseBackend(text string) (netpol.Backend, error) {
	from, to, ok := strings.Cut(text, "=")
	dialled, err := netutil.ParseTarget(from)
	if !ok || err != nil {
		return netpol.Backend{}, errors.New("write host:port=target, such as gnb.ran.svc:8001=ran/app=gnb:9001")
	}
	backend := netpol.Backend{Port: dialled.Port}
	if dialled.Name != "" {
		backend.Names = []string{dialled.Name}
	} else {
		backend.ClusterIPs = []netip.Addr{dialled.Addr}
	}
	backend.Target, err = parseTarget(to)
	return backend, err
}

func parseTarget(text string) (netpol.Target, error) {
	if h, err := netutil.ParseHost(text); err == nil && h.Name == "" {
		return netpol.Target{Endpoints: []netip.Addr{h.Addr}}, nil
	}
	if addr, err := parseAddrPort(text); err == nil {
		return netpol.Target{Endpoints: []netip.Addr{addr.Addr()}, Port: intstr.FromInt32(int32(addr.Port()))}, nil
	}
	pods, port, hasPort := strings.Cut(text, ":")
	namespace, selector, _ := strings.Cut(pods, "/")
	set, err := labels.ConvertSelectorToLabelsMap(selector)
	if err != nil || len(set) == 0 {
		return netpol.Target{}, fmt.Errorf("%q is not a target. %s", text, targetSyntax)
	}
	target := netpol.Target{Namespace: namespace, Selector: set}
	if !hasPort {
		return target, nil
	}
	if target.Port = intstr.Parse(port); target.Port.Type == intstr.Int || port == "" {
		_, err = netutil.ParseTarget("pods:" + port) // to netpol, 0 would mean the default
	}
	return target, err
}

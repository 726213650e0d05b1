package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/examples/internal/controller"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

func networkPolicyCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "network-policy",
		Short:   "Print the egress NetworkPolicy for pushes and, with a --fetch flag, for fetches",
		Example: "  ntn-controller network-policy --" + allowFlag + "=gnb.ran.svc:8001 --fetch-unlisted-ports=443",
		Args:    noArgs,
	}
	flags := &flag.FlagSet{}
	opts := netpol.Options{
		Name:        controller.Name + "-egress",
		Namespace:   "ntn-system",
		PodSelector: map[string]string{"app.kubernetes.io/name": controller.Name},
	}
	opts.BindFlags(flags)
	offline := flags.Bool("offline", false, "do not look up Services, Service CIDRs and the API server's endpoints in the cluster")
	cmd.Flags().AddGoFlagSet(flags)

	cmd.RunE = func(*cobra.Command, []string) error {
		stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
		egress, err := egressPaths(s, stderr)
		if err != nil {
			return err
		}
		lookupErr := errors.New("--offline is set")
		if !*offline {
			lookupErr = lookUpCluster(cmd.Context(), s, &opts)
		}
		opts.ClusterDomain = s.push.Cluster.Domain
		networkPolicy, err := netpol.Compile(opts, egress...)
		if errors.Is(err, netpol.ErrNoAPIServer) {
			return errors.Join(errors.New("give --api-server ip:port, since it could not be looked up"), lookupErr)
		}
		if lookupErr != nil && !*offline {
			warn(stderr, "not everything could be looked up in the cluster: "+lookupErr.Error())
		}
		if _, ok := errors.AsType[*netpol.BackendError](err); ok {
			return fmt.Errorf("%w\nCreate the Service first, or give --backend host:port=namespace/label=value[:port] or --backend host:port=ip", err)
		} else if err != nil {
			return err
		}
		warn(stderr, netpol.Warnings(opts, egress...)...)
		text, err := yaml.Marshal(networkPolicy)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(stdout, "---\n%s", text)
		return err
	}
	return cmd
}

// egressPaths describes the controller's Dialers. The default fetch policy would open every
// public address, so the fetch is left out unless the admin has given a flag for it.
func egressPaths(s *settings, stderr io.Writer) ([]netpol.Egress, error) {
	push, fetch, err := s.policies(stderr)
	if err != nil {
		return nil, err
	}
	if !s.hasFetchFlag() {
		warn(stderr, "no ephemerisSource is reachable; to open public ones, give --fetch-unlisted-ports=443")
		return []netpol.Egress{{Policy: push}}, nil
	}
	if fetch.Posture == netutil.PublicOnly() && len(fetch.UnlistedPorts) == 0 {
		warn(stderr, "every public address is opened on every port, for ephemerisSource; narrow that with --fetch-unlisted-ports=443, or close it with --fetch-posture=AllowlistOnly")
	}
	egress := []netpol.Egress{{Policy: push}, {Policy: fetch}}
	if proxy := &s.fetch.Proxy; proxy.URL != "" || proxy.FromEnvironment {
		egress[1].Proxy = proxy
	}
	return egress, nil
}

// lookUpCluster lists the objects that say what the flags did not, with the rights
// of whoever runs the command. After an error, opts has what was found before it.
func lookUpCluster(ctx context.Context, s *settings, opts *netpol.Options) error {
	config, err := s.restConfig()
	if err != nil {
		return err
	}
	cluster, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()

	if len(opts.APIServer) == 0 {
		slices, err := cluster.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=kubernetes"})
		if err != nil {
			return err
		}
		opts.Objects.EndpointSlices = slices.Items
	}
	services, err := cluster.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	opts.Objects.Services = services.Items
	if len(opts.ServiceCIDRs) == 0 {
		ranges, err := cluster.NetworkingV1().ServiceCIDRs().List(ctx, metav1.ListOptions{}) // since Kubernetes 1.33
		if err != nil {
			return err
		}
		opts.Objects.ServiceCIDRs = ranges.Items
	}
	return nil
}

package main

import (
	"cmp"
	"errors"
	"flag"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/internal/controller"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
)

const (
	allowFlag = "remote-control-allowed-endpoint-hosts"

	// sidecar is the only destination of a push if no flag gives a policy.
	sidecar = "127.0.0.1:8001"
	// localOnly lets only kubectl port-forward and a sidecar read the metrics. They name
	// namespaces, and their counts show whether a name resolved.
	localOnly = "allow 127.0.0.1; allow ::1; deny all;"
)

// settings are the controller's flags.
type settings struct {
	flags *pflag.FlagSet

	push, fetch egressconfig.Config
	sidecarOnly bool // no flag gave a push policy
	refresh     time.Duration

	kubeconfig       string
	metricsAddress   string
	metricsRulesText string
	probeAddress     string
	leaderElect      bool
	leaseNamespace   string
	log              zap.Options
}

func (s *settings) bind(into *pflag.FlagSet) {
	flags := &flag.FlagSet{}
	s.push.BindAllowlistFlags(flags, allowFlag)
	flags.Lookup(allowFlag).Usage += ". The default is " + sidecar + ", and a blank value permits every destination but cloud metadata"
	s.push.Cluster.BindFlags(flags, "")
	s.fetch.Policy.Posture = netutil.PublicOnly()
	s.fetch.BindFlags(flags, "fetch")
	flags.DurationVar(&s.refresh, "refresh-interval", controller.DefaultRefresh, "how often a fetched or stationary satellite is pushed again")

	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "a kubeconfig `file`; the default is $KUBECONFIG, ~/.kube/config or the pod's service account")
	flags.StringVar(&s.metricsAddress, "metrics-bind-address", "0", "the `address` that serves /metrics, such as :8080; 0 is none")
	flags.StringVar(&s.metricsRulesText, "metrics-source-rules", localOnly, "`rules` on who may read the metrics, such as \"allow 10.0.7.0/24; deny all;\"")
	flags.StringVar(&s.probeAddress, "health-probe-bind-address", "0", "the `address` that serves /healthz and /readyz, such as :8081; 0 is none")
	flags.BoolVar(&s.leaderElect, "leader-elect", false, "push only while holding a Lease; needed with more than one replica")
	flags.StringVar(&s.leaseNamespace, "leader-election-namespace", "", "the `namespace` of the Lease; the default is the pod's or the kubeconfig's")
	s.log.BindFlags(flags)
	s.flags = into
	flags.VisitAll(func(f *flag.Flag) {
		// The controller always enforces its policies, and tenants name no proxy.
		if f.Name != "fetch-mode" && f.Name != "fetch-tenant-proxy-mode" {
			into.AddGoFlag(f)
		}
	})
}

// complete checks the parsed flags, fills in the push policy if they gave none, and
// applies --cluster-domain and --cluster-ranges to the fetch too.
func (s *settings) complete() (err error) {
	shared, fetch := &s.push.Cluster, &s.fetch.Cluster
	fetch.Domain = cmp.Or(fetch.Domain, shared.Domain)
	fetch.Ranges, err = allowlist.Union(fetch.Ranges, shared.Ranges)
	if err := errors.Join(err, s.push.Validate(), s.fetch.Validate()); err != nil {
		return usageError{err}
	}
	switch {
	case s.push.PolicyFile != "" || s.push.Policy.Allow.Len() > 0:
	case s.flags.Changed(allowFlag):
		s.push.Policy.Posture = controller.AllButMetadata()
	default:
		s.push.Policy = netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(sidecar)}
		s.sidecarOnly = true
	}
	return nil
}

// hasFetchFlag reports whether a flag says where sources may be, or how to reach them.
func (s *settings) hasFetchFlag() (found bool) {
	s.flags.VisitAll(func(f *pflag.Flag) {
		name, isFetch := strings.CutPrefix(f.Name, "fetch-")
		if isFetch && f.Changed && !strings.HasPrefix(name, "cluster-") && !strings.HasPrefix(name, "candidate-") {
			found = true
		}
	})
	return found
}

// policies loads both policies for a subcommand, and prints their warnings.
func (s *settings) policies(stderr io.Writer) (push, fetch netutil.Policy, err error) {
	if push, _, err = s.push.Load(); err != nil {
		return push, fetch, err
	}
	if fetch, _, err = s.fetch.Load(); err != nil {
		return push, fetch, err
	}
	warn(stderr, slices.Concat(push.Warnings(), fetch.Warnings())...)
	warn(stderr, controller.UnrestrictedWarnings(&push, &fetch)...)
	return push, fetch, nil
}

func (s *settings) cluster() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
}

// restConfig returns the API server's configuration. It has no client-side rate
// limit, and relies on the server's priority and fairness instead.
func (s *settings) restConfig() (*rest.Config, error) {
	config, err := s.cluster().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no cluster to talk to; set KUBECONFIG or --kubeconfig")
	} else if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

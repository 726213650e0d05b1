package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/examples/internal/controller"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

const allowFlag = "remote-control-allowed-endpoint-hosts"

// settings are the controller's flags.
type settings struct {
	allow         allowlist.List
	policyFile    string
	policyFileSet bool // the flag was given, perhaps blank
	candidateFile string
	refresh       time.Duration

	kubeconfig     string
	metricsAddress string
	metricsRules   *denycode.Rules
	probeAddress   string
	leaderElect    bool
	leaseNamespace string
	log            zap.Options
}

func (s *settings) bind(flags *flag.FlagSet) {
	flags.Func(allowFlag, "the only destinations of a push, as a `list` such as gnb.ran.svc:8001,10.20.0.0/16; may be repeated. Empty permits every destination",
		func(text string) error {
			list, err := allowlist.Parse(text)
			if err != nil {
				return err
			}
			// Commenting out the last entry must not open everything.
			if list.Len() == 0 && strings.TrimSpace(text) != "" {
				return errors.New("the list has no entry; to permit every destination, leave it blank")
			}
			s.allow, err = allowlist.Union(s.allow, list)
			return err
		})
	flags.Func("policy-file", "a YAML `file` with the whole policy, in place of --"+allowFlag+"; it is reloaded when it changes, and its scopes are namespaces",
		func(path string) error {
			if s.policyFile != "" {
				return errors.New("the flag is repeated, and one file would replace the other; merge the two")
			}
			s.policyFile, s.policyFileSet = path, true
			return nil
		})
	flags.StringVar(&s.candidateFile, "candidate-policy-file", "", "a policy `file` that is not enforced: where it would decide otherwise, that is logged and counted")
	flags.DurationVar(&s.refresh, "refresh-interval", controller.DefaultRefresh, "how often a stationary satellite's ephemeris is pushed again")

	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "a kubeconfig `file`; the default is $KUBECONFIG, ~/.kube/config or the pod's service account")
	flags.StringVar(&s.metricsAddress, "metrics-bind-address", "0", "the `address` that serves /metrics, such as :8080; 0 is none")
	flags.Func("metrics-source-rules", "`rules` on who may read the metrics, such as \"allow 10.0.0.0/8; deny all;\"", func(text string) error {
		rules, err := denycode.ParseRules(text)
		s.metricsRules = &rules
		return err
	})
	flags.StringVar(&s.probeAddress, "health-probe-bind-address", "0", "the `address` that serves /healthz and /readyz, such as :8081; 0 is none")
	flags.BoolVar(&s.leaderElect, "leader-elect", false, "push only while holding a Lease; needed with more than one replica")
	flags.StringVar(&s.leaseNamespace, "leader-election-namespace", "", "the `namespace` of the Lease; the default is the pod's or the kubeconfig's")
	s.log.BindFlags(flags)
}

// policy returns the policy that the flags describe.
func (s *settings) policy() (netutil.Policy, error) {
	switch {
	case s.policyFile != "" && s.allow.Len() > 0:
		return netutil.Policy{}, usageError{fmt.Errorf("give --policy-file or --%s, not both; the file's key allow holds the list", allowFlag)}
	case s.policyFile != "":
		return policyfile.Load(s.policyFile)
	case s.allow.Len() == 0 && s.policyFileSet: // an unset variable must not open everything
		return netutil.Policy{}, usageError{errors.New("--policy-file is blank; name the file, or leave the flag out to permit every destination")}
	case s.allow.Len() == 0:
		return netutil.Policy{Posture: netutil.Unrestricted()}, nil
	}
	return netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: s.allow}, nil
}

// candidate returns the candidate policy, or nil.
func (s *settings) candidate() (*netutil.Policy, error) {
	if s.candidateFile == "" {
		return nil, nil
	}
	p, err := policyfile.Load(s.candidateFile)
	return &p, err
}

func (s *settings) cluster() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
}

// restConfig returns the way to the API server, whose own fairness takes the place of a client's rate limit.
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

package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/netutil"
)

func TestAGrantServesOnlyItsOwnNamespace(t *testing.T) {
	byService := func(s *simulation) *v1alpha1.NTNCellConfig {
		_, cfg := s.behindService()
		return cfg
	}
	byServerName := func(s *simulation) *v1alpha1.NTNCellConfig {
		cfg := stationary()
		cfg.Spec.Provider.RemoteControl.TLS = &v1alpha1.TLS{Mode: v1alpha1.ModeTLS, SecretName: "missing", ServerName: "backend.test"}
		return s.create(cfg)
	}
	for name, tt := range map[string]struct {
		create       func(*simulation) *v1alpha1.NTNCellConfig
		allow, grant string
		granted      string // the reason if the grant is the namespace's own
	}{
		"Service name": {byService, "", "gnb.ran.svc:8001", v1alpha1.ReasonPushed},
		"cluster IP":   {byService, "", gnbAddress, v1alpha1.ReasonPushed},
		// The Secret is missing, so that reason shows that the name has passed.
		"serverName": {byServerName, gnbAddress, "backend.test:8001", v1alpha1.ReasonCredentialUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) {
				policy := allowOnly(tt.allow)
				policy.Scopes = map[string]allowlist.List{"another-tenant": allowlist.MustParse(tt.grant)}
				s.setPolicy(policy)
				cfg := tt.create(s)
				s.run(time.Second)
				require.Equal(t, v1alpha1.ReasonEndpointNotAllowed, s.reason(cfg))
				require.Empty(t, s.network.Attempts())
				require.Zero(t, cfg.Status.AttemptedGeneration, "the refusal should come before the credentials, and not from the dial")

				policy.Scopes[cfg.Namespace] = allowlist.MustParse(tt.grant)
				s.setPolicy(policy)
				s.run(time.Second)
				require.Equal(t, tt.granted, s.reason(cfg))
			})
		})
	}
}

// behindService returns a Service whose cluster IP is the gNB's address, and a resource that names it.
func (s *simulation) behindService() (*corev1.Service, *v1alpha1.NTNCellConfig) {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ran", Name: "gnb"},
		Spec: corev1.ServiceSpec{
			Selector:   map[string]string{"app": "gnb"},
			ClusterIPs: []string{"10.0.0.1"},
			Ports:      []corev1.ServicePort{{Port: 8001, Protocol: corev1.ProtocolTCP, TargetPort: intstr.FromInt32(8001)}},
		},
	}
	require.NoError(s.t, s.api.Create(s.t.Context(), service))
	cfg := celltest.Moving("ran", "cell", "", 4*time.Minute)
	cfg.Spec.Provider.RemoteControl.ServiceRef = &v1alpha1.ServiceRef{Name: "gnb", Port: intstr.FromInt32(8001)}
	return service, s.create(cfg)
}

func TestServiceChange(t *testing.T) {
	selecting := func(selector map[string]string) func(*corev1.ServiceSpec) {
		return func(spec *corev1.ServiceSpec) { spec.Selector = selector }
	}
	for name, tt := range map[string]struct {
		changes                         []func(*corev1.ServiceSpec)
		retriesFailed, repeatsDelivered bool
	}{
		"selector":             {[]func(*corev1.ServiceSpec){selecting(map[string]string{"app": "green"})}, true, true},
		"target port":          {[]func(*corev1.ServiceSpec){func(spec *corev1.ServiceSpec) { spec.Ports[0].TargetPort = intstr.FromString("control") }}, true, true},
		"unusable for a while": {[]func(*corev1.ServiceSpec){selecting(nil), selecting(map[string]string{"app": "gnb"})}, true, false},
		"another port": {[]func(*corev1.ServiceSpec){func(spec *corev1.ServiceSpec) {
			spec.Ports = append(spec.Ports, corev1.ServicePort{Name: "metrics", Port: 9090, Protocol: corev1.ProtocolTCP})
		}}, false, false},
	} {
		for _, delivered := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				simulate(t, func(t *testing.T, s *simulation) {
					if !delivered {
						s.gnb.Close()
					}
					service, _ := s.behindService()
					s.run(time.Second)
					require.Len(t, s.network.Attempts(), 1)
					for _, change := range tt.changes {
						celltest.Edit(t, s.api, service, func() { change(&service.Spec) })
						s.resync()
						s.run(time.Second)
					}
					want := 1
					if delivered && tt.repeatsDelivered || !delivered && tt.retriesFailed {
						want = 2
					}
					require.Len(t, s.network.Attempts(), want, "delivered: %v", delivered)
				})
			})
		}
	}
}

func TestADeliveryDoesNotCountForAnotherBackend(t *testing.T) {
	for _, restart := range []string{"never", "before it is seen", "after it is seen"} {
		simulate(t, func(t *testing.T, s *simulation) {
			service, cfg := s.behindService()
			s.run(time.Second)
			s.restart()
			s.run(10 * time.Second)
			require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
			require.Len(t, s.sent(), 1, "a restart alone is no change")

			celltest.Edit(t, s.api, service, func() { service.Spec.ClusterIPs = []string{"10.0.0.99"} })
			if restart != "before it is seen" {
				s.resync()
				s.run(time.Second)
			}
			if restart != "never" {
				s.restart()
			}
			s.run(time.Minute)
			require.Equal(t, v1alpha1.ReasonPushFailed, s.reason(cfg))
			s.run(time.Hour)
			require.Equal(t, v1alpha1.ReasonStale, s.reason(cfg))
		})
	}
}

func TestCandidateChecksAServiceAsItWouldInForce(t *testing.T) {
	byName, other := allowOnly("gnb.ran.svc:8001"), allowOnly("other.test")
	deniedByName := unrestricted
	deniedByName.Deny = byName.Allow
	for name, tt := range map[string]struct {
		inForce, candidate netutil.Policy
		disagrees          bool
	}{
		"lists the name":        {unrestricted, byName, false},
		"lists the cluster IP":  {byName, allowOnly(gnbAddress), false},
		"denies the name":       {unrestricted, deniedByName, true},
		"lists neither":         {unrestricted, other, true},
		"permits a refused one": {other, byName, true},
	} {
		for _, later := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				simulate(t, func(t *testing.T, s *simulation) {
					s.setPolicy(tt.inForce)
					s.behindService()
					if later {
						s.run(time.Second)
					}
					require.NoError(t, s.reconciler.pushEgress.SetCandidate(&tt.candidate))
					s.resync()
					s.run(time.Second)
					require.Equal(t, tt.disagrees, samples(t, s.reconciler.metrics.pushPolicy.disagreements) != "", "set after the push: %v", later)
				})
			})
		}
	}
}

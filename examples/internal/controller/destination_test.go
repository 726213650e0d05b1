package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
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

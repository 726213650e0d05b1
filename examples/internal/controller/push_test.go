package controller

import (
	"context"
	"errors"
	"io"
	"net/url"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/credential"
	"github.com/dialfence/dialfence/netutil"
)

// failingReader fails each Get with the error that fail returns, if there is one.
type failingReader struct {
	client.Reader
	fail func() error
}

func (r failingReader) Get(ctx context.Context, key client.ObjectKey, o client.Object, opts ...client.GetOption) error {
	if err := r.fail(); err != nil {
		return err
	}
	return r.Reader.Get(ctx, key, o, opts...)
}

func TestARuledOutDestinationCausesNoSecretRead(t *testing.T) {
	for name, tt := range map[string]struct {
		endpoint, serverName string
		reads                int
		want                 string
	}{
		"unlisted address":    {"10.0.0.2:8001", "", 0, v1alpha1.ReasonEndpointNotAllowed},
		"unlisted name":       {"other.test:8001", "", 0, v1alpha1.ReasonEndpointNotAllowed},
		"unlisted serverName": {gnbAddress, "other.test", 0, v1alpha1.ReasonEndpointNotAllowed},
		"listed":              {gnbAddress, "", 1, v1alpha1.ReasonCredentialUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) {
				s.setPolicy(allowOnly(gnbAddress))
				reads := 0
				s.reconciler.secrets = failingReader{s.api, func() error { reads++; return nil }}
				cfg := celltest.Stationary("ran", "cell", tt.endpoint)
				cfg.Spec.Provider.RemoteControl.TLS = &v1alpha1.TLS{Mode: v1alpha1.ModeTLS, SecretName: "missing", ServerName: tt.serverName}
				s.create(cfg)
				s.run(time.Second)
				require.Equal(t, tt.want, s.reason(cfg))
				require.Equal(t, tt.reads, reads)
			})
		})
	}
}

func TestAPIServerOutageIsNotTheSecretsFault(t *testing.T) {
	for name, tt := range map[string]struct {
		err        error
		writesFail bool
		want       string
	}{
		"no answer":           {&url.Error{Op: "Get", Err: syscall.ECONNREFUSED}, false, v1alpha1.ReasonPushFailed},
		"still starting":      {apierrors.NewForbidden(corev1.Resource("secrets"), "cred", errors.New("no roles yet")), true, v1alpha1.ReasonPushFailed},
		"busy":                {apierrors.NewTooManyRequests("slow down", 1), false, v1alpha1.ReasonPushFailed},
		"unavailable":         {apierrors.NewServiceUnavailable("restarting"), false, v1alpha1.ReasonPushFailed},
		"gateway timeout":     {apierrors.NewTimeoutError("too slow", 1), false, v1alpha1.ReasonPushFailed},
		"storage timeout":     {apierrors.NewServerTimeout(corev1.Resource("secrets"), "get", 1), false, v1alpha1.ReasonPushFailed},
		"token expired":       {apierrors.NewUnauthorized("expired"), false, v1alpha1.ReasonPushFailed},
		"cut off":             {io.ErrUnexpectedEOF, false, v1alpha1.ReasonPushFailed},
		"about this one only": {apierrors.NewInternalError(errors.New("cannot decrypt")), false, v1alpha1.ReasonCredentialUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) {
				require.NoError(t, s.api.Create(t.Context(), celltest.Secret("ran", "cred", nil)))
				s.setPolicy(allowOnly("10.0.0.2"))
				// Nothing listens there, so ProviderPushFailed shows that the Secret was read.
				cfg := celltest.Stationary("ran", "cell", "10.0.0.2:8001")
				cfg.Spec.Provider.RemoteControl.TLS = &v1alpha1.TLS{Mode: v1alpha1.ModeTLS, SecretName: "cred"}
				s.create(cfg)

				back := time.Now().Add(20 * time.Second)
				s.reconciler.secrets = failingReader{s.api, func() error {
					if time.Now().Before(back) {
						return tt.err
					}
					return nil
				}}
				s.apiDown.Store(tt.writesFail)
				s.readsFail = true
				s.run(time.Until(back))
				s.apiDown.Store(false)
				s.readsFail = false
				s.run(2 * time.Second)
				require.Equal(t, tt.want, s.reason(cfg))
			})
		})
	}
}

func TestASecretGoesOnlyWhereTheAdminOrItsOwnerSays(t *testing.T) {
	const sent = v1alpha1.ReasonPushFailed // nothing listens there
	for _, tt := range []struct {
		posture                 netutil.Posture
		endpoint, binding, want string
	}{
		{AllButMetadata(), "10.0.0.2:8001", "", v1alpha1.ReasonCredentialUnavailable},
		{AllButMetadata(), "10.0.0.2:8001", "10.0.0.2:8001", sent},
		{AllButMetadata(), "10.0.0.3:8001", "", sent},
		{netutil.PublicOnly(), "public.test:8001", "", v1alpha1.ReasonCredentialUnavailable},
		{netutil.PublicOnly(), "listed.test:8001", "", sent},
	} {
		simulate(t, func(t *testing.T, s *simulation) {
			s.dns.Set("public.test", "93.184.216.34")
			s.dns.Set("listed.test", "93.184.216.34")
			s.setPolicy(netutil.Policy{Posture: tt.posture, Allow: allowlist.MustParse("10.0.0.3, listed.test")})
			secret := celltest.Secret("ran", "cred", nil)
			if tt.binding != "" {
				secret.Annotations = map[string]string{credential.BindingAnnotation: tt.binding}
			}
			require.NoError(t, s.api.Create(t.Context(), secret))
			cfg := celltest.Stationary("ran", "cell", tt.endpoint)
			cfg.Spec.Provider.RemoteControl.TLS = &v1alpha1.TLS{Mode: v1alpha1.ModeTLS, SecretName: "cred"}
			s.create(cfg)
			s.run(30 * time.Second)
			require.Equal(t, tt.want, s.reason(cfg), "%+v", tt)
			require.Equal(t, tt.want == sent, len(s.network.Attempts()) > 0)
		})
	}
}

func testRetryAnnotation(t *testing.T, n *tenant) {
	n.start(allowOnly(gnbAddress))
	cfg := n.cell(gnbAddress)
	cfg.Spec.Provider.RemoteControl.TLS = &v1alpha1.TLS{Mode: v1alpha1.ModeTLS, SecretName: "cred"}
	n.expect(cfg, v1alpha1.ReasonCredentialUnavailable)
	n.create(celltest.Secret(n.namespace, "cred", nil))
	celltest.Edit(t, n, cfg, func() { cfg.Annotations = map[string]string{v1alpha1.RetryAnnotation: "1"} })
	n.await(cfg, v1alpha1.ReasonPushFailed) // nothing listens there, so the Secret was read
}

package credential_test

import (
	"bytes"
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/credential"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
)

func TestFromSecret(t *testing.T) {
	ca := testcert.NewCA(t)
	cert := ca.Issue(t, "client")
	type change func(*corev1.Secret, *credential.Use)
	set := func(key, value string) change {
		return func(s *corev1.Secret, _ *credential.Use) { s.Data[key] = []byte(value) }
	}
	bind := func(list, serverName string) change {
		return func(s *corev1.Secret, u *credential.Use) {
			s.Annotations, u.ServerName = map[string]string{credential.BindingAnnotation: list}, serverName
		}
	}
	for name, tt := range map[string]struct {
		change change
		want   string // in the error
	}{
		"token with a newline":  {set("token", "s3cret\r\n"), ""},
		"saved on Windows":      {set("ca.crt", "\ufeff"+string(bytes.ReplaceAll(ca.PEM, []byte("\n"), []byte("\r\n")))), ""},
		"tls sends no identity": {func(_ *corev1.Secret, u *credential.Use) { u.Mutual = false }, ""},
		"bound by name":         {bind("other:1,\n GNB.ran.svc.:8001", "gnb.ran.svc"), ""},
		"bound by cluster IP":   {bind("10.96.0.0/16", "gnb.ran.svc"), ""},
		"bound with serverName": {bind("*.ran.svc", "b.ran.svc"), ""},

		"bound elsewhere":       {bind("other.ran.svc", "gnb.ran.svc"), "does not list gnb.ran.svc"},
		"bound to another port": {bind("gnb.ran.svc:8002", "gnb.ran.svc"), "on port 8001"},
		"bound to nothing":      {bind("", "gnb.ran.svc"), "does not list"},
		"another backend":       {bind("gnb.ran.svc", "b.ran.svc"), "serverName b.ran.svc"},
		"malformed binding":     {bind("gnb.ran.svc, *", "gnb.ran.svc"), credential.BindingAnnotation},
		"no label":              {func(s *corev1.Secret, _ *credential.Use) { s.Labels = nil }, "opted in"},
		"label false":           {func(s *corev1.Secret, _ *credential.Use) { s.Labels[credential.OptInLabel] = "false" }, "opted in"},
		"service account":       {func(s *corev1.Secret, _ *credential.Use) { s.Type = corev1.SecretTypeServiceAccountToken }, "never sent"},
		"bootstrap token":       {func(s *corev1.Secret, _ *credential.Use) { s.Type = corev1.SecretTypeBootstrapToken }, "never sent"},
		"copied account token": {func(s *corev1.Secret, _ *credential.Use) {
			s.Annotations = map[string]string{corev1.ServiceAccountNameKey: "default"}
		}, "never sent"},
		"token without ca.crt": {func(s *corev1.Secret, _ *credential.Use) { delete(s.Data, "ca.crt") }, "needs ca.crt"},
		"empty ca.crt":         {set("ca.crt", ""), "no PEM"},
		"blank token":          {set("token", "\n"), "one word"},
		"token with a header":  {set("token", "s3cret\r\nX-Admin: 1"), "one word"},
		"token beyond ASCII":   {set("token", "s3cret\u200b"), "one word"},
		"no key":               {set("tls.key", ""), "tls.crt and tls.key"},
		"another key":          {set("tls.key", string(ca.Issue(t, "other").KeyPEM)), "does not match"},
	} {
		t.Run(name, func(t *testing.T) {
			secret := celltest.Secret("ran", "cred", map[string][]byte{"ca.crt": ca.PEM, "token": []byte("s3cret"), "tls.crt": cert.CertPEM, "tls.key": cert.KeyPEM})
			use := credential.Use{Hosts: []string{"gnb.ran.svc", "10.96.0.7"}, Port: 8001, ServerName: "gnb.ran.svc", Mutual: true}
			tt.change(secret, &use)
			creds, err := credential.FromSecret(secret, use)
			if tt.want != "" {
				require.ErrorContains(t, err, tt.want)
				require.NotContains(t, err.Error(), "s3cret")
				require.Zero(t, creds)
				return
			}
			require.NoError(t, err)
			require.Equal(t, "s3cret", creds.Token)
			require.Equal(t, use.ServerName, creds.TLS.ServerName)
			require.False(t, creds.TLS.InsecureSkipVerify)
			require.EqualValues(t, tls.VersionTLS12, creds.TLS.MinVersion)
			require.True(t, ca.Pool.Equal(creds.TLS.RootCAs))
			require.Equal(t, use.Mutual, len(creds.TLS.Certificates) == 1)
		})
	}
}

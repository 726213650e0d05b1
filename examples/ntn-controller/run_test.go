package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/credential"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/internal/testutil/nginxtest"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
)

// The subtests run one at a time, since each controller serves the whole cluster.
func TestInCluster(t *testing.T) {
	t.Parallel()
	image := startImageBuild(t)
	c := startCluster(t, &envtest.Environment{})
	t.Run("manifests", c.testManifests)
	t.Run("least privilege", c.testLeastPrivilege)
	t.Run("tenant role", c.testTenantRole)
	t.Run("samples", c.testSamples)
	t.Run("source", c.testSource)
	t.Run("source without RBAC", c.testSourceWithoutRBAC)
	t.Run("pushes through nginx", c.testPushesThroughNginx)
	t.Run("two copies with a blank list", c.testTwoCopies)
	t.Run("policy files and metrics", c.testPolicyFiles)
	t.Run("leader election", c.testLeaderElection)
	t.Run("stored before the rule", c.testStoredBeforeTheRule)
	t.Run("network-policy", c.testNetworkPolicy)
	t.Run("admission-policy", c.testAdmissionPolicy)
	t.Run("image", func(t *testing.T) { c.testImage(t, image) })
}

func (c *cluster) testPushesThroughNginx(t *testing.T) {
	ca := testcert.NewCA(t)
	server, identity := ca.Issue(t, "127.0.0.1", "gnb.test"), ca.Issue(t, "controller")
	nginx := nginxtest.New(t)
	var conf string
	proxy := func(rules string) (string, *gnbsim.Server) {
		gnb, address := celltest.GNB(t, gnbsim.Options{}), nginx.Listen("127.0.0.1")
		conf += fmt.Sprintf(`server { listen %s; location / { proxy_pass http://%s; proxy_http_version 1.1;
			proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade; } }`, address+rules, gnb.Addr())
		return address, gnb
	}
	ssl := fmt.Sprintf(" ssl; ssl_certificate %s; ssl_certificate_key %s", nginx.WriteFile("tls.crt", server.CertPEM), nginx.WriteFile("tls.key", server.KeyPEM))
	plain, plainGNB := proxy("")
	token, tokenGNB := proxy(ssl + `; if ($http_authorization != "Bearer s3cret") { return 401; } server_tokens off`)
	mutual, mutualGNB := proxy(ssl + `; if ($ssl_server_name != gnb.test) { return 421; } ssl_verify_client on; ssl_client_certificate ` + nginx.WriteFile("ca.crt", ca.PEM))
	nginx.Start(conf)
	decoy := celltest.NewDecoy(t)

	namespace := c.namespace(t)
	for name, data := range map[string]map[string][]byte{
		"token":       {"ca.crt": ca.PEM, "token": []byte("s3cret\n")},
		"wrong-token": {"ca.crt": ca.PEM, "token": []byte("guess")},
		"wrong-ca":    {"ca.crt": testcert.NewCA(t).PEM, "token": []byte("s3cret")},
		"identity":    {"ca.crt": ca.PEM, "tls.crt": identity.CertPEM, "tls.key": identity.KeyPEM},
		"never-read":  {"ca.crt": ca.PEM},
	} {
		secret := celltest.Secret(namespace, name, data)
		if name == "token" {
			secret.Annotations = map[string]string{credential.BindingAnnotation: token}
		}
		require.NoError(t, c.Create(t.Context(), secret))
	}
	p := c.run(t, allow(strings.Join([]string{plain, token, mutual, "gnb.test"}, ",")))
	for i, tt := range []struct {
		endpoint string
		tls      *v1alpha1.TLS
		reason   string
	}{
		{decoy.Addr.String(), &v1alpha1.TLS{Mode: "tls", SecretName: "never-read"}, v1alpha1.ReasonEndpointNotAllowed},
		{token, &v1alpha1.TLS{Mode: "tls", SecretName: "never-read", ServerName: "admin.test"}, v1alpha1.ReasonEndpointNotAllowed},
		{plain, nil, v1alpha1.ReasonPushed},
		{token, &v1alpha1.TLS{Mode: "tls", SecretName: "token"}, v1alpha1.ReasonPushed},
		{mutual, &v1alpha1.TLS{Mode: "mtls", SecretName: "identity", ServerName: "gnb.test"}, v1alpha1.ReasonPushed},
		{mutual, &v1alpha1.TLS{Mode: "tls", SecretName: "identity", ServerName: "gnb.test"}, v1alpha1.ReasonEndpointRejected},
		{mutual, &v1alpha1.TLS{Mode: "tls", SecretName: "token"}, v1alpha1.ReasonCredentialUnavailable},
		{token, &v1alpha1.TLS{Mode: "tls", SecretName: "wrong-token"}, v1alpha1.ReasonEndpointRejected},
		{token, &v1alpha1.TLS{Mode: "tls", SecretName: "wrong-ca"}, v1alpha1.ReasonPushFailed},
		{token, &v1alpha1.TLS{Mode: "tls"}, v1alpha1.ReasonPushFailed}, // the system's roots
	} {
		cfg := celltest.Moving(namespace, fmt.Sprint("cell-", i), tt.endpoint, 5*time.Minute)
		cfg.Spec.Provider.RemoteControl.TLS = tt.tls
		c.expect(t, cfg, tt.reason)
	}
	for _, gnb := range []*gnbsim.Server{plainGNB, tokenGNB, mutualGNB} {
		require.Equal(t, gnbsim.Stats{Connections: 1, Requests: 1, Queued: 1, PeakQueue: 1}, gnb.Stats())
	}
	require.Zero(t, decoy.Accepted.Load())

	audit, err := os.ReadFile(c.auditLog)
	require.NoError(t, err)
	require.Contains(t, string(audit), "/secrets/identity")
	require.NotContains(t, string(audit), "never-read")
	require.Equal(t, strings.Count(string(audit), `"verb":`), strings.Count(string(audit), `"verb":"get"`))

	p.awaitLog(t, credential.BindingAnnotation+" does not list")
	p.awaitLog(t, "certificate signed by unknown authority")
	p.awaitLog(t, "not allowed: "+decoy.Addr.String())
	require.NotContains(t, p.log(), "s3cret")
	require.NotContains(t, p.log(), "WARNING")
	require.Regexp(t, `NAME +ENDPOINT +SERVICE +PUSHED +REASON +LAST PUSH +AGE\ncell-2 +127\S+ +True +Pushed +\d`, c.kubectl(t, "get", "-n", namespace, "ntncell", "cell-2"))
	celltest.Eventually(t, func(collect *assert.CollectT) {
		events, _ := c.tryKubectl(t, "events", "-n", namespace)
		require.Regexp(collect, `Warning +RemoteControlEndpointNotAllowed +NTNCellConfig/cell-0`, events)
	})
}

func (c *cluster) testTwoCopies(t *testing.T) {
	gnb := celltest.GNB(t, gnbsim.Options{})
	first, second := c.run(t, allow("")), c.run(t, "--kubeconfig", c.admin, allow(" "))
	for _, p := range []*process{first, second} {
		p.awaitLog(t, "Starting workers")
		require.Contains(t, p.log(), "WARNING: Every destination is permitted")
	}
	c.expect(t, celltest.Stationary(c.namespace(t), "cell", gnb.Addr().String()), v1alpha1.ReasonPushed)
}

// The CRD refuses this endpoint, and must still let the controller write the status of one that it holds.
func (c *cluster) testStoredBeforeTheRule(t *testing.T) {
	decoy := celltest.NewDecoy(t)
	cfg := celltest.Stationary(c.namespace(t), "cell", fmt.Sprint("127.1:", decoy.Addr.Port()))
	c.kubectl(t, "patch", "crd", "ntncellconfigs.ntn.example.com", "--type=json", "-p", `[{"op":"remove","path":`+
		`"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/provider/properties/remoteControl/properties/endpoint/x-kubernetes-validations"}]`)
	another := cfg.DeepCopy()
	another.Name = "another"
	celltest.Eventually(t, func(collect *assert.CollectT) { require.NoError(collect, c.Create(t.Context(), cfg)) })
	c.kubectl(t, "apply", "-f", "../config/crd")
	celltest.Eventually(t, func(collect *assert.CollectT) {
		require.ErrorContains(collect, c.Create(t.Context(), another.DeepCopy(), client.DryRunAll), "must be host:port")
	})

	metrics := freeAddress(t)
	c.run(t, "--metrics-bind-address", metrics)
	c.checkDefaults(t, decoy, metrics)
	celltest.Await(t, c, cfg, v1alpha1.ReasonInvalidSpec)
	require.Contains(t, celltest.Condition(cfg).Message, "spec.provider.remoteControl.endpoint")
	require.Zero(t, decoy.Accepted.Load())
}

// checkDefaults is for a running controller that has no flag for a policy or for who may read its metrics.
func (c *cluster) checkDefaults(t *testing.T, decoy *celltest.Decoy, metrics string) {
	c.expect(t, celltest.Stationary(c.namespace(t), "cell", decoy.Addr.String()), v1alpha1.ReasonEndpointNotAllowed)
	awaitHTTP(t, "http://"+metrics+"/metrics", http.StatusOK, "ntn_pushes_total")

	otherPod := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 6)}}
	resp, err := (&http.Client{Transport: &http.Transport{DialContext: otherPod.DialContext}}).Get("http://" + metrics + "/metrics")
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, http.StatusForbidden, resp.StatusCode)
}

func (c *cluster) testPolicyFiles(t *testing.T) {
	gnb, namespace := celltest.GNB(t, gnbsim.Options{}), c.namespace(t)
	grant := func(namespace string) string {
		return fmt.Sprintf("posture: AllowlistOnly\nscopes:\n  %s: [%q]\n", namespace, gnb.Addr())
	}
	policy, candidate := writeFile(t, "policy.yaml", grant("another-tenant")), writeFile(t, "candidate.yaml", grant(namespace))
	metrics, probes := freeAddress(t), freeAddress(t)
	p := c.run(t, "--policy-file", policy, "--candidate-policy-file", candidate, "--health-probe-bind-address", probes,
		"--metrics-bind-address", metrics, "--metrics-source-rules", "allow 127.0.0.1; deny all;")
	awaitHTTP(t, "http://"+probes+"/healthz", http.StatusOK)
	awaitHTTP(t, "http://"+probes+"/readyz", http.StatusOK)

	cfg := c.expect(t, celltest.Moving(namespace, "cell", gnb.Addr().String(), 5*time.Minute), v1alpha1.ReasonEndpointNotAllowed)
	p.awaitLog(t, "The candidate policy disagrees")
	require.Zero(t, gnb.Stats().Connections, "a candidate permits nothing")

	require.NoError(t, os.WriteFile(policy, []byte(grant(namespace)), 0o600))
	celltest.Await(t, c, cfg, v1alpha1.ReasonPushed)

	require.NoError(t, os.WriteFile(policy, []byte("alow: everything"), 0o600))
	awaitHTTP(t, "http://"+metrics+"/metrics", http.StatusOK,
		`ntn_policy_file_loaded{file="policy"} 0`,
		`ntn_policy_file_loaded{file="candidate"} 1`,
		`ntn_pushes_total{reason="Pushed"} 1`,
		`ntn_egress_decisions_total{class="Loopback",reason="class",verdict="denied"}`,
		`ntn_egress_candidate_disagreements_total{reason="address_listed",verdict="allowed"}`)
	c.expect(t, celltest.Moving(namespace, "under-the-last-good-policy", gnb.Addr().String(), 5*time.Minute), v1alpha1.ReasonPushed)

	require.NoError(t, os.WriteFile(policy, []byte(grant("another-tenant")), 0o600))
	celltest.Await(t, c, cfg, v1alpha1.ReasonEndpointNotAllowed)
	require.Equal(t, 2, gnb.Stats().Requests)
}

func (c *cluster) testLeaderElection(t *testing.T) {
	gnb := celltest.GNB(t, gnbsim.Options{})
	leader := c.run(t, allow(gnb.Addr().String()), "--leader-elect")
	leader.awaitLog(t, "Starting workers")
	metrics, probes := freeAddress(t), freeAddress(t)
	standby := c.run(t, allow(gnb.Addr().String()), "--leader-elect", "--health-probe-bind-address", probes,
		"--metrics-bind-address", metrics, "--metrics-source-rules", "allow 10.0.0.0/8; deny all code=404;")
	awaitHTTP(t, "http://"+probes+"/readyz", http.StatusOK)
	awaitHTTP(t, "http://"+metrics+"/metrics", http.StatusNotFound, "dialfence")

	cfg := c.expect(t, celltest.Moving(c.namespace(t), "cell", gnb.Addr().String(), 5*time.Minute), v1alpha1.ReasonPushed)
	require.NotContains(t, standby.log(), "Starting workers")
	leader.stop(t)
	standby.awaitLog(t, "Starting workers")
	celltest.Edit(t, c, cfg, func() { cfg.Spec.NTN.EphemerisECEF.PosY++ })
	celltest.Await(t, c, cfg, v1alpha1.ReasonPushed)
	require.Equal(t, 2, gnb.Stats().Requests, "one for each generation")
}

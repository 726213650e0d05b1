//go:debug x509usefallbackroots=1

package main

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/controller"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/examples/internal/omm/ommtest"
	"github.com/dialfence/dialfence/internal/testutil/nginxtest"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

// publicCA replaces the system's roots in this process, which can be done only once.
var publicCA *testcert.CA

// testSamples applies all samples together, and runs a controller with the shipped
// Deployment's flags. Each address that it may dial is routed to a server on loopback.
func (c *cluster) testSamples(t *testing.T) {
	c.kubectl(t, "create", "namespace", "ran")
	c.kubectl(t, "apply", "--warnings-as-errors", "-f", "../config/samples")
	defer c.kubectl(t, "delete", "-f", "../config/samples")
	c.kubectl(t, "create", "deployment", "gnb", "-n", "ran", "--image=gnb")
	c.kubectl(t, "patch", "deployment", "gnb", "-n", "ran", "--patch-file=../config/samples/gnb-sidecar.patch")
	get := func(namespace, name string, o client.Object) {
		require.NoError(t, c.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, o))
	}
	var service corev1.Service
	var gnbConfig corev1.ConfigMap
	var deployment appsv1.Deployment
	get("ran", "gnb", &service)
	get("ran", "gnb-remote-control", &gnbConfig)
	get("ntn-system", "ntn-controller", &deployment)

	gnb := celltest.GNB(t, gnbsim.Options{Cells: []ocudu.Cell{gnbsim.DefaultCell, {PLMN: "00101", NCI: 6733825}, {PLMN: "00101", NCI: 6733826}}})
	const celestrak = "93.184.216.34"
	routes := map[string]string{
		service.Spec.ClusterIP + ":8001": gnb.Addr().String(),
		service.Spec.ClusterIP + ":8443": c.startSidecar(t, gnbConfig.Data["nginx.conf"], gnb),
		celestrak + ":443":               startCelesTrak(t),
	}
	var dns netutiltest.Resolver
	dns.Set("gnb.ran.svc", service.Spec.ClusterIP)
	dns.Set("celestrak.org", celestrak)

	var s settings
	flags := pflag.NewFlagSet("ntn-controller", pflag.ContinueOnError)
	s.bind(flags)
	require.NoError(t, errors.Join(flags.Parse(deployment.Spec.Template.Spec.Containers[0].Args), s.complete()))
	mgr, _, err := controller.New(c.env.Config,
		manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}, Controller: ctrlconfig.Controller{SkipNameValidation: new(true)}},
		controller.Options{Push: s.push, Fetch: s.fetch, FetchStore: &ommtest.MemoryStore{}, Resolver: &dns,
			Connect: func(ctx context.Context, network, address string) (net.Conn, error) {
				if routes[address] == "" {
					return nil, fmt.Errorf("no route to %s", address)
				}
				return new(net.Dialer).DialContext(ctx, network, routes[address])
			}})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { _ = mgr.Start(ctx) })

	var list v1alpha1.NTNCellConfigList
	require.NoError(t, c.List(t.Context(), &list, client.InNamespace("ran")))
	require.Len(t, list.Items, 3)
	for i := range list.Items {
		celltest.Await(t, c, &list.Items[i], v1alpha1.ReasonPushed)
	}
	require.NotContains(t, c.kubectl(t, "events", "-n", "ran"), "Warning")
}

// startSidecar runs nginx with the sample's configuration, creates the Secret that
// the sample mtls.yaml asks for, and returns nginx's address.
func (c *cluster) startSidecar(t *testing.T, conf string, gnb *gnbsim.Server) string {
	ca, nginx := testcert.NewCA(t), nginxtest.New(t)
	server, identity, address := ca.Issue(t, "gnb.ran.svc"), ca.Issue(t, "controller"), nginx.Listen("127.0.0.1")
	nginx.Start(strings.NewReplacer(
		"listen 8443", "listen "+address, "127.0.0.1:8001", gnb.Addr().String(),
		"/etc/gnb-tls/tls.crt", nginx.WriteFile("tls.crt", server.CertPEM),
		"/etc/gnb-tls/tls.key", nginx.WriteFile("tls.key", server.KeyPEM),
		"/etc/gnb-tls/ca.crt", nginx.WriteFile("ca.crt", ca.PEM),
	).Replace(conf))
	require.NoError(t, c.Create(t.Context(), celltest.Secret("ran", "gnb-cred", map[string][]byte{"ca.crt": ca.PEM, "tls.crt": identity.CertPEM, "tls.key": identity.KeyPEM})))
	return address
}

// startCelesTrak returns the address of an HTTPS server that stands in for the sample's source.
func startCelesTrak(t *testing.T) string {
	if publicCA == nil {
		publicCA = testcert.NewCA(t)
		x509.SetFallbackRoots(publicCA.Pool)
	}
	mux := http.NewServeMux()
	mux.Handle("GET celestrak.org/NORAD/elements/gp.php", serveElements(ommtest.LowOrbit(25544, time.Now())))
	server := httptest.NewUnstartedServer(mux)
	server.TLS = publicCA.ServerConfig(t, "celestrak.org")
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

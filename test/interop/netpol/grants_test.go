package netpol

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

// testServiceGrants has the real API server allocate the ClusterIPs and validate
// each change. DNS answers as a cluster's would, and the network is simulated.
func testServiceGrants(t *testing.T, client kubernetes.Interface) {
	var (
		dns     netutiltest.Resolver
		network netutiltest.Network
	)
	create := func(namespace, name string, spec corev1.ServiceSpec) *corev1.Service {
		spec.Ports = []corev1.ServicePort{{Port: 80}}
		service, err := client.CoreV1().Services(namespace).Create(t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
		require.NoError(t, err)
		if ip := service.Spec.ClusterIP; ip != "" {
			dns.Set(name+"."+namespace+".svc.cluster.local", ip)
			ln := network.Listen(net.JoinHostPort(ip, "80"))
			t.Cleanup(func() { ln.Close() })
			go func() {
				for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
					conn.Close()
				}
			}()
		}
		return service
	}
	for _, name := range []string{"team-a", "team-b"} {
		_, err := client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	pods := map[string]string{"app": "web"}
	web := create("team-a", "web", corev1.ServiceSpec{Selector: pods})
	ofTeamB := create("team-b", "db", corev1.ServiceSpec{Selector: pods})
	create("team-a", "manual", corev1.ServiceSpec{})
	create("team-a", "alias", corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "db.team-b.svc.cluster.local", Selector: pods})
	dns.Set("alias.team-a.svc.cluster.local", ofTeamB.Spec.ClusterIP)

	policy := netutil.Policy{Posture: netutil.PublicOnly(), Cluster: netutil.Cluster{Domain: "cluster.local"}}
	dialer, err := netutil.NewDialer(policy, &netutil.Options{Resolver: &dns, Connect: network.Connect})
	require.NoError(t, err)
	updateGrants := func() {
		services, err := client.CoreV1().Services(metav1.NamespaceAll).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		policy.Scopes, err = netpol.ServiceGrants(services.Items)
		require.NoError(t, err)
		require.NoError(t, dialer.SetPolicy(policy))
	}
	dial := func(scope, address string) error {
		conn, err := dialer.Scope(scope).DialContext(t.Context(), "tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	}

	updateGrants()
	require.NoError(t, dial("team-a", "web.team-a.svc:80"))
	for _, address := range []string{"web.team-a.svc:81", "db.team-b.svc:80", ofTeamB.Spec.ClusterIP + ":80", "manual.team-a.svc:80", "alias.team-a.svc:80"} {
		require.ErrorIs(t, dial("team-a", address), netutil.ErrDenied, address)
	}

	// The tenant turns its granted Service into an alias of the other tenant's.
	oldAddress := web.Spec.ClusterIP + ":80"
	web.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "db.team-b.svc.cluster.local", Selector: pods, Ports: web.Spec.Ports}
	_, err = client.CoreV1().Services("team-a").Update(t.Context(), web, metav1.UpdateOptions{})
	require.NoError(t, err)
	dns.Set("web.team-a.svc.cluster.local", ofTeamB.Spec.ClusterIP)
	require.ErrorIs(t, dial("team-a", "web.team-a.svc:80"), netutil.ErrDenied, "before the grant is updated")
	updateGrants()
	require.ErrorIs(t, dial("team-a", "web.team-a.svc:80"), netutil.ErrDenied)
	require.ErrorIs(t, dial("team-a", oldAddress), netutil.ErrDenied)
	require.Equal(t, []string{oldAddress}, network.Attempts(), "only the first dial made a connection")

	require.NoError(t, dial("team-b", "db.team-b.svc:80"))
	require.NoError(t, dialer.SetPolicy(netutil.Policy{Posture: netutil.AllowlistOnly(), Cluster: policy.Cluster, Allow: allowlist.MustParse("*.team-a.svc")}))
	require.NoError(t, dial("team-a", "web.team-a.svc:80"), "a grant by name would have let the alias through")
}

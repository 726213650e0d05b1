package controller

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/internal/testutil/dnstest"
)

func TestOnRealAPIServer(t *testing.T) {
	cluster := startCluster(t)
	tests := map[string]func(*testing.T){}
	for name, test := range map[string]func(*testing.T, *tenant){
		"no spelling connects":      testNoSpellingConnects,
		"empty list":                testEmptyListPushesAnywhere,
		"rebinding":                 testRebinding,
		"status does not push":      testStatusWriteDoesNotPush,
		"concurrent resources":      testConcurrentResourcesShareOneQueue,
		"undecodable status":        testUndecodableStatusStopsNobody,
		"undecodable spec":          testUndecodableSpecStopsNobody,
		"warning Event":             testWarningEvent,
		"large objects":             testLargeObjectsAreNotCached,
		"retry annotation":          testRetryAnnotation,
		"grants":                    testGrantsArePerNamespace,
		"serviceRef":                testServiceRef,
		"serviceRef is refused":     testServiceRefRefusals,
		"serverName":                testServerName,
		"network oracle":            func(t *testing.T, n *tenant) { testNetworkOracle(t, n, false) },
		"network oracle with epoch": func(t *testing.T, n *tenant) { testNetworkOracle(t, n, true) },
		"credential oracle":         testCredentialOracle,
		"listed destinations":       testListedDestinationsSayMore,
	} {
		tests[name] = func(t *testing.T) { test(t, newTenant(t, cluster)) }
	}
	celltest.Together(t, tests)
}

func testNoSpellingConnects(t *testing.T, n *tenant) {
	gnb, decoy := celltest.GNB(t, gnbsim.Options{}), celltest.NewDecoy(t)
	n.route(gnb.Addr().String(), gnb.Addr())
	n.route(decoy.Addr.String(), decoy.Addr)
	for _, name := range []string{"gnb.test", "decoy.test", "gnb.test.decoy.test", "xgnb.test"} {
		n.dns.Set(name, "127.0.0.1")
	}
	n.start(allowOnly(gnb.Addr().String() + ", gnb.test"))

	want := map[*v1alpha1.NTNCellConfig]string{}
	add := func(reason string, formats ...string) {
		for _, format := range formats {
			plain, secured := n.cell(fmt.Sprintf(format, decoy.Addr.Port())), n.cell(fmt.Sprintf(format, decoy.Addr.Port()))
			secured.Spec.Provider.RemoteControl.TLS = &v1alpha1.TLS{Mode: v1alpha1.ModeTLS}
			want[plain], want[secured] = reason, reason
		}
	}
	add(v1alpha1.ReasonEndpointNotAllowed, "127.0.0.1:%d", "localhost:%d", "LOCALHOST.:%d", "a.localhost:%d", "[::1]:%d", "[::ffff:127.0.0.1]:%d",
		"[::ffff:7f00:1]:%d", "[::127.0.0.1]:%d", "[64:ff9b::7f00:1]:%d", "0.0.0.0:%d", "[::]:%d", "decoy.test:%d", "DECOY.test.:%d",
		"gnb.test:%d", "gnb.test.decoy.test:%d", "xgnb.test:%d")
	add(v1alpha1.ReasonInvalidSpec, "127.1:%d", "2130706433:%d", "0x7f.1:%d", "0177.0.0.1:%d", "127.000.000.001:%d", "0:%d", ":%d", "[127.0.0.1]:%d",
		"[::1%%lo]:%d", "127.0.0.1:0%d", "127.0.0.1:+%d", " 127.0.0.1:%d", "127.0.0.1:%d\n", "ws://127.0.0.1:%d", "127.0.0.1:%d/", "127.0.0.1:%d#gnb.test:1",
		"gnb.test@127.0.0.1:%d", gnb.Addr().String()+"@127.0.0.1:%d", "gnb.test\\@127.0.0.1:%d", "%%31%%32%%37.0.0.1:%d", "１２７。０。０。１:%d")
	for cfg := range want {
		n.create(cfg)
	}
	for cfg, reason := range want {
		n.await(cfg, reason)
	}
	n.expect(n.cell(gnb.Addr().String()), v1alpha1.ReasonPushed)
	require.Equal(t, []string{gnb.Addr().String()}, n.dialled())
	require.Zero(t, decoy.Accepted.Load())
	require.Zero(t, n.dns.Lookups("decoy.test"))
}

func testEmptyListPushesAnywhere(t *testing.T, n *tenant) {
	n.start(unrestricted)
	for i, address := range []string{"127.0.0.1:8001", "10.1.2.3:8001", "[fd00::7]:9", "203.0.113.9:443"} {
		gnb := celltest.GNB(t, gnbsim.Options{})
		n.route(address, gnb.Addr())
		n.expect(n.cell(address), v1alpha1.ReasonPushed)

		addr, name := netip.MustParseAddrPort(address), fmt.Sprintf("gnb-%d.test", i)
		n.dns.Set(name, addr.Addr().String())
		orbit := n.cell(fmt.Sprintf("%s:%d", name, addr.Port()))
		orbit.Spec.NTN = v1alpha1.NTN{Epoch: celltest.Epoch(4 * time.Minute), EphemerisOrbital: &v1alpha1.EphemerisOrbital{SemiMajorAxis: 7578137, Inclination: 530000}}
		n.expect(orbit, v1alpha1.ReasonPushed)
		require.EqualValues(t, 5, orbit.Spec.NTN.ULSyncValidityDur, "the default")
		require.Equal(t, 2, gnb.Stats().Queued)
	}
}

func testRebinding(t *testing.T, n *tenant) {
	gnb, decoy := celltest.GNB(t, gnbsim.Options{}), celltest.NewDecoy(t)
	n.route("10.0.0.7:8001", gnb.Addr())
	n.route("127.0.0.1:8001", decoy.Addr)
	n.dns.Script("gnb.test", dnstest.Addrs("127.0.0.1", "10.0.0.7"), dnstest.Addrs("127.0.0.1"))
	n.start(allowOnly("gnb.test:8001"))

	cfg := n.expect(n.cell("gnb.test:8001"), v1alpha1.ReasonPushed)
	require.Equal(t, 1, n.dns.Lookups("gnb.test"))
	celltest.Edit(t, n, cfg, func() { moveSatellite(&cfg.Spec) })
	n.await(cfg, v1alpha1.ReasonEndpointNotAllowed)
	require.Equal(t, 2, n.dns.Lookups("gnb.test"))
	require.Equal(t, []string{"10.0.0.7:8001"}, n.dialled())
	require.Zero(t, decoy.Accepted.Load())
}

func testStatusWriteDoesNotPush(t *testing.T, n *tenant) {
	gnb := celltest.GNB(t, gnbsim.Options{})
	n.route(gnbAddress, gnb.Addr())
	n.start(unrestricted)
	cfg := n.expect(n.cell(gnbAddress), v1alpha1.ReasonPushed)
	celltest.Edit(t, n, cfg, func() { cfg.Labels = map[string]string{"a": "b"} })
	require.NoError(t, n.Status().Patch(t.Context(), cfg, client.RawPatch(types.MergePatchType, []byte(`{"status":null}`))))

	// A reconcile that sees this puts the status back, and sends nothing either.
	celltest.Eventually(t, func(c *assert.CollectT) {
		var cached v1alpha1.NTNCellConfig
		require.NoError(c, n.reconciler.client.Get(t.Context(), client.ObjectKeyFromObject(cfg), &cached))
		require.Equal(c, cfg.ResourceVersion, cached.ResourceVersion)
	})
	n.reconciler.pushPolicyChanged()
	n.await(cfg, v1alpha1.ReasonPushed)
	require.Equal(t, 1, gnb.Stats().Requests)

	celltest.Edit(t, n, cfg, func() { moveSatellite(&cfg.Spec) })
	n.await(cfg, v1alpha1.ReasonPushed)
	require.EqualValues(t, 2, celltest.Condition(cfg).ObservedGeneration)
	require.Equal(t, 2, gnb.Stats().Requests)
	celltest.Eventually(t, func(c *assert.CollectT) { require.Len(c, n.events(cfg), 1, "the reason changed once") })
}

func testConcurrentResourcesShareOneQueue(t *testing.T, n *tenant) {
	gnb := celltest.GNB(t, gnbsim.Options{})
	n.route(gnbAddress, gnb.Addr())
	var all []*v1alpha1.NTNCellConfig
	for i := range 12 {
		name := fmt.Sprintf("alias-%d.test", i)
		n.dns.Set(name, "10.0.0.1")
		all = append(all, n.cell(name+":8001"))
		n.create(all[i])
	}
	n.start(unrestricted)
	for _, cfg := range all {
		n.await(cfg, v1alpha1.ReasonPushed)
	}
	require.LessOrEqual(t, gnb.Stats().PeakQueue, 4)
}

func testUndecodableStatusStopsNobody(t *testing.T, n *tenant) {
	n.route(gnbAddress, celltest.GNB(t, gnbsim.Options{}).Addr())
	cfg := n.cell(gnbAddress)
	n.create(cfg)
	const odd = `"2020-01-01t00:00:00z"`
	require.Error(t, new(metav1.Time).UnmarshalJSON([]byte(odd)))
	require.NoError(t, n.Status().Patch(t.Context(), cfg, client.RawPatch(types.MergePatchType, []byte(`{"status":{"queuedUntil":[`+odd+`]}}`))))
	n.start(unrestricted)
	n.await(cfg, v1alpha1.ReasonPushed)
}

func testUndecodableSpecStopsNobody(t *testing.T, n *tenant) {
	n.route(gnbAddress, celltest.GNB(t, gnbsim.Options{}).Addr())
	odd := map[string]*v1alpha1.NTNCellConfig{}
	for field, spec := range map[string]string{
		"spec.cellID.nci":                             `{"cellID":{"nci":6733824.000000001}}`,
		"spec.ntn.ephemerisECEF.posY":                 `{"ntn":{"ephemerisECEF":{"posY":500200.00000000006}}}`,
		"spec.provider.remoteControl.serviceRef.port": `{"provider":{"remoteControl":{"endpoint":null,"serviceRef":{"name":"gnb","port":8001.000000000001}}}}`,
	} {
		odd[field] = n.cell(gnbAddress)
		n.create(odd[field])
		require.NoError(t, n.Patch(t.Context(), odd[field], client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))))
	}
	n.start(unrestricted)
	n.expect(n.cell(gnbAddress), v1alpha1.ReasonPushed)
	for field, cfg := range odd {
		n.await(cfg, v1alpha1.ReasonInvalidSpec)
		require.Regexp(t, `^`+field+`: must be .*0000[16]; round it`, celltest.Condition(cfg).Message)
	}
	require.Len(t, n.dialled(), 1)
}

func testGrantsArePerNamespace(t *testing.T, n *tenant) {
	n.route(gnbAddress, celltest.GNB(t, gnbsim.Options{}).Addr())
	policy := allowOnly("")
	policy.Scopes = map[string]allowlist.List{"another-tenant": allowlist.MustParse(gnbAddress)}
	n.start(policy)
	cfg := n.expect(n.cell(gnbAddress), v1alpha1.ReasonEndpointNotAllowed)
	require.Empty(t, n.dialled())

	policy.Scopes[n.namespace] = allowlist.MustParse(gnbAddress)
	require.NoError(t, n.reconciler.pushEgress.SetPolicy(policy))
	n.await(cfg, v1alpha1.ReasonPushed)
}

func (n *tenant) service(name string, change func(*corev1.ServiceSpec)) *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: n.namespace, Name: name},
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{"app": "gnb"},
			Ports:    []corev1.ServicePort{{Name: "gtp", Port: 2152, Protocol: corev1.ProtocolUDP}, {Name: "control", Port: 8001, TargetPort: intstr.FromInt32(9001)}},
		},
	}
	change(&service.Spec)
	n.create(service)
	return service
}

func (n *tenant) cellOf(service string, port intstr.IntOrString) *v1alpha1.NTNCellConfig {
	cfg := n.cell("")
	cfg.Spec.Provider.RemoteControl.ServiceRef = &v1alpha1.ServiceRef{Name: service, Port: port}
	return cfg
}

func testServiceRef(t *testing.T, n *tenant) {
	gnb := celltest.GNB(t, gnbsim.Options{})
	name := "gnb." + n.namespace + ".svc"
	n.start(allowOnly(name + ":8001"))

	// The Service appears, and is then fixed. Neither waits for the retry.
	byName := n.expect(n.cellOf("gnb", intstr.FromString("control")), v1alpha1.ReasonEndpointNotAllowed)
	service := n.service("gnb", func(s *corev1.ServiceSpec) { s.Selector = nil })
	clusterIP := service.Spec.ClusterIP + ":8001"
	n.route(clusterIP, gnb.Addr())
	celltest.Edit(t, n, service, func() { service.Spec.Selector = map[string]string{"app": "gnb"} })
	n.await(byName, v1alpha1.ReasonPushed)
	byNumber := n.expect(n.cellOf("gnb", intstr.FromInt32(8001)), v1alpha1.ReasonPushed)
	require.Equal(t, []string{clusterIP, clusterIP}, n.dialled())
	require.Zero(t, n.dns.Lookups(name))

	for _, step := range []struct{ allow, deny, reason string }{
		{"other.test", "", v1alpha1.ReasonEndpointNotAllowed},
		{clusterIP, "", v1alpha1.ReasonPushed},
		{clusterIP, name, v1alpha1.ReasonEndpointNotAllowed},
		{"*.svc", "", v1alpha1.ReasonPushed},
		{"*.svc", clusterIP, v1alpha1.ReasonEndpointNotAllowed},
		{clusterIP, "", v1alpha1.ReasonPushed},
	} {
		policy := allowOnly(step.allow)
		policy.Deny = allowlist.MustParse(step.deny)
		require.NoError(t, n.reconciler.pushEgress.SetPolicy(policy))
		n.await(byNumber, step.reason)
	}
	n.expect(n.cellOf("gnb", intstr.FromInt32(8001)), v1alpha1.ReasonPushed) // as a literal
	require.NoError(t, n.Delete(t.Context(), service))
	n.await(byName, v1alpha1.ReasonEndpointNotAllowed)
}

func testServiceRefRefusals(t *testing.T, n *tenant) {
	n.service("external", func(s *corev1.ServiceSpec) { s.Type, s.ExternalName = corev1.ServiceTypeExternalName, "decoy.test" })
	n.service("headless", func(s *corev1.ServiceSpec) { s.ClusterIP = corev1.ClusterIPNone })
	n.service("selectorless", func(s *corev1.ServiceSpec) { s.Selector = nil })
	n.service("gnb", func(*corev1.ServiceSpec) {})
	n.start(unrestricted)
	port := intstr.FromInt32(8001)
	n.expectAlike(v1alpha1.ReasonEndpointNotAllowed,
		n.cellOf("external", port), n.cellOf("headless", port), n.cellOf("selectorless", port), n.cellOf("kubernetes", intstr.FromInt32(443)),
		n.cellOf("gnb", intstr.FromInt32(9001)), n.cellOf("gnb", intstr.FromInt32(2152)), n.cellOf("gnb", intstr.FromString("gtp")))
	require.Empty(t, n.dialled())
}

func testServerName(t *testing.T, n *tenant) {
	n.dns.Set("router.test", "10.0.0.1")
	policy := allowOnly("router.test:8001, *.gnb.test:8001, elsewhere.test:1, 10.0.0.2")
	policy.Deny = allowlist.MustParse("denied.gnb.test")
	n.start(policy)
	for serverName, reason := range map[string]string{
		// The Secret is missing, so that reason shows that the name has passed.
		"":                v1alpha1.ReasonCredentialUnavailable,
		"ROUTER.test.":    v1alpha1.ReasonCredentialUnavailable,
		"a.gnb.test":      v1alpha1.ReasonCredentialUnavailable,
		"admin.corp.test": v1alpha1.ReasonEndpointNotAllowed,
		"denied.gnb.test": v1alpha1.ReasonEndpointNotAllowed,
		"elsewhere.test":  v1alpha1.ReasonEndpointNotAllowed,
		"10.0.0.2":        v1alpha1.ReasonEndpointNotAllowed,
	} {
		cfg := n.cell("router.test:8001")
		cfg.Spec.Provider.RemoteControl.TLS = &v1alpha1.TLS{Mode: v1alpha1.ModeTLS, SecretName: "missing", ServerName: serverName}
		n.expect(cfg, reason)
	}
}

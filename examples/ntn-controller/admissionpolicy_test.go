package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
)

func TestNamespaceSelector(t *testing.T) {
	code, stdout, stderr := cli(t, "admission-policy", "--namespace-selector=a!=b, c=d, !e")
	require.Zero(t, code, stderr)
	var binding admissionv1.ValidatingAdmissionPolicyBinding
	require.NoError(t, yaml.UnmarshalStrict([]byte(stdout[strings.LastIndex(stdout, "---\n"):]), &binding))
	require.Equal(t, "a notin (b),c=d,!e", metav1.FormatLabelSelector(binding.Spec.MatchResources.NamespaceSelector))
}

func (c *cluster) testAdmissionPolicy(t *testing.T) {
	ours, theirs := c.namespace(t), c.namespace(t)
	before := celltest.Stationary(ours, "from-before", "old.test:8001")
	require.NoError(t, c.Create(t.Context(), before))

	policy := writeFile(t, "policy.yaml", fmt.Sprintf("posture: AllowlistOnly\nallow: shared.test:8001\nscopes: {%s: '10.20.0.0/16'}", ours))
	code, stdout, stderr := cli(t, "admission-policy", "--policy-file", policy, "--action=deny,audit", "--fetch-scope="+ours+"=10.30.0.9",
		"--namespace-selector", fmt.Sprintf("kubernetes.io/metadata.name in (%s,%s)", ours, theirs))
	require.Zero(t, code, stderr)
	c.kubectl(t, "apply", "--warnings-as-errors", "-f", writeFile(t, "admission.yaml", stdout))

	try := func(namespace, endpoint string) error {
		return c.Create(t.Context(), celltest.Stationary(namespace, "cell", endpoint), client.DryRunAll)
	}
	celltest.Eventually(t, func(t *assert.CollectT) {
		require.ErrorContains(t, try(ours, "other.test:8001"), "ValidatingAdmissionPolicy")
	})
	require.NoError(t, try(ours, "SHARED.test.:8001"))
	require.NoError(t, try(theirs, "shared.test:8001"))
	require.NoError(t, try(ours, "10.20.0.7:8001"))
	require.Error(t, try(theirs, "10.20.0.7:8001"))
	require.Error(t, try(ours, "shared.test:8002"))
	require.NoError(t, try(c.namespace(t), "other.test:8001"), "outside the selector")
	trySource := func(namespace, url string) error {
		return c.Create(t.Context(), celltest.Fetched(namespace, "cell", "shared.test:8001", url, 25544), client.DryRunAll)
	}
	require.NoError(t, trySource(theirs, "https://public.test/gp.php?CATNR=25544&FORMAT=JSON"))
	require.NoError(t, trySource(ours, "http://10.30.0.9/gp"))
	require.ErrorContains(t, trySource(theirs, "http://10.30.0.9/gp"), "ephemerisSource.url")
	require.ErrorContains(t, trySource(ours, "http://10.20.0.7:8001/"), "ephemerisSource.url", "the push policy does not count")
	celltest.Edit(t, c, before, func() { before.Spec.NTN.EphemerisECEF.PosY++ })

	t.Run("the layers agree", func(t *testing.T) { c.testLayersAgree(t, ours) })
}

// testLayersAgree gives each spec to the controller's check, to the CRD alone, and to the CRD with the admission policy.
func (c *cluster) testLayersAgree(t *testing.T, withPolicy string) {
	type spec = v1alpha1.Spec
	orbit := func(o v1alpha1.EphemerisOrbital, epoch string) func(*spec) {
		return func(s *spec) { s.NTN.EphemerisECEF, s.NTN.EphemerisOrbital, s.NTN.Epoch = nil, &o, epoch }
	}
	service := func(port intstr.IntOrString) func(*spec) {
		return func(s *spec) {
			s.Provider.RemoteControl = v1alpha1.RemoteControl{ServiceRef: &v1alpha1.ServiceRef{Name: "gnb", Port: port}}
		}
	}
	position := func(x, z int64) func(*spec) {
		return func(s *spec) { s.NTN.EphemerisECEF = &v1alpha1.EphemerisECEF{PosX: x, PosZ: z} }
	}
	source := func(url string, noradID int64, epoch string) func(*spec) {
		return func(s *spec) {
			s.NTN = v1alpha1.NTN{Epoch: epoch, EphemerisSource: &v1alpha1.EphemerisSource{URL: url, NoradID: noradID}}
		}
	}
	secured := func(tls v1alpha1.TLS) func(*spec) { return func(s *spec) { s.Provider.RemoteControl.TLS = &tls } }
	epoch, withoutPolicy := celltest.Epoch(time.Hour), c.namespace(t)
	for name, tt := range map[string]struct {
		change func(*spec)
		valid  bool
	}{
		"ends of the ECEF ranges": {func(s *spec) {
			s.NTN.Epoch, s.NTN.EphemerisECEF = epoch, &v1alpha1.EphemerisECEF{PosX: -33554432, PosY: 33554430, VelX: -131072, VelY: 131071}
		}, true},
		"ends of the orbital ranges": {orbit(v1alpha1.EphemerisOrbital{SemiMajorAxis: 42998632, Eccentricity: 15005, Inclination: 1800000, MeanAnomaly: 3600000}, epoch), true},
		"on the equator":             {position(4906259, 0), true},
		"at the pole":                {position(0, -4889810), true},
		"Earth-fixed elements":       {orbit(v1alpha1.EphemerisOrbital{Frame: "EarthFixed", SemiMajorAxis: 7000000}, epoch), true},
		"a source":                   {source("https://a.test/gp", 270001, ""), true},
		"largest cell":               {func(s *spec) { s.CellID = v1alpha1.CellID{PLMN: "999999", NCI: 1<<36 - 1} }, true},
		"cell 0":                     {func(s *spec) { s.CellID.NCI = 0 }, true},
		"epoch with an offset":       {func(s *spec) { s.NTN.Epoch = "2027-01-01T12:00:00.5+08:00" }, true},
		"port by name":               {service(intstr.FromString("control")), true},
		"port by number":             {service(intstr.FromInt32(8001)), true},
		"tls without a Secret":       {secured(v1alpha1.TLS{Mode: "tls", ServerName: "gnb.test"}), true},

		"position too far":       {func(s *spec) { s.NTN.EphemerisECEF.PosX = 33554431 }, false},
		"centre of the Earth":    {func(s *spec) { s.NTN.EphemerisECEF.PosX = 0 }, false},
		"unknown frame":          {orbit(v1alpha1.EphemerisOrbital{Frame: "J2000", SemiMajorAxis: 7000000}, epoch), false},
		"source with an epoch":   {source("https://a.test/gp", 1, epoch), false},
		"source without an ID":   {source("https://a.test/gp", 0, ""), false},
		"source with a password": {source("https://user:password@a.test/gp", 1, ""), false},
		"source that is a file":  {source("file:///gp", 1, ""), false},
		"velocity without epoch": {func(s *spec) { s.NTN.EphemerisECEF.VelZ = -1 }, false},
		"orbit without epoch":    {orbit(v1alpha1.EphemerisOrbital{SemiMajorAxis: 42164000}, ""), false},
		"orbit too eccentric":    {orbit(v1alpha1.EphemerisOrbital{SemiMajorAxis: 42164000, Eccentricity: 15006}, epoch), false},
		"no ephemeris":           {func(s *spec) { s.NTN.EphemerisECEF, s.NTN.Epoch = nil, epoch }, false},
		"epoch without a zone":   {func(s *spec) { s.NTN.Epoch = "2027-01-01T12:00:00" }, false},
		"odd validity":           {func(s *spec) { s.NTN.ULSyncValidityDur = 7 }, false},
		"cell too large":         {func(s *spec) { s.CellID.NCI = 1 << 36 }, false},
		"PLMN with a letter":     {func(s *spec) { s.CellID.PLMN = "00101x" }, false},
		"no destination":         {func(s *spec) { s.Provider.RemoteControl.Endpoint = "" }, false},
		"two destinations": {func(s *spec) {
			s.Provider.RemoteControl.ServiceRef = &v1alpha1.ServiceRef{Name: "gnb", Port: intstr.FromInt32(1)}
		}, false},
		"short address":         {func(s *spec) { s.Provider.RemoteControl.Endpoint = "127.1:8001" }, false},
		"port 0":                {service(intstr.FromInt32(0)), false},
		"mtls without a Secret": {secured(v1alpha1.TLS{Mode: "mtls"}), false},
		"Secret elsewhere":      {secured(v1alpha1.TLS{Mode: "tls", SecretName: "kube-system/admin"}), false},
	} {
		for _, namespace := range []string{withoutPolicy, withPolicy} {
			cfg := celltest.Stationary(namespace, "cell", "shared.test:8001")
			tt.change(&cfg.Spec)
			errs := v1alpha1.Rules.Check(cfg)
			assert.Equal(t, tt.valid, len(errs) == 0, "%s: %v", name, errs)
			err := c.Create(t.Context(), cfg, client.DryRunAll)
			assert.Equal(t, tt.valid, err == nil, "%s, policy %t: %v", name, namespace == withPolicy, err)
		}
	}

	zoneless := celltest.Stationary(withoutPolicy, "cell", "shared.test:8001")
	zoneless.Spec.NTN.Epoch = "2027-01-01T12:00:00"
	err := c.Create(t.Context(), zoneless, client.DryRunAll)
	require.ErrorContains(t, err, "zone")
	require.NotContains(t, err.Error(), "should match")

	for _, underground := range []func(*spec){position(42164, 0), position(4906258, 0), position(0, -4889809)} {
		cfg := celltest.Stationary(withPolicy, "cell", "shared.test:8001")
		underground(&cfg.Spec)
		assert.ErrorContains(t, v1alpha1.Rules.Check(cfg).ToAggregate(), "below the Earth's surface")
		assert.ErrorContains(t, c.Create(t.Context(), cfg, client.DryRunAll), "below the Earth's surface")
	}
}

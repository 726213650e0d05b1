package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/events"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
)

func TestDoubtfulEphemerisIsPushedWithOneWarning(t *testing.T) {
	type ecef = v1alpha1.EphemerisECEF
	for name, tt := range map[string]struct {
		ecef    *ecef
		orbital *v1alpha1.EphemerisOrbital
		want    string
	}{
		"on the ring":            {ecef: &ecef{PosX: -22934200, PosY: 22934200, PosZ: 30000}},
		"in low orbit":           {ecef: &ecef{PosX: 5323846, VelY: 67708, VelZ: 101013}},
		"inclined":               {orbital: &v1alpha1.EphemerisOrbital{SemiMajorAxis: 42164000, Inclination: 1}},
		"altitude, not distance": {ecef: &ecef{PosX: 27527692}, want: "NotGeostationary The position has no velocity, but is 6378 km from"},
		"over the pole":          {ecef: &ecef{PosZ: 32433846}, want: "NotGeostationary"},
		"velocity in m/s":        {ecef: &ecef{PosX: 5323846, VelY: 4062, VelZ: 6061}, want: "Suborbital"},
		"equatorial":             {orbital: &v1alpha1.EphemerisOrbital{SemiMajorAxis: 42164000}, want: "ZeroInclination"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) {
				recorder := events.NewFakeRecorder(100)
				s.reconciler.events = recorder
				cfg := moving(time.Minute)
				cfg.Spec.NTN.EphemerisECEF, cfg.Spec.NTN.EphemerisOrbital = tt.ecef, tt.orbital
				if cfg.Spec.NTN.Stationary() {
					cfg.Spec.NTN.Epoch = ""
				}
				s.create(cfg)
				s.run(10 * time.Minute)
				require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
				if tt.want != "" {
					require.Contains(t, <-recorder.Events, "Warning "+tt.want)
				}
				require.Contains(t, <-recorder.Events, "Normal Pushed")
				require.Empty(t, recorder.Events)
			})
		})
	}
}

func testWarningEvent(t *testing.T, n *tenant) {
	n.route(gnbAddress, celltest.GNB(t, gnbsim.Options{}).Addr())
	n.start(unrestricted)
	cfg := n.cell(gnbAddress)
	cfg.Spec.NTN.EphemerisECEF.PosX = 5323846
	n.expect(cfg, v1alpha1.ReasonPushed)
	celltest.Eventually(t, func(c *assert.CollectT) { require.Regexp(c, "Warning NotGeostationary", n.events(cfg)) })
}

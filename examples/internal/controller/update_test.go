package controller

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/events"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

func TestEndsOfTheRangesStaySafe(t *testing.T) {
	for _, tt := range []struct {
		ntn  v1alpha1.NTN
		want ocudu.Ephemeris
	}{
		{
			v1alpha1.NTN{EphemerisECEF: &v1alpha1.EphemerisECEF{PosX: -33554432, PosY: 33554430, PosZ: 1, VelX: -131072, VelY: 131071, VelZ: 1}},
			ocudu.Ephemeris{ECEF: &ocudu.ECEF{X: -43620761.6, Y: 43620759, Z: 1.3, VX: -7864.32, VY: 7864.26, VZ: 0.06}},
		},
		{
			v1alpha1.NTN{EphemerisOrbital: &v1alpha1.EphemerisOrbital{Frame: v1alpha1.FrameEarthFixed, SemiMajorAxis: 42998632, Eccentricity: 15005, Inclination: 1800000, RightAscension: 3600000, ArgOfPeriapsis: 900000, MeanAnomaly: 450000}},
			ocudu.Ephemeris{Orbital: &ocudu.Orbital{SemiMajorAxis: 42998632, Eccentricity: 0.015005, Inclination: math.Pi, Longitude: 2 * math.Pi, Periapsis: math.Pi / 2, MeanAnomaly: math.Pi / 4}},
		},
		{
			v1alpha1.NTN{EphemerisOrbital: &v1alpha1.EphemerisOrbital{Frame: v1alpha1.FrameEarthFixed, SemiMajorAxis: 6500000}},
			ocudu.Ephemeris{Orbital: &ocudu.Orbital{SemiMajorAxis: 6500000, Inclination: minInclination}},
		},
	} {
		cfg := moving(time.Minute)
		cfg.Spec.NTN.EphemerisECEF, cfg.Spec.NTN.EphemerisOrbital = tt.ntn.EphemerisECEF, tt.ntn.EphemerisOrbital
		u, err := readSpec(cfg)
		require.NoError(t, err)
		require.Equal(t, tt.want, u.Ephemeris)
	}
}

func TestRightAscensionIsSentAsALongitude(t *testing.T) {
	// Sidereal time is 280.46061837° at this epoch.
	for frame, degrees := range map[string]float64{"": 222.77878163, v1alpha1.FrameTEME: 222.77878163, v1alpha1.FrameEarthFixed: 143.2394} {
		simulate(t, func(t *testing.T, s *simulation) {
			cfg := moving(0)
			cfg.Spec.NTN.Epoch, cfg.Spec.NTN.EphemerisECEF = "2000-01-01T13:00:00+01:00", nil
			cfg.Spec.NTN.EphemerisOrbital = &v1alpha1.EphemerisOrbital{Frame: frame, SemiMajorAxis: 7578137, Inclination: 530000, RightAscension: 1432394}
			s.create(cfg)
			s.run(13 * time.Hour)
			require.InDelta(t, degrees, s.lastSent().Ephemeris.Orbital.Longitude*180/math.Pi, 1e-6, frame)
		})
	}
}

func TestInvalidSpecCausesNothing(t *testing.T) {
	for name, change := range map[string]func(*v1alpha1.Spec){
		"velocity without epoch": func(s *v1alpha1.Spec) { s.NTN.EphemerisECEF.VelZ = 1 },
		"orbit without epoch": func(s *v1alpha1.Spec) {
			s.NTN.EphemerisECEF, s.NTN.EphemerisOrbital = nil, &v1alpha1.EphemerisOrbital{SemiMajorAxis: 42164000}
		},
		"unreadable epoch":     func(s *v1alpha1.Spec) { s.NTN.Epoch = "tomorrow" },
		"two ephemerides":      func(s *v1alpha1.Spec) { s.NTN.EphemerisSource = fetched(7).Spec.NTN.EphemerisSource },
		"source with an epoch": func(s *v1alpha1.Spec) { s.NTN = fetched(7).Spec.NTN; s.NTN.Epoch = celltest.Epoch(time.Minute) },
		"source without an ID": func(s *v1alpha1.Spec) { s.NTN = fetched(0).Spec.NTN },
		"source not HTTP": func(s *v1alpha1.Spec) {
			s.NTN = fetched(7).Spec.NTN
			s.NTN.EphemerisSource.URL = "ws://" + mirrorAddress
		},
		"no ephemeris":        func(s *v1alpha1.Spec) { s.NTN.EphemerisECEF = nil },
		"centre of the Earth": func(s *v1alpha1.Spec) { s.NTN.EphemerisECEF.PosX = 0 },
		"kilometres":          func(s *v1alpha1.Spec) { s.NTN.EphemerisECEF.PosX = 42164 },
		"position too far":    func(s *v1alpha1.Spec) { s.NTN.EphemerisECEF.PosX = 33554431 },
		"odd validity":        func(s *v1alpha1.Spec) { s.NTN.ULSyncValidityDur = 7 },
		"short PLMN":          func(s *v1alpha1.Spec) { s.CellID.PLMN = "001" },
		"no endpoint":         func(s *v1alpha1.Spec) { s.Provider.RemoteControl.Endpoint = "" },
		"short address":       func(s *v1alpha1.Spec) { s.Provider.RemoteControl.Endpoint = "10.1:8001" },
		"a path":              func(s *v1alpha1.Spec) { s.Provider.RemoteControl.Endpoint = gnbAddress + "/admin" },
		"unknown TLS mode":    func(s *v1alpha1.Spec) { s.Provider.RemoteControl.TLS = &v1alpha1.TLS{Mode: "none"} },
		"mtls with no Secret": func(s *v1alpha1.Spec) { s.Provider.RemoteControl.TLS = &v1alpha1.TLS{Mode: v1alpha1.ModeMTLS} },
	} {
		simulate(t, func(t *testing.T, s *simulation) {
			cfg := stationary()
			change(&cfg.Spec)
			s.create(cfg)
			s.run(time.Second)
			require.Equal(t, v1alpha1.ReasonInvalidSpec, s.reason(cfg), name)
			require.Empty(t, s.due, "only an edit can help")
			require.Empty(t, s.network.Attempts())
			require.Empty(t, s.dns.Lookups())
		})
	}
}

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

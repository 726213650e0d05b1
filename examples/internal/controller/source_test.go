package controller

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/examples/internal/omm"
	"github.com/dialfence/dialfence/examples/internal/omm/ommtest"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
)

const (
	mirrorAddress = "10.0.0.9:80"
	mirrorURL     = "http://" + mirrorAddress + "/gp"
)

// A mirror serves what a test tells it to, and counts its requests.
type mirror struct {
	handler  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int32
}

func (m *mirror) set(handler http.HandlerFunc) { m.handler.Store(&handler) }

func serving(elements ...omm.Elements) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, ommtest.JSON(elements...)) }
}

func (s *simulation) startMirror(handler http.HandlerFunc) *mirror {
	m := &mirror{}
	m.set(handler)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		(*m.handler.Load())(w, r)
	})}
	go server.Serve(s.network.Listen(mirrorAddress)) //nolint:errcheck // It ends with Close.
	s.t.Cleanup(func() { server.Close() })
	return m
}

func fetched(id int64) *v1alpha1.NTNCellConfig {
	return celltest.Fetched("ran", "cell", gnbAddress, mirrorURL, id)
}

func (s *simulation) requireReasons(cfg *v1alpha1.NTNCellConfig, fetch, push string) {
	s.t.Helper()
	require.Equal(s.t, push, s.reason(cfg))
	require.Equal(s.t, fetch, celltest.FetchCondition(cfg).Reason)
}

// referenceState returns a TEME position and velocity of the verification set, in metres.
func referenceState(t *testing.T, id string, minutes int) (r, v [3]float64) {
	_, rows, _ := strings.Cut(string(testenv.Conformance(t, "sgp4/tcppver.out")), "\n"+id+" xx")
	_, row, _ := strings.Cut(rows, fmt.Sprintf(" %d.00000000 ", minutes))
	_, err := fmt.Sscan(row, &r[0], &r[1], &r[2], &v[0], &v[1], &v[2])
	require.NoError(t, err)
	for i := range r {
		r[i], v[i] = 1000*r[i], 1000*v[i]
	}
	return r, v
}

// The reference is case 06251 of Vallado's verification set, 120 minutes after its
// epoch. The epoch is moved so that the push falls on an instant whose sidereal time
// is known by definition, and the rotation is done here.
func TestPushedStateMatchesTheReference(t *testing.T) {
	const omega = 7.292115146706979e-5
	r, v := referenceState(t, "6251", 120)
	sin, cos := math.Sincos(280.46061837 * math.Pi / 180)
	x, y := cos*r[0]+sin*r[1], cos*r[1]-sin*r[0]
	want := ocudu.ECEF{X: x, Y: y, Z: r[2], VX: cos*v[0] + sin*v[1] + omega*y, VY: cos*v[1] - sin*v[0] - omega*x, VZ: v[2]}

	simulate(t, func(t *testing.T, s *simulation) {
		noon := time.Date(2000, time.January, 1, 12, 0, 0, 0, time.UTC)
		s.startMirror(serving(omm.Elements{
			ID: 6251, Epoch: noon.Add(-120 * time.Minute), MeanMotion: 15.56387291, Eccentricity: 0.0030035, BStar: 0.12808e-3,
			Inclination: 58.0579, RightAscension: 54.0425, ArgOfPericenter: 139.1568, MeanAnomaly: 221.1854,
		}))
		time.Sleep(time.Until(noon) - 5*time.Second + 999*time.Microsecond) // the wire has no room for the microseconds
		s.create(fetched(6251))
		s.run(time.Second)
		require.Equal(t, noon.UnixMilli(), s.lastSent().Epoch)
		got := s.lastSent().Ephemeris.ECEF
		require.InDeltaSlice(t, []float64{want.X, want.Y, want.Z}, []float64{got.X, got.Y, got.Z}, 0.1)
		require.InDeltaSlice(t, []float64{want.VX, want.VY, want.VZ}, []float64{got.VX, got.VY, got.VZ}, 0.001)
	})
}

func TestFetchedSatelliteStaysCurrent(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		elements := ommtest.LowOrbit(7, time.Now().Add(-time.Hour))
		m := s.startMirror(serving(ommtest.LowOrbit(6, time.Now()), elements))
		s.skew.Store(int64(time.Minute))
		cfg := s.create(fetched(7))
		s.run(30*time.Minute + 30*time.Second)
		s.restart()
		s.run(30 * time.Minute)
		s.requireReasons(cfg, v1alpha1.ReasonFetched, v1alpha1.ReasonPushed)
		require.EqualValues(t, 1, m.requests.Load())
		require.Equal(t, 61, s.gnb.Stats().Queued, "one a minute")
		for _, f := range s.sent() {
			want, err := elements.StateAt(time.UnixMilli(f.Epoch))
			require.NoError(t, err)
			require.InDelta(t, want.Position.X, f.Ephemeris.ECEF.X, 0.001)
		}
		require.True(t, cfg.Status.ElementsEpoch.Time.Equal(elements.Epoch))
		ages := ageCollector{&s.reconciler.states}.oldestByNamespace()["ran"]
		require.Equal(t, 2*time.Hour+30*time.Second, time.Since(ages.elements))
		require.Equal(t, 28*time.Second, time.Since(ages.lastPush), "each process lost a second to the skewed clock")

		newer := ommtest.LowOrbit(7, time.Now())
		m.set(serving(newer))
		s.run(time.Hour)
		s.requireReasons(cfg, v1alpha1.ReasonFetched, v1alpha1.ReasonPushed)
		require.True(t, cfg.Status.ElementsEpoch.Time.Equal(newer.Epoch))

		s.edit(cfg, func(spec *v1alpha1.Spec) { spec.NTN = stationary().Spec.NTN })
		s.run(time.Minute)
		require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
		require.Len(t, cfg.Status.Conditions, 1)
		require.Nil(t, cfg.Status.ElementsEpoch)
	})
}

func TestASupplementalFeedIsFollowedSetBySet(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		var sets []omm.Elements
		for i := range 20 {
			sets = append(sets, ommtest.LowOrbit(7, time.Now().Add(time.Duration(6*i-11)*time.Hour+30*time.Minute)))
		}
		s.startMirror(serving(sets...))
		cfg := s.create(fetched(7))
		for _, want := range sets[1:3] {
			s.run(50 * time.Minute)
			s.requireReasons(cfg, v1alpha1.ReasonFetched, v1alpha1.ReasonPushed)
			state, err := want.StateAt(time.UnixMilli(s.lastSent().Epoch))
			require.NoError(t, err)
			require.InDelta(t, state.Position.X, s.lastSent().Ephemeris.ECEF.X, 0.001)
		}
	})
}

func TestInvalidQueryIsNamed(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.startMirror(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Invalid query: "+remoteText) })
		cfg := s.create(fetched(7))
		s.run(time.Second)
		s.requireReasons(cfg, v1alpha1.ReasonSourceRejected, v1alpha1.ReasonUnavailable)
		require.Contains(t, celltest.FetchCondition(cfg).Message, "GROUP=")
		require.NotContains(t, fmt.Sprint(cfg.Status), remoteText)
	})
}

func TestLastGoodElementsArePushedUntilTheyAreTooOld(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		m := s.startMirror(serving(ommtest.LowOrbit(7, time.Now().Add(3*time.Hour-omm.MaxAge))))
		cfg := s.create(fetched(7))
		s.run(time.Minute)
		m.set(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		s.run(178*time.Minute + time.Second)
		s.requireReasons(cfg, v1alpha1.ReasonFetchFailed, v1alpha1.ReasonPushed)
		require.Len(t, s.sent(), 180, "a stalled fetch delays no push")

		s.run(time.Hour)
		s.requireReasons(cfg, v1alpha1.ReasonElementsTooOld, v1alpha1.ReasonUnavailable)
		require.Len(t, s.sent(), 180)
		m.set(serving(ommtest.LowOrbit(7, time.Now())))
		s.run(31 * time.Minute)
		s.requireReasons(cfg, v1alpha1.ReasonFetched, v1alpha1.ReasonPushed)
	})
}

func TestNothingIsPushedFromUnusableElements(t *testing.T) {
	changed := func(change func(*omm.Elements)) func() http.HandlerFunc {
		return func() http.HandlerFunc {
			elements := ommtest.LowOrbit(7, time.Now().Add(-24*time.Hour))
			change(&elements)
			return serving(elements)
		}
	}
	for reason, handler := range map[string]func() http.HandlerFunc{
		v1alpha1.ReasonDeepSpace:        changed(func(e *omm.Elements) { e.MeanMotion = 1.0027 }),
		v1alpha1.ReasonDecayed:          changed(func(e *omm.Elements) { e.MeanMotion, e.BStar = 16.3, 0.05 }),
		v1alpha1.ReasonElementsTooOld:   changed(func(e *omm.Elements) { e.Epoch = e.Epoch.Add(-omm.MaxAge) }),
		v1alpha1.ReasonElementsInFuture: changed(func(e *omm.Elements) { e.Epoch = time.Now().Add(24 * time.Hour) }),
		v1alpha1.ReasonObjectNotFound:   changed(func(e *omm.Elements) { e.ID = 8 }),
		v1alpha1.ReasonOutOfRange: changed(func(e *omm.Elements) { // retrograde, and moving along an axis
			*e = omm.Elements{ID: 7, Epoch: time.Now(), MeanMotion: 16, Inclination: 179, RightAscension: 100}
		}),
		v1alpha1.ReasonNotOMM:         func() http.HandlerFunc { return answering(http.StatusOK) },
		v1alpha1.ReasonSourceRejected: func() http.HandlerFunc { return answering(http.StatusForbidden) },
	} {
		t.Run(reason, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) {
				s.startMirror(handler())
				cfg := s.create(fetched(7))
				s.run(90 * time.Second)
				s.requireReasons(cfg, reason, v1alpha1.ReasonUnavailable)
				require.Empty(t, s.sent())
				require.NotContains(t, fmt.Sprint(cfg.Status), remoteText)
				require.Equal(t, 90*time.Second, time.Since(ageCollector{&s.reconciler.states}.oldestByNamespace()["ran"].lastPush), "the alert covers it")
				require.Equal(t, 1.0, testutil.ToFloat64(s.reconciler.metrics.sourceOutcomes.WithLabelValues(reason)))
				require.Equal(t, 1.0, testutil.ToFloat64(s.reconciler.metrics.pushes.WithLabelValues(v1alpha1.ReasonUnavailable)))
			})
		})
	}
}

func TestEachPathHasItsOwnPolicy(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		m := s.startMirror(serving(ommtest.LowOrbit(7, time.Now())))
		cfg := s.create(fetched(7))
		grantTo := func(namespace string) netutil.Policy {
			return netutil.Policy{Posture: netutil.PublicOnly(), Scopes: map[string]allowlist.List{namespace: allowlist.MustParse(mirrorAddress + "," + gnbAddress)}}
		}
		for _, step := range []struct {
			fetch, push             netutil.Policy
			fetchReason, pushReason string
			pushes                  int
		}{
			{grantTo("other"), unrestricted, v1alpha1.ReasonSourceNotAllowed, v1alpha1.ReasonUnavailable, 0},
			{grantTo("ran"), allowOnly(mirrorAddress), v1alpha1.ReasonFetched, v1alpha1.ReasonEndpointNotAllowed, 0},
			{grantTo("ran"), allowOnly(gnbAddress), v1alpha1.ReasonFetched, v1alpha1.ReasonPushed, 1},
			{grantTo("other"), allowOnly(gnbAddress), v1alpha1.ReasonSourceNotAllowed, v1alpha1.ReasonUnavailable, 1},
			{grantTo("ran"), allowOnly(gnbAddress), v1alpha1.ReasonFetched, v1alpha1.ReasonPushed, 2},
		} {
			require.NoError(t, s.reconciler.fetchEgress.SetPolicy(step.fetch))
			require.NoError(t, s.reconciler.pushEgress.SetPolicy(step.push))
			s.run(10 * time.Second)
			s.requireReasons(cfg, step.fetchReason, step.pushReason)
			require.Len(t, s.sent(), step.pushes)
		}
		require.EqualValues(t, 1, m.requests.Load())
	})
}

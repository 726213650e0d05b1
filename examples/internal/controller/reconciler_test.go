package controller

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/netutil"
)

func TestMovingSatelliteIsPushedOnceWithItsOwnEpoch(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		epoch := time.Now().Add(3*time.Hour + 250*time.Millisecond)
		cfg := s.create(moving(time.Until(epoch)))
		s.run(3*time.Hour - 5*time.Minute)
		require.Equal(t, v1alpha1.ReasonPending, s.reason(cfg))
		require.Empty(t, s.network.Attempts())
		for range 20 {
			s.run(30 * time.Second)
			require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
			s.resync()
		}
		s.restart()
		s.run(time.Hour)
		require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg), "it was delivered, so it is not stale")
		require.Len(t, s.sent(), 1)
		require.Equal(t, epoch.UnixMilli(), s.lastSent().Epoch)
		require.Empty(t, cfg.Status.QueuedUntil)
	})
}

func TestPastEpochIsStale(t *testing.T) {
	for _, epoch := range []string{"1999-12-31T23:59:59Z", "2000-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "2000-01-01T07:00:00+08:00"} {
		simulate(t, func(t *testing.T, s *simulation) {
			cfg := moving(0)
			cfg.Spec.NTN.Epoch = epoch
			s.create(cfg)
			s.run(time.Hour)
			require.Equal(t, v1alpha1.ReasonStale, s.reason(cfg), epoch)
			require.Empty(t, s.network.Attempts())
		})
	}
}

func TestEpochThatPassesDuringAnAttemptIsNotSent(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.apiDelay = 3 * time.Second
		cfg := s.create(moving(2 * time.Second))
		s.run(time.Minute)
		require.Equal(t, v1alpha1.ReasonStale, s.reason(cfg))
		require.Empty(t, s.network.Attempts())
	})
}

func TestStationarySatelliteGetsAnEpochAndIsRefreshed(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		cfg := s.create(stationary())
		for range 61 {
			s.run(10 * time.Second)
			require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
			s.resync()
		}
		require.Len(t, s.sent(), 11)
		require.Equal(t, cellqueue.PeriodicLead, s.lastSent().lead())
		s.restart()
		s.run(40 * time.Second)
		require.Len(t, s.sent(), 11, "a restart keeps the schedule")
		s.run(20 * time.Second)
		require.Len(t, s.sent(), 12)

		require.NoError(t, s.api.Delete(t.Context(), cfg))
		s.run(time.Hour)
		require.Len(t, s.sent(), 12)
		require.Empty(t, s.reconciler.states.byName)
	})
}

func TestOutage(t *testing.T) {
	t.Run("ends before the epoch", func(t *testing.T) {
		simulate(t, func(t *testing.T, s *simulation) {
			s.gnb.Close()
			cfg := s.create(moving(290 * time.Second))
			s.run(250 * time.Second)
			require.Equal(t, v1alpha1.ReasonPushFailed, s.reason(cfg))
			require.Len(t, s.network.Attempts(), 5, "one a minute")
			for range 10 {
				s.restart()
				s.run(time.Second)
			}
			s.startGNB()
			s.run(time.Hour)
			require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg), "attempts that never arrived leave the spare slots free")
		})
	})
	t.Run("outlasts the epoch", func(t *testing.T) {
		simulate(t, func(t *testing.T, s *simulation) {
			s.gnb.Close()
			cfg := s.create(moving(30 * time.Second))
			s.run(30 * time.Second)
			require.Equal(t, v1alpha1.ReasonStale, s.reason(cfg))
			require.Empty(t, s.due)
		})
	})
}

func TestRefusedCellIsRetriedSlowly(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		cfg := stationary()
		cfg.Spec.CellID.NCI = 4660
		s.create(cfg)
		for range 9 {
			s.run(time.Minute)
			s.resync()
		}
		require.Equal(t, v1alpha1.ReasonPushRejected, s.reason(cfg))
		require.NotContains(t, celltest.Condition(cfg).Message, "procedure")
		require.Len(t, s.sent(), 5)
	})
}

func TestUnansweredPushesKeepTheirSlots(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.dropReply.Store(true)
		cfg := s.create(moving(5 * time.Minute))
		for range 28 {
			s.setPolicy(s.policy) // each makes a retry due
			s.run(10 * time.Second)
			require.Equal(t, v1alpha1.ReasonPushFailed, s.reason(cfg), "never Pending, which would show that the frames were read")
		}
		require.Len(t, s.sent(), cellqueue.NormalSlots)
		s.dropReply.Store(false)
		s.run(time.Minute)
		require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
	})
}

// Each of these would send twenty frames. The last spec must still be the last one queued.
func TestBursts(t *testing.T) {
	bursts := map[string]func(*simulation, *v1alpha1.NTNCellConfig){
		"edits": func(s *simulation, cfg *v1alpha1.NTNCellConfig) { s.edit(cfg, moveSatellite) },
		"edits and restarts": func(s *simulation, cfg *v1alpha1.NTNCellConfig) {
			s.edit(cfg, moveSatellite)
			s.restart()
		},
		"delete and recreate": func(s *simulation, cfg *v1alpha1.NTNCellConfig) {
			require.NoError(s.t, s.api.Delete(s.t.Context(), cfg))
			moveSatellite(&cfg.Spec)
			s.create(cfg)
		},
		"spellings": func(s *simulation, cfg *v1alpha1.NTNCellConfig) {
			name := fmt.Sprintf("gnb-%d.test", cfg.Generation)
			s.dns.Set(name, "10.0.0.1")
			s.edit(cfg, func(spec *v1alpha1.Spec) {
				moveSatellite(spec)
				spec.Provider.RemoteControl.Endpoint = []string{name + ":8001", "[::ffff:10.0.0.1]:8001"}[cfg.Generation%2]
			})
		},
		"a far epoch, then none": func(s *simulation, cfg *v1alpha1.NTNCellConfig) {
			s.edit(cfg, func(spec *v1alpha1.Spec) {
				spec.NTN = stationary().Spec.NTN
				spec.NTN.EphemerisECEF.PosY = cfg.Generation * 10
			})
			s.run(7 * time.Second)
			s.restart()
		},
	}
	for name, burst := range bursts {
		for _, lead := range []time.Duration{0, 4 * time.Minute} {
			t.Run(fmt.Sprint(name, "/", lead), func(t *testing.T) {
				simulate(t, func(t *testing.T, s *simulation) {
					cfg := stationary()
					if lead > 0 {
						cfg = moving(lead)
					}
					s.create(cfg)
					for range 20 {
						s.run(100 * time.Millisecond)
						burst(s, cfg)
					}
					s.run(5 * time.Minute)
					require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
					require.True(t, s.lastSent().accepted)
					require.Equal(t, 260.0, s.lastSent().Ephemeris.ECEF.Y)
				})
			})
		}
	}
}

func TestManyResourcesAimedAtOneCell(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		var all []*v1alpha1.NTNCellConfig
		for i := range 12 {
			cfg := celltest.Moving(fmt.Sprint("tenant-", i), "cell", gnbAddress, time.Duration(100+i/2*30)*time.Second)
			cfg.Spec.NTN.EphemerisECEF.PosY = int64(10 * i)
			all = append(all, s.create(cfg))
			s.run(time.Second)
			if i == 8 {
				s.restart()
			}
		}
		require.Len(t, s.sent(), cellqueue.NormalSlots)
		s.run(time.Hour)
		// Not all fit, since later epochs hold up earlier ones. Each must say which it was.
		for i, cfg := range all {
			want := v1alpha1.ReasonStale
			if slices.ContainsFunc(s.sent(), func(f frame) bool { return f.accepted && f.Ephemeris.ECEF.Y == float64(13*i) }) {
				want = v1alpha1.ReasonPushed
			}
			require.Equal(t, want, s.reason(cfg), cfg.Namespace)
		}
		require.Greater(t, len(s.sent()), 2*cellqueue.NormalSlots)
	})
}

func TestCrashLoopInMidPush(t *testing.T) {
	for _, lead := range []time.Duration{0, 4 * time.Minute} {
		simulate(t, func(t *testing.T, s *simulation) {
			cfg := stationary()
			if lead > 0 {
				cfg = moving(lead)
			}
			s.create(cfg)
			s.dieInPush.Store(true)
			for range 200 {
				s.run(200 * time.Millisecond)
				s.restart()
			}
			require.NotEqual(t, v1alpha1.ReasonPushed, s.reason(cfg))
			s.dieInPush.Store(false)
			s.run(5 * time.Minute)
			require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
		})
	}
}

func TestAPIServerOutage(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.apiDown.Store(true)
		cfg := s.create(moving(5 * time.Minute))
		s.run(time.Minute)
		require.Empty(t, s.sent(), "no push before status records it")

		s.apiDown.Store(false)
		s.apiDiesInPush.Store(true)
		s.run(10 * time.Minute)
		s.apiDown.Store(false)
		s.run(time.Minute)
		require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
		require.Len(t, s.sent(), 1, "only the status write is repeated")
	})
}

func TestForgedStatusOnlyDelays(t *testing.T) {
	in := func(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(d)) }
	slots := func(d time.Duration) (until []metav1.Time) {
		for range 6 {
			until = append(until, in(d))
		}
		return until
	}
	for name, tt := range map[string]struct {
		lead, bound time.Duration
		status      func() v1alpha1.Status
	}{
		"a condition": {0, 0, func() v1alpha1.Status {
			return v1alpha1.Status{Conditions: []metav1.Condition{{Type: v1alpha1.ConditionPushed, Status: "True", Reason: v1alpha1.ReasonPushed, ObservedGeneration: 1}}}
		}},
		"a push just now":       {0, DefaultRefresh, func() v1alpha1.Status { return v1alpha1.Status{LastPush: &v1alpha1.Push{Generation: 1, Time: in(0)}} }},
		"a push with its epoch": {4 * time.Minute, 230 * time.Second, func() v1alpha1.Status { return v1alpha1.Status{LastPush: &v1alpha1.Push{Generation: 1, Time: in(0)}} }},
		"a push far too early":  {time.Hour, 55 * time.Minute, func() v1alpha1.Status { return v1alpha1.Status{LastPush: &v1alpha1.Push{Generation: 1, Time: in(0)}} }},
		"a push in the future": {0, 0, func() v1alpha1.Status {
			return v1alpha1.Status{LastPush: &v1alpha1.Push{Generation: 1, Time: in(time.Hour)}}
		}},
		"a later generation":     {0, 6 * time.Second, func() v1alpha1.Status { return v1alpha1.Status{AttemptedGeneration: 99} }},
		"a full queue":           {0, 301 * time.Second, func() v1alpha1.Status { return v1alpha1.Status{QueuedUntil: slots(5 * time.Minute)} }},
		"a queue full for years": {0, 0, func() v1alpha1.Status { return v1alpha1.Status{QueuedUntil: slots(1e5 * time.Hour)} }},
	} {
		for _, restart := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/restart=", restart), func(t *testing.T) {
				simulate(t, func(t *testing.T, s *simulation) {
					require.NoError(t, s.reconciler.recoverOnce(t.Context()))
					cfg, bound := stationary(), tt.bound
					if tt.lead > 0 {
						cfg = moving(tt.lead)
					}
					s.forge(s.create(cfg), tt.status())
					if restart {
						s.restart()
					} else {
						bound = max(0, tt.lead-cellqueue.MaxLead) // a running controller does not read it
					}
					s.run(bound)
					require.Len(t, s.sent(), 1)
				})
			})
		}
	}
}

func TestClockSkew(t *testing.T) {
	for _, skew := range []time.Duration{3 * time.Second, 40 * time.Second, 4 * time.Minute, -40 * time.Second, -20 * time.Minute} {
		t.Run(skew.String(), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) {
				s.skew.Store(int64(skew))
				cfg := s.create(stationary())
				s.run(2 * time.Second)
				require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
				s.run(2 * time.Hour)
				require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
				s.skew.Store(0)
				s.run(time.Hour)
				require.Equal(t, cellqueue.PeriodicLead, s.lastSent().lead(), "the epoch follows a clock that is corrected")
			})
		})
	}
	t.Run("never changes a moving satellite's epoch", func(t *testing.T) {
		simulate(t, func(t *testing.T, s *simulation) {
			s.skew.Store(int64(time.Minute))
			epoch := time.Now().Add(30 * time.Second)
			cfg := s.create(moving(time.Until(epoch)))
			s.run(time.Second)
			require.Equal(t, v1alpha1.ReasonPushRejected, s.reason(cfg))
			s.run(time.Hour)
			require.Equal(t, v1alpha1.ReasonStale, s.reason(cfg))
			for _, f := range s.sent() {
				require.Equal(t, epoch.UnixMilli(), f.Epoch)
			}
		})
	})
	t.Run("is not followed beyond the longest lead", func(t *testing.T) {
		simulate(t, func(t *testing.T, s *simulation) {
			s.skew.Store(int64(time.Hour))
			cfg := s.create(stationary())
			s.run(9 * time.Minute)
			require.Equal(t, v1alpha1.ReasonPushRejected, s.reason(cfg))
			require.Len(t, s.sent(), 5)
		})
	})
}

func TestRestartsWhileTheClockIsBehind(t *testing.T) {
	bursts := []int{1, 4, 10}
	for lag, bursts := range map[time.Duration][]int{
		3 * time.Second: bursts, 15 * time.Second: bursts, time.Minute: bursts, 290 * time.Second: bursts,
		6 * time.Minute: {1}, // the ledger accepts such a lag only after 5 s, in which a burst can fill the queue
	} {
		for _, editsPerRestart := range bursts {
			t.Run(fmt.Sprint(lag, "/", editsPerRestart), func(t *testing.T) {
				simulate(t, func(t *testing.T, s *simulation) {
					s.skew.Store(int64(-lag))
					cfg := s.create(stationary())
					for i := range 20 {
						s.run(time.Second)
						if s.edit(cfg, moveSatellite); (i+1)%editsPerRestart == 0 {
							s.restart()
							s.run(6 * time.Second)
						}
					}
					s.run(15 * time.Minute)
					require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
					require.Equal(t, 260.0, s.lastSent().Ephemeris.ECEF.Y)
				})
			})
		}
	}
}

func TestPolicyChangeRechecksWithoutPushingAgain(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.dns.Set("gnb.test", "10.0.0.1")
		listed := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("gnb.test:8001")}
		byAddress := listed
		byAddress.Deny = allowlist.MustParse("10.0.0.0/24")
		cfg := s.create(celltest.Moving("ran", "cell", "gnb.test:8001", 4*time.Minute))
		for _, step := range []struct {
			policy netutil.Policy
			reason string
		}{
			{netutil.Policy{}, v1alpha1.ReasonEndpointNotAllowed},
			{byAddress, v1alpha1.ReasonEndpointNotAllowed},
			{listed, v1alpha1.ReasonPushed},
			{byAddress, v1alpha1.ReasonEndpointNotAllowed},
			{listed, v1alpha1.ReasonPushed},
			{netutil.Policy{}, v1alpha1.ReasonEndpointNotAllowed},
			{listed, v1alpha1.ReasonPushed},
		} {
			s.setPolicy(step.policy)
			s.run(time.Second)
			require.Equal(t, step.reason, s.reason(cfg))
		}
		require.Len(t, s.network.Attempts(), 1)
	})
}

// One resource goes through random edits, restarts and failures. simulate checks the queue.
func TestChaos(t *testing.T) {
	for seed := range uint64(5) {
		simulate(t, func(t *testing.T, s *simulation) {
			t.Log("seed", seed)
			random := rand.New(rand.NewPCG(seed, 0))
			cfg := s.create(stationary())
			for range 150 {
				switch random.IntN(7) {
				case 0:
					s.edit(cfg, func(spec *v1alpha1.Spec) { spec.NTN = stationary().Spec.NTN })
				case 1, 2:
					lead := []time.Duration{12 * time.Second, 6 * time.Minute}[random.IntN(2)]
					s.edit(cfg, func(spec *v1alpha1.Spec) { spec.NTN = moving(time.Duration(random.Int64N(int64(lead)))).Spec.NTN })
				case 3, 4:
					s.dieInPush.Store(random.IntN(2) == 0)
					s.restart()
				case 5:
					s.dropReply.Store(random.IntN(2) == 0)
				case 6:
					s.apiDown.Store(random.IntN(4) == 0)
				}
				s.run(time.Duration(random.ExpFloat64() * float64(3*time.Second)))
			}
			s.dieInPush.Store(false)
			s.dropReply.Store(false)
			s.apiDown.Store(false)
			s.restart()
			s.edit(cfg, func(spec *v1alpha1.Spec) { spec.NTN = stationary().Spec.NTN })
			s.run(7 * time.Minute)
			require.Equal(t, v1alpha1.ReasonPushed, s.reason(cfg))
			require.Greater(t, len(s.sent()), 5)
		})
	}
}

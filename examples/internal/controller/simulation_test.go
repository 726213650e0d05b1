package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/examples/internal/omm/ommtest"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

const gnbAddress = "10.0.0.1:8001"

// A simulation runs the reconciler against the gNB simulator on a network in
// memory and a virtual clock, so hours of retries and restarts take no time.
// cluster_test.go has the tests that need a real API server.
type simulation struct {
	t       *testing.T
	network netutiltest.Network
	dns     netutiltest.Resolver
	api     client.Client
	policy  netutil.Policy
	gnb     *gnbsim.Server

	reconciler  *Reconciler
	due         map[client.ObjectKey]time.Time
	enqueued    chan client.ObjectKey // by a fetch or a policy change
	fetchStore  ommtest.MemoryStore
	stopFetches func()
	uids        int
	readsFail   bool                               // a test has made reads of Secrets fail
	apiDelay    time.Duration                      // of each status write
	kill        atomic.Pointer[context.CancelFunc] // ends the running reconcile

	skew                          atomic.Int64 // of the gNB's clock
	apiDown, dropReply, dieInPush atomic.Bool
	apiDiesInPush                 atomic.Bool

	mu     sync.Mutex
	frames []frame
}

// A frame is an update that reached the gNB.
type frame struct {
	ocudu.Update
	Epoch    int64 `json:"epoch_timestamp"`
	at       time.Time
	accepted bool
}

func (f frame) lead() time.Duration { return time.UnixMilli(f.Epoch).Sub(f.at) }

// simulate runs test. Whatever it does, the gNB's queue must not fill, and every epoch must be in the next 5 minutes.
func simulate(t *testing.T, test func(*testing.T, *simulation)) {
	scheme, err := newScheme()
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{t: t, policy: netutil.Policy{Posture: AllButMetadata(), Allow: allowlist.MustParse(gnbAddress)}, stopFetches: func() {}, enqueued: make(chan client.ObjectKey, 1000)}
		s.api = fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&v1alpha1.NTNCellConfig{}).
			WithInterceptorFuncs(interceptor.Funcs{SubResourcePatch: func(ctx context.Context, c client.Client, _ string, o client.Object, p client.Patch, _ ...client.SubResourcePatchOption) error {
				time.Sleep(s.apiDelay)
				if s.apiDown.Load() {
					return errors.New("the API server is down")
				}
				return c.Status().Patch(ctx, o, p)
			}}).Build()
		s.startGNB()
		s.restart()
		test(t, s)
		require.Less(t, s.gnb.Stats().PeakQueue, ocudu.QueueSize)
		for _, f := range s.sent() {
			require.Positive(t, f.lead())
			require.LessOrEqual(t, f.lead(), 5*time.Minute)
		}
	})
}

func (s *simulation) startGNB() {
	s.gnb = celltest.GNB(s.t, gnbsim.Options{
		Listener: s.network.Listen(gnbAddress),
		Now:      func() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) },
		OnRequest: func(_ context.Context, request, reply []byte) error {
			var decoded struct{ Cells []frame }
			if err := json.Unmarshal(request, &decoded); err != nil {
				return err
			}
			f := decoded.Cells[0]
			f.at, f.accepted = time.Now(), ocudu.ReadReply(reply).Kind == ocudu.Accepted
			s.mu.Lock()
			s.frames = append(s.frames, f)
			s.mu.Unlock()
			if s.apiDiesInPush.Load() {
				s.apiDown.Store(true)
			}
			if s.dieInPush.Load() {
				(*s.kill.Load())()
			}
			if s.dropReply.Load() || s.dieInPush.Load() {
				return errors.New("no reply")
			}
			return nil
		},
	})
}

func (s *simulation) sent() []frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.frames
}

func (s *simulation) lastSent() frame { return s.sent()[len(s.sent())-1] }

// restart replaces the controller with one that remembers nothing.
func (s *simulation) restart() {
	s.stopFetches()
	r, err := newReconciler(Options{
		Push: egressconfig.Config{Policy: s.policy}, Fetch: egressconfig.Config{Policy: allowOnly(mirrorAddress)},
		Resolver: &s.dns, Connect: s.network.Connect, FetchStore: &s.fetchStore,
	})
	require.NoError(s.t, err)
	r.client, r.secrets = s.api, s.api
	r.queue.enqueue.Store(new(func(req reconcile.Request) { s.enqueued <- req.NamespacedName }))
	ctx, cancel := context.WithCancel(s.t.Context())
	var fetches sync.WaitGroup
	fetches.Go(func() { _ = r.sources.Start(ctx) })
	s.reconciler, s.stopFetches = r, func() {
		cancel()
		fetches.Wait()
	}
	s.due = map[client.ObjectKey]time.Time{}
	s.resync()
}

func (s *simulation) resync() {
	for _, req := range s.reconciler.requests(s.t.Context()) {
		s.due[req.NamespacedName] = time.Now()
	}
}

func (s *simulation) setPolicy(p netutil.Policy) {
	s.policy = p
	require.NoError(s.t, s.reconciler.pushEgress.SetPolicy(p))
	s.reconciler.policyVersion.Add(1) // even if it is the same policy
	s.resync()
}

func (s *simulation) create(cfg *v1alpha1.NTNCellConfig) *v1alpha1.NTNCellConfig {
	s.uids++
	cfg.UID, cfg.Generation, cfg.ResourceVersion, cfg.Status = types.UID(fmt.Sprint(s.uids)), 1, "", v1alpha1.Status{}
	cfg.CreationTimestamp = metav1.Now()
	require.NoError(s.t, s.api.Create(s.t.Context(), cfg))
	s.due[client.ObjectKeyFromObject(cfg)] = time.Now()
	return cfg
}

func (s *simulation) edit(cfg *v1alpha1.NTNCellConfig, change func(*v1alpha1.Spec)) {
	celltest.Edit(s.t, s.api, cfg, func() {
		change(&cfg.Spec)
		cfg.Generation++
	})
	s.due[client.ObjectKeyFromObject(cfg)] = time.Now()
}

func (s *simulation) forge(cfg *v1alpha1.NTNCellConfig, status v1alpha1.Status) {
	s.reason(cfg)
	cfg.Status = status
	require.NoError(s.t, s.api.Status().Update(s.t.Context(), cfg))
}

// reason reads cfg again, and returns the reason for its current spec.
func (s *simulation) reason(cfg *v1alpha1.NTNCellConfig) string {
	require.NoError(s.t, s.api.Get(s.t.Context(), client.ObjectKeyFromObject(cfg), cfg))
	return celltest.Condition(cfg).Reason
}

// run reconciles whatever falls due in the next d.
func (s *simulation) run(d time.Duration) {
	end := time.Now().Add(d)
	for steps := 0; ; steps++ {
		require.Less(s.t, steps, 10000, "the reconciler is spinning")
		var key client.ObjectKey
		for k, at := range s.due {
			if first, ok := s.due[key]; !ok || at.Before(first) || at.Equal(first) && k.String() < key.String() {
				key = k
			}
		}
		if len(s.due) == 0 || s.due[key].After(end) {
			if s.sleepUntil(end) {
				return
			}
			continue
		}
		if !s.sleepUntil(s.due[key]) {
			continue
		}
		delete(s.due, key)
		ctx, cancel := context.WithCancel(s.t.Context())
		s.kill.Store(&cancel)
		result, err := s.reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: key})
		killed := ctx.Err() != nil
		cancel()
		switch {
		case killed:
			clear(s.due)
			return
		case err != nil:
			require.True(s.t, s.apiDown.Load() || s.readsFail, "%v", err)
			s.due[key] = time.Now().Add(time.Second)
		case result.RequeueAfter > 0:
			s.due[key] = time.Now().Add(result.RequeueAfter)
		}
	}
}

// sleepUntil reports whether it reached t, or else a resource was enqueued first.
func (s *simulation) sleepUntil(t time.Time) bool {
	select {
	case key := <-s.enqueued:
		s.due[key] = time.Now()
		return false
	case <-time.After(time.Until(t)):
		return true
	}
}

func stationary() *v1alpha1.NTNCellConfig { return celltest.Stationary("ran", "cell", gnbAddress) }

func moving(lead time.Duration) *v1alpha1.NTNCellConfig {
	return celltest.Moving("ran", "cell", gnbAddress, lead)
}

func moveSatellite(spec *v1alpha1.Spec) { spec.NTN.EphemerisECEF.PosY += 10 }

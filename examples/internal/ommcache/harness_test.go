package ommcache

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/internal/omm"
	"github.com/dialfence/dialfence/examples/internal/omm/ommtest"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

// The network is in memory, so no packet goes to these addresses.
const (
	publicAddr  = "93.184.216.34"
	privateAddr = "10.0.0.1"
	publicURL   = "http://public.test/gp"
	privateURL  = "http://private.test/gp"
)

// A world is a Cache with servers on a network in memory, and a virtual clock.
type world struct {
	t       *testing.T
	network netutiltest.Network
	dns     netutiltest.Resolver
	dialer  *netutil.Dialer
	store   flakyStore
	cache   *Cache
	stop    func()
	woken   chan struct{}
}

// run starts with the posture PublicOnly, and the namespace "granted" may also reach privateAddr.
func run(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, stop: func() {}, woken: make(chan struct{}, 1)}
		w.dns.Set("public.test", publicAddr)
		w.dns.Set("private.test", privateAddr)
		var err error
		w.dialer, err = netutil.NewDialer(withGrant(privateAddr), &netutil.Options{Resolver: &w.dns, Connect: w.network.Connect})
		require.NoError(t, err)
		w.restart()
		defer func() { w.stop() }()
		test(t, w)
	})
}

func withGrant(list string) netutil.Policy {
	return netutil.Policy{Posture: netutil.PublicOnly(), Scopes: map[string]allowlist.List{"granted": allowlist.MustParse(list)}}
}

func (w *world) setPolicy(p netutil.Policy) {
	require.NoError(w.t, w.dialer.SetPolicy(p))
	w.cache.PolicyChanged()
}

// restart replaces the Cache with one that has only the Store.
func (w *world) restart() {
	w.stop()
	cache := New(Options{Dialer: w.dialer, Store: &w.store, Logger: logr.Discard(), OnFetch: func(Problem) {}, Wake: func(types.NamespacedName) {
		select {
		case w.woken <- struct{}{}:
		default:
		}
	}})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = cache.Start(ctx) })
	w.cache, w.stop = cache, func() {
		cancel()
		running.Wait()
	}
}

// begin is one call of Get.
func (w *world) begin(namespace, url string) Result {
	return w.cache.Get(w.t.Context(), types.NamespacedName{Namespace: namespace, Name: "cell"}, url)
}

// get calls Get until the result is not pending. A missed wake-up would block it.
func (w *world) get(namespace, url string) Result {
	for {
		if result := w.begin(namespace, url); !result.Pending {
			return result
		}
		select {
		case <-w.woken:
		case <-time.After(time.Hour):
			require.FailNow(w.t, "never woken")
		}
	}
}

// expect requires a problem and a number of objects.
func (w *world) expect(namespace, url string, problem Problem, objects int) {
	w.t.Helper()
	result := w.get(namespace, url)
	require.Equal(w.t, problem, result.Problem, "%s in %s", url, namespace)
	require.Equal(w.t, objects, len(result.Catalog), "%s in %s", url, namespace)
}

// A server counts its requests, and its handler can be replaced.
type server struct {
	*http.Server
	handler  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int32
}

func (w *world) serve(addr string, handler http.HandlerFunc) *server {
	s := &server{}
	s.set(handler)
	s.Server = &http.Server{Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		(*s.handler.Load())(rw, r)
	})}
	go s.Serve(w.network.Listen(addr + ":80")) //nolint:errcheck // It ends with Close.
	w.t.Cleanup(func() { s.Close() })
	synctest.Wait()
	return s
}

func (s *server) set(handler http.HandlerFunc) { s.handler.Store(&handler) }

func (s *server) count() int { return int(s.requests.Load()) }

func text(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func objects(count int) http.HandlerFunc {
	return text(http.StatusOK, ommtest.JSON(ommtest.Constellation(count)...))
}

func redirect(location string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", location)
		w.WriteHeader(http.StatusFound)
	}
}

func silence(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func stalledBody(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, "[")
	w.(http.Flusher).Flush()
	silence(w, r)
}

// fill puts a URL with that many objects in the cache, without a request.
func (w *world) fill(namespace, key string, count int) {
	w.cache.mu.Lock()
	defer w.cache.mu.Unlock()
	w.cache.entries[key] = &entry{Last: &answer{At: time.Now(), Catalog: make(omm.Catalog, count)}, Owner: namespace, lastUsed: time.Now()}
}

// A flakyStore has the size limit of a ConfigMap, and can be made to fail.
type flakyStore struct {
	ommtest.MemoryStore
	down    atomic.Bool
	refused string // a key that cannot be written
}

var errStore = errors.New("the store refuses")

func (s *flakyStore) List(ctx context.Context) (map[string][]byte, error) {
	if s.down.Load() {
		return nil, errStore
	}
	return s.MemoryStore.List(ctx)
}

func (s *flakyStore) Put(ctx context.Context, key string, value []byte) error {
	if s.down.Load() || key == s.refused || len(value) > maxValue {
		return errStore
	}
	return s.MemoryStore.Put(ctx, key, value)
}

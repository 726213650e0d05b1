package ommcache

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/internal/omm"
	"github.com/dialfence/dialfence/examples/internal/omm/ommtest"
)

func TestNothingIsFetchedWithoutTheStore(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, objects(1))
		w.store.down.Store(true)
		w.expect("a", publicURL, StoreUnavailable, 0)
		w.store.down.Store(false)
		time.Sleep(loadRetry)
		w.expect("a", publicURL, "", 1)

		w.store.down.Store(true)
		w.expect("a", publicURL, "", 1)
		w.expect("a", publicURL+"?other", StoreUnavailable, 0)
		require.Equal(t, 1, s.count())
	})
}

func TestAFailedSaveIsRepeated(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, func(rw http.ResponseWriter, r *http.Request) {
			w.store.down.Store(true)
			objects(1)(rw, r)
		})
		w.expect("a", publicURL, "", 1)
		w.store.down.Store(false)
		time.Sleep(2 * time.Minute)
		w.restart()
		w.expect("a", publicURL, "", 1)
		require.Equal(t, 1, s.count())
	})
}

func TestShutdownDuringAFetch(t *testing.T) {
	for _, killed := range []bool{false, true} {
		for want, handler := range map[Problem]http.HandlerFunc{Failed: silence, Incomplete: stalledBody} {
			run(t, func(t *testing.T, w *world) {
				s := w.serve(publicAddr, handler)
				w.begin("a", publicURL)
				synctest.Wait()
				if killed {
					w.store.down.Store(true)
					w.stop()
					w.store.down.Store(false)
				}
				w.restart()
				w.expect("a", publicURL, want, 0)
				require.Equal(t, 1, s.count())
			})
		}
	}
}

func TestUnreadableStateIsDiscarded(t *testing.T) {
	src, err := parseSource(publicURL)
	require.NoError(t, err)
	for _, value := range [][]byte{
		nil, compress([]byte("{")), compress([]byte("{}")), compress([]byte(`{"last":{"at":"2100-01-01T00:00:00Z"},"urls":{"a":null}}`)),
	} {
		run(t, func(t *testing.T, w *world) {
			w.serve(publicAddr, objects(1))
			require.NoError(t, w.store.Put(t.Context(), src.key, value))
			require.NoError(t, w.store.Put(t.Context(), accountKey("a"), value))
			w.expect("a", publicURL, "", 1)
		})
	}
}

func TestTheLargestCatalogFits(t *testing.T) {
	require.True(t, fitsInStore(ommtest.Constellation(omm.MaxObjects)))
}

func TestAShutdownUsesUpNoDataLimit(t *testing.T) {
	run(t, func(_ *testing.T, w *world) {
		s := w.serve(publicAddr, silence)
		for i := range maxNamespaceRunning {
			w.begin("a", fmt.Sprint(publicURL, i))
		}
		synctest.Wait()
		w.restart()
		s.set(objects(1))
		w.expect("a", publicURL, "", 1)
	})
}

func TestARefusedKeyHoldsUpNoOther(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, objects(1))
		one, err := parseSource(publicURL + "?1")
		require.NoError(t, err)
		other, err := parseSource(publicURL + "?2")
		require.NoError(t, err)
		if one.key < other.key { // the greater key is saved first
			one, other = other, one
		}
		w.store.refused = one.key
		w.expect("a", one.url.String(), "", 1)
		w.expect("b", other.url.String(), "", 1)
		w.restart()
		w.expect("b", other.url.String(), "", 1)
		require.Equal(t, 2, s.count())
	})
}

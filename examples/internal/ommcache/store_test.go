package ommcache

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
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

func TestShutdownLetsADownloadFinish(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(shutdownGrace / 2)
			objects(1)(rw, r)
		})
		w.begin("a", publicURL)
		synctest.Wait()
		w.restart()
		w.expect("a", publicURL, "", 1)
		require.Equal(t, 1, s.count())
	})
}

func TestAnInterruptedFetchIsRepeatedSoon(t *testing.T) {
	for _, killed := range []bool{false, true} {
		for _, handler := range []http.HandlerFunc{silence, stalledBody} {
			run(t, func(t *testing.T, w *world) {
				s, start := w.serve(publicAddr, handler), time.Now()
				for i := range maxNamespaceRunning {
					w.begin("a", fmt.Sprint(publicURL, i))
				}
				synctest.Wait()
				w.store.down.Store(killed)
				w.stop()
				w.store.down.Store(false)
				w.restart()
				w.expect("a", publicURL+"0", Unreachable, 0)
				require.Equal(t, maxNamespaceRunning, s.count(), "a crash loop backs off")

				s.set(objects(1))
				time.Sleep(minBackoff - time.Since(start))
				for i := range 2 * maxNamespaceRunning {
					w.expect("a", fmt.Sprint(publicURL, i), "", 1)
				}
			})
		}
	}
}

// testdata/saved was written by 27c613a, at the time at which the virtual clock starts.
func TestSavedStateOfAnEarlierVersionLoads(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		files, err := filepath.Glob("testdata/saved/*")
		require.NoError(t, err)
		for _, file := range files {
			value, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, w.store.Put(t.Context(), strings.TrimSuffix(filepath.Base(file), ".json.gz"), value))
		}
		require.Len(t, w.get("b", publicURL).Catalog, 3)
		time.Sleep(holdTime - time.Second)
		w.expect("b", publicURL, "", 3)
		w.expect("b", "http://public.test/moved", "", 3)
		w.expect("b", "http://public.test/missing", ErrorStatus, 0)
		require.Empty(t, w.network.Attempts())

		saved, err := w.store.List(t.Context())
		require.NoError(t, err)
		require.Len(t, saved, 3, "the namespace's counts are removed")
	})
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
			w.expect("a", publicURL, "", 1)
		})
	}
}

func TestTheLargestCatalogFits(t *testing.T) {
	require.True(t, fitsInStore(ommtest.Constellation(omm.MaxObjects)))
}

func TestARefusedKeyHoldsUpNoOther(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, objects(1))
		one, err := parseSource(publicURL + "?1")
		require.NoError(t, err)
		other, err := parseSource(publicURL + "?2")
		require.NoError(t, err)
		if one.key > other.key { // the lesser key is saved first
			one, other = other, one
		}
		w.store.refused = one.key
		w.expect("a", one.url.String(), StoreUnavailable, 0)
		w.expect("b", other.url.String(), "", 1)
		w.restart()
		w.expect("b", other.url.String(), "", 1)
		require.Equal(t, 1, s.count())
	})
}

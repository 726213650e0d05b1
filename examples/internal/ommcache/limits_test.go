package ommcache

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestConnectionFailuresBackOff(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		var waits []time.Duration
		for range 9 {
			result := w.get("a", publicURL)
			require.Equal(t, Unreachable, result.Problem)
			waits = append(waits, time.Until(result.RecheckAt)/time.Second)
			time.Sleep(time.Until(result.RecheckAt) - time.Second)
			w.restart()
			w.expect("a", publicURL, Unreachable, 0)
			time.Sleep(time.Second)
		}
		require.Equal(t, []time.Duration{15, 30, 60, 120, 240, 480, 960, 1800, 1800}, waits)
		require.Len(t, w.network.Attempts(), 9)

		w.expect("a", publicURL, Unreachable, 0)
		w.serve(publicAddr, objects(1))
		w.expect("b", publicURL, "", 1) // the failure was not shared
		w.expect("a", publicURL, "", 1)
	})
}

func TestErrorsAreLimitedForEachHostAndNamespace(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, func(rw http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/gp" {
				objects(1)(rw, r)
			} else {
				http.NotFound(rw, r)
			}
		})
		// Other names for the server, and restarts, do not get around the limit.
		mistype := func(namespace string) {
			for i := range 30 {
				name := fmt.Sprintf("%s-%d.test", namespace, i)
				w.dns.Set(name, publicAddr)
				w.get(namespace, "http://"+name+"/missing")
				if i%10 == 0 {
					w.restart()
				}
			}
		}
		mistype("a")
		require.Equal(t, 12, s.count())
		w.expect("a", publicURL, RateLimited, 0)
		w.expect("b", publicURL, "", 1)
		w.expect("a", publicURL, "", 1)

		for _, namespace := range []string{"b", "c", "d", "e"} {
			mistype(namespace)
		}
		require.Equal(t, 40+1, s.count())
		result := w.get("f", publicURL+"?other")
		require.Equal(t, RateLimited, result.Problem)
		time.Sleep(time.Until(result.RecheckAt))
		w.expect("f", publicURL+"?other", "", 1)
	})
}

func TestRequestsAreLimited(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, objects(1))
		for i, want := range []int{50, 100, 150, 200, 200} {
			for j := range 52 {
				w.get(fmt.Sprint("tenant-", i), fmt.Sprint(publicURL, "?", i, "-", j))
			}
			require.Equal(t, want, s.count())
		}
	})
}

func TestBytesAreLimited(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, func(w http.ResponseWriter, _ *http.Request) { endless(w) })
		for i := range 6 {
			w.get("a", fmt.Sprint(publicURL, "?a", i))
		}
		require.Equal(t, 4, s.count())
		time.Sleep(3 * holdTime)
		w.expect("b", publicURL+"?b", TooLarge, 0)
		w.expect("c", publicURL+"?c", RateLimited, 0)
		require.Less(t, s.count()*maxBody, 100_000_000)
	})
}

func TestTheCacheIsBounded(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, objects(2))
		w.fill("a", "first", maxNamespaceObjects)
		w.expect("a", publicURL, CacheFull, 0)
		require.Zero(t, s.count())
		w.expect("b", publicURL, "", 2)

		w.fill("c", "second", maxObjects-maxNamespaceObjects-3)
		w.expect("b", publicURL+"?more", CacheFull, 0)
		for i := range maxEntries {
			w.fill("c", fmt.Sprint(i), 0)
		}
		w.expect("b", publicURL+"?yet-more", CacheFull, 0)
		require.Equal(t, 2, s.count())

		for i := range maxNamespaceURLs {
			w.expect("d", fmt.Sprint(privateURL, i), CacheFull, 0)
		}
		w.expect("d", publicURL, RateLimited, 2)

		time.Sleep(longestWindow + time.Hour)
		saved, err := w.store.List(t.Context())
		require.NoError(t, err)
		require.Empty(t, saved, "what nobody uses is removed")
		w.expect("a", publicURL, "", 2)
	})
}

func TestSmallFetchesAtOnceAreNotLimited(t *testing.T) {
	run(t, func(_ *testing.T, w *world) {
		w.serve(publicAddr, func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			objects(1)(rw, r)
		})
		for i := range maxRunning {
			w.begin(fmt.Sprint("tenant-", i), fmt.Sprint(publicURL, i))
		}
		for i := range maxRunning {
			w.expect(fmt.Sprint("tenant-", i), fmt.Sprint(publicURL, i), "", 1)
		}
	})
}

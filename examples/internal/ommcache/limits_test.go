package ommcache

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/internal/omm/ommtest"
)

func TestConnectionFailuresBackOff(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		var waits []time.Duration
		for range 9 {
			result := w.get("a", publicURL)
			require.Equal(t, Unreachable, result.Problem)
			waits = append(waits, time.Until(result.RecheckAt)/time.Second)
			time.Sleep(time.Until(result.RecheckAt) - time.Second)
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

		// Others' mistakes do not block a namespace that has made none.
		for _, namespace := range []string{"b", "c", "d", "e", "f", "g"} {
			mistype(namespace)
		}
		w.expect("innocent", publicURL+"?other", "", 1)
		require.Equal(t, maxErrorsIfFailing+5+2, s.count())
	})
}

func TestErrorsStayUnderCelesTraksLimit(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, objects(1))
		for i := range 20 {
			w.expect("old", fmt.Sprint(publicURL, "?", i), "", 1)
		}
		time.Sleep(holdTime)
		s.set(text(http.StatusNotFound, ""))
		for i := range 60 {
			w.get(fmt.Sprint("tenant-", i), fmt.Sprint(publicURL, "/missing", i))
		}
		require.Equal(t, 20+maxErrors, s.count())
		for i := range 20 {
			w.get("old", fmt.Sprint(publicURL, "?", i))
		}
		require.Equal(t, 20+maxErrorsIfItWorked, s.count(), "URLs that have worked are still tried")

		s.set(objects(1))
		w.expect("new", publicURL, RateLimited, 0)
		time.Sleep(holdTime)
		w.expect("new", publicURL, "", 1)
	})
}

func TestHolds(t *testing.T) {
	const mirror, celestrak = "http://mirror.test/gp", "http://celestrak.org/gp"
	retryAfter := func(status int, value string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", value)
			w.WriteHeader(status)
		}
	}
	for name, tt := range map[string]struct {
		url     string
		handler http.HandlerFunc
		want    []time.Duration
	}{
		"a mirror's elements":   {mirror, objects(1), []time.Duration{holdTime, holdTime}},
		"a mirror's 503":        {mirror, text(503, ""), []time.Duration{15 * time.Second, 30 * time.Second, time.Minute}},
		"a mirror's 404":        {mirror, text(404, ""), []time.Duration{15 * time.Second}},
		"a mirror's cut body":   {mirror, stalledBody, []time.Duration{15 * time.Second}},
		"a mirror's own wait":   {mirror, retryAfter(503, "20"), []time.Duration{20 * time.Second, 30 * time.Second}},
		"CelesTrak when listed": {celestrak, text(503, ""), []time.Duration{holdTime}},
		"seconds":               {publicURL, retryAfter(429, "600"), []time.Duration{10 * time.Minute}},
		"a date":                {publicURL, retryAfter(503, "Sat, 01 Jan 2000 05:00:00 GMT"), []time.Duration{5 * time.Hour, holdTime}},
		"a year":                {publicURL, retryAfter(503, "31536000"), []time.Duration{maxHold}},
		"nonsense":              {publicURL, retryAfter(503, "-1"), []time.Duration{holdTime}},
		"a 403 is never sooner": {publicURL, retryAfter(403, "60"), []time.Duration{holdTime}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, w *world) {
				w.dns.Set("mirror.test", publicAddr)
				w.dns.Set("celestrak.org", publicAddr)
				w.setPolicy(withGrant("mirror.test, celestrak.org"))
				s := w.serve(publicAddr, tt.handler)
				for i, want := range tt.want {
					require.Equal(t, want, time.Until(w.get("granted", tt.url).RecheckAt))
					time.Sleep(want - time.Second)
					w.restart()
					w.get("granted", tt.url)
					require.Equal(t, i+1, s.count())
					time.Sleep(time.Second)
				}
				s.set(objects(2))
				w.expect("granted", tt.url, "", 2)
			})
		})
	}
}

func TestAMirrorsErrorsAreNotLimited(t *testing.T) {
	run(t, func(_ *testing.T, w *world) {
		w.serve(privateAddr, text(http.StatusNotFound, ""))
		for i := range maxErrorsIfItWorked + 1 {
			w.expect("granted", fmt.Sprint(privateURL, i), ErrorStatus, 0)
		}
	})
}

func TestAHostWithMuchDataIsAskedLessOften(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.serve(publicAddr, objects(1))
		w.fill("a", "large", dailyObjects/4-1)
		w.cache.entries["large"].Last.Host = "public.test"
		require.Equal(t, 6*time.Hour, time.Until(w.get("b", publicURL).RecheckAt))
	})
}

// padded serves about that many MB of JSON, and adds what it sends to a total.
func padded(megabytes int, end string, sent *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/gp" {
			objects(1)(w, r)
			return
		}
		chunk := strings.Repeat(" ", 49_997) + "{},"
		_, err := io.WriteString(w, "[")
		for i := 0; err == nil && i < 20*megabytes; i++ {
			_, err = io.WriteString(w, chunk)
			sent.Add(int64(len(chunk)))
		}
		_, _ = io.WriteString(w, end)
	}
}

func TestOneNamespaceCannotWasteAHostsData(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		var sent atomic.Int64
		s := w.serve(publicAddr, padded(20, "", &sent))
		for round := range 11 {
			for i := range maxNamespaceRunning {
				w.begin("hostile", fmt.Sprint(publicURL, "/huge", round, "-", i))
			}
			time.Sleep(holdTime + 2*time.Minute)
			w.restart()
		}
		require.InDelta(t, dailyWaste, sent.Load(), 2e6)
		w.expect("hostile", publicURL, RateLimited, 0)

		s.set(objects(2 * largeObjects))
		w.expect("innocent", publicURL+"/group", "", 2*largeObjects)
		time.Sleep(holdTime)
		w.expect("hostile", publicURL, "", 2*largeObjects)
	})
}

func TestDataStaysUnderCelesTraksLimit(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		// These answers are valid, and their one object says nothing of their size.
		var sent atomic.Int64
		w.serve(publicAddr, padded(14, strings.TrimSpace(ommtest.JSON(ommtest.Constellation(1)...))[1:], &sent))
		for i := range 10 {
			w.get(fmt.Sprint("tenant-", i), fmt.Sprint(publicURL, "/large", i))
			time.Sleep(holdTime + 2*time.Minute)
		}
		require.InDelta(t, dailyBytes, sent.Load(), 2e6)
		w.expect("innocent", publicURL, "", 1)
	})
}

func TestAnAbandonedAnswerCountsOnlyIfItIsLarge(t *testing.T) {
	for size, want := range map[int]Problem{1000: "", 1_000_000: RateLimited} {
		run(t, func(_ *testing.T, w *world) {
			s := w.serve(publicAddr, text(http.StatusOK, "<xml>"+strings.Repeat(" ", size)))
			for i := range 30 {
				w.get("a", fmt.Sprint(publicURL, i))
				time.Sleep(30 * time.Minute)
			}
			s.set(objects(1))
			require.Equal(t, want, w.get("a", publicURL).Problem)
		})
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, objects(2))
		w.fill("a", "first", maxNamespaceObjects)
		w.expect("a", publicURL, CacheFull, 0)
		require.Zero(t, s.count())
		w.expect("b", publicURL, "", 2)

		for i := range maxNamespaceURLs {
			w.fill("d", fmt.Sprint("d", i), 0)
		}
		w.expect("d", publicURL+"?new", CacheFull, 0)
		w.expect("d", publicURL, "", 2)

		w.fill("c", "second", maxObjects-maxNamespaceObjects-3)
		w.expect("b", publicURL+"?more", CacheFull, 0)
		for i := range maxURLs {
			w.fill("c", fmt.Sprint(i), 0)
		}
		w.expect("b", publicURL+"?yet-more", CacheFull, 0)
		require.Equal(t, 2, s.count())

		time.Sleep(2 * holdTime)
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

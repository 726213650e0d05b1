package ommcache

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

func TestOneFetchServesEveryoneForTwoHours(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, objects(3))
		spellings := []string{publicURL, "http://PUBLIC.test:80/gp", publicURL + "#part"}
		for i, url := range spellings {
			w.begin(fmt.Sprint("tenant-", i), url)
		}
		for range 12 {
			for i, url := range spellings {
				w.expect(fmt.Sprint("tenant-", i), url, "", 3)
			}
			require.Equal(t, 1, s.count())
			time.Sleep(10 * time.Minute)
			w.restart()
		}
		s.set(objects(4))
		w.expect("a", publicURL, "", 4)
		require.Equal(t, 2, s.count())
		require.Equal(t, holdTime, time.Until(w.get("a", publicURL).RecheckAt))
	})
}

func TestAnAnswerServesOnlyScopesThatPermitIt(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(privateAddr, objects(1))
		w.expect("other", privateURL, NotAllowed, 0)
		w.expect("granted", privateURL, "", 1) // the refusal was not shared
		w.expect("third", privateURL, NotAllowed, 0)
		w.restart()
		w.expect("other", privateURL, NotAllowed, 0)

		// It is the address that was connected to that counts, not what the name resolves to now.
		elsewhere := w.serve(publicAddr, objects(2))
		w.dns.Set("private.test", publicAddr)
		w.expect("fourth", privateURL, NotAllowed, 0)
		require.Zero(t, elsewhere.count())
		w.dns.Set("private.test", privateAddr)

		deniedByName := withGrant(privateAddr)
		deniedByName.Deny = allowlist.MustParse("private.test")
		for _, revoked := range []netutil.Policy{withGrant(""), withGrant(privateAddr + ":443"), deniedByName} {
			w.setPolicy(revoked)
			w.expect("granted", privateURL, NotAllowed, 0)
			w.setPolicy(withGrant("private.test"))
			w.expect("granted", privateURL, "", 1)
		}
		require.Equal(t, 1, s.count())
	})
}

func TestEveryHopIsChecked(t *testing.T) {
	t.Run("public to private", func(t *testing.T) {
		run(t, func(t *testing.T, w *world) {
			first, second := w.serve(publicAddr, redirect(privateURL)), w.serve(privateAddr, objects(1))
			w.expect("other", publicURL, NotAllowed, 0)
			require.NotContains(t, w.network.Attempts(), privateAddr+":80")
			w.expect("granted", publicURL, "", 1)
			w.expect("third", publicURL, NotAllowed, 0)
			require.Equal(t, []int{1, 1}, []int{first.count(), second.count()})
		})
	})
	t.Run("private to public", func(t *testing.T) {
		run(t, func(t *testing.T, w *world) {
			w.serve(privateAddr, redirect(publicURL))
			second := w.serve(publicAddr, objects(1))
			w.expect("granted", privateURL, "", 1)
			w.expect("other", privateURL, NotAllowed, 0)
			w.expect("other", publicURL, "", 1)
			require.Equal(t, 1, second.count())
		})
	})
}

func TestARefusalIsRetriedWhenThePolicyChanges(t *testing.T) {
	run(t, func(_ *testing.T, w *world) {
		w.serve(privateAddr, objects(1))
		w.setPolicy(withGrant(""))
		w.expect("granted", privateURL, NotAllowed, 0)
		w.setPolicy(withGrant(privateAddr))
		w.expect("granted", privateURL, "", 1)
	})
}

func TestLastGoodElementsOutliveFailures(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		s := w.serve(publicAddr, objects(2))
		w.expect("a", publicURL, "", 2)
		for _, step := range []struct {
			handler http.HandlerFunc
			want    Problem
		}{
			{text(http.StatusInternalServerError, ""), ErrorStatus},
			{text(http.StatusOK, "<html>"), NotOMM},
			{redirect(privateURL), NotAllowed},
			{stalledBody, Incomplete},
			{silence, Unreachable},
		} {
			s.set(step.handler)
			time.Sleep(holdTime)
			require.Len(t, w.begin("a", publicURL).Catalog, 2, "also while the fetch is under way")
			w.expect("a", publicURL, step.want, 2)
			w.restart()
			w.expect("a", publicURL, step.want, 2)
		}
	})
}

func TestLastGoodElementsOutliveAChangingRedirect(t *testing.T) {
	run(t, func(_ *testing.T, w *world) {
		first, second := w.serve(publicAddr, redirect(privateURL+"?token=0")), w.serve(privateAddr, objects(2))
		w.expect("granted", publicURL, "", 2)
		second.set(text(http.StatusForbidden, ""))
		for token := range 3 {
			first.set(redirect(fmt.Sprint(privateURL, "?token=", token+1)))
			time.Sleep(holdTime)
			w.expect("granted", publicURL, ErrorStatus, 2)
		}
		w.expect("other", publicURL, NotAllowed, 0)
	})
}

// What a tenant learns of a destination that is neither listed nor public must not depend on what is there.
func TestNoProbingOracle(t *testing.T) {
	for posture, want := range map[netutil.Posture]Problem{netutil.PublicOnly(): NotAllowed, netutil.Unrestricted(): Failed} {
		run(t, func(t *testing.T, w *world) {
			w.setPolicy(netutil.Policy{Posture: posture})
			urls := []string{"http://unknown.test/", privateURL}
			for i, handler := range []http.HandlerFunc{
				text(http.StatusOK, "<html>"), text(http.StatusOK, "[]"), text(http.StatusForbidden, ""), text(http.StatusNotFound, "No GP data found"),
				redirect("ftp://a.test/"), redirect("/"), redirect("http://public.test/"), silence, stalledBody,
			} {
				addr := fmt.Sprint("10.0.1.", i)
				w.serve(addr, handler)
				urls = append(urls, "http://"+addr+"/")
			}
			for i := range 20 {
				urls = append(urls, fmt.Sprint("http://10.0.1.2/", i))
			}
			for _, url := range urls {
				for _, namespace := range []string{"a", "b"} { // the second must not get a shared answer sooner
					start := time.Now()
					w.expect(namespace, url, want, 0)
					if _, err := netip.ParseAddr(strings.Split(url, "/")[2]); err != nil || want == Failed { // a refused literal needs no lookup
						require.Equal(t, map[Problem]time.Duration{NotAllowed: refusalDelay, Failed: fetchTimeout}[want], time.Since(start), url)
					}
				}
			}
		})
	}
}

func TestAStalledNamespaceDelaysNoOther(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.serve(privateAddr, silence)
		w.serve(publicAddr, objects(1))
		for i := range 2 * maxRunning {
			w.begin("granted", fmt.Sprint(privateURL, i))
		}
		w.begin("granted", publicURL) // it has to wait for its turn, and must not hold the URL meanwhile
		synctest.Wait()
		require.Len(t, w.network.Attempts(), maxNamespaceRunning)
		start := time.Now()
		w.expect("other", publicURL, "", 1)
		require.Zero(t, time.Since(start))
	})
}

func TestOneTenantsSpellingDoesNotDecideTheAnswer(t *testing.T) {
	for _, spelling := range []string{"http://PUBLIC.test/gp", "http://public.test:80/gp", "http://public.test./gp"} {
		run(t, func(_ *testing.T, w *world) {
			w.serve(publicAddr, func(rw http.ResponseWriter, r *http.Request) {
				if r.Host == "public.test" {
					objects(1)(rw, r)
				} else {
					http.NotFound(rw, r)
				}
			})
			w.get("a", spelling)
			w.expect("b", publicURL, "", 1)
		})
	}
}

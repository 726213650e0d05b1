package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/controller"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/examples/internal/omm"
	"github.com/dialfence/dialfence/examples/internal/omm/ommtest"
)

// A mirror is a source of elements on loopback, which counts the requests for each path.
type mirror struct {
	*httptest.Server
	mu       sync.Mutex
	requests map[string]int
}

func startMirror(tb testing.TB, paths map[string]http.HandlerFunc) *mirror {
	m := &mirror{requests: map[string]int{}}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		m.requests[r.URL.Path]++
		m.mu.Unlock()
		paths[r.URL.Path](w, r)
	}))
	tb.Cleanup(m.Close)
	return m
}

func (m *mirror) count(path string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests[path]
}

func (m *mirror) allowFlag() string { return "--fetch-allow=" + m.Listener.Addr().String() }

func serveElements(elements ...omm.Elements) http.HandlerFunc {
	body := ommtest.JSON(elements...)
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

// serveGibibyte sends 1 GiB of valid JSON, or as much of it as the client reads.
func serveGibibyte(sent *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		chunk := strings.Repeat(" ", 32<<10) + "{},"
		_, err := io.WriteString(w, "[")
		for err == nil && sent.Add(int64(len(chunk))) < 1<<30 {
			_, err = io.WriteString(w, chunk)
		}
	}
}

func awaitQueued(t *testing.T, gnb *gnbsim.Server, count int) {
	t.Helper()
	celltest.Eventually(t, func(c *assert.CollectT) { require.GreaterOrEqual(c, gnb.Stats().Queued, count) })
}

func (c *cluster) testSource(t *testing.T) {
	const remoteText = "internal-banner"
	gnb, unused, decoy := celltest.GNB(t, gnbsim.Options{}), celltest.GNB(t, gnbsim.Options{}), celltest.NewDecoy(t)
	var sent atomic.Int64
	var stall sync.Once // a second stall would hold up the controller's shutdown
	source := startMirror(t, map[string]http.HandlerFunc{
		"/good": serveElements(ommtest.Constellation(3)...),
		"/fails": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "3600") // a listed mirror is otherwise asked again soon
			http.Error(w, remoteText, http.StatusInternalServerError)
		},
		"/stalls": func(_ http.ResponseWriter, r *http.Request) {
			stall.Do(func() { <-r.Context().Done() })
			panic(http.ErrAbortHandler)
		},
		"/redirect": http.RedirectHandler("http://"+decoy.Addr.String()+"/"+remoteText, http.StatusFound).ServeHTTP,
		"/huge":     serveGibibyte(&sent),
	})
	namespace, metrics := c.namespace(t), freeAddress(t)
	flags := []string{allow("127.0.0.1"), source.allowFlag(), "--refresh-interval=2s", "--metrics-bind-address", metrics}
	p := c.run(t, flags...)

	failing := map[*v1alpha1.NTNCellConfig]string{}
	for name, reason := range map[string]string{
		"fails": v1alpha1.ReasonSourceRejected, "stalls": v1alpha1.ReasonFetchFailed,
		"redirect": v1alpha1.ReasonSourceNotAllowed, "huge": v1alpha1.ReasonAnswerTooLarge,
	} {
		failing[celltest.Fetched(namespace, name, unused.Addr().String(), source.URL+"/"+name, 1)] = reason
	}
	failing[celltest.Fetched(namespace, "decoy", unused.Addr().String(), "http://"+decoy.Addr.String()+"/", 1)] = v1alpha1.ReasonSourceNotAllowed
	for cfg := range failing {
		require.NoError(t, c.Create(t.Context(), cfg))
	}
	good := c.expect(t, celltest.Fetched(namespace, "good", gnb.Addr().String(), source.URL+"/good", 2), v1alpha1.ReasonPushed)
	require.Regexp(t, `SOURCE +ELEMENTS AGE +LAST PUSH .*\n.* True +Pushed +Fetched +\d\S+ +\d`, c.kubectl(t, "get", "-n", namespace, "ntncell", good.Name, "-o", "wide"))

	// The gNB restarts, and gets the satellite again without any change to the resource.
	require.NoError(t, gnb.Close())
	gnb = celltest.GNB(t, gnbsim.Options{Address: gnb.Addr().String()})
	awaitQueued(t, gnb, 2)

	for cfg, reason := range failing {
		celltest.Await(t, c, cfg, v1alpha1.ReasonUnavailable)
		require.Equal(t, reason, celltest.FetchCondition(cfg).Reason, cfg.Name)
		status, err := json.Marshal(cfg.Status)
		require.NoError(t, err)
		require.NotContains(t, string(status), remoteText)
	}
	require.Less(t, sent.Load(), int64(64<<20))
	awaitHTTP(t, "http://"+metrics+"/metrics", http.StatusOK,
		`ntn_fetches_total{result="TooLarge"} 1`, `ntn_source_outcomes_total{reason="SourceNotAllowed"} 2`, `ntn_pushes_total{reason="EphemerisUnavailable"} 5`,
		`ntn_fetch_decisions_total{class="Loopback",reason="class",verdict="denied"}`,
		`ntn_elements_age_seconds{namespace="`+namespace, `ntn_last_push_age_seconds{namespace="`+namespace)

	// The controller is killed. Its successor serves even another satellite without a new fetch.
	p.kill(t)
	c.run(t, flags...)
	awaitQueued(t, gnb, gnb.Stats().Queued+2)
	c.expect(t, celltest.Fetched(c.namespace(t), "late", celltest.GNB(t, gnbsim.Options{}).Addr().String(), source.URL+"/good", 3), v1alpha1.ReasonPushed)
	for _, path := range []string{"/good", "/fails", "/redirect", "/huge"} {
		require.Equal(t, 1, source.count(path), path)
	}
	var saved corev1.ConfigMapList
	require.NoError(t, c.List(t.Context(), &saved, client.InNamespace("ntn-system"), client.HasLabels{controller.FetchStateLabel}))
	require.Len(t, saved.Items, 5, "one for each URL that was requested")
	require.Zero(t, decoy.Accepted.Load())
	require.Zero(t, unused.Stats().Connections)
}

func (c *cluster) testSourceWithoutRBAC(t *testing.T) {
	awaitAccess := func(want bool) {
		celltest.Eventually(t, func(collect *assert.CollectT) {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:ntn-system:ntn-controller",
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Resource: "configmaps", Namespace: "ntn-system"},
			}}
			require.NoError(collect, c.Create(t.Context(), review))
			require.Equal(collect, want, review.Status.Allowed)
		})
	}
	c.kubectl(t, "delete", "-f", "../config/rbac/fetch-state.yaml")
	defer awaitAccess(true)
	defer c.kubectl(t, "apply", "-f", "../config/rbac/fetch-state.yaml")
	awaitAccess(false)

	gnb, namespace := celltest.GNB(t, gnbsim.Options{}), c.namespace(t)
	source := startMirror(t, map[string]http.HandlerFunc{"/gp": serveElements(ommtest.LowOrbit(1, time.Now()))})
	p := c.run(t, allow("127.0.0.1"), source.allowFlag())
	defer p.kill(t) // stop would complain of the refusal
	c.expect(t, celltest.Stationary(namespace, "stationary", gnb.Addr().String()), v1alpha1.ReasonPushed)
	require.NotContains(t, p.log(), "forbidden")

	cfg := c.expect(t, celltest.Fetched(namespace, "fetched", gnb.Addr().String(), source.URL+"/gp", 1), v1alpha1.ReasonUnavailable)
	require.Equal(t, v1alpha1.ReasonFetchStateUnavailable, celltest.FetchCondition(cfg).Reason)
	require.Zero(t, source.count("/gp"))
}

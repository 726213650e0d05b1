package controller

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/credential"
	"github.com/dialfence/dialfence/internal/testutil/dnstest"
)

const remoteText = "internal-banner"

func (n *tenant) events(cfg *v1alpha1.NTNCellConfig) (events []string) {
	var list corev1.EventList
	assert.NoError(n.t, n.List(n.t.Context(), &list, client.InNamespace(n.namespace), client.MatchingFields{"involvedObject.name": cfg.Name}))
	for _, e := range list.Items {
		events = append(events, fmt.Sprint(e.Type, " ", e.Reason, " ", e.Action, " ", e.Message))
	}
	return events
}

// expectAlike creates resources and requires that their tenant cannot tell them
// apart: by Events, or by any status that a watch shows on the way to reason.
// TestRetryIntervals and TestRetriesAreAlike do the same for the retry interval.
func (n *tenant) expectAlike(reason string, all ...*v1alpha1.NTNCellConfig) {
	t := n.t
	watcher, err := client.NewWithWatch(n.cluster, client.Options{Scheme: n.Scheme()})
	require.NoError(t, err)
	changes, err := watcher.Watch(t.Context(), &v1alpha1.NTNCellConfigList{}, client.InNamespace(n.namespace),
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	require.NoError(t, err)
	defer changes.Stop()
	for _, cfg := range all {
		n.create(cfg)
	}

	seen := map[string][]string{}
	for ended := map[string]bool{}; len(ended) < len(all); {
		var change watch.Event
		select {
		case change = <-changes.ResultChan():
		case <-time.After(celltest.Patience):
			require.FailNow(t, "not every resource got a condition", "%v", seen)
		}
		cfg := change.Object.(*v1alpha1.NTNCellConfig)
		if ended[cfg.Name] || !slices.ContainsFunc(all, func(c *v1alpha1.NTNCellConfig) bool { return c.Name == cfg.Name }) {
			continue
		}
		if got := celltest.Condition(cfg).Reason; got != "" {
			require.Equal(t, reason, got, "%+v", cfg.Spec.Provider.RemoteControl)
			cfg.Status.Conditions[0].LastTransitionTime, ended[cfg.Name] = metav1.Time{}, true
		}
		status, err := json.Marshal(cfg.Status)
		require.NoError(t, err)
		seen[cfg.Name] = append(seen[cfg.Name], string(status))
	}
	for _, cfg := range all {
		celltest.Eventually(t, func(c *assert.CollectT) { require.NotEmpty(c, n.events(cfg)) })
		seen[cfg.Name] = append(seen[cfg.Name], n.events(cfg)...)
		require.Equal(t, seen[all[0].Name], seen[cfg.Name], "%+v", cfg.Spec.Provider.RemoteControl)
		require.NotContains(t, strings.Join(seen[cfg.Name], ""), remoteText)
	}
}

func answering(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, remoteText, status) }
}

// replying is a WebSocket server that answers one message, or hangs up if reply gives nil.
func replying(reply func(request []byte) []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer conn.CloseNow()
		if _, request, err := conn.Read(r.Context()); err == nil && reply(request) != nil {
			_ = conn.Write(r.Context(), websocket.MessageText, reply(request))
		}
	}
}

// otherServers are not gNBs.
var otherServers = []http.HandlerFunc{
	answering(http.StatusOK), answering(http.StatusForbidden), answering(http.StatusBadGateway),
	replying(func(request []byte) []byte { return request }),
	replying(func([]byte) []byte { return []byte(`{"error":"` + remoteText + `"}`) }),
	replying(func([]byte) []byte { return []byte(strings.Repeat(remoteText, 2000)) }),
	replying(func([]byte) []byte { return nil }),
}

func (n *tenant) serve(address string, handler http.Handler) {
	server := httptest.NewServer(handler)
	n.t.Cleanup(server.Close)
	n.route(address, netip.MustParseAddrPort(server.Listener.Addr().String()))
}

func testNetworkOracle(t *testing.T, n *tenant, withEpoch bool) {
	n.dns.Set("exists.test", "10.0.0.1")
	n.dns.Script("broken.test", dnstest.Reply{Fail: true})
	n.route("10.0.0.2:8001", celltest.NewDecoy(t).Addr)
	endpoints := []string{"unknown.test:8001", "broken.test:8001", "exists.test:8001", "10.0.0.1:8001", "10.0.0.2:8001"}
	for i, handler := range otherServers {
		endpoints = append(endpoints, fmt.Sprintf("10.0.1.%d:8001", i))
		n.serve(endpoints[len(endpoints)-1], handler)
	}
	n.start(unrestricted)
	var all []*v1alpha1.NTNCellConfig
	epoch := celltest.Epoch(4 * time.Minute)
	for i, endpoint := range endpoints {
		all = append(all, n.cell(endpoint))
		if withEpoch {
			all[i].Spec.NTN.Epoch = epoch
		}
	}
	n.expectAlike(v1alpha1.ReasonPushFailed, all...)
}

func testCredentialOracle(t *testing.T, n *tenant) {
	n.dns.Set("exists.test", "10.0.0.1")
	unlabelled, bound := celltest.Secret(n.namespace, "unlabelled", nil), celltest.Secret(n.namespace, "bound", nil)
	unlabelled.Labels = nil
	bound.Annotations = map[string]string{credential.BindingAnnotation: "other.test"}
	n.create(unlabelled)
	n.create(bound)
	n.create(celltest.Secret(n.namespace, "malformed", map[string][]byte{"ca.crt": []byte(remoteText)}))
	n.start(unrestricted)
	var all []*v1alpha1.NTNCellConfig
	for _, endpoint := range []string{"exists.test:8001", "unknown.test:8001"} {
		for _, secret := range []string{"missing", "unlabelled", "bound", "malformed"} {
			cfg := n.cell(endpoint)
			cfg.Spec.Provider.RemoteControl.TLS = &v1alpha1.TLS{Mode: v1alpha1.ModeTLS, SecretName: secret}
			all = append(all, cfg)
		}
	}
	n.expectAlike(v1alpha1.ReasonCredentialUnavailable, all...)
	require.Zero(t, n.dns.Lookups("exists.test"))
	require.Empty(t, n.dialled())
}

func testListedDestinationsSayMore(t *testing.T, n *tenant) {
	n.serve("10.0.0.1:1", answering(http.StatusForbidden))
	n.start(allowOnly("10.0.0.1"))
	n.expectAlike(v1alpha1.ReasonEndpointRejected, n.cell("10.0.0.1:1"))
	closed := n.expect(n.cell("10.0.0.1:2"), v1alpha1.ReasonPushFailed)
	require.Contains(t, celltest.Condition(closed).Message, "could not be reached")
}

func TestRetryIntervals(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.dns.Set("exists.test", "10.0.0.2")
		defer s.network.Listen("10.0.0.3:8001").Close() // never accepts
		require.NoError(t, s.api.Create(t.Context(), celltest.Secret("ran", "malformed", map[string][]byte{"ca.crt": nil})))
		for i, endpoint := range []string{"unknown.test:8001", "exists.test:8001", "10.0.0.3:8001"} {
			for secret, want := range map[string]time.Duration{"": time.Minute, "missing": 5 * time.Minute, "malformed": 5 * time.Minute} {
				cfg := celltest.Stationary("ran", fmt.Sprint(secret, i), endpoint)
				cfg.Spec.Provider.RemoteControl.TLS = &v1alpha1.TLS{Mode: v1alpha1.ModeTLS, SecretName: secret}
				start := time.Now()
				s.create(cfg)
				s.run(2*DefaultTimeout + time.Second)
				require.Equal(t, want, s.due[client.ObjectKeyFromObject(cfg)].Sub(start), "%s with Secret %q", endpoint, secret)
				require.NoError(t, s.api.Delete(t.Context(), cfg))
			}
		}
	})
}

// Neither the time of the condition, nor the time at which an edit is acted on, shows how long an attempt took.
func TestFailuresAppearAfterTheSameDelay(t *testing.T) {
	for _, endpoint := range []string{"unknown.test:8001", "exists.test:8001", "10.0.0.2:8001", "10.0.0.3:8001"} {
		for _, edited := range []bool{false, true} {
			simulate(t, func(t *testing.T, s *simulation) {
				s.dns.Set("exists.test", "10.0.0.2")
				defer s.network.Listen("10.0.0.3:8001").Close() // never accepts
				start, want := time.Now(), v1alpha1.ReasonPushFailed
				cfg := s.create(celltest.Stationary("ran", "cell", endpoint))
				s.run(0)
				require.LessOrEqual(t, time.Since(start), DefaultTimeout, "the worker does not wait")
				if edited {
					s.edit(cfg, func(spec *v1alpha1.Spec) { spec.CellID.PLMN = "x" })
					want = v1alpha1.ReasonInvalidSpec
				}
				s.run(2*DefaultTimeout - time.Since(start) - time.Millisecond)
				require.Empty(t, s.reason(cfg), endpoint)
				s.run(2 * time.Millisecond)
				require.Equal(t, want, s.reason(cfg), endpoint)
				require.Equal(t, 1.0, testutil.ToFloat64(s.reconciler.metrics.pushes.WithLabelValues(v1alpha1.ReasonPushFailed)))
			})
		}
	}
}

// Over many retries and restarts, the frames that only some of these servers read
// must make no difference to status or to the time of the next attempt.
func TestRetriesAreAlike(t *testing.T) {
	var first []string
	for i := -2; i < len(otherServers); i++ {
		simulate(t, func(t *testing.T, s *simulation) {
			if i >= -1 {
				s.dns.Set("target.test", "10.0.0.2")
			}
			if i >= 0 {
				server := &http.Server{Handler: otherServers[i]}
				go server.Serve(s.network.Listen("10.0.0.2:8001")) //nolint:errcheck // It ends with Close.
				defer server.Close()
			}
			cfg := s.create(celltest.Moving("ran", "cell", "target.test:8001", 5*time.Minute))
			var history []string
			for step := range 36 {
				s.run(9 * time.Second)
				s.reason(cfg)
				history = append(history, fmt.Sprint(cfg.Status, s.due[client.ObjectKeyFromObject(cfg)].Truncate(time.Second)))
				switch {
				case step == 20:
					s.restart()
				case step%2 == 0 && step < 14:
					s.edit(cfg, moveSatellite)
				}
			}
			if first == nil {
				first = history
			}
			require.Equal(t, first, history, "server %d", i)
		})
	}
}

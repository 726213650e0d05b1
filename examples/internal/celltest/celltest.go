// Package celltest has what the controller's tests share: resources, servers on loopback, and waiting.
package celltest

import (
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/credential"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = 90 * time.Second

// Stationary returns a resource for the simulator's default cell, with no epoch.
func Stationary(namespace, name, endpoint string) *v1alpha1.NTNCellConfig {
	return &v1alpha1.NTNCellConfig{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: v1alpha1.Spec{
			Provider: v1alpha1.Provider{RemoteControl: v1alpha1.RemoteControl{Endpoint: endpoint}},
			CellID:   v1alpha1.CellID{PLMN: gnbsim.DefaultCell.PLMN, NCI: gnbsim.DefaultCell.NCI},
			NTN:      v1alpha1.NTN{ULSyncValidityDur: 30, EphemerisECEF: &v1alpha1.EphemerisECEF{PosX: 32433846}},
		},
	}
}

// Moving is like Stationary, for a satellite in orbit whose epoch is lead from now.
func Moving(namespace, name, endpoint string, lead time.Duration) *v1alpha1.NTNCellConfig {
	cfg := Stationary(namespace, name, endpoint)
	cfg.Spec.NTN.Epoch = Epoch(lead)
	cfg.Spec.NTN.EphemerisECEF = &v1alpha1.EphemerisECEF{PosX: 5323846, VelY: 67708, VelZ: 101013}
	return cfg
}

// Fetched is like Stationary, for a satellite whose elements are at url.
func Fetched(namespace, name, endpoint, url string, noradID int64) *v1alpha1.NTNCellConfig {
	cfg := Stationary(namespace, name, endpoint)
	cfg.Spec.NTN.EphemerisECEF, cfg.Spec.NTN.EphemerisSource = nil, &v1alpha1.EphemerisSource{URL: url, NoradID: noradID}
	return cfg
}

// Epoch returns the time that is lead from now.
func Epoch(lead time.Duration) string { return time.Now().Add(lead).UTC().Format(time.RFC3339Nano) }

// Secret returns a Secret whose owner has opted in.
func Secret(namespace, name string, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{credential.OptInLabel: "true"}},
		Data:       data,
	}
}

// Namespace creates a namespace and returns its name.
func Namespace(tb testing.TB, c client.Client) string {
	tb.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "tenant-"}}
	require.NoError(tb, c.Create(tb.Context(), namespace))
	return namespace.Name
}

// Condition returns EphemerisPushed if it is about cfg's current spec, and the zero Condition otherwise.
func Condition(cfg *v1alpha1.NTNCellConfig) metav1.Condition {
	return currentCondition(cfg, v1alpha1.ConditionPushed)
}

// FetchCondition is like Condition, for EphemerisFetched.
func FetchCondition(cfg *v1alpha1.NTNCellConfig) metav1.Condition {
	return currentCondition(cfg, v1alpha1.ConditionFetched)
}

func currentCondition(cfg *v1alpha1.NTNCellConfig, conditionType string) metav1.Condition {
	if c := meta.FindStatusCondition(cfg.Status.Conditions, conditionType); c != nil && c.ObservedGeneration == cfg.Generation {
		return *c
	}
	return metav1.Condition{}
}

// Eventually waits until check's assertions hold.
func Eventually(tb testing.TB, check func(*assert.CollectT)) {
	tb.Helper()
	require.EventuallyWithT(tb, check, Patience, 50*time.Millisecond)
}

// Await reads cfg until its current spec has a condition with that reason.
func Await(tb testing.TB, c client.Client, cfg *v1alpha1.NTNCellConfig, reason string) {
	tb.Helper()
	Eventually(tb, func(t *assert.CollectT) {
		require.NoError(t, c.Get(tb.Context(), client.ObjectKeyFromObject(cfg), cfg))
		condition := Condition(cfg)
		require.Equal(t, reason, condition.Reason, "%s: %s", cfg.Name, condition.Message)
		require.Equal(t, reason == v1alpha1.ReasonPushed, condition.Status == metav1.ConditionTrue)
	})
}

// Edit applies change to the stored object.
func Edit(tb testing.TB, c client.Client, o client.Object, change func()) {
	tb.Helper()
	require.NoError(tb, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		require.NoError(tb, c.Get(tb.Context(), client.ObjectKeyFromObject(o), o))
		change()
		return c.Update(tb.Context(), o)
	}))
}

// GNB runs a simulator until the test ends.
func GNB(tb testing.TB, opts gnbsim.Options) *gnbsim.Server {
	tb.Helper()
	s, err := gnbsim.Start(opts)
	require.NoError(tb, err)
	tb.Cleanup(func() { s.Close() })
	return s
}

// A Decoy accepts connections on loopback, counts them and never answers.
type Decoy struct {
	Addr     netip.AddrPort
	Accepted atomic.Int64
}

// NewDecoy runs a Decoy until the test ends.
func NewDecoy(tb testing.TB) *Decoy {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	tb.Cleanup(func() { listener.Close() })
	d := &Decoy{Addr: listener.Addr().(*net.TCPAddr).AddrPort()}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			d.Accepted.Add(1)
			go func() {
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	return d
}

// Together runs subtests at once. They mostly wait, so the limit of t.Parallel would only slow them.
func Together(t *testing.T, tests map[string]func(*testing.T)) {
	var wg sync.WaitGroup
	for name, test := range tests {
		wg.Go(func() { t.Run(name, test) })
	}
	wg.Wait()
}

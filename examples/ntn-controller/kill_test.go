package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

// A slowGNB queues each update, and holds its reply back until release is closed.
type slowGNB struct {
	*gnbsim.Server
	arrived, release chan struct{}
}

func startSlowGNB(t *testing.T) *slowGNB {
	g := &slowGNB{arrived: make(chan struct{}, 100), release: make(chan struct{})}
	g.Server = celltest.GNB(t, gnbsim.Options{OnRequest: func(ctx context.Context, _, _ []byte) error {
		g.arrived <- struct{}{}
		select {
		case <-g.release:
		case <-ctx.Done():
		}
		return ctx.Err()
	}})
	return g
}

func (g *slowGNB) awaitPush(t *testing.T) {
	select {
	case <-g.arrived:
	case <-time.After(celltest.Patience):
		require.FailNow(t, "no push arrived")
	}
}

func TestKilledInMidPush(t *testing.T) {
	t.Parallel()
	env := &envtest.Environment{}
	c := startCluster(t, env)
	// Stop sends SIGKILL after a timeout, which only a new process can be given.
	apiServer := env.ControlPlane.GetAPIServer()
	apiServer.StopTimeout = time.Nanosecond
	require.NoError(t, apiServer.Stop())
	require.NoError(t, apiServer.Start())
	namespace := c.namespace(t)
	flag := allow("127.0.0.1")
	begin := func(name string) (*slowGNB, *v1alpha1.NTNCellConfig) {
		gnb := startSlowGNB(t)
		cfg := celltest.Moving(namespace, name, gnb.Addr().String(), 5*time.Minute)
		require.NoError(t, c.Create(t.Context(), cfg))
		gnb.awaitPush(t)
		return gnb, cfg
	}
	p := c.run(t, flag)

	// The API server. The push is answered, and its result cannot be written.
	gnb, cfg := begin("api-server")
	require.ErrorContains(t, apiServer.Stop(), "timeout")
	close(gnb.release)
	p.awaitLog(t, "writing status")
	apiServer.StopTimeout = time.Minute
	require.NoError(t, apiServer.Start())
	celltest.Await(t, c, cfg, v1alpha1.ReasonPushed)
	require.Equal(t, 1, gnb.Stats().Requests)

	// The controller, twice. Neither process learns that its push arrived.
	gnb, cfg = begin("controller")
	p.kill(t)
	p = c.run(t, flag)
	gnb.awaitPush(t)
	p.kill(t)
	close(gnb.release)
	c.run(t, flag)
	celltest.Await(t, c, cfg, v1alpha1.ReasonPushed)
	require.Len(t, cfg.Status.QueuedUntil, gnb.Stats().Queued, "every push was recorded")
	require.Less(t, gnb.Stats().PeakQueue, ocudu.QueueSize)

	// The gNB. It comes back empty, and the last retry before the epoch reaches it.
	gnb = startSlowGNB(t)
	cfg = celltest.Moving(namespace, "gnb", gnb.Addr().String(), 30*time.Second)
	require.NoError(t, c.Create(t.Context(), cfg))
	gnb.awaitPush(t)
	require.NoError(t, gnb.Close())
	restarted := celltest.GNB(t, gnbsim.Options{Address: gnb.Addr().String()})
	celltest.Await(t, c, cfg, v1alpha1.ReasonPushFailed)
	celltest.Await(t, c, cfg, v1alpha1.ReasonPushed)
	require.Equal(t, 1, restarted.Stats().Queued)
}

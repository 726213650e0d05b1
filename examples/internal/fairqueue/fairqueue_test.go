package fairqueue

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func request(namespace string, n int) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: fmt.Sprint(n)}}
}

func newQueue(perNamespace int) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	return New("", workqueue.DefaultTypedItemBasedRateLimiter[reconcile.Request](), perNamespace)
}

func TestNamespacesTakeTurns(t *testing.T) {
	q := newQueue(10)
	defer q.ShutDown()
	for _, r := range []reconcile.Request{request("a", 1), request("a", 2), request("a", 2), request("a", 3), request("b", 1), request("b", 2), request("c", 1)} {
		q.Add(r)
	}
	var order []string
	for q.Len() > 0 {
		r, _ := q.Get()
		order = append(order, r.String())
	}
	require.Equal(t, []string{"a/1", "b/1", "c/1", "a/2", "b/2", "a/3"}, order)
}

func TestSlowNamespaceLeavesWorkersFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(3)
		start := time.Now()
		var mu sync.Mutex
		began := map[reconcile.Request][]time.Duration{}
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() {
				for r, shutdown := q.Get(); !shutdown; r, shutdown = q.Get() {
					mu.Lock()
					began[r] = append(began[r], time.Since(start))
					mu.Unlock()
					time.Sleep(5 * time.Second)
					q.Done(r)
				}
			})
		}
		for n := range 30 {
			q.Add(request("slow", n))
		}
		q.AddAfter(request("other", 0), time.Second)
		q.AddAfter(request("slow", 0), time.Second) // while it is running
		time.Sleep(time.Hour)
		q.ShutDown()
		workers.Wait()

		require.Equal(t, []time.Duration{time.Second}, began[request("other", 0)])
		require.Equal(t, []time.Duration{0, 50 * time.Second}, began[request("slow", 0)])
		require.Equal(t, []time.Duration{45 * time.Second}, began[request("slow", 29)], "three at a time, with no gap")
		require.Len(t, began, 31)
	})
}

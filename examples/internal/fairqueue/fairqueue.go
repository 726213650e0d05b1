// Package fairqueue is a controller's work queue in which no namespace can keep
// the others waiting. Namespaces take turns, and each has a limit on the workers
// that it occupies, since a tenant decides how long its own requests take.
package fairqueue

import (
	"slices"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// New returns a queue that hands out at most perNamespace requests of one
// namespace at a time. A worker must call Get again after Done, as a
// controller's workers do: that call picks up the request that Done unblocked.
func New(name string, limiter workqueue.TypedRateLimiter[reconcile.Request], perNamespace int) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	t := &turns{limit: perNamespace, lanes: map[string]*lane{}}
	base := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[reconcile.Request]{Name: name, Queue: t})
	return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{
		DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[reconcile.Request]{
			Name:  name,
			Queue: queue{base, t},
		}),
	})
}

// queue tells turns about finished requests, which workqueue.Queue has no method for.
type queue struct {
	workqueue.TypedInterface[reconcile.Request]
	turns *turns
}

func (q queue) Done(r reconcile.Request) {
	q.turns.finish(r)
	q.TypedInterface.Done(r)
}

type lane struct {
	waiting []reconcile.Request
	running int
}

// turns is the storage of the work queue, which removes duplicates and does the waiting.
type turns struct {
	limit int

	mu    sync.Mutex
	lanes map[string]*lane // those with a waiting or running request
	ready []*lane          // those with a waiting request and room to run it, next first
}

func (t *turns) isReady(l *lane) bool { return len(l.waiting) > 0 && l.running < t.limit }

// change applies f to a lane and keeps ready and lanes true.
func (t *turns) change(namespace string, f func(*lane)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.lanes[namespace]
	if l == nil {
		l = &lane{}
		t.lanes[namespace] = l
	}
	was := t.isReady(l)
	f(l)
	if !was && t.isReady(l) {
		t.ready = append(t.ready, l)
	}
	if len(l.waiting) == 0 && l.running == 0 {
		delete(t.lanes, namespace)
	}
}

func (t *turns) Push(r reconcile.Request) {
	t.change(r.Namespace, func(l *lane) { l.waiting = append(l.waiting, r) })
}

func (t *turns) finish(r reconcile.Request) {
	t.change(r.Namespace, func(l *lane) { l.running-- })
}

func (t *turns) Touch(reconcile.Request) {}

// Len counts the namespaces that could run a request now. The work queue waits while it is 0.
func (t *turns) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.ready)
}

func (t *turns) Pop() reconcile.Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.ready[0]
	t.ready = slices.Delete(t.ready, 0, 1)
	r := l.waiting[0]
	l.waiting = l.waiting[1:]
	l.running++
	if t.isReady(l) {
		t.ready = append(t.ready, l)
	}
	return r
}

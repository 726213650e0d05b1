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
	rr := &roundRobin{limit: perNamespace, lanes: map[string]*lane{}}
	base := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[reconcile.Request]{Name: name, Queue: rr})
	return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{
		DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[reconcile.Request]{
			Name:  name,
			Queue: queue{base, rr},
		}),
	})
}

// queue tells roundRobin about finished requests, which workqueue.Queue has no method for.
type queue struct {
	workqueue.TypedInterface[reconcile.Request]
	order *roundRobin
}

func (q queue) Done(r reconcile.Request) {
	q.order.finish(r)
	q.TypedInterface.Done(r)
}

// A lane holds the requests of one namespace.
type lane struct {
	waiting []reconcile.Request
	running int
}

// roundRobin is the storage behind the work queue. The work queue itself removes
// duplicates and blocks idle workers.
type roundRobin struct {
	limit int

	mu    sync.Mutex
	lanes map[string]*lane // those with a waiting or running request
	ready []*lane          // those with a waiting request and room to run it, next first
}

func (rr *roundRobin) isReady(l *lane) bool { return len(l.waiting) > 0 && l.running < rr.limit }

// change applies f to a lane and keeps ready and lanes up to date.
func (rr *roundRobin) change(namespace string, f func(*lane)) {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	l := rr.lanes[namespace]
	if l == nil {
		l = &lane{}
		rr.lanes[namespace] = l
	}
	was := rr.isReady(l)
	f(l)
	if !was && rr.isReady(l) {
		rr.ready = append(rr.ready, l)
	}
	if len(l.waiting) == 0 && l.running == 0 {
		delete(rr.lanes, namespace)
	}
}

func (rr *roundRobin) Push(r reconcile.Request) {
	rr.change(r.Namespace, func(l *lane) { l.waiting = append(l.waiting, r) })
}

func (rr *roundRobin) finish(r reconcile.Request) {
	rr.change(r.Namespace, func(l *lane) { l.running-- })
}

func (rr *roundRobin) Touch(reconcile.Request) {}

// Len counts the namespaces that could run a request now. The work queue waits while it is 0.
func (rr *roundRobin) Len() int {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	return len(rr.ready)
}

func (rr *roundRobin) Pop() reconcile.Request {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	l := rr.ready[0]
	rr.ready = slices.Delete(rr.ready, 0, 1)
	r := l.waiting[0]
	l.waiting = l.waiting[1:]
	l.running++
	if rr.isReady(l) {
		rr.ready = append(rr.ready, l)
	}
	return r
}

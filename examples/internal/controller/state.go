package controller

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
)

// A resourceState is what this process remembers about one resource. The work
// queue gives a resource to one worker at a time, so it needs no lock.
type resourceState struct {
	uid    types.UID
	sender *cellqueue.Sender
	status statusState
	ages   atomic.Pointer[ageTimes]

	inputs           inputs    // what the last attempt depended on
	last             result    // of the last attempt; its reason is "" if an attempt is due
	next             time.Time // of the next attempt; zero if none is planned
	addressesChecked bool      // whether the gNB's addresses have passed the current policy

	delayed result // a failure that is yet to be reported, if its notBefore is set
}

// inputs are the things whose change can make an attempt due.
type inputs struct {
	generation    int64
	policyVersion uint64
	route         string // see destination.route
	retry         string // the value of v1alpha1.RetryAnnotation
}

func inputsOf(cfg *v1alpha1.NTNCellConfig, policyVersion uint64, route string) inputs {
	return inputs{cfg.Generation, policyVersion, route, cfg.Annotations[v1alpha1.RetryAnnotation]}
}

// resourceStates holds the state of every resource.
type resourceStates struct {
	ledger cellqueue.Ledger

	mu     sync.Mutex
	byName map[types.NamespacedName]*resourceState
}

// of returns cfg's state, which is a new one if the resource was recreated.
func (all *resourceStates) of(cfg *v1alpha1.NTNCellConfig) *resourceState {
	all.mu.Lock()
	defer all.mu.Unlock()
	name := client.ObjectKeyFromObject(cfg)
	if s := all.byName[name]; s == nil || s.uid != cfg.UID {
		all.byName[name] = &resourceState{uid: cfg.UID, sender: all.ledger.NewSender(), status: statusState{eventReasons: map[string]string{}}}
	}
	return all.byName[name]
}

// delayOf returns how long a resource must be left alone, because it has a failure that
// is not reported yet. That covers an edit, and a new resource of the same name: the time
// at which they are acted on would show when the failed attempt ended.
func (all *resourceStates) delayOf(name types.NamespacedName) time.Duration {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s := all.byName[name]; s != nil {
		return time.Until(s.delayed.notBefore)
	}
	return 0
}

func (all *resourceStates) names() []types.NamespacedName {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Keys(all.byName))
}

func (all *resourceStates) forget(name types.NamespacedName) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byName, name)
}

// observe makes an attempt due if its inputs have changed. A new policy or retry
// annotation is a reason to retry a failed push, but not to repeat a successful one.
func (s *resourceState) observe(now inputs) {
	before := s.inputs
	s.inputs = now
	if before.generation != now.generation {
		s.retryNow()
	}
	if before.route != "" && before.route != now.route {
		s.retryNow()
		s.status.desired.LastPush = nil // it may have gone to another gNB
	}
	if before.policyVersion != now.policyVersion {
		s.retryIfFailed()
		s.addressesChecked = false
	}
	if before.retry != now.retry {
		s.retryIfFailed()
	}
}

func (s *resourceState) retryNow() { s.last = result{} }

func (s *resourceState) retryIfFailed() {
	if !s.lastSucceeded() {
		s.retryNow()
	}
}

// lastSucceeded reports whether the gNB accepted the most recent attempt.
func (s *resourceState) lastSucceeded() bool { return s.last.reason == v1alpha1.ReasonPushed }

// delivered reports whether a gNB has accepted the current spec at any time.
func (s *resourceState) delivered() bool {
	push := s.status.desired.LastPush
	return push != nil && push.Generation == s.inputs.generation
}

func (s *resourceState) recordPush() {
	s.status.desired.LastPush = &v1alpha1.Push{Generation: s.inputs.generation, Time: statusTime(time.Now()), Route: s.inputs.route}
}

// statusTime returns t as status stores it, in whole seconds.
func statusTime(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

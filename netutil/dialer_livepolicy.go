package netutil

import (
	"maps"
	"sync"

	"github.com/dialfence/dialfence/allowlist"
)

// livePolicy is the policy in force. It holds the scopes apart from the rest,
// so that changing one scope does not copy the others.
type livePolicy struct {
	pod pod // never changes

	mu      sync.RWMutex
	base    *Policy // completed by pod, and without Scopes; replaced, never changed
	cluster Cluster // as it was given
	grants  map[string]allowlist.List
}

// set puts a copy of given in force.
func (l *livePolicy) set(given Policy) {
	p := l.pod.complete(given)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cluster = given.Cluster
	l.grants, p.Scopes = p.Scopes, nil
	l.base = &p
}

// setGrant replaces the grant of one scope. An empty grant removes the scope.
func (l *livePolicy) setGrant(name string, grant allowlist.List) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if grant.IsZero() {
		delete(l.grants, name)
		return nil
	}
	changed := *l.base
	changed.Scopes = map[string]allowlist.List{name: grant}
	if err := changed.Validate(); err != nil {
		return err
	}
	if l.grants == nil {
		l.grants = make(map[string]allowlist.List)
	}
	l.grants[name] = grant
	return nil
}

// scope returns the policy as one scope sees it. Two results are equal (==)
// unless a change came between them that concerns the scope.
func (l *livePolicy) scope(name string) ScopedPolicy {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return ScopedPolicy{policy: l.base, name: name, grant: l.grants[name]}
}

func (l *livePolicy) clone() Policy {
	l.mu.RLock()
	defer l.mu.RUnlock()
	p := l.base.Clone()
	p.Scopes, p.Cluster = maps.Clone(l.grants), l.cluster
	return p
}

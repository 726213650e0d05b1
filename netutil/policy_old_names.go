package netutil

import (
	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
)

func (p *Policy) clone() *Policy { return new(p.Clone()) }

func (s *ScopedPolicy) screen(t host.Target) Decision { return s.precheck(t) }

func (p *Policy) listedName(grant allowlist.List, name string, port uint16) (allowlist.Entry, bool) {
	return p.nameEntry(grant, name, port)
}

package scan

import (
	"go/types"
	"regexp"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/flow"
)

// checkClients reports each origin that lacks a hook, or has one and falls into its client's trap.
func (s *scanner) checkClients() {
	origins := s.origins()
	for _, o := range origins {
		if o.call != nil && s.isExempt(&o) || s.isConfigOfCall(o, origins) || o.client.Kind == catalog.Git && s.guardsGit {
			continue
		}
		t := s.NewTracker()
		if !hasHook(t, o) {
			s.report(o.pos, o.subject, unguarded(o.client))
			continue
		}
		if len(t.Outside) > 0 && !hasHook(s.NewStrictTracker(), o) {
			s.needs.add(t.Outside, o)
		}
		if trap := s.trap(o); trap != "" {
			s.report(o.pos, o.subject, trap)
		}
	}
}

// isConfigOfCall reports whether o is a library's configuration that goes to a call which is an
// origin itself, as in api.NewClient(api.Config{}). The two are one cause.
func (s *scanner) isConfigOfCall(o origin, origins []origin) bool {
	if o.literal == nil || o.client.Via == "" || catalog.IsHook(o.literal.Type()) {
		return false
	}
	return slices.ContainsFunc(origins, func(other origin) bool {
		return other.client.Place&catalog.InArguments != 0 &&
			slices.ContainsFunc(other.args, func(arg ssa.Value) bool { return s.SameObject(arg, o.literal) })
	})
}

func unguarded(client *catalog.Client) string {
	if client.Via != "" {
		return "is not guarded (it uses " + client.Via + "): " + client.Fix
	}
	return "is not guarded: " + client.Fix
}

// hasHook reports whether the client of o gets a hook before it connects, or has no need of one.
func hasHook(t *flow.Tracker, o origin) bool {
	if given(t, o).Has(catalog.Hook) {
		return true
	}
	need := catalog.Hook | catalog.Installed
	if o.client.Place&catalog.OnValue == 0 {
		need = catalog.Impossible
	}
	return o.fate != nil && o.fate(t, need) == flow.Harmless
}

// given returns the settings that the arguments of a call give to its client.
func given(t *flow.Tracker, o origin) catalog.Settings {
	var settings catalog.Settings
	if o.call != nil && o.client.Place&catalog.InContext != 0 {
		settings |= t.InContext(o.call)
	}
	if o.client.Place&catalog.InArguments != 0 {
		for _, arg := range o.args {
			settings |= t.Given(arg, o.call) | t.Settings(arg, o.call)&o.client.Needs
		}
	}
	return settings
}

// trap returns what is wrong with a client that has a hook, or "". It asks only where the hook is
// in sight, and is not reported itself.
func (s *scanner) trap(o origin) string {
	has := func(need catalog.Settings) bool {
		return given(s.NewTracker(), o).Has(need) || o.fate != nil && o.fate(s.NewTracker(), need) == flow.Harmless
	}
	switch {
	case o.client.Needs == 0 && o.client.Kind != catalog.GRPC, !has(catalog.Installed | catalog.Trusted):
		return ""
	case o.client.Kind == catalog.GRPC && o.call != nil && !s.hasPrefix(o.args[0], "passthrough:"):
		return "resolves names before the guard sees them: begin the target with passthrough:///"
	case !has(o.client.Needs):
		return o.client.Trap
	}
	return ""
}

// isExempt reports whether a call needs no guard, by its arguments and its place. It completes the
// subject and the client of a subprocess.
func (s *scanner) isExempt(o *origin) bool {
	switch o.client.Kind {
	case catalog.Subprocess:
		program := s.networkProgram(o.call)
		o.subject += " of " + program
		if catalog.IgnoresProxy(program) && !isConfined(o.call) {
			o.client = &ignoresProxy
		}
		return program == ""
	case catalog.SQL:
		if s.isGuardedDatabase(o.call) {
			return true
		}
	}
	return o.client.Via != "" && slices.ContainsFunc(o.args, func(arg ssa.Value) bool { return isClientOf(arg, flow.Callee(o.call)) }) ||
		s.HasConstantDestination(o.call) || s.NewTracker().OnlyConnectsForGuard(o.call)
}

var clientTypeName = regexp.MustCompile(`(Client|Session|Conn|Connection|Pool|DB)$`)

// isClientOf reports whether arg is a client of the same library as fn, which fn then connects
// through. That client is checked where it is made.
func isClientOf(arg ssa.Value, fn types.Object) bool {
	named := catalog.Named(flow.Concrete(arg).Type())
	return named != nil && !flow.IsZero(arg) && clientTypeName.MatchString(named.Name()) && catalog.SameLibrary(named, fn)
}

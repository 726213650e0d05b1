package scan

import (
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/flow"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/library"
)

// checkClients reports each origin that lacks a hook, or has one and falls into its client's trap.
func (s *scanner) checkClients() {
	origins, needs := s.origins(), needsByFunction{}
	for _, o := range origins {
		if o.call != nil && s.isExempt(&o) || s.isConfigOfCall(o, origins) || o.client.Kind == catalog.Git && s.global.Git {
			continue
		}
		t := s.NewTracker()
		if !hasHook(t, o) {
			s.add(Finding{Pos: o.pos, Subject: o.subject, Message: s.unguarded(o, t.Untraced), usesDefault: s.usesDefault(o)})
			continue
		}
		if len(t.Outside) > 0 && !hasHook(s.NewStrictTracker(), o) {
			needs.add(t.Outside, o, s.usesDefault(o))
		}
		if trap := s.trap(o); trap != "" {
			s.report(o.pos, o.subject, trap)
		}
	}
	for fn, fact := range needs {
		s.pass.ExportObjectFact(fn, fact)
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

func (s *scanner) unguarded(o origin, untraced bool) string {
	problem := " is not guarded"
	if untraced {
		problem = " has a configuration that cannot be traced to a guard"
	}
	if o.client.Via != "" {
		problem += " (it uses " + o.client.Via + ")"
	}
	fix := o.client.Fix
	if fix == "" {
		fix = library.Advice(o.object, o.client)
	}
	if o.client.Default && !s.usesDefault(o) {
		fix += "; " + s.rerouting(o) + " may undo GuardDefaultTransport"
	}
	return o.subject + problem + ": " + fix
}

// usesDefault reports whether GuardDefaultTransport covers the client of o.
func (s *scanner) usesDefault(o origin) bool { return o.client.Default && s.rerouting(o) == "" }

// rerouting names a field or option with which the package may give a proxy or dial function to
// the client of o, if that is a copy of http.DefaultTransport. It is "" if there is none.
func (s *scanner) rerouting(o origin) string {
	var names []string
	for _, obj := range s.pass.TypesInfo.Uses {
		isProxy := strings.Contains(obj.Name(), "Proxy")
		if !isProxy && !strings.HasPrefix(obj.Name(), "Dial") || obj.Pkg() == nil || obj.Pkg() == s.pass.Pkg {
			continue
		}
		_, isField := obj.(*types.Var)
		switch {
		case isField && obj.Pkg() == o.object.Pkg() && catalog.FullName(o.object) == "net/http.DefaultTransport":
			names = append(names, "Transport."+obj.Name())
		case !isProxy || o.client.Fix != "":
		case obj.Pkg() == o.object.Pkg(), slices.ContainsFunc(o.args, func(arg ssa.Value) bool { return catalog.IsOptionOf(arg.Type(), obj.Pkg()) }):
			names = append(names, catalog.ShortName(obj))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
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
	case catalog.Key: // a file with a constant name is the operator's own
		return s.AllTexts(o.args[len(o.args)-1], func(text flow.Text) bool { return text.Whole })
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

// hasPrefix reports whether each value of the string v begins with one of the prefixes.
func (s *scanner) hasPrefix(v ssa.Value, prefixes ...string) bool {
	return s.AllTexts(v, func(text flow.Text) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text.Prefix, prefix) })
	})
}

// isGuardedDatabase reports whether a call of sql.Open names a database in a file, or one whose
// dialer is set elsewhere.
func (s *scanner) isGuardedDatabase(call ssa.CallInstruction) bool {
	args := flow.Arguments(call)
	driver, dataSource := args[0], args[1]
	if s.hasPrefix(driver, "sqlite", "duckdb") {
		return true
	}
	return !slices.ContainsFunc(s.Sources(dataSource), func(source ssa.Value) bool {
		call, _ := flow.CallOf(source)
		return call == nil || catalog.FullName(flow.Callee(call)) != "github.com/jackc/pgx/stdlib.RegisterConnConfig"
	})
}

// namesOtherCluster reports whether a rest.Config literal gets a Host that is not the operator's own.
func (s *scanner) namesOtherCluster(config *ssa.Alloc) bool {
	return slices.ContainsFunc(s.StoresTo(config.Parent(), config, "Host"), s.storesOtherHost)
}

func (s *scanner) storesOtherHost(store *ssa.Store) bool {
	return !s.AllTexts(store.Val, func(text flow.Text) bool { return text.Whole }) && !isFieldOf(store.Val, catalog.RESTConfig, "Host")
}

// isFieldOf reports whether v is read from the named field of the named type.
func isFieldOf(v ssa.Value, typeName, field string) bool {
	load, ok := v.(*ssa.UnOp)
	if !ok {
		return false
	}
	owner, name := flow.FieldAt(load.X)
	return name == field && catalog.TypeName(owner.Type()) == typeName
}

// needsGuard is the fact that a function of the project makes a client which is guarded only if
// its caller passes a hook. Callers in other packages are checked as if they made the client.
type needsGuard struct {
	Client catalog.Client
	// Params are the parameters that can bring the hook, counted from the receiver.
	Params []int
}

func (*needsGuard) AFact() {}

func (n *needsGuard) arguments(call ssa.CallInstruction) []ssa.Value {
	var args []ssa.Value
	for _, i := range n.Params {
		args = append(args, flow.Arguments(call)[i])
	}
	return args
}

type needsByFunction map[types.Object]*needsGuard

// add records that the client of o relies on the given parameters.
func (n needsByFunction) add(params []*ssa.Parameter, o origin, usesDefault bool) {
	for _, param := range params {
		fn := param.Parent().Object()
		if fn == nil || !fn.Exported() {
			continue
		}
		if n[fn] == nil {
			n[fn] = &needsGuard{Client: catalog.Client{
				Place:   catalog.InArguments,
				Via:     o.subject,
				Fix:     "pass it a guard in " + param.Name(),
				Needs:   o.client.Needs,
				Trap:    o.client.Trap,
				Default: true,
			}}
		}
		n[fn].Client.Default = n[fn].Client.Default && usesDefault
		n[fn].Params = append(n[fn].Params, slices.Index(param.Parent().Params, param))
	}
}

// globalGuards is the fact that a package, or one that it imports, guards clients for the whole process.
type globalGuards struct {
	Git              bool // it replaces go-git's transports; an unguarded one is reported where it is made
	DefaultTransport bool
}

func (*globalGuards) AFact() {}

// findGlobalGuards sets s.global, and reports a package that replaces some of go-git's transports
// but not that of SSH.
func (s *scanner) findGlobalGuards() {
	var installs []*ssa.Call
	removesOthers := false
	for _, instr := range s.Instructions {
		if call, ok := instr.(*ssa.Call); ok {
			switch catalog.FullName(flow.Callee(call)) {
			case catalog.GitTransports + ".InstallProtocol":
				installs = append(installs, call)
			case catalog.GuardDefaultTransport:
				s.global.DefaultTransport = true
			}
		}
		for operand := range flow.Operands(instr) {
			global, ok := operand.(*ssa.Global)
			removesOthers = removesOthers || ok && catalog.FullName(global.Object()) == catalog.GitTransports+".Protocols"
		}
	}
	if len(installs) > 0 && !removesOthers && !slices.ContainsFunc(installs, s.mayInstallSSH) {
		s.report(installs[0].Pos(), "client.InstallProtocol", "leaves ssh:// and git:// URLs unguarded: clear client.Protocols first")
	}
	s.global.Git = len(installs) > 0
	for _, pkg := range s.pass.Pkg.Imports() {
		var imported globalGuards
		s.pass.ImportPackageFact(pkg, &imported)
		s.global.Git = s.global.Git || imported.Git
		s.global.DefaultTransport = s.global.DefaultTransport || imported.DefaultTransport
	}
	if s.global != (globalGuards{}) {
		s.pass.ExportPackageFact(new(s.global))
	}
}

func (s *scanner) mayInstallSSH(install *ssa.Call) bool {
	return !s.AllTexts(install.Call.Args[0], func(scheme flow.Text) bool { return scheme.Whole && scheme.Prefix != "ssh" })
}

package flow

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/library"
)

// A Tracker answers the questions about one call or value. It breaks cycles with assumptions that
// it then remembers, so make a new one for each.
type Tracker struct {
	*Package
	// Outside lists the parameters that the answers so far have depended on, and whose arguments
	// may come from other packages.
	Outside []*ssa.Parameter

	strict   bool             // such parameters hold nothing
	subject  *ssa.Function    // the function that is being summarized, if any
	argument catalog.Settings // what the parameters of subject hold
	rerouted bool             // a proxy or dial function sends the client to a host that its URL does not name
	known    map[Use]catalog.Settings
	stored   map[*types.Var]catalog.Settings
	followed map[ssa.Value]bool
}

// NewTracker returns a Tracker which assumes that other packages pass guarded arguments.
func (p *Package) NewTracker() *Tracker {
	return &Tracker{Package: p, known: map[Use]catalog.Settings{}, stored: map[*types.Var]catalog.Settings{}, followed: map[ssa.Value]bool{}}
}

// NewStrictTracker returns a Tracker which assumes that other packages pass nil.
func (p *Package) NewStrictTracker() *Tracker {
	t := p.NewTracker()
	t.strict = true
	return t
}

// Settings returns what holds for v on every path to the instruction at.
func (t *Tracker) Settings(v ssa.Value, at ssa.Instruction) catalog.Settings {
	if named := catalog.Named(v.Type()); named != nil && catalog.IsGuardAPI(named) && catalog.IsHook(v.Type()) && !IsZero(v) {
		return catalog.Guarded
	}
	use := Use{v, at}
	if _, ok := t.known[use]; !ok {
		t.known[use] = catalog.All // a loop adds nothing to an intersection
		t.known[use] = t.setBefore(t.pathOf(v), at, func() catalog.Settings { return t.initial(v, at) })
	}
	return t.known[use]
}

// initial returns what v holds before the function that uses it changes it.
func (t *Tracker) initial(v ssa.Value, at ssa.Instruction) catalog.Settings {
	source, typ := t.pathOf(v), v.Type()
	if !catalog.CanCarryHook(typ) {
		typ = Concrete(v).Type()
	}
	if obj := source.variable(); obj != nil {
		return t.ofVariable(obj, source.owner, typ, at)
	}
	if len(source.fields) > 0 {
		return assumed(typ)
	}
	switch root := source.root.(type) {
	case *ssa.Const:
		return ofZeroValue(root.Type())
	case *ssa.Alloc:
		return t.ofAlloc(root)
	case *ssa.Phi:
		return t.ofPhi(root)
	case *ssa.Parameter:
		return t.ofParameter(root, typ)
	case *ssa.FreeVar:
		if closure := t.closures[root.Parent()]; closure != nil {
			return t.Settings(closure.Bindings[slices.Index(root.Parent().FreeVars, root)], closure)
		}
	case *ssa.Function, *ssa.MakeClosure:
		return t.ofFunction(root, at)
	}
	if call, index := CallOf(source.root); call != nil {
		return t.ofResult(call, index, typ)
	}
	return assumed(typ)
}

// assumed returns what a value is taken to hold when its source is out of sight.
func assumed(t types.Type) catalog.Settings {
	if catalog.CanCarryHook(t) {
		return catalog.Hook | catalog.Trusted
	}
	return 0
}

func ofZeroValue(t types.Type) catalog.Settings {
	if _, isStruct := t.Underlying().(*types.Struct); !isStruct {
		return 0
	}
	if catalog.IsHook(t) {
		return catalog.LiteralSettings(t) | catalog.Hook
	}
	return catalog.LiteralSettings(t)
}

func (t *Tracker) ofAlloc(alloc *ssa.Alloc) catalog.Settings {
	typ := alloc.Type().Underlying().(*types.Pointer).Elem()
	if _, isStruct := typ.Underlying().(*types.Struct); !isStruct && catalog.IsHook(typ) {
		if _, complete := t.storesToLocal(alloc); !complete {
			return assumed(typ) // filled in through its address
		}
	}
	if catalog.IsOptionsStruct(typ) && catalog.Named(typ).Pkg() == t.pass.Pkg && t.isGivenToOptions(alloc) {
		return assumed(typ)
	}
	return ofZeroValue(typ)
}

func (t *Tracker) ofPhi(phi *ssa.Phi) catalog.Settings {
	settings := catalog.All
	for i, edge := range phi.Edges {
		pred := phi.Block().Preds[i]
		settings &= t.Settings(edge, lastInstruction(pred)) | t.settingsOnEdge(t.pathOf(edge), pred, phi.Block())
	}
	return settings
}

func (t *Tracker) ofParameter(param *ssa.Parameter, typ types.Type) catalog.Settings {
	fn := param.Parent()
	isOutside := fn == t.subject || !t.allCallersKnown(fn) && catalog.CanCarryHook(param.Type())
	if isOutside && !slices.Contains(t.Outside, param) {
		t.Outside = append(t.Outside, param)
	}
	switch {
	case fn == t.subject:
		return t.argument
	case isOutside && t.strict:
		return 0
	}
	index, callers := slices.Index(fn.Params, param), t.callers[fn]
	if isReceiver := index == 0 && fn.Signature.Recv() != nil; !isReceiver {
		callers = slices.Concat(callers, t.dynamicCallers(fn))
	}
	if len(callers) == 0 {
		return assumed(typ)
	}
	settings := catalog.All
	for _, call := range callers {
		settings &= t.Settings(Arguments(call)[index], call)
	}
	return settings
}

// ofVariable returns what a global variable, or a field of owner, holds.
func (t *Tracker) ofVariable(obj *types.Var, owner ssa.Value, typ types.Type, at ssa.Instruction) catalog.Settings {
	switch {
	case obj.Pkg() == t.pass.Pkg && t.callerOmits(obj, owner, at):
		return 0
	case obj.Pkg() == t.pass.Pkg:
		return t.ofOwnVariable(obj, typ)
	case library.Lookup(t.pass, obj) != nil:
		return catalog.Hook
	case owner == nil && !catalog.IsHook(typ):
		return assumed(typ) | catalog.LiteralSettings(typ) // a library's default configuration
	case owner == nil || !catalog.CanCarryHook(owner.Type()):
		return assumed(typ)
	case catalog.IsHook(typ):
		return catalog.Hook | t.Settings(owner, at)&catalog.Provenance
	case catalog.IsConfig(typ):
		return t.Settings(owner, at)
	}
	return assumed(typ)
}

// ofOwnVariable joins all that the package stores in one of its fields or global variables.
func (t *Tracker) ofOwnVariable(obj *types.Var, typ types.Type) catalog.Settings {
	if settings, ok := t.stored[obj]; ok {
		return settings
	}
	v := t.variable(obj)
	stores := slices.DeleteFunc(slices.Clone(v.stores), func(s *ssa.Store) bool { return IsZero(s.Val) })
	_, isStruct := obj.Type().Underlying().(*types.Struct)
	var settings catalog.Settings
	switch {
	case len(stores) > 0 && catalog.IsHook(typ):
		t.stored[obj] = catalog.All
		settings = t.ofEveryStore(stores)
		if v.checkedNil {
			settings |= catalog.Hook // nil stands for a default that is filled in later
		} else if t.constructorSkips(stores) {
			settings = 0
		}
	case len(stores) > 0:
		t.stored[obj] = 0
		settings = t.ofAnyStore(stores)
	case isStruct && catalog.IsHook(obj.Type()), t.isPrivate(obj) && (isStruct || !v.addressTaken):
		settings = ofZeroValue(obj.Type())
	default:
		settings = assumed(typ)
	}
	t.stored[obj] = settings
	t.stored[obj] |= t.ofSetUpElsewhere(v)
	return t.stored[obj]
}

func (t *Tracker) ofStore(store *ssa.Store) catalog.Settings {
	return t.Settings(store.Val, store) | t.setAfter(t.pathOf(store.Addr), store)
}

func (t *Tracker) ofEveryStore(stores []*ssa.Store) catalog.Settings {
	settings := catalog.All
	for _, store := range stores {
		settings &= t.ofStore(store)
	}
	return settings
}

// ofAnyStore is for configurations and lists of options, which are built up by several stores.
func (t *Tracker) ofAnyStore(stores []*ssa.Store) catalog.Settings {
	var settings catalog.Settings
	for _, store := range stores {
		settings |= t.ofStore(store)
	}
	return settings
}

// ofSetUpElsewhere returns what functions other than those that assign v do to its fields. The order
// of functions is unknown, so one that installs a guard is taken to run first.
func (t *Tracker) ofSetUpElsewhere(v *variable) catalog.Settings {
	var settings catalog.Settings
	for _, inner := range v.innerStores {
		if slices.ContainsFunc(v.stores, func(s *ssa.Store) bool { return s.Parent() == inner.Parent() }) {
			continue
		}
		if effect := t.storeEffect(inner); effect.Has(catalog.Trusted) || !effect.Has(catalog.Hook) {
			settings |= effect
		}
	}
	return settings
}

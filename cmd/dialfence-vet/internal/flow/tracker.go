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
	// Untraced is whether they have depended on a configuration whose source is out of sight.
	Untraced bool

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
	if len(source.fields) > 0 { // an element of a list
		if catalog.IsOption(typ) {
			return t.Settings(source.owner, at)
		}
		return t.outOfSight(typ)
	}
	switch root := source.root.(type) {
	case *ssa.Const:
		return ofZeroValue(root.Type())
	case *ssa.Alloc:
		return t.ofAlloc(root)
	case *ssa.MakeSlice:
		return 0
	case *ssa.Phi:
		return t.ofPhi(root)
	case *ssa.Parameter:
		return t.ofParameter(root, typ)
	case *ssa.FreeVar:
		if outer, closure := bindingOf(root); closure != nil {
			return t.Settings(outer, closure)
		}
	case *ssa.Function, *ssa.MakeClosure:
		return t.ofFunction(root, at)
	}
	if call, index := CallOf(source.root); call != nil {
		return t.ofResult(call, index, typ)
	}
	return t.outOfSight(typ)
}

// outOfSight returns what a value is taken to hold when its source cannot be traced.
func (t *Tracker) outOfSight(typ types.Type) catalog.Settings {
	if !catalog.CanCarryHook(typ) {
		return 0
	}
	if named := catalog.Named(typ); catalog.IsCheckedWhereMade(typ) || named != nil && library.Lookup(t.pass, named) != nil {
		return assumed(typ)
	}
	t.Untraced = true
	return 0
}

// assumed returns what a value is taken to hold when it is checked somewhere else.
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
		if obj := fn.Object(); obj != nil && obj.Exported() && len(t.asValue[fn]) == 0 && (fn.Signature.Recv() == nil || index == 0) {
			return assumed(typ) // checked at its calls in other packages, which an interface would hide
		}
		return t.outOfSight(typ)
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
		return t.outOfSight(typ) | catalog.LiteralSettings(typ) // a library's default configuration
	case owner == nil || !catalog.CanCarryHook(owner.Type()):
		return t.outOfSight(typ)
	case catalog.IsHook(typ):
		return t.Settings(owner, at) & catalog.Provenance // nothing reports the hook that a library fills in
	case catalog.IsConfig(typ), catalog.IsOption(typ):
		return t.Settings(owner, at)
	}
	return t.outOfSight(typ)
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
		settings = catalog.All
		for _, store := range stores {
			settings &= t.ofStore(store)
		}
		if v.checkedNil {
			settings |= catalog.Hook // nil stands for a default that is filled in later
		} else if t.constructorSkips(stores) {
			settings = 0
		}
	case len(stores) > 0: // a configuration or list of options, which several stores build up
		t.stored[obj] = 0
		for _, store := range stores {
			settings |= t.ofStore(store)
		}
	case isStruct && catalog.IsHook(obj.Type()), t.isPrivate(obj) && (isStruct || !v.addressTaken):
		settings = ofZeroValue(obj.Type())
	default:
		settings = t.outOfSight(typ)
	}
	t.stored[obj] = settings
	t.stored[obj] |= t.ofSetUpElsewhere(v)
	return t.stored[obj]
}

func (t *Tracker) ofStore(store *ssa.Store) catalog.Settings {
	return t.Settings(store.Val, store) | t.setAfter(t.pathOf(store.Addr), store)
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

// A field gets its settings from the values that are stored in it. The next functions find the cases in which none is,
// so that the field is nil and a client that is given it falls back to its default.

// constructorSkips reports whether only constructors set a field, and one of them does so only on
// some of its paths. stores are all the stores to the field.
func (t *Tracker) constructorSkips(stores []*ssa.Store) bool {
	skips := false
	for _, store := range stores {
		field := t.pathOf(store.Addr)
		literal, ok := field.root.(*ssa.Alloc)
		if !ok || len(field.fields) != 1 || IsCopy(literal) || t.isGivenToOptions(literal) {
			return false
		}
		skips = skips || t.walkForward(field, literal).returnedUnset
	}
	return skips
}

// isGivenToOptions reports whether a struct is passed to a function value or an interface method.
func (t *Tracker) isGivenToOptions(alloc *ssa.Alloc) bool {
	return slices.ContainsFunc(t.referrers(alloc), func(instr ssa.Instruction) bool {
		call, ok := instr.(*ssa.Call)
		return ok && call.Call.StaticCallee() == nil
	})
}

// callerOmits reports whether field is the hook in a parameter such as opts.Transport, and a caller
// may pass options that have no hook.
func (t *Tracker) callerOmits(field *types.Var, owner ssa.Value, at ssa.Instruction) bool {
	if owner == nil || !catalog.IsHook(field.Type()) || !catalog.IsOptionsStruct(owner.Type()) || t.variable(field).checkedNil {
		return false
	}
	return t.isParameter(t.pathOf(owner)) && !t.Settings(owner, at).Has(catalog.Hook)
}

// isParameter reports whether p is a parameter other than the receiver, or the variable that holds one.
func (t *Tracker) isParameter(p path) bool {
	root := p.root
	if alloc, ok := root.(*ssa.Alloc); ok {
		for _, instr := range t.referrers(alloc) {
			if store, ok := instr.(*ssa.Store); ok && store.Addr == alloc {
				root = store.Val
			}
		}
	}
	param, ok := root.(*ssa.Parameter)
	return ok && len(p.fields) == 0 && param.Object() != param.Parent().Signature.Recv()
}

// ofResult returns what one result of a call holds. typ is the type that it is used as.
func (t *Tracker) ofResult(call *ssa.Call, index int, typ types.Type) catalog.Settings {
	callee, args := Callee(call), Arguments(call)
	if CallsBuiltin(call, "append") {
		return t.givenBy(call, args)
	}
	if catalog.IsGuardAPI(callee) && catalog.IsHook(typ) {
		return catalog.Guarded
	}
	if summary := t.summaryOf(call); summary != nil {
		return summary.Results[index].apply(func() catalog.Settings { return t.passedThrough(call, summary.inputs(args, -1), typ) })
	}
	if callee != nil && !call.Call.IsInvoke() {
		return t.ofLibraryResult(call, typ)
	}
	if _, isList := typ.Underlying().(*types.Slice); catalog.IsOption(typ) && !isList {
		return t.givenBy(call, call.Call.Args) // few options are hooks, so this one is not assumed to be
	}
	if catalog.IsContext(typ) {
		return t.passedThrough(call, args, typ)
	}
	return t.outOfSight(typ) | t.passedThrough(call, args, typ)&catalog.Guard // middleware keeps a guard
}

// ofLibraryResult takes a function that has no summary to pass on what its arguments hold.
func (t *Tracker) ofLibraryResult(call *ssa.Call, typ types.Type) catalog.Settings {
	callee, args := Callee(call), Arguments(call)
	if catalog.FullName(callee) == "context.WithValue" {
		if isOAuth2Key(t.pathOf(args[1])) {
			return t.Given(args[2], call)
		}
		return t.Settings(args[0], call)
	}
	settings := t.passedThrough(call, args, typ) | catalog.SettingOf(callee)
	client := library.Lookup(t.pass, callee)
	if client != nil && client.Place&catalog.InContext != 0 {
		settings |= t.InContext(call)
	}
	takesHook := slices.ContainsFunc(args, func(arg ssa.Value) bool { return catalog.IsHook(Concrete(arg).Type()) })
	switch {
	case client != nil && client.Kind != catalog.Key && !catalog.IsContext(typ): // guarded, or reported at this call
		return settings | catalog.Hook
	case catalog.IsHook(typ) && takesHook && catalog.Copies(callee):
		return settings
	case catalog.IsHook(typ) && takesHook:
		return settings | catalog.Hook
	case catalog.IsHook(typ), types.IsInterface(call.Type()) && !catalog.IsOption(typ): // such as sync.Pool.Get
		return settings | t.outOfSight(typ)
	}
	return settings
}

func isOAuth2Key(key path) bool {
	return key.variable() != nil && catalog.FullName(key.variable()) == "golang.org/x/oauth2.HTTPClient"
}

// InContext returns what the context arguments of a call hold.
func (t *Tracker) InContext(call ssa.CallInstruction) catalog.Settings {
	var settings catalog.Settings
	for _, arg := range Arguments(call) {
		if catalog.IsContext(arg.Type()) {
			settings |= t.Settings(arg, call)
		}
	}
	return settings
}

// passedThrough returns what a result of type typ gets from the given arguments of a call.
func (t *Tracker) passedThrough(call *ssa.Call, args []ssa.Value, typ types.Type) catalog.Settings {
	var settings catalog.Settings
	for _, arg := range args {
		switch {
		case types.Identical(arg.Type(), typ):
			settings |= t.Settings(arg, call)
		case catalog.IsHook(typ):
			settings |= t.Given(arg, call) &^ catalog.Installed
		default:
			settings |= t.Given(arg, call)
		}
	}
	return settings
}

// ofFunction returns what a function value holds: it is a hook, or an option that installs one.
func (t *Tracker) ofFunction(v ssa.Value, at ssa.Instruction) catalog.Settings {
	obj, body := ObjectOf(v), t.Body(v)
	closure, _ := v.(*ssa.MakeClosure)
	switch {
	case !catalog.IsHook(v.Type()) && body != nil && !returnsResponse(body):
		return t.ofOption(body)
	case catalog.IsGuardAPI(obj):
		return catalog.Guarded
	case library.Lookup(t.pass, obj) != nil:
		return catalog.Hook
	case body != nil:
		return t.ofHookBody(body)
	case closure != nil && catalog.IsHook(closure.Bindings[0].Type()): // such as d.DialContext
		return catalog.Hook | t.Settings(closure.Bindings[0], at)&catalog.Provenance
	}
	return t.outOfSight(v.Type())
}

// returnsResponse reports whether fn can serve as a RoundTripper.
func returnsResponse(fn *ssa.Function) bool {
	results := fn.Signature.Results()
	return results.Len() > 0 && catalog.TypeName(results.At(0).Type()) == "net/http.Response"
}

func (t *Tracker) ofOption(fn *ssa.Function) catalog.Settings {
	if len(fn.Params) == 0 {
		return 0
	}
	return t.setByReturn(fn.Params[len(fn.Params)-1])
}

// setByReturn returns what a function has given to one of its parameters whenever it succeeds.
func (t *Tracker) setByReturn(param *ssa.Parameter) catalog.Settings {
	returns := successes(param.Parent())
	if len(returns) == 0 {
		return 0
	}
	settings := catalog.All
	for _, ret := range returns {
		settings &= t.setBefore(t.pathOf(param), ret, func() catalog.Settings { return 0 })
	}
	if !settings.Has(catalog.Installed) {
		settings &^= catalog.Hook // the parameter was only compared with nil
	}
	return settings
}

// ofHookBody takes a dial function to be as good as the hooks that it calls.
func (t *Tracker) ofHookBody(fn *ssa.Function) catalog.Settings {
	settings := catalog.Hook | catalog.Trusted
	for instr := range Instructions(fn) {
		call, ok := instr.(*ssa.Call)
		if !ok {
			continue
		}
		if library.Lookup(t.pass, Callee(call)) != nil {
			return catalog.Hook
		}
		hook := call.Call.Value
		if catalog.Receiver(Callee(call)) != nil {
			hook = Arguments(call)[0]
		}
		if !catalog.IsHook(hook.Type()) {
			continue
		}
		called := t.Settings(hook, call)
		if !called.Has(catalog.Trusted) {
			return catalog.Hook
		}
		settings |= called & catalog.Guard
	}
	return settings
}

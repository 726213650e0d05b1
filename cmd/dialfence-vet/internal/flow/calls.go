package flow

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/library"
)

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
	return assumed(typ) | t.passedThrough(call, args, typ)&catalog.Guard // middleware keeps a guard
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
	case client != nil && !catalog.IsContext(typ): // guarded, or reported at this call
		return settings | catalog.Hook
	case catalog.IsHook(typ) && takesHook:
		return settings | catalog.Hook
	case catalog.IsHook(typ), types.IsInterface(call.Type()) && !catalog.IsOption(typ): // such as sync.Pool.Get
		return settings | assumed(typ)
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
	return assumed(v.Type())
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

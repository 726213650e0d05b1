package flow

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
)

// A Fate is what becomes of a client that is made without a guard. The fate of a value with several
// uses is the greatest of theirs.
type Fate uint8

const (
	// Unused means that at most its settings are read or written.
	Unused Fate = iota
	// Harmless means that it gets a guard, serves as the base of one, or connects to a constant.
	Harmless
	// Unguarded means that it may connect without a guard, here or out of sight.
	Unguarded
)

// Fate follows v to its uses. need is the settings that would make it harmless.
func (t *Tracker) Fate(v ssa.Value, need catalog.Settings) Fate {
	if v == nil || t.followed[v] {
		return Unused
	}
	t.followed[v] = true
	if definition, ok := v.(ssa.Instruction); ok && need != catalog.Impossible && t.setAfter(t.pathOf(v), definition).Has(need) {
		return Harmless
	}
	t.rerouted = t.rerouted || t.hasChosenProxy(v)
	fate := Unused
	for _, use := range t.referrers(v) {
		fate = max(fate, t.FateOfUse(Use{v, use}, need))
	}
	return fate
}

// FateOfUse is Fate for one use of a value.
func (t *Tracker) FateOfUse(use Use, need catalog.Settings) Fate {
	v := use.Value
	switch instr := use.At.(type) {
	case *ssa.BinOp, *ssa.If, *ssa.DebugRef:
		return Unused
	case *ssa.FieldAddr, *ssa.Field:
		if part := instr.(ssa.Value); catalog.CanCarryHook(part.Type()) {
			return t.Fate(part, need)
		}
		return Unused
	case *ssa.Extract:
		if instr.Index > 0 {
			return Unused // the ok of a type assertion
		}
	case *ssa.Store:
		if instr.Val != v {
			return Unused
		}
	}
	if need != catalog.Impossible && t.settingsAtUse(use).Has(need) {
		return Harmless
	}
	switch instr := use.At.(type) {
	case *ssa.Store:
		return t.fateOfStore(instr, need)
	case *ssa.Return:
		return t.fateOfResult(instr.Parent(), slices.Index(instr.Results, v), need)
	case *ssa.MakeClosure:
		return t.fateInClosure(instr, v, need)
	case ssa.CallInstruction:
		return t.fateInCall(instr, v, need)
	case *ssa.Phi:
		return t.Fate(instr, need)
	case ssa.Value:
		if t.aliasOf(instr) == v {
			return t.Fate(instr, need)
		}
	}
	return Unguarded
}

func (t *Tracker) settingsAtUse(use Use) catalog.Settings {
	phi, ok := use.At.(*ssa.Phi)
	if !ok {
		return t.Settings(use.Value, use.At)
	}
	settings := catalog.All
	for i, edge := range phi.Edges {
		if edge == use.Value {
			settings &= t.Settings(edge, lastInstruction(phi.Block().Preds[i]))
		}
	}
	return settings
}

func (t *Tracker) fateOfStore(store *ssa.Store, need catalog.Settings) Fate {
	address := t.pathOf(store.Addr)
	obj := address.variable()
	_, isLocal := address.root.(*ssa.Alloc)
	switch {
	case obj != nil && catalog.TakesBase(obj), t.ReplacesGuard(store): // the latter is reported at the store
		return Harmless
	case need != catalog.Impossible && t.setAfter(address, store).Has(need):
		return Harmless
	case obj != nil && t.isPrivate(obj):
		return t.FateOfVariable(obj, need)
	case isLocal && len(address.fields) == 0:
		return t.Fate(address.root, need)
	case isLocal && catalog.CanCarryHook(address.root.Type()): // a client that connects through the value
		return t.fateOfHolders(catalog.Impossible, address.root)
	}
	return Unguarded
}

// FateOfVariable is Fate for the value in a field or global variable of the package.
func (t *Tracker) FateOfVariable(obj *types.Var, need catalog.Settings) Fate {
	return t.fateOfHolders(need, t.variable(obj).refs...)
}

// fateOfHolders returns the fate of a client that the given values hold. To keep a client counts as
// a use, since the code that reads it may be yet to come.
func (t *Tracker) fateOfHolders(need catalog.Settings, holders ...ssa.Value) Fate {
	if slices.ContainsFunc(holders, func(v ssa.Value) bool { return t.followed[v] }) {
		return Unused // an earlier visit covers them
	}
	fate := Unused
	for _, holder := range holders {
		fate = max(fate, t.Fate(holder, need))
	}
	if fate == Unused {
		return Unguarded
	}
	return fate
}

func (t *Tracker) fateOfResult(fn *ssa.Function, index int, need catalog.Settings) Fate {
	if fn == t.subject {
		return Unused // the caller follows the result
	}
	if !t.allCallersKnown(fn) {
		return Unguarded
	}
	fate := Unused
	for _, call := range t.callers[fn] {
		fate = max(fate, t.Fate(Result(call, index), need))
	}
	return fate
}

func (t *Tracker) fateInClosure(closure *ssa.MakeClosure, v ssa.Value, need catalog.Settings) Fate {
	if ObjectOf(closure) != nil { // a method value
		return t.fateOfHolders(catalog.Impossible, closure)
	}
	fn := closure.Fn.(*ssa.Function)
	return t.Fate(fn.FreeVars[slices.Index(closure.Bindings, v)], need)
}

func (t *Tracker) fateInCall(call ssa.CallInstruction, v ssa.Value, need catalog.Settings) Fate {
	callee, index := Callee(call), slices.Index(Arguments(call), v)
	if fn := t.Body(call.Common().Value); fn != nil && index >= 0 {
		return t.Fate(fn.Params[index], need)
	}
	switch {
	case callee != nil && catalog.TakesBase(callee), catalog.TakesOwnClient(callee) && catalog.TypeName(v.Type()) == catalog.RESTConfig:
		return Harmless
	case catalog.NeverConnects(callee):
		return Unused
	case catalog.Copies(callee), call.Value() != nil && t.aliasOf(call.Value()) == v:
		return t.Fate(Result(call, 0), need)
	}
	if summary := t.summaryOf(call); summary != nil && index >= 0 {
		return t.fateBySummary(call, summary, index, need)
	}
	if t.HasConstantDestination(call) && !t.rerouted || t.OnlyConnectsForGuard(call) {
		return Harmless
	}
	return Unguarded
}

func (t *Tracker) fateBySummary(call ssa.CallInstruction, summary *Summary, index int, need catalog.Settings) Fate {
	fate := summary.Fates[index]
	if len(summary.Results) == 0 || !slices.Contains(summary.Inputs, index) {
		return fate
	}
	result := Result(call, 0)
	if result != nil && !types.Identical(result.Type(), Arguments(call)[index].Type()) {
		need = catalog.Impossible
	}
	return max(fate, t.Fate(result, need))
}

// OnlyConnectsForGuard reports whether call is in a dial function whose connections are not to be
// reported: it is the Connect of a netutil.Dialer, it is reported for replacing a guard, or it dials
// the address that it is given by a client whose destination is constant.
func (t *Tracker) OnlyConnectsForGuard(call ssa.CallInstruction) bool {
	fn := call.Parent()
	if len(t.callers[fn]) > 0 || !catalog.IsHook(fn.Signature) || t.followed[fn] {
		return false
	}
	inner := t.NewTracker()
	inner.followed[fn] = true
	inner.rerouted = !slices.Contains(Arguments(call), ssa.Value(fn.Params[len(fn.Params)-1]))
	for v := range t.followed {
		if _, isFunction := v.(*ssa.Function); isFunction {
			inner.followed[v] = true
		}
	}
	fate := Unused
	for _, use := range t.asValue[fn] {
		fate = max(fate, inner.FateOfUse(use, catalog.Impossible))
	}
	return fate == Harmless
}

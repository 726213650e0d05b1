package flow

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
)

// A field gets its settings from the values that are stored in it. This file finds the cases in which none is,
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

package flow

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// Sources returns the values that v can be, looking through branches, conversions, variables,
// and the calls and unexported fields of this package. A value that cannot be looked through is
// its own source.
func (p *Package) Sources(v ssa.Value) []ssa.Value {
	var sources []ssa.Value
	seen := map[ssa.Value]bool{}
	var visit func(v ssa.Value)
	visit = func(v ssa.Value) {
		if seen[v] {
			return
		}
		seen[v] = true
		previous := p.previous(v)
		if len(previous) == 0 {
			sources = append(sources, v)
		}
		for _, value := range previous {
			visit(value)
		}
	}
	visit(v)
	return sources
}

// previous returns all the values that v is a copy of, or none if some are out of sight.
func (p *Package) previous(v ssa.Value) []ssa.Value {
	switch v := v.(type) {
	case *ssa.Phi:
		return v.Edges
	case *ssa.Convert:
		return []ssa.Value{v.X}
	case *ssa.ChangeType, *ssa.MakeInterface, *ssa.ChangeInterface:
		return []ssa.Value{p.aliasOf(v)}
	case *ssa.Parameter:
		return p.argumentsFor(v)
	case *ssa.Field:
		return p.storedIn(v)
	case *ssa.UnOp:
		if v.Op == token.MUL {
			return p.storedIn(v.X)
		}
	}
	var results []ssa.Value
	if call, index := CallOf(v); call != nil && !call.Call.IsInvoke() && p.Body(call.Call.Value) != nil {
		for _, ret := range successes(p.Body(call.Call.Value)) {
			results = append(results, returned(ret, index))
		}
	}
	return results
}

func (p *Package) argumentsFor(param *ssa.Parameter) []ssa.Value {
	fn := param.Parent()
	if !p.allCallersKnown(fn) {
		return nil
	}
	var args []ssa.Value
	for _, call := range p.callers[fn] {
		args = append(args, Arguments(call)[slices.Index(fn.Params, param)])
	}
	return args
}

func (p *Package) storedIn(address ssa.Value) []ssa.Value {
	if element, ok := address.(*ssa.IndexAddr); ok {
		return p.elementsOfLiteral(element.X)
	}
	var stores []*ssa.Store
	if obj := variableOf(address); obj != nil {
		if v := p.variable(obj); obj.Pkg() == p.pass.Pkg && !obj.Exported() && !v.addressTaken {
			stores = v.stores
		}
	} else if alloc := p.localVariable(address); alloc != nil {
		if all, complete := p.storesToLocal(alloc); complete {
			stores = all
		}
	}
	var values []ssa.Value
	for _, store := range stores {
		values = append(values, store.Val)
	}
	return values
}

// elementsOfLiteral returns the elements of a slice literal that is only ever read.
func (p *Package) elementsOfLiteral(list ssa.Value) []ssa.Value {
	if _, isLiteral := list.(*ssa.Slice); !isLiteral {
		return nil
	}
	for _, instr := range p.referrers(list) {
		switch instr := instr.(type) {
		case *ssa.IndexAddr:
			if stores, complete := p.storesToLocal(instr); !complete || len(stores) > 0 {
				return nil
			}
		case *ssa.Call:
			if !CallsBuiltin(instr, "len") {
				return nil
			}
		default:
			return nil
		}
	}
	return p.Elements(list)
}

// localVariable returns the variable that address is, or that a closure has captured as address.
func (p *Package) localVariable(address ssa.Value) *ssa.Alloc {
	if captured, ok := address.(*ssa.FreeVar); ok {
		if closure := p.closures[captured.Parent()]; closure != nil {
			return p.localVariable(closure.Bindings[slices.Index(captured.Parent().FreeVars, captured)])
		}
	}
	alloc, _ := address.(*ssa.Alloc)
	return alloc
}

// storesToLocal returns the stores to a local variable. complete is false if its address is passed
// on, or if a closure assigns it, which may happen at any time.
func (p *Package) storesToLocal(address ssa.Value) (stores []*ssa.Store, complete bool) {
	for _, instr := range p.referrers(address) {
		if closure, ok := instr.(*ssa.MakeClosure); ok {
			captured := closure.Fn.(*ssa.Function).FreeVars[slices.Index(closure.Bindings, address)]
			if inner, complete := p.storesToLocal(captured); !complete || len(inner) > 0 {
				return nil, false
			}
		} else if !onlyAccesses(instr, address) {
			return nil, false
		} else if store, ok := instr.(*ssa.Store); ok {
			stores = append(stores, store)
		}
	}
	return stores, true
}

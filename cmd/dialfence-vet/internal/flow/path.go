package flow

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
)

// A path names a value by the way a function reaches it, ignoring pointers and conversions. Both
// s.client.Transport and (*s.client).Transport.(*http.Transport) have the root s and the fields
// client and Transport. Two values with one path are taken to be the same object.
type path struct {
	root   ssa.Value
	fields []*types.Var // nil stands for an element of an array or slice
	owner  ssa.Value    // the value that has the last field
}

func (p *Package) pathOf(v ssa.Value) path {
	found, ok := p.paths[v]
	if !ok {
		found = p.findPath(v)
		p.paths[v] = found
	}
	return found
}

func (p *Package) findPath(v ssa.Value) path {
	if same := p.aliasOf(v); same != nil {
		return p.pathOf(same)
	}
	var owner ssa.Value
	switch v := v.(type) {
	case *ssa.FieldAddr:
		owner = v.X
	case *ssa.Field:
		owner = v.X
	case *ssa.IndexAddr:
		owner = v.X
	default:
		return path{root: v}
	}
	outer := p.pathOf(owner)
	return path{outer.root, append(slices.Clip(outer.fields), variableOf(v)), owner}
}

// aliasOf returns the value that v is another form of, or nil.
func (p *Package) aliasOf(v ssa.Value) ssa.Value {
	switch v := v.(type) {
	case *ssa.UnOp:
		if v.Op == token.MUL {
			return v.X
		}
	case *ssa.ChangeType:
		return v.X
	case *ssa.MakeInterface:
		return v.X
	case *ssa.ChangeInterface:
		return v.X
	case *ssa.TypeAssert:
		return v.X
	case *ssa.Slice:
		return v.X
	case *ssa.Extract:
		if _, ok := v.Tuple.(*ssa.TypeAssert); ok && v.Index == 0 {
			return v.Tuple
		}
	case *ssa.Call:
		if p.isChainedSetter(v) {
			return Arguments(v)[0]
		}
	}
	return nil
}

// isChainedSetter reports whether call is like SetTimeout in resty.New().SetTimeout(t): a method
// of a library that returns its receiver.
func (p *Package) isChainedSetter(call *ssa.Call) bool {
	callee := Callee(call)
	if catalog.Receiver(callee) == nil || catalog.Copies(callee) || catalog.IsGuardAPI(callee) || p.Body(call.Call.Value) != nil {
		return false
	}
	return types.Identical(call.Type(), Arguments(call)[0].Type())
}

// within reports whether p is outer or a part of it.
func (p path) within(outer path) bool {
	return p.root == outer.root && len(p.fields) >= len(outer.fields) && slices.Equal(p.fields[:len(outer.fields)], outer.fields)
}

func (p path) equal(other path) bool { return len(p.fields) == len(other.fields) && p.within(other) }

// variable returns the field or global variable that p ends in, or nil.
func (p path) variable() *types.Var {
	if len(p.fields) > 0 {
		return p.fields[len(p.fields)-1]
	}
	return variableOf(p.root)
}

// SameObject reports whether two values of one function are the same object.
func (p *Package) SameObject(a, b ssa.Value) bool { return p.pathOf(a).equal(p.pathOf(b)) }

// StoresTo returns the stores in fn to the named field of owner.
func (p *Package) StoresTo(fn *ssa.Function, owner ssa.Value, field string) []*ssa.Store {
	var stores []*ssa.Store
	for instr := range Instructions(fn) {
		if store, ok := instr.(*ssa.Store); ok {
			if written, name := FieldAt(store.Addr); name == field && p.pathOf(written).within(p.pathOf(owner)) {
				stores = append(stores, store)
			}
		}
	}
	return stores
}

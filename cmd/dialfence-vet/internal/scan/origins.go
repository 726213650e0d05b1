package scan

import (
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/flow"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/library"
)

// An origin is a place that makes a client or a connection.
type origin struct {
	client  *catalog.Client
	object  types.Object // the function, type or variable that client describes
	subject string
	pos     token.Pos
	// call and args are set if the origin is a call. args are those that may hold the hook.
	call ssa.CallInstruction
	args []ssa.Value
	// literal is set if the origin is a struct literal or variable.
	literal *ssa.Alloc
	// fate follows the client that is made. It is nil if there is none to follow.
	fate func(t *flow.Tracker, need catalog.Settings) flow.Fate
}

// origins returns the origins of the package.
func (s *scanner) origins() []origin {
	var origins []origin
	for _, instr := range s.Instructions {
		if o, ok := s.originAt(instr); ok {
			origins = append(origins, o)
		}
		origins = append(origins, s.operandOrigins(instr)...)
	}
	for _, obj := range s.Variables {
		// A variable such as "var client http.Client" is ready for use without being assigned.
		if client := s.clientOfType(obj.Type()); client != nil && !s.IsAssigned(obj) && catalog.IsHook(obj.Type()) {
			fate := func(t *flow.Tracker, need catalog.Settings) flow.Fate { return t.FateOfVariable(obj, need) }
			origins = append(origins, origin{client: client, object: catalog.Named(obj.Type()), pos: obj.Pos(), fate: fate})
		}
	}
	for i := range origins {
		origins[i].subject = catalog.ShortName(origins[i].object)
	}
	return origins
}

func (s *scanner) originAt(instr ssa.Instruction) (origin, bool) {
	switch instr := instr.(type) {
	case ssa.CallInstruction:
		return s.callOrigin(instr)
	case *ssa.Alloc:
		return s.literalOrigin(instr)
	case *ssa.UnOp:
		return s.globalOrigin(instr)
	}
	return origin{}, false
}

func (s *scanner) callOrigin(call ssa.CallInstruction) (origin, bool) {
	callee := flow.Callee(call)
	if callee == nil {
		callee = s.commandInVariable(call)
	}
	if callee == nil {
		return origin{}, false
	}
	o := origin{client: library.Lookup(s.pass, callee), object: callee, pos: call.Common().Pos(), call: call, args: flow.Arguments(call)}
	var needs needsGuard
	if o.client == nil && s.pass.ImportObjectFact(callee, &needs) {
		o.client, o.args = &needs.Client, needs.arguments(call)
	}
	if o.client == nil {
		return origin{}, false
	}
	if result := flow.Result(call, 0); result != nil && o.client.Place&catalog.OnValue != 0 && mayBeClient(result.Type()) {
		o.fate = fateOf(result)
	}
	return o, true
}

// mayBeClient tells a client from the data that a function has fetched.
func mayBeClient(t types.Type) bool { return catalog.CanCarryHook(t) || catalog.Named(t) != nil }

func fateOf(v ssa.Value) func(*flow.Tracker, catalog.Settings) flow.Fate {
	return func(t *flow.Tracker, need catalog.Settings) flow.Fate { return t.Fate(v, need) }
}

func (s *scanner) literalOrigin(alloc *ssa.Alloc) (origin, bool) {
	typ := alloc.Type().Underlying().(*types.Pointer).Elem()
	client := s.clientOfType(typ)
	if client == nil || flow.IsCopy(alloc) || client.Kind == catalog.Kubernetes && !s.namesOtherCluster(alloc) {
		return origin{}, false
	}
	return origin{client: client, object: catalog.Named(typ), pos: positionOf(alloc), literal: alloc, fate: fateOf(alloc)}, true
}

// clientOfType returns how to guard a struct of type t, or nil if it needs no guard.
func (s *scanner) clientOfType(t types.Type) *catalog.Client {
	if _, isStruct := t.Underlying().(*types.Struct); !isStruct || catalog.Named(t) == nil {
		return nil
	}
	client := library.Lookup(s.pass, catalog.Named(t))
	if client != nil && client.Via != "" && !catalog.CanCarryHook(t) && !s.callsConnectingMethod(catalog.Named(t)) {
		return nil // many plain data types have one method that connects
	}
	return client
}

func (s *scanner) callsConnectingMethod(typeName *types.TypeName) bool {
	for _, selection := range s.pass.TypesInfo.Selections {
		if method, ok := selection.Obj().(*types.Func); ok && catalog.Receiver(method) == typeName {
			if s.pass.ImportObjectFact(method.Origin(), new(library.Connects)) {
				return true
			}
		}
	}
	return false
}

// globalOrigin returns the origin for a read of a variable such as http.DefaultClient.
func (s *scanner) globalOrigin(load *ssa.UnOp) (origin, bool) {
	global, ok := load.X.(*ssa.Global)
	if !ok {
		return origin{}, false
	}
	client := library.Lookup(s.pass, global.Object())
	if _, isFunc := load.Type().Underlying().(*types.Signature); client == nil || !isFunc && !catalog.CanCarryHook(load.Type()) {
		return origin{}, false
	}
	fate := func(t *flow.Tracker, need catalog.Settings) flow.Fate {
		if fate := t.Fate(load, need); fate != flow.Unused || len(*load.Referrers()) == 0 {
			return fate
		}
		return flow.Harmless // it is compared, or a setting is copied from it
	}
	return origin{client: client, object: global.Object(), pos: positionOf(load), fate: fate}, true
}

// operandOrigins returns the origins that are no instruction of their own: a function such as
// net.Dial that is used as a value, and an empty literal such as http.Client{}.
func (s *scanner) operandOrigins(instr ssa.Instruction) []origin {
	var origins []origin
	for operand := range flow.Operands(instr) {
		o := origin{object: flow.ObjectOf(operand), pos: positionOf(instr)}
		if o.object != nil {
			o.client = library.Lookup(s.pass, o.object)
		} else if isEmptyHookLiteral(operand, instr) {
			o.client, o.object = s.clientOfType(operand.Type()), catalog.Named(operand.Type())
		}
		if o.client == nil || o.client.Kind == catalog.Subprocess {
			continue
		}
		o.fate = func(t *flow.Tracker, need catalog.Settings) flow.Fate {
			return t.FateOfUse(flow.Use{Value: operand, At: instr}, need)
		}
		origins = append(origins, o)
	}
	return origins
}

func isEmptyHookLiteral(v ssa.Value, use ssa.Instruction) bool {
	if !flow.IsZero(v) {
		return false
	}
	switch use := use.(type) {
	case *ssa.Store:
		_, isLocal := use.Addr.(*ssa.Alloc) // which is an origin itself
		return !isLocal && catalog.IsHook(v.Type())
	case *ssa.Return:
		return !flow.IsFailure(use) && catalog.IsHook(v.Type())
	case ssa.CallInstruction:
		return catalog.IsHook(v.Type())
	}
	return false
}

// positionOf returns the position of instr or, since an implicit conversion has none, of its use.
func positionOf(instr ssa.Instruction) token.Pos {
	if instr.Pos().IsValid() {
		return instr.Pos()
	}
	if value, ok := instr.(ssa.Value); ok && len(*value.Referrers()) > 0 {
		if _, mayLoop := value.(*ssa.Phi); !mayLoop {
			return positionOf((*value.Referrers())[0])
		}
	}
	return instr.Parent().Pos()
}

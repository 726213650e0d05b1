package flow

import (
	"go/token"
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
)

// Instructions returns all instructions of fn.
func Instructions(fn *ssa.Function) iter.Seq[ssa.Instruction] {
	return func(yield func(ssa.Instruction) bool) {
		for _, block := range fn.Blocks {
			for _, instr := range block.Instrs {
				if !yield(instr) {
					return
				}
			}
		}
	}
}

// Operands returns the values that instr uses, apart from the function that it calls or makes a
// closure of.
func Operands(instr ssa.Instruction) iter.Seq[ssa.Value] {
	switch instr := instr.(type) {
	case ssa.CallInstruction:
		return slices.Values(Arguments(instr))
	case *ssa.MakeClosure:
		return slices.Values(instr.Bindings)
	}
	return func(yield func(ssa.Value) bool) {
		for _, operand := range instr.Operands(nil) {
			if *operand != nil && !yield(*operand) {
				return
			}
		}
	}
}

// Arguments returns the arguments of a call, the receiver first.
func Arguments(call ssa.CallInstruction) []ssa.Value {
	common := call.Common()
	if common.IsInvoke() {
		return append([]ssa.Value{common.Value}, common.Args...)
	}
	if method, ok := common.Value.(*ssa.MakeClosure); ok && catalog.Receiver(ObjectOf(method)) != nil {
		return append([]ssa.Value{method.Bindings[0]}, common.Args...)
	}
	return common.Args
}

// Callee returns the function or method that a call names. It is nil for a function value.
func Callee(call ssa.CallInstruction) types.Object {
	if call.Common().IsInvoke() {
		return call.Common().Method
	}
	return ObjectOf(call.Common().Value)
}

// CallsBuiltin reports whether call is of the named built-in function.
func CallsBuiltin(call *ssa.Call, name string) bool {
	builtin, ok := call.Call.Value.(*ssa.Builtin)
	return ok && builtin.Name() == name
}

// ObjectOf returns the declaration of a function or method value, or nil.
func ObjectOf(v ssa.Value) types.Object {
	switch v := v.(type) {
	case *ssa.MakeClosure:
		return ObjectOf(v.Fn)
	case *ssa.Function:
		if obj, ok := v.Object().(*types.Func); ok {
			return obj.Origin()
		}
	}
	return nil
}

// Result returns the value of one result of a call, or nil if the program discards it.
func Result(call ssa.CallInstruction, index int) ssa.Value {
	value := call.Value()
	if value == nil {
		return nil
	}
	if call.Common().Signature().Results().Len() == 1 {
		return value
	}
	for _, referrer := range *value.Referrers() {
		if extract, ok := referrer.(*ssa.Extract); ok && extract.Index == index {
			return extract
		}
	}
	return nil
}

// CallOf returns the call that v is a result of, and which result. The call is nil for other values.
func CallOf(v ssa.Value) (*ssa.Call, int) {
	index := 0
	if extract, ok := v.(*ssa.Extract); ok {
		v, index = extract.Tuple, extract.Index
	}
	call, _ := v.(*ssa.Call)
	return call, index
}

// Concrete returns the value that v puts in an interface, or v.
func Concrete(v ssa.Value) ssa.Value {
	switch wrapped := v.(type) {
	case *ssa.MakeInterface:
		return wrapped.X
	case *ssa.ChangeInterface:
		return wrapped.X
	}
	return v
}

// bindingOf returns the variable that a function has captured, and the instruction that captures it.
// Both are nil if that instruction cannot be reached.
func bindingOf(captured *ssa.FreeVar) (ssa.Value, *ssa.MakeClosure) {
	fn := captured.Parent()
	if uses := fn.Referrers(); uses != nil && len(*uses) > 0 {
		closure := (*uses)[0].(*ssa.MakeClosure) // the only use of a function that captures
		return closure.Bindings[slices.Index(fn.FreeVars, captured)], closure
	}
	return nil, nil
}

// variableOf returns the field or global variable that v refers to, or nil.
func variableOf(v ssa.Value) *types.Var {
	switch v := v.(type) {
	case *ssa.Global:
		obj, _ := v.Object().(*types.Var)
		return obj
	case *ssa.FieldAddr:
		return fieldOf(v.X.Type(), v.Field)
	case *ssa.Field:
		return fieldOf(v.X.Type(), v.Field)
	}
	return nil
}

func fieldOf(t types.Type, index int) *types.Var {
	if fields, ok := catalog.Deref(t.Underlying()).Underlying().(*types.Struct); ok {
		return fields.Field(index).Origin()
	}
	return nil
}

// FieldAt returns the struct that an address points into, and the name of the field. The struct is
// nil for other addresses.
func FieldAt(address ssa.Value) (ssa.Value, string) {
	if field, ok := address.(*ssa.FieldAddr); ok && variableOf(field) != nil {
		return field.X, variableOf(field).Name()
	}
	return nil, ""
}

// IsZero reports whether v is nil or an empty struct literal.
func IsZero(v ssa.Value) bool {
	c, ok := v.(*ssa.Const)
	return ok && c.Value == nil
}

// IsCopy reports whether a variable takes its value from elsewhere.
func IsCopy(alloc *ssa.Alloc) bool {
	return slices.ContainsFunc(*alloc.Referrers(), func(instr ssa.Instruction) bool {
		store, ok := instr.(*ssa.Store)
		return ok && store.Addr == alloc && !IsZero(store.Val)
	})
}

// comparedWithNil returns x for x == nil and x != nil, and nil for anything else.
func comparedWithNil(v ssa.Value) ssa.Value {
	op, ok := v.(*ssa.BinOp)
	switch {
	case ok && IsZero(op.Y):
		return op.X
	case ok && IsZero(op.X):
		return op.Y
	}
	return nil
}

// nonNilOnEdge returns the value that is known not to be nil when control passes from one block to
// another, or nil.
func nonNilOnEdge(from, to *ssa.BasicBlock) ssa.Value {
	branch, ok := lastInstruction(from).(*ssa.If)
	if !ok || comparedWithNil(branch.Cond) == nil {
		return nil
	}
	if (branch.Cond.(*ssa.BinOp).Op == token.NEQ) != (from.Succs[0] == to) {
		return nil
	}
	return comparedWithNil(branch.Cond)
}

func lastInstruction(block *ssa.BasicBlock) ssa.Instruction { return block.Instrs[len(block.Instrs)-1] }

// successes returns the return statements of fn that do not report a failure.
func successes(fn *ssa.Function) []*ssa.Return {
	var returns []*ssa.Return
	for _, block := range fn.Blocks {
		if ret, ok := lastInstruction(block).(*ssa.Return); ok && block != fn.Recover && !IsFailure(ret) {
			returns = append(returns, ret)
		}
	}
	return returns
}

// IsFailure reports whether a return statement gives an error, so that its caller will not use
// what the function made.
func IsFailure(ret *ssa.Return) bool {
	last := len(ret.Results) - 1
	if last < 0 || catalog.TypeName(ret.Results[last].Type()) != ".error" {
		return false
	}
	err := returned(ret, last)
	if IsZero(err) {
		return false
	}
	if last > 0 && IsZero(returned(ret, 0)) {
		return true
	}
	if call, _ := CallOf(err); call != nil {
		if name := catalog.FullName(Callee(call)); name == "fmt.Errorf" || name == "errors.New" {
			return true
		}
	}
	block := ret.Block()
	return len(block.Preds) == 1 && nonNilOnEdge(block.Preds[0], block) == err
}

// returned returns one operand of a return statement. A function with a defer keeps it in a variable.
func returned(ret *ssa.Return, index int) ssa.Value {
	if load, ok := ret.Results[index].(*ssa.UnOp); ok {
		for _, instr := range slices.Backward(ret.Block().Instrs) {
			if store, ok := instr.(*ssa.Store); ok && store.Addr == load.X {
				return store.Val
			}
		}
	}
	return ret.Results[index]
}

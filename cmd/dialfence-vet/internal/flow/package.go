// Package flow follows clients and hooks through the SSA form of one package.
//
// It answers two questions. Backward, [Tracker.Settings] says what a value holds on every path to
// an instruction: is there a hook among these options? Forward, [Tracker.Fate] says what becomes
// of a client that was made without a guard: does it get one before it is used?
//
// A hook whose source is out of sight is assumed to be guarded. That is safe, and is what makes
// each cause a single finding, because an unguarded hook is reported in the package that makes it.
// A configuration or list of options whose source is out of sight is not, since nothing reports it
// there. Functions of other packages are known by their [Summary].
package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
)

// A Package is an index of the code under analysis: who calls what, and who reads and writes
// each field and global variable.
type Package struct {
	// Instructions are those of the functions that were written by hand, closures and the initializer included.
	Instructions []ssa.Instruction
	// Variables are the fields and global variables that the package declares and uses.
	Variables []*types.Var

	pass      *analysis.Pass
	functions []*ssa.Function
	indexed   map[*ssa.Function]bool
	callers   map[*ssa.Function][]ssa.CallInstruction
	asValue   map[*ssa.Function][]Use // uses of a function other than calls
	dynamic   []ssa.CallInstruction   // calls of function values, and through interfaces
	globals   map[*ssa.Global][]ssa.Instruction
	variables map[*types.Var]*variable
	paths     map[ssa.Value]path
	summaries map[*ssa.Function]*Summary
}

// A Use is a value as the operand of one instruction.
type Use struct {
	Value ssa.Value
	At    ssa.Instruction
}

// A variable is a global, or a field of all values of a struct type taken together.
type variable struct {
	refs         []ssa.Value // the Global, or each FieldAddr and Field
	stores       []*ssa.Store
	innerStores  []*ssa.Store // stores to the fields of its value
	addressTaken bool
	checkedNil   bool
}

// NewPackage builds the SSA form of the package of pass, and indexes the code of the given files.
func NewPackage(pass *analysis.Pass, files []*ast.File) *Package {
	p := &Package{
		pass:      pass,
		indexed:   map[*ssa.Function]bool{},
		callers:   map[*ssa.Function][]ssa.CallInstruction{},
		asValue:   map[*ssa.Function][]Use{},
		globals:   map[*ssa.Global][]ssa.Instruction{},
		variables: map[*types.Var]*variable{},
		paths:     map[ssa.Value]path{},
		summaries: map[*ssa.Function]*Summary{},
	}
	built := buildSSA(pass)
	p.addFunction(built.Func("init"))
	for _, file := range files {
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.FuncDecl); ok {
				p.addFunction(built.Prog.FuncValue(pass.TypesInfo.Defs[decl.Name].(*types.Func)))
			}
		}
	}
	for _, instr := range p.Instructions {
		p.addInstruction(instr)
	}
	return p
}

// buildSSA does what the buildssa analyzer does. Requiring that would build every dependency too.
func buildSSA(pass *analysis.Pass) *ssa.Package {
	program := ssa.NewProgram(pass.Fset, 0)
	for _, imported := range pass.Pkg.Imports() {
		program.CreatePackage(imported, nil, nil, true)
	}
	built := program.CreatePackage(pass.Pkg, pass.Files, pass.TypesInfo, false)
	built.Build()
	return built
}

func (p *Package) addFunction(fn *ssa.Function) {
	if fn == nil || len(fn.Blocks) == 0 {
		return
	}
	p.functions = append(p.functions, fn)
	p.Instructions = slices.AppendSeq(p.Instructions, Instructions(fn))
	p.indexed[fn] = true
	for _, closure := range fn.AnonFuncs {
		p.addFunction(closure)
	}
}

func (p *Package) addInstruction(instr ssa.Instruction) {
	p.addOperands(instr)
	switch instr := instr.(type) {
	case ssa.CallInstruction:
		if instr.Common().StaticCallee() == nil {
			p.dynamic = append(p.dynamic, instr)
		} else if callee := p.Body(instr.Common().Value); callee != nil {
			p.callers[callee] = append(p.callers[callee], instr)
		}
	case *ssa.FieldAddr, *ssa.Field:
		v := p.variable(variableOf(instr.(ssa.Value)))
		v.refs = append(v.refs, instr.(ssa.Value))
	case *ssa.Store:
		p.addStore(instr)
	case *ssa.BinOp:
		if compared := comparedWithNil(instr); compared != nil && p.pathOf(compared).variable() != nil {
			p.variable(p.pathOf(compared).variable()).checkedNil = true
		}
	}
}

func (p *Package) addOperands(instr ssa.Instruction) {
	for operand := range Operands(instr) {
		if fn := p.Body(operand); fn != nil {
			p.asValue[fn] = append(p.asValue[fn], Use{operand, instr})
		}
		if global, ok := operand.(*ssa.Global); ok {
			p.globals[global] = append(p.globals[global], instr)
			p.variable(variableOf(global)).refs = []ssa.Value{global}
		}
		if _, isValue := operand.(*ssa.Field); !isValue && variableOf(operand) != nil && !onlyAccesses(instr, operand) {
			p.variable(variableOf(operand)).addressTaken = true
		}
	}
}

// onlyAccesses reports whether instr reads or writes through address without passing it on.
func onlyAccesses(instr ssa.Instruction, address ssa.Value) bool {
	switch instr := instr.(type) {
	case *ssa.UnOp, *ssa.FieldAddr:
		return true
	case *ssa.Store:
		return instr.Val != address
	}
	return false
}

func (p *Package) addStore(store *ssa.Store) {
	address := p.pathOf(store.Addr)
	containers := address.fields
	if global := variableOf(address.root); global != nil {
		containers = append([]*types.Var{global}, containers...)
	}
	for i, obj := range containers {
		if v := p.variable(obj); i == len(containers)-1 {
			v.stores = append(v.stores, store)
		} else {
			v.innerStores = append(v.innerStores, store)
		}
	}
}

func (p *Package) variable(obj *types.Var) *variable {
	if obj == nil {
		return &variable{}
	}
	if p.variables[obj] == nil {
		p.variables[obj] = &variable{}
		if obj.Pkg() == p.pass.Pkg {
			p.Variables = append(p.Variables, obj)
		}
	}
	return p.variables[obj]
}

// IsAssigned reports whether the package gives a value to a field or global variable.
func (p *Package) IsAssigned(obj *types.Var) bool { return len(p.variable(obj).stores) > 0 }

// Body returns the function of this package that v is, or is a closure or method value of, or nil.
func (p *Package) Body(v ssa.Value) *ssa.Function {
	if closure, ok := v.(*ssa.MakeClosure); ok {
		v = closure.Fn
	}
	fn, ok := v.(*ssa.Function)
	if !ok {
		return nil
	}
	if obj, ok := fn.Object().(*types.Func); ok && fn.Synthetic != "" && obj.Pkg() == p.pass.Pkg {
		fn = fn.Prog.FuncValue(obj.Origin()) // a method value, or an instance of a generic function
	}
	if !p.indexed[fn] {
		return nil
	}
	return fn
}

// isPrivate reports whether no other package can refer to obj.
func (p *Package) isPrivate(obj types.Object) bool {
	return obj.Pkg() == p.pass.Pkg && (!obj.Exported() || p.pass.Pkg.Name() == "main")
}

// allCallersKnown reports whether fn is called, and only by static calls in this package.
func (p *Package) allCallersKnown(fn *ssa.Function) bool {
	if len(p.callers[fn]) == 0 || len(p.asValue[fn]) > 0 {
		return false
	}
	if fn.Signature.Recv() != nil {
		return !token.IsExported(fn.Name()) && len(p.dynamicCallers(fn)) == 0
	}
	return fn.Object() == nil || p.isPrivate(fn.Object())
}

// dynamicCallers returns the calls that, going by names and types, may reach fn indirectly.
func (p *Package) dynamicCallers(fn *ssa.Function) []ssa.CallInstruction {
	var calls []ssa.CallInstruction
	for _, call := range p.dynamic {
		common := call.Common()
		mayReach := fn.Signature.Recv() == nil && len(p.asValue[fn]) > 0
		if common.IsInvoke() {
			mayReach = fn.Signature.Recv() != nil && common.Method.Name() == fn.Name()
		}
		if _, isBuiltin := common.Value.(*ssa.Builtin); mayReach && !isBuiltin && types.Identical(common.Signature(), fn.Signature) {
			calls = append(calls, call)
		}
	}
	return calls
}

func (p *Package) referrers(v ssa.Value) []ssa.Instruction {
	if global, ok := v.(*ssa.Global); ok {
		return p.globals[global]
	}
	if referrers := v.Referrers(); referrers != nil {
		return *referrers
	}
	return nil
}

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

package flow

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"
)

// A Package is an index of the code under analysis: who calls what, and who reads and writes
// each field and global variable.
type Package struct {
	// Functions are the functions that were written by hand, closures and the initializer included.
	Functions []*ssa.Function
	// Variables are the fields and global variables that the package declares and uses.
	Variables []*types.Var

	pass      *analysis.Pass
	indexed   map[*ssa.Function]bool
	callers   map[*ssa.Function][]ssa.CallInstruction
	asValue   map[*ssa.Function][]Use // uses of a function other than calls
	closures  map[*ssa.Function]*ssa.MakeClosure
	dynamic   []ssa.CallInstruction // calls of function values, and through interfaces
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
		closures:  map[*ssa.Function]*ssa.MakeClosure{},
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
	for _, fn := range p.Functions {
		for instr := range Instructions(fn) {
			p.addInstruction(instr)
		}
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
	p.Functions = append(p.Functions, fn)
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
	case *ssa.MakeClosure:
		p.closures[instr.Fn.(*ssa.Function)] = instr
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

// Package library finds out which functions, types and variables of a library connect with a
// client or dialer of their own, so that libraries in no table are reported too.
//
// It reads syntax only, because it runs on every dependency. A function connects if it mentions
// something that does. A method that connects marks its type instead, so that the finding is at
// the one place where the client is made and not at each of its calls.
package library

import (
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
)

// Connects is the fact that an object makes its own connections.
type Connects struct {
	// Via names the entry of the catalog that the object leads to, such as "net.Dial".
	Via string
	// Default means that every entry that it leads to uses http.DefaultTransport.
	Default bool
}

// AFact implements analysis.Fact.
func (*Connects) AFact() {}

// Lookup returns how to guard obj, from the catalog or from a fact. It is nil if obj does not connect.
func Lookup(pass *analysis.Pass, obj types.Object) *catalog.Client {
	if obj == nil || obj.Pkg() == nil {
		return nil
	}
	if client := catalog.Lookup(obj); client != nil {
		return client
	}
	var fact Connects
	if isOrdinaryMethod(obj) || !pass.ImportObjectFact(obj, &fact) {
		return nil
	}
	if fn, ok := obj.(*types.Func); ok && catalog.LookupFamily(fn) != nil {
		return catalog.LookupFamily(fn)
	}
	return &catalog.Client{Place: catalog.InArguments | catalog.InContext | catalog.OnValue, Via: fact.Via, Default: fact.Default}
}

// isOrdinaryMethod reports whether obj is a method that does not return a client. Its type is
// reported instead.
func isOrdinaryMethod(obj types.Object) bool {
	if catalog.Receiver(obj) == nil {
		return false
	}
	results := obj.(*types.Func).Signature().Results()
	return results.Len() == 0 || catalog.Named(results.At(0).Type()) == catalog.Receiver(obj) || !catalog.IsHook(results.At(0).Type())
}

// Infer exports a Connects fact for each object of the files that connects.
func Infer(pass *analysis.Pass, files []*ast.File) {
	g := graph{pass: pass, users: map[types.Object][]types.Object{}, facts: map[types.Object]*Connects{}}
	for _, file := range files {
		for _, decl := range file.Decls {
			g.addDecl(decl)
		}
	}
	// The queue is in source order, so that Via is the same in every run.
	for i := 0; i < len(g.queue); i++ {
		obj := g.queue[i]
		for _, user := range g.users[obj] {
			g.mark(user, *g.facts[obj])
		}
	}
	for obj, fact := range g.facts {
		if obj.Exported() || len(files) < len(pass.Files) { // the other files may use an unexported name
			pass.ExportObjectFact(obj, fact)
		}
	}
}

// A graph records which objects of one package mention which others.
type graph struct {
	pass  *analysis.Pass
	users map[types.Object][]types.Object
	facts map[types.Object]*Connects // the objects that connect
	queue []types.Object             // the same, in order of discovery
}

// mark records a way in which obj connects. One that avoids http.DefaultTransport replaces one that
// uses it, so an object is queued at most twice.
func (g *graph) mark(obj types.Object, fact Connects) {
	if known := g.facts[obj]; (known == nil || known.Default && !fact.Default) && !isServer(obj) {
		g.facts[obj] = &fact
		g.queue = append(g.queue, obj)
	}
}

var serverFunction = regexp.MustCompile(`^(Listen|Serve)([A-Z]|$)`)

func isServer(obj types.Object) bool {
	fn, ok := obj.(*types.Func)
	if !ok {
		return catalog.IsServer(obj.Type())
	}
	results := fn.Signature().Results()
	return serverFunction.MatchString(fn.Name()) || results.Len() > 0 && catalog.IsServer(results.At(0).Type())
}

func (g *graph) addDecl(decl ast.Decl) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		fn := g.pass.TypesInfo.Defs[decl.Name]
		if decl.Body == nil || fn == nil {
			return
		}
		if receiver := catalog.Receiver(fn); receiver != nil {
			g.users[fn] = append(g.users[fn], receiver)
		}
		g.addMentions(fn, decl.Body)
		if decl.Recv == nil && decl.Name.Name == "init" {
			g.addAssignments(decl.Body)
		}
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			if spec, ok := spec.(*ast.ValueSpec); ok {
				g.addVariables(spec)
			}
		}
	}
}

func (g *graph) addVariables(spec *ast.ValueSpec) {
	for _, name := range spec.Names {
		if variable, ok := g.pass.TypesInfo.Defs[name].(*types.Var); ok && name.Name != "_" {
			g.addMentions(variable, spec)
		}
	}
}

// addAssignments takes the assignments of an init function as the initializers of their variables.
func (g *graph) addAssignments(body *ast.BlockStmt) {
	for node := range ast.Preorder(body) {
		assignment, ok := node.(*ast.AssignStmt)
		if !ok {
			continue
		}
		name, _ := assignment.Lhs[0].(*ast.Ident)
		if variable := g.pass.TypesInfo.Uses[name]; variable != nil && variable.Parent() == g.pass.Pkg.Scope() {
			g.addMentions(variable, assignment.Rhs[0])
		}
	}
}

// addMentions records what the code of user mentions. Code that uses dialfence is taken to be guarded.
func (g *graph) addMentions(user types.Object, code ast.Node) {
	mentioned := mentions(g.pass.TypesInfo, code)
	for _, obj := range mentioned {
		if catalog.IsGuardAPI(obj) {
			return
		}
	}
	for _, obj := range mentioned {
		if obj.Pkg() == g.pass.Pkg {
			if catalog.Receiver(obj) == nil {
				g.users[obj] = append(g.users[obj], user)
			}
		} else if fact, ok := g.factOf(obj); ok {
			g.mark(user, fact)
		}
	}
}

func (g *graph) factOf(obj types.Object) (Connects, bool) {
	client := Lookup(g.pass, obj)
	if client == nil || client.Kind == catalog.Subprocess || client.Kind == catalog.Key || catalog.FullName(obj) == catalog.RESTConfig {
		return Connects{}, false // these depend on values, which syntax does not show
	}
	fact := Connects{Via: catalog.ShortName(obj), Default: client.Default}
	g.pass.ImportObjectFact(obj, &fact) // there is none for an entry of the catalog
	return fact, true
}

// mentions returns the functions and package-level variables that code refers to, and the types
// that it makes values of.
func mentions(info *types.Info, code ast.Node) []types.Object {
	var found []types.Object
	addType := func(t types.Type) {
		if _, isPointer := t.(*types.Pointer); t != nil && !isPointer && catalog.Named(t) != nil {
			found = append(found, catalog.Named(t))
		}
	}
	ast.Inspect(code, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Ident:
			switch obj := info.Uses[node].(type) {
			case *types.Func:
				found = append(found, obj.Origin())
			case *types.Var:
				if obj.Pkg() != nil && obj.Parent() == obj.Pkg().Scope() {
					found = append(found, obj)
				} else if obj.IsField() && catalog.TypeName(obj.Type()) == catalog.HTTPClient {
					addType(obj.Type()) // an http.Client that is no pointer works without being assigned
				}
			}
		case *ast.CompositeLit:
			addType(catalog.Deref(info.TypeOf(node)))
		case *ast.ValueSpec:
			if node.Type != nil && len(node.Values) == 0 {
				addType(info.TypeOf(node.Type))
			}
		case *ast.CallExpr:
			if builtin, ok := typeutil.Callee(info, node).(*types.Builtin); ok && builtin.Name() == "new" {
				addType(info.TypeOf(node.Args[0]))
			}
			return !dialsUnixSocket(info, node)
		}
		return true
	})
	return found
}

func dialsUnixSocket(info *types.Info, call *ast.CallExpr) bool {
	if len(call.Args) < 2 {
		return false
	}
	network := info.Types[call.Args[0]].Value
	return network != nil && network.Kind() == constant.String && strings.HasPrefix(constant.StringVal(network), "unix")
}

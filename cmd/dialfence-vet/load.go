package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"reflect"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/packages"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/scan"
)

// A program is the packages that are checked, with all their dependencies.
//
// The driver of x/tools holds the syntax of every dependency until the end, which takes gigabytes
// for an operator. This one scans each package as soon as it is type-checked, and then drops it.
type program struct {
	fset  *token.FileSet
	roots []*unit
	units map[*packages.Package]*unit
	facts sync.Map // from factKey to analysis.Fact
}

// A unit is one package, with what is kept of it.
type unit struct {
	*packages.Package
	scan.Result
	done chan struct{}
}

type factKey struct {
	object types.Object
	pkg    *types.Package
	kind   reflect.Type
}

// analyze scans the packages that opts names. It fails rather than leave one of them unchecked.
func analyze(opts options) (*program, error) {
	config := &packages.Config{Mode: packages.NeedName | packages.NeedCompiledGoFiles | packages.NeedImports |
		packages.NeedDeps | packages.NeedModule | packages.NeedTypesSizes}
	if opts.tags != "" {
		config.BuildFlags = []string{"-tags=" + opts.tags}
	}
	roots, err := packages.Load(config, opts.patterns...)
	if err != nil {
		return nil, err
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("no packages match %s", strings.Join(opts.patterns, " "))
	}
	p := &program{fset: token.NewFileSet(), units: map[*packages.Package]*unit{}}
	for pkg := range packages.Postorder(roots) {
		p.units[pkg] = &unit{Package: pkg, done: make(chan struct{})}
	}
	for _, pkg := range roots {
		if pkg.Module != nil && !pkg.Module.Main {
			return nil, fmt.Errorf("%s belongs to the dependency %s: run dialfence-vet in that module", pkg.PkgPath, pkg.Module.Path)
		}
		p.roots = append(p.roots, p.units[pkg])
	}
	if err := loadErrors(roots); err != nil { // among them import cycles, on which scanAll would wait for ever
		return nil, err
	}
	p.scanAll()
	if err := loadErrors(roots); err != nil {
		return nil, err
	}
	p.applyDefaultTransport()
	return p, nil
}

func loadErrors(roots []*packages.Package) error {
	var errs []error
	for pkg := range packages.Postorder(roots) {
		for _, err := range pkg.Errors {
			errs = append(errs, err)
		}
	}
	if len(errs) > 0 {
		return fmt.Errorf("the packages do not compile:\n%w", errors.Join(errs...))
	}
	return nil
}

// scanAll scans each package after those that it imports.
func (p *program) scanAll() {
	workers := make(chan struct{}, min(runtime.GOMAXPROCS(0), 4)) // each holds the syntax of a package
	var all sync.WaitGroup
	for _, u := range p.units {
		all.Go(func() {
			defer close(u.done)
			for _, imported := range u.Imports {
				<-p.units[imported].done
				u.IllTyped = u.IllTyped || imported.IllTyped
			}
			if !u.IllTyped {
				workers <- struct{}{}
				p.scan(u)
				<-workers
			}
		})
	}
	all.Wait()
}

func (u *unit) addError(err error) {
	u.IllTyped = true
	u.Errors = append(u.Errors, packages.Error{Pos: u.PkgPath, Msg: err.Error()})
}

func (u *unit) Import(path string) (*types.Package, error) {
	if path == "unsafe" {
		return types.Unsafe, nil
	}
	if u.Imports[path] == nil {
		return nil, fmt.Errorf("go list does not name the import %s", path)
	}
	return u.Imports[path].Types, nil
}

// scan parses, type-checks and scans one package.
func (p *program) scan(u *unit) {
	pass := &analysis.Pass{
		Fset:              p.fset,
		ImportObjectFact:  func(obj types.Object, fact analysis.Fact) bool { return p.importFact(factKey{object: obj}, fact) },
		ImportPackageFact: func(pkg *types.Package, fact analysis.Fact) bool { return p.importFact(factKey{pkg: pkg}, fact) },
		ExportObjectFact:  func(obj types.Object, fact analysis.Fact) { p.exportFact(factKey{object: obj}, fact) },
		ExportPackageFact: func(fact analysis.Fact) { p.exportFact(factKey{pkg: u.Types}, fact) },
	}
	config := types.Config{Importer: u, Sizes: u.TypesSizes, Error: u.addError}
	if u.Module != nil {
		pass.Module = &analysis.Module{Path: u.Module.Path, Version: u.Module.Version}
		if u.Module.GoVersion != "" {
			config.GoVersion = "go" + u.Module.GoVersion
		}
	}
	mode := parser.SkipObjectResolution
	config.IgnoreFuncBodies = scan.Skips(u.PkgPath, pass.Module)
	if !config.IgnoreFuncBodies {
		mode |= parser.ParseComments
		pass.TypesInfo = newTypesInfo()
	}
	for _, name := range u.CompiledGoFiles {
		file, err := parser.ParseFile(p.fset, name, nil, mode)
		if err != nil {
			u.addError(err)
			return
		}
		pass.Files = append(pass.Files, file)
	}
	u.Types, _ = config.Check(u.PkgPath, p.fset, pass.Files, pass.TypesInfo) // addError has each error
	if !u.IllTyped {
		pass.Pkg = u.Types
		u.Result = scan.Run(pass)
	}
}

func newTypesInfo() *types.Info {
	return &types.Info{
		Types:        map[ast.Expr]types.TypeAndValue{},
		Defs:         map[*ast.Ident]types.Object{},
		Uses:         map[*ast.Ident]types.Object{},
		Implicits:    map[ast.Node]types.Object{},
		Instances:    map[*ast.Ident]types.Instance{},
		Selections:   map[*ast.SelectorExpr]*types.Selection{},
		Scopes:       map[ast.Node]*types.Scope{},
		FileVersions: map[*ast.File]string{},
	}
}

func (p *program) exportFact(key factKey, fact analysis.Fact) {
	key.kind = reflect.TypeOf(fact)
	p.facts.Store(key, fact)
}

func (p *program) importFact(key factKey, fact analysis.Fact) bool {
	key.kind = reflect.TypeOf(fact)
	stored, ok := p.facts.Load(key)
	if ok {
		reflect.ValueOf(fact).Elem().Set(reflect.ValueOf(stored).Elem())
	}
	return ok
}

// applyDefaultTransport drops the findings that GuardDefaultTransport covers from each package
// that is linked only into commands which call it. A scan cannot, since it sees no importer.
func (p *program) applyDefaultTransport() {
	guarded := map[*packages.Package]bool{}
	for _, command := range p.roots {
		if command.Name != "main" {
			continue
		}
		for pkg := range packages.Postorder([]*packages.Package{command.Package}) {
			soFar, seen := guarded[pkg]
			guarded[pkg] = command.GuardsDefaultTransport && (soFar || !seen)
		}
	}
	for _, u := range p.roots {
		if guarded[u.Package] {
			u.Findings = scan.WithoutDefaultTransport(u.Findings)
		}
	}
}

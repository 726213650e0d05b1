package flow

import (
	"go/constant"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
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
	} else if alloc := localVariable(address); alloc != nil {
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
func localVariable(address ssa.Value) *ssa.Alloc {
	if captured, ok := address.(*ssa.FreeVar); ok {
		outer, _ := bindingOf(captured)
		return localVariable(outer)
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

// A List is the beginning of a slice, as far as the source code gives it.
type List struct {
	Elements []ssa.Value
	// Whole is whether nothing follows Elements.
	Whole bool
}

// Lists returns the beginning of each value that a slice can have. There is at least one.
func (p *Package) Lists(v ssa.Value) []List { return p.lists(v, 0) }

func (p *Package) lists(v ssa.Value, depth int) []List {
	const maxDepth, maxLists = 8, 64 // a slice that is built in a loop has no end of values
	if depth == maxDepth {
		return []List{{}}
	}
	var lists []List
	for _, source := range p.Sources(v) {
		lists = append(lists, p.listsOfSource(source, depth+1)...)
		if len(lists) > maxLists {
			return []List{{}}
		}
	}
	if len(lists) == 0 {
		return []List{{}}
	}
	return lists
}

func (p *Package) listsOfSource(v ssa.Value, depth int) []List {
	call, ok := v.(*ssa.Call)
	if !ok || !CallsBuiltin(call, "append") {
		elements := p.Elements(v)
		return []List{{elements, IsZero(v) || len(elements) > 0}}
	}
	var lists []List
	added := p.lists(call.Call.Args[1], depth)
	for _, first := range p.lists(call.Call.Args[0], depth) {
		if !first.Whole {
			lists = append(lists, first)
			continue
		}
		for _, second := range added {
			lists = append(lists, List{slices.Concat(first.Elements, second.Elements), second.Whole})
		}
	}
	return lists
}

// Elements returns the elements of a slice literal or the arguments of a variadic call, and nil for
// any other slice.
func (p *Package) Elements(list ssa.Value) []ssa.Value {
	slice, ok := list.(*ssa.Slice)
	if !ok || slice.Low != nil {
		return nil
	}
	var elements []ssa.Value
	for _, instr := range p.referrers(slice.X) {
		element, ok := instr.(*ssa.IndexAddr)
		if !ok {
			continue
		}
		index, isConstant := element.Index.(*ssa.Const)
		stores, _ := p.storesToLocal(element)
		if !isConstant || index.Int64() != int64(len(elements)) || len(stores) != 1 {
			return nil
		}
		elements = append(elements, stores[0].Val)
	}
	return elements
}

// A Text is the constant beginning of a string, or of the URL of a url.URL or http.Request.
type Text struct {
	Prefix string
	// Whole is whether nothing follows Prefix.
	Whole bool
}

// Texts returns the beginning of each value that v can have. There is at least one.
func (p *Package) Texts(v ssa.Value) []Text { return p.texts(v, 0) }

func (p *Package) texts(v ssa.Value, depth int) []Text {
	const maxDepth, maxTexts = 8, 32 // a string that is built in a loop has no end of values
	var texts []Text
	if _, isLiteral := v.(*ssa.Alloc); depth < maxDepth && (isLiteral || !p.hostIsChanged(v)) {
		for _, source := range p.Sources(v) {
			texts = append(texts, p.textsOfSource(source, depth+1)...)
		}
	}
	if len(texts) == 0 || len(texts) > maxTexts {
		return []Text{{}}
	}
	return texts
}

func (p *Package) textsOfSource(v ssa.Value, depth int) []Text {
	if c, ok := v.(*ssa.Const); ok && c.Value != nil && c.Value.Kind() == constant.String {
		return []Text{{constant.StringVal(c.Value), true}}
	}
	if sum, ok := v.(*ssa.BinOp); ok && sum.Op == token.ADD {
		return p.concatenate(p.texts(sum.X, depth), sum.Y, depth)
	}
	if literal, ok := v.(*ssa.Alloc); ok && catalog.TypeName(literal.Type()) == "net/url.URL" {
		return []Text{p.textOfURL(literal, depth)}
	}
	call, index := CallOf(v)
	if call == nil || index > 0 || p.hostIsChanged(v) {
		return []Text{{}}
	}
	args := Arguments(call)
	switch catalog.FullName(Callee(call)) {
	case "net/url.Parse", "net/url.ParseRequestURI", "net/url.JoinPath", "net/url.URL.JoinPath", "net/url.URL.String",
		"net/http.Request.WithContext", "net/http.Request.Clone", "os/exec.LookPath":
		return p.texts(args[0], depth)
	case "net/http.NewRequest", "github.com/hashicorp/go-retryablehttp.NewRequest":
		return p.texts(args[1], depth)
	case "net/http.NewRequestWithContext", "github.com/hashicorp/go-retryablehttp.NewRequestWithContext":
		return p.texts(args[2], depth)
	case "net.JoinHostPort":
		return []Text{p.formatted([]Text{{"%s:%s", true}}, args, depth)}
	case "strings.TrimSuffix", "strings.TrimRight":
		return p.withoutSlash(args[0], args[1], depth)
	case "fmt.Sprintf":
		return []Text{p.formatted(p.texts(args[0], depth), p.Elements(args[1]), depth)}
	}
	return []Text{{}}
}

// textOfURL returns the beginning of a url.URL variable that gets its host once, and is not passed on.
func (p *Package) textOfURL(variable *ssa.Alloc, depth int) Text {
	var texts []Text
	for _, store := range p.StoresTo(variable.Parent(), variable, "Host") {
		texts = append(texts, p.formatted([]Text{{"https://%s/", false}}, []ssa.Value{store.Val}, depth))
	}
	for _, instr := range p.referrers(variable) {
		if call, ok := instr.(*ssa.Call); ok && catalog.FullName(Callee(call)) == "net/url.URL.String" {
			continue
		}
		if !onlyAccesses(instr, variable) {
			return Text{}
		}
		if store, ok := instr.(*ssa.Store); ok {
			copied := store.Val
			if load, ok := copied.(*ssa.UnOp); ok {
				copied = load.X
			}
			texts = append(texts, p.texts(copied, depth)...)
		}
	}
	if len(texts) != 1 {
		return Text{}
	}
	return texts[0]
}

// withoutSlash returns the texts of strings.TrimSuffix(v, "/").
func (p *Package) withoutSlash(v, suffix ssa.Value, depth int) []Text {
	if !slices.Equal(p.texts(suffix, depth), []Text{{"/", true}}) {
		return []Text{{}}
	}
	texts := p.texts(v, depth)
	for i := range texts {
		texts[i].Prefix = strings.TrimSuffix(texts[i].Prefix, "/")
	}
	return texts
}

func (p *Package) concatenate(left []Text, right ssa.Value, depth int) []Text {
	var texts []Text
	for _, l := range left {
		if !l.Whole {
			texts = append(texts, l)
			continue
		}
		for _, r := range p.texts(right, depth) {
			texts = append(texts, Text{l.Prefix + r.Prefix, r.Whole})
		}
	}
	return texts
}

// formatted returns the beginning of what fmt.Sprintf makes, filling in each %s or %v that is constant.
func (p *Package) formatted(formats []Text, args []ssa.Value, depth int) Text {
	if len(formats) != 1 {
		return Text{}
	}
	var done string
	for format := formats[0].Prefix; ; args = args[1:] {
		literal, rest, hasVerb := strings.Cut(format, "%")
		done += literal
		if !hasVerb {
			return Text{done, formats[0].Whole}
		}
		if len(args) == 0 || !strings.HasPrefix(rest, "s") && !strings.HasPrefix(rest, "v") {
			return Text{Prefix: done}
		}
		arg := p.texts(args[0], depth)
		if len(arg) != 1 {
			return Text{Prefix: done}
		}
		done += arg[0].Prefix
		if !arg[0].Whole {
			return Text{Prefix: done}
		}
		format = rest[1:]
	}
}

// hostIsChanged reports whether the function of v, a URL or a request, points it somewhere else.
func (p *Package) hostIsChanged(v ssa.Value) bool {
	if name := catalog.TypeName(v.Type()); v.Parent() == nil || name != "net/url.URL" && name != "net/http.Request" {
		return false
	}
	return len(p.StoresTo(v.Parent(), v, "Host")) > 0 || len(p.StoresTo(v.Parent(), v, "URL")) > 0
}

var (
	destinationName = regexp.MustCompile(`(?i)^u$|url|uri|addr|target|endpoint|host|server$|dsn|datasource|connstring`)
	// A path is relative to a base URL that may come from anywhere.
	namesHost = regexp.MustCompile(`^[^/]*[:=]|^[\w-]+(\.[\w-]+)+$|^localhost$`)
	// The host ends at the first of / ? #, so nothing that follows can change it.
	completeHost = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://[^/?#]+[/?#]`)
)

// HasConstantDestination reports whether the source code fixes the host that a call connects to,
// or makes it a Unix socket.
func (p *Package) HasConstantDestination(call ssa.CallInstruction) bool {
	params, args := call.Common().Signature().Params(), Arguments(call)
	args = args[len(args)-params.Len():] // without the receiver
	found := false
	for i, arg := range args {
		name, typeName := params.At(i).Name(), catalog.TypeName(arg.Type())
		switch {
		case name == "network" && p.AllTexts(arg, func(t Text) bool { return strings.HasPrefix(t.Prefix, "unix") }),
			name == "network" && catalog.FullName(Callee(call)) == "log/syslog.Dial" && p.AllTexts(arg, Text.isEmpty):
			return true
		case strings.HasSuffix(typeName, "http.Request") || destinationName.MatchString(name):
			if !p.AllTexts(arg, Text.fixesHost) {
				return false
			}
			found = true
		}
	}
	return found
}

// hasChosenProxy reports whether v is a transport that its function gives a proxy that is not constant.
func (p *Package) hasChosenProxy(v ssa.Value) bool {
	if v.Parent() == nil || catalog.TypeName(v.Type()) != catalog.Transport {
		return false
	}
	return slices.ContainsFunc(p.StoresTo(v.Parent(), v, "Proxy"), func(store *ssa.Store) bool {
		proxy := ProxyURLOf(store.Val)
		return proxy != nil && !IsZero(proxy) && !p.AllTexts(proxy, Text.fixesHost)
	})
}

// ProxyURLOf returns u if v is http.ProxyURL(u), and nil otherwise.
func ProxyURLOf(v ssa.Value) ssa.Value {
	if call, _ := CallOf(v); call != nil && catalog.FullName(Callee(call)) == "net/http.ProxyURL" {
		return call.Call.Args[0]
	}
	return nil
}

func (t Text) isEmpty() bool { return t == Text{Whole: true} }

func (t Text) fixesHost() bool {
	return t.Whole && namesHost.MatchString(t.Prefix) || completeHost.MatchString(t.Prefix) || strings.HasPrefix(t.Prefix, "unix:")
}

// AllTexts reports whether every value that v can have satisfies ok.
func (p *Package) AllTexts(v ssa.Value, ok func(Text) bool) bool {
	return !slices.ContainsFunc(p.Texts(v), func(t Text) bool { return !ok(t) })
}

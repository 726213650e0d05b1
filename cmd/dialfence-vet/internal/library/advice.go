package library

import (
	"cmp"
	"go/types"
	"strings"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
)

// Advice names the argument, option, field or setter by which a function, type or variable of a
// library takes a guard, or says that there is none. client is what Lookup returned for obj.
func Advice(obj types.Object, client *catalog.Client) string {
	hook := onValue(obj.Type())
	if fn, ok := obj.(*types.Func); ok {
		hook = forCall(fn)
	}
	switch {
	case hook != "":
		return hook
	case client.Default:
		return "it takes no client, so call egress.GuardDefaultTransport at start-up"
	}
	return "it takes no client, and egress.GuardDefaultTransport may not cover all its connections: run the program under dialfence exec"
}

func forCall(fn *types.Func) string {
	for param := range fn.Signature().Params().Variables() {
		if advice := inArgument(fn, param); advice != "" {
			return advice
		}
	}
	results := fn.Signature().Results()
	if results.Len() == 0 || catalog.TypeName(results.At(0).Type()) == ".error" {
		return inContext(fn)
	}
	made := results.At(0).Type()
	if catalog.Named(made) == nil || !catalog.SameLibrary(catalog.Named(made), fn) {
		return cmp.Or(inContext(fn), onHook(made))
	}
	other, guard := findTaker(fn.Pkg(), made)
	advice := cmp.Or(onValue(made), inContext(fn))
	// A variant such as NewWithClient goes first, since New may connect before a field can be set.
	if other != nil && (advice == "" || strings.HasPrefix(other.Name(), fn.Name())) {
		return "use " + catalog.ShortName(other) + " with " + guard
	}
	return advice
}

func inArgument(fn *types.Func, param *types.Var) string {
	t := param.Type()
	switch {
	case catalog.TakesGuard(t):
		return "pass " + guardFor(t) + " as " + cmp.Or(param.Name(), "its argument")
	case catalog.IsOption(t):
		option := t
		if list, ok := t.Underlying().(*types.Slice); ok {
			option = list.Elem()
		}
		pkgs := []*types.Package{fn.Pkg()}
		if named := catalog.Named(option); named != nil {
			pkgs = append(pkgs, named.Pkg())
		}
		for _, pkg := range pkgs {
			if with, guard := findTaker(pkg, option); with != nil {
				return "add " + catalog.ShortName(with) + "(" + guard + ")"
			}
		}
		if edit, ok := option.Underlying().(*types.Signature); ok && edit.Params().Len() == 1 && inField(edit.Params().At(0).Type()) != "" {
			return "add an option to " + inField(edit.Params().At(0).Type())
		}
		return ""
	case catalog.IsHook(t):
		return ""
	}
	return inField(t)
}

// inContext finds a function such as oidc.ClientContext, which puts a client into a context.
func inContext(fn *types.Func) string {
	for param := range fn.Signature().Params().Variables() {
		if !catalog.IsContext(param.Type()) {
			continue
		}
		if with, guard := findTaker(fn.Pkg(), param.Type()); with != nil {
			return "pass " + catalog.ShortName(with) + "(ctx, " + guard + ") as its context"
		}
	}
	return ""
}

// onHook is for a function that returns a plain client or transport.
func onHook(t types.Type) string {
	if name := catalog.TypeName(t); name == catalog.HTTPClient || name == catalog.Transport {
		return "use " + guardFor(t)
	}
	return ""
}

func onValue(t types.Type) string {
	if advice := cmp.Or(onHook(t), inField(t)); advice != "" {
		return advice
	}
	for method := range types.NewMethodSet(types.NewPointer(catalog.Deref(t))).Methods() {
		setter := method.Obj().(*types.Func)
		isSetter := strings.HasPrefix(setter.Name(), "Set") || strings.HasPrefix(setter.Name(), "With")
		if guard := guardParameter(setter); isSetter && guard != "" {
			return "call its " + setter.Name() + " with " + guard
		}
	}
	return ""
}

func inField(t types.Type) string {
	path, field := catalog.GuardField(t)
	if field == nil || catalog.Named(t) == nil {
		return ""
	}
	return "set " + catalog.Named(t).Name() + "." + path + " to " + guardFor(field)
}

// findTaker returns a function of pkg that takes a hook and returns the given type, and the guard
// to pass to it. It prefers one that takes an HTTP client.
func findTaker(pkg *types.Package, result types.Type) (taker *types.Func, guard string) {
	for _, name := range pkg.Scope().Names() {
		fn, ok := pkg.Scope().Lookup(name).(*types.Func)
		if !ok || !fn.Exported() || fn.Signature().Results().Len() == 0 || !types.AssignableTo(fn.Signature().Results().At(0).Type(), result) {
			continue
		}
		if g := guardParameter(fn); g != "" && (taker == nil || g == guardedClient && guard != guardedClient) {
			taker, guard = fn, g
		}
	}
	return taker, guard
}

func guardParameter(fn *types.Func) string {
	for param := range fn.Signature().Params().Variables() {
		if catalog.TakesGuard(param.Type()) {
			return guardFor(param.Type())
		}
	}
	return ""
}

const guardedClient = "dialer.Client(nil)"

// guardFor returns the guard that fits a hook of type t.
func guardFor(t types.Type) string {
	signature, isFunc := t.Underlying().(*types.Signature)
	switch {
	case catalog.HasMethod(t, "Do"):
		return guardedClient
	case catalog.HasMethod(t, "RoundTrip"):
		return "dialer.Transport(nil)"
	case catalog.HasMethod(t, "Invoke"):
		return "a guarded gRPC connection"
	case !isFunc && types.IsInterface(t):
		return "dialer"
	case !isFunc && catalog.IsHook(t) && catalog.Named(t) != nil:
		return "a guarded " + catalog.ShortName(catalog.Named(t))
	case !isFunc || signature.Params().Len() == 0:
		return "options with a guard"
	case !types.Identical(signature.Params().At(signature.Params().Len()-1).Type(), types.Typ[types.String]):
		// Its last parameter is no address, as in Event Hubs' NewWebSocketConn.
	case signature.Params().Len() == 3:
		return "dialer.DialContext"
	case signature.Params().Len() == 2 && catalog.IsContext(signature.Params().At(0).Type()):
		return "dialer.DialTCP"
	case signature.Params().Len() == 2:
		return "dialer.Dial"
	}
	return "a function that connects through dialer"
}

package catalog

import (
	"go/types"
	"regexp"
	"strings"
)

// Types that have rules of their own, as TypeName writes them.
const (
	HTTPClient    = "net/http.Client"
	Transport     = "net/http.Transport"
	Command       = "os/exec.Cmd"
	GorillaDialer = "github.com/gorilla/websocket.Dialer"
	RESTConfig    = "k8s.io/client-go/rest.Config"
)

// GitTransports is the package that holds go-git's global transports.
const GitTransports = "github.com/go-git/go-git/plumbing/transport/client"

// GuardDefaultTransport is the FullName of the method that guards http.DefaultTransport.
const GuardDefaultTransport = netutil + "/egressconfig.Egress.GuardDefaultTransport"

const netutil = "github.com/dialfence/dialfence/netutil"

var majorVersion = regexp.MustCompile(`/v[0-9]+(/|$)`)

// packagePath returns the import path of the package of obj without a major version, so that one
// entry covers all versions of a library.
func packagePath(obj types.Object) string {
	if obj == nil || obj.Pkg() == nil {
		return ""
	}
	return unversioned(obj.Pkg().Path())
}

func unversioned(path string) string {
	if !strings.Contains(path, "/v") {
		return path
	}
	return strings.TrimSuffix(majorVersion.ReplaceAllString(path, "/"), "/")
}

// Named returns the declaration of t, or of what t points to. It is nil for an unnamed type.
func Named(t types.Type) *types.TypeName {
	if named, ok := types.Unalias(Deref(t)).(*types.Named); ok {
		return named.Origin().Obj()
	}
	return nil
}

// Deref removes the pointers from t.
func Deref(t types.Type) types.Type {
	for {
		pointer, ok := types.Unalias(t).(*types.Pointer)
		if !ok {
			return t
		}
		t = pointer.Elem()
	}
}

// Receiver returns the type that obj is a method of, or nil.
func Receiver(obj types.Object) *types.TypeName {
	if fn, ok := obj.(*types.Func); ok && fn.Signature().Recv() != nil {
		return Named(fn.Signature().Recv().Type())
	}
	return nil
}

// LocalName returns the name of obj within its package: "Get" or "Client.Get".
func LocalName(obj types.Object) string {
	if receiver := Receiver(obj); receiver != nil {
		return receiver.Name() + "." + obj.Name()
	}
	return obj.Name()
}

// ShortName returns the name of obj as a program writes it: "http.Get".
func ShortName(obj types.Object) string { return obj.Pkg().Name() + "." + LocalName(obj) }

// FullName returns a name such as "net/http.Client.Get", or "" for nil.
func FullName(obj types.Object) string {
	if obj == nil {
		return ""
	}
	return packagePath(obj) + "." + LocalName(obj)
}

// TypeName returns the FullName of t, or of what t points to.
func TypeName(t types.Type) string {
	if named := Named(t); named != nil {
		return FullName(named)
	}
	return ""
}

// IsGuardAPI reports whether obj belongs to a package of dialfence whose hooks are guards.
func IsGuardAPI(obj types.Object) bool {
	switch packagePath(obj) {
	case netutil, netutil + "/egressconfig", netutil + "/egressproxy", netutil + "/confine":
		return true
	}
	return false
}

// Confines reports whether obj is confine.Start, which guards a program that ignores proxies too.
func Confines(obj types.Object) bool { return packagePath(obj) == netutil+"/confine" }

// SameLibrary reports whether two objects seem to come from one repository.
func SameLibrary(a, b types.Object) bool {
	const repositoryElements = 3 // host, owner and name
	x, y := strings.Split(packagePath(a), "/"), strings.Split(packagePath(b), "/")
	for i := range min(len(x), len(y), repositoryElements) {
		if x[i] != y[i] {
			return false
		}
	}
	return true
}

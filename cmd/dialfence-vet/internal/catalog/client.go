package catalog

import (
	"go/types"
	"path"
	"strings"
)

// Place says where a client takes its hook.
type Place uint8

// The places of a hook. A client with none has to be replaced.
const (
	// InArguments is an argument or option of the function, or its receiver.
	InArguments Place = 1 << iota
	// InContext is the value of oauth2.HTTPClient in a context argument.
	InContext
	// OnValue is a field or a setter of the client, after it is made.
	OnValue
)

// Kind marks the clients that have a rule of their own.
type Kind uint8

// The kinds of client.
const (
	Ordinary   Kind = iota
	Subprocess      // only some programs connect
	SQL             // the driver and the data source name decide
	GRPC            // the target must have the passthrough scheme
	Kubernetes      // the operator's own configuration is exempt
	Git             // go-git's transports are global
)

// A Client describes a function, type or variable that connects unless it is guarded.
type Client struct {
	Place Place
	Kind  Kind
	// Fix tells the user how to guard the client.
	Fix string
	// Needs is what the client needs besides a hook, and Trap says what happens without it.
	Needs Settings
	Trap  string
	// Via names the call by which a library that is in no table connects.
	Via string
}

// An entry gives a Client to the objects of a package whose LocalName matches one of the
// space-separated patterns.
type entry struct {
	pkg, names string
	Client
}

var entries = func() map[string][]entry {
	byPackage := map[string][]entry{}
	for _, table := range [][]entry{standard, libraries} {
		for _, e := range table {
			for pkg := range strings.FieldsSeq(e.pkg) {
				byPackage[unversioned(pkg)] = append(byPackage[unversioned(pkg)], e)
			}
		}
	}
	return byPackage
}()

// Lookup returns the Client for a function, method, type or package-level variable, or nil.
func Lookup(obj types.Object) *Client {
	candidates := entries[PackagePath(obj)]
	if candidates == nil || Receiver(obj) == nil && obj.Parent() != obj.Pkg().Scope() {
		return nil
	}
	_, isType := obj.(*types.TypeName)
	name := strings.ReplaceAll(LocalName(obj), ".", "/") // so that * does not match a method
	if isType {
		name += "/{}"
	}
	for i := range candidates {
		for pattern := range strings.FieldsSeq(patterns.Replace(candidates[i].names)) {
			if matched, _ := path.Match(pattern, name); matched {
				return &candidates[i].Client
			}
		}
	}
	return nil
}

var patterns = strings.NewReplacer(".", "/", "{}", "/{}")

// Covers reports whether the tables say all there is to say of a package, so that nothing needs
// to be inferred from its source. That includes the Kubernetes libraries, which connect to
// whatever a rest.Config names.
func Covers(importPath string) bool {
	for _, prefix := range []string{"k8s.io/", "sigs.k8s.io/controller-runtime/", netutil + "/", "github.com/dialfence/dialfence/wsdial/"} {
		if strings.HasPrefix(importPath+"/", prefix) {
			return true
		}
	}
	return entries[unversioned(importPath)] != nil || unversioned(importPath) == GitTransports
}

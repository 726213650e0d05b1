package catalog

import (
	"go/types"
	"regexp"
	"slices"
)

// IsHook reports whether a client can connect through a value of type t.
func IsHook(t types.Type) bool {
	t = Deref(t)
	if signature, ok := t.Underlying().(*types.Signature); ok && returnsConn(signature) {
		return true
	}
	switch t.Underlying().(type) {
	case *types.Struct, *types.Interface, *types.Signature:
	default:
		return false
	}
	if do := method(t, "Do"); do != nil && do.Params().Len() == 1 && TypeName(do.Params().At(0).Type()) == "net/http.Request" {
		return true
	}
	isGRPCConn := method(t, "Invoke") != nil && method(t, "NewStream") != nil
	return isGRPCConn || method(t, "RoundTrip") != nil || returnsConn(method(t, "DialContext")) || returnsConn(method(t, "Dial"))
}

func method(t types.Type, name string) *types.Signature {
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	if fn, ok := obj.(*types.Func); ok {
		return fn.Signature()
	}
	return nil
}

// HasMethod reports whether t, or a pointer to it, has the named method.
func HasMethod(t types.Type, name string) bool { return method(t, name) != nil }

func returnsConn(s *types.Signature) bool {
	return s != nil && s.Params().Len() > 0 && s.Results().Len() == 2 && method(s.Results().At(0).Type(), "RemoteAddr") != nil
}

// IsConfig reports whether t is a struct with a field, possibly nested, that takes a hook.
func IsConfig(t types.Type) bool {
	_, field := hookField(t, IsHook, maxFieldDepth)
	return field != nil || TypeName(t) == Command
}

// TakesGuard reports whether t is a hook that can hold a guard, which a plain dialer cannot.
func TakesGuard(t types.Type) bool {
	return IsHook(t) && TypeName(t) != "net.Dialer" && TypeName(t) != "crypto/tls.Dialer"
}

// GuardField returns the path and the type of the first field of t that takes a guard. The type is
// nil if there is none.
func GuardField(t types.Type) (string, types.Type) { return hookField(t, TakesGuard, maxFieldDepth) }

const maxFieldDepth = 3 // as in sarama's Config.Net.Proxy.Dialer

func hookField(t types.Type, accept func(types.Type) bool, depth int) (string, types.Type) {
	fields, ok := Deref(t).Underlying().(*types.Struct)
	if !ok || depth == 0 {
		return "", nil
	}
	for field := range fields.Fields() {
		if !field.Exported() && !field.Embedded() {
			continue
		}
		option := TypeName(element(field.Type()))
		if accept(field.Type()) || option == "google.golang.org/grpc.DialOption" || option == "github.com/go-git/go-git/plumbing/client.Option" {
			return field.Name(), field.Type()
		}
		if IsHook(field.Type()) {
			continue
		}
		if path, hook := hookField(field.Type(), accept, depth-1); hook != nil {
			if !field.Embedded() {
				path = field.Name() + "." + path
			}
			return path, hook
		}
	}
	return "", nil
}

var optionsStructName = regexp.MustCompile(`(?i)(options|opts|config|configuration|params|settings)$`)

// IsOptionsStruct reports whether t, by its name, holds the arguments of a function, a hook among them.
func IsOptionsStruct(t types.Type) bool {
	if Named(t) == nil || !optionsStructName.MatchString(Named(t).Name()) || IsHook(t) {
		return false
	}
	return IsConfig(t)
}

var optionName = regexp.MustCompile(`Opt(ion)?s?(Func|Fn)?$`)

// IsOption reports whether t is a functional option, or a list of them.
func IsOption(t types.Type) bool {
	t = element(t)
	switch underlying := t.Underlying().(type) {
	case *types.Signature:
		if underlying.Params().Len() == 1 && IsConfig(underlying.Params().At(0).Type()) {
			return true
		}
	case *types.Interface:
	default:
		return false
	}
	return Named(t) != nil && optionName.MatchString(Named(t).Name())
}

// IsOptionOf reports whether t is a functional option that pkg declares, or a list of them.
func IsOptionOf(t types.Type, pkg *types.Package) bool {
	named := Named(element(t))
	return named != nil && named.Pkg() == pkg && IsOption(t)
}

// element returns the element type of a slice or array, and any other type unchanged.
func element(t types.Type) types.Type {
	switch list := Deref(t).Underlying().(type) {
	case *types.Slice:
		return Deref(list.Elem())
	case *types.Array:
		return Deref(list.Elem())
	}
	return Deref(t)
}

// IsContext reports whether t is context.Context, in which oauth2 looks for its client.
func IsContext(t types.Type) bool { return TypeName(t) == "context.Context" }

// CanCarryHook reports whether a value of type t can bring a hook to a client.
func CanCarryHook(t types.Type) bool {
	return IsHook(element(t)) || IsConfig(element(t)) || IsOption(t)
}

// IsCheckedWhereMade reports whether each value of type t that lacks a guard is reported at the place
// that makes it. A plain configuration or option is not: only its use shows that it needs one.
func IsCheckedWhereMade(t types.Type) bool {
	return IsHook(element(t)) || slices.Contains([]string{RESTConfig, Command, "github.com/aws/aws-sdk-go-v2/aws.Config"}, TypeName(element(t)))
}

// IsServer reports whether values of type t accept connections.
func IsServer(t types.Type) bool {
	if named := Named(t); named != nil && named.Name() == "Server" {
		return true
	}
	return slices.ContainsFunc([]string{"Serve", "ServeHTTP", "ListenAndServe", "Accept"}, func(name string) bool {
		return method(t, name) != nil
	})
}

// TakesBase reports whether obj is a function or field whose value needs no guard of its own:
// dialfence puts its guard in front of the value, or the receiver is reported instead.
func TakesBase(obj types.Object) bool {
	switch FullName(obj) {
	case netutil + ".Dialer.Transport", "crypto/tls.DialWithDialer", "crypto/tls.NetDialer":
		return true
	}
	return IsGuardAPI(obj) && (obj.Name() == "Transport" || obj.Name() == "Connect")
}

// NeverConnects reports whether the function fn makes no connection with a client that it is given.
func NeverConnects(fn types.Object) bool {
	switch FullName(fn) {
	case "net/http.Client.CloseIdleConnections", "net/http.Transport.CloseIdleConnections", "net/http.Transport.RegisterProtocol",
		"golang.org/x/net/http2.ConfigureTransport", "golang.org/x/net/http2.ConfigureTransports":
		return true
	}
	return false
}

var connectingMethod = regexp.MustCompile(`^(Do|Get|Head|Post|PostForm|RoundTrip|ServeHTTP|Dial.*|Connect|Run|Start|Output|CombinedOutput)$`)

// Connects reports whether a method of a client, by its name, connects at once.
func Connects(method types.Object) bool { return connectingMethod.MatchString(method.Name()) }

// Copies reports whether the result of fn is a new client or configuration that connects as its
// receiver or first argument does.
func Copies(fn types.Object) bool {
	switch FullName(fn) {
	case "k8s.io/client-go/rest.CopyConfig", "k8s.io/client-go/rest.AnonymousClientConfig", "k8s.io/client-go/rest.AddUserAgent":
		return true
	}
	return SetsTransportDefaults(fn) || Receiver(fn) != nil && slices.Contains([]string{"Clone", "Copy", "DeepCopy", "ClientConfig"}, fn.Name())
}

// SetsTransportDefaults reports whether fn is one of apimachinery's functions that return the
// transport that they are given, with the environment's proxy in place of a nil Proxy.
func SetsTransportDefaults(fn types.Object) bool {
	const pkg = "k8s.io/apimachinery/pkg/util/net"
	return FullName(fn) == pkg+".SetTransportDefaults" || FullName(fn) == pkg+".SetOldTransportDefaults"
}

// TakesOwnClient reports whether fn, such as kubernetes.NewForConfigAndClient, connects through its
// http.Client argument and not as its rest.Config says.
func TakesOwnClient(fn types.Object) bool { return fn != nil && fn.Name() == "NewForConfigAndClient" }

// Settings is a set of things that are known to hold for a value on every path to some point of
// a program. Paths are joined by intersection.
type Settings uint16

const (
	// Hook means that the value is a hook or holds one, or may be assumed to because it comes
	// from code that is out of sight.
	Hook Settings = 1 << iota
	// Installed means that the analyzer saw the hook being put in place.
	Installed
	// Trusted means that the hook is not known to be unguarded. An unguarded hook is reported
	// where it is made, so nothing more is reported of the clients that use it.
	Trusted
	// Guard means that the hook is known to come from dialfence.
	Guard
	// ProxyChosen means that the Proxy field does not have a default that uses the environment.
	ProxyChosen
	// ProxyConfigCleared means that a Prometheus configuration holds no proxy.
	ProxyConfigCleared
	// NoLookup means that the client gives its hook the name, not the addresses that it resolved.
	NoLookup
	// RetryPolicy means that the client has been told which errors to retry.
	RetryPolicy
	// DialerEnabled means that sarama has been told to use its custom dialer.
	DialerEnabled
	// DialOption means that a list of options has the one for a dial function.
	DialOption
	// ClientOption means that a list of options has the one for an HTTP client.
	ClientOption
	// Impossible never holds. It is asked of values that no setting can guard.
	Impossible
)

const (
	// Provenance is the part of Settings that passes from a hook to the client that is given it.
	Provenance = Hook | Trusted | Guard
	// Guarded holds for the values that dialfence returns.
	Guarded = Provenance | Installed | ProxyChosen
	// All is the starting point of an intersection.
	All = Impossible - 1
)

// Has reports whether s holds all of want.
func (s Settings) Has(want Settings) bool { return s&want == want }

// namedSettings are the fields and options that close a client's trap.
var namedSettings = map[string]Settings{
	"Proxy":          ProxyChosen,
	"ProxyConfig":    ProxyConfigCleared,
	"LookupFunc":     NoLookup,
	"SkipHostLookup": NoLookup,
	"CheckRetry":     RetryPolicy,

	"WithContextDialer": DialOption,
	"WithDialer":        DialOption,
	"WithGRPCConn":      DialOption,
	"WithHTTPClient":    ClientOption,
}

// SettingOf returns what assigning to a field, or passing the option that a function returns,
// establishes apart from a hook.
func SettingOf(obj types.Object) Settings {
	if obj.Name() == "Enable" && obj.Pkg().Name() == "sarama" {
		return DialerEnabled
	}
	return namedSettings[obj.Name()]
}

// LiteralSettings returns what holds for a new value of type t.
func LiteralSettings(t types.Type) Settings {
	switch TypeName(t) {
	case Transport, GorillaDialer:
		return ProxyChosen
	case "github.com/prometheus/common/config.HTTPClientConfig":
		return ProxyConfigCleared
	}
	return 0
}

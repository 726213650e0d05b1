package scan

import (
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/flow"
)

const (
	awsSDK      = "github.com/aws/aws-sdk-go-v2"
	clientGo    = "k8s.io/client-go"
	vaultConfig = "github.com/hashicorp/vault/api.Config"

	vaultOverwritesGuard = "gives Vault a bare transport, whose guard a unix:// address overwrites: set HttpClient to dialer.Client"
)

// libraryStoreProblem returns why a store wires a guard into a library so that it fails, or "".
func (s *scanner) libraryStoreProblem(store *ssa.Store, owner ssa.Value, field string) string {
	switch catalog.TypeName(owner.Type()) + "." + field {
	case vaultConfig + ".HttpClient":
		return when(s.hasBareTransport(store.Val), vaultOverwritesGuard)
	case catalog.HTTPClient + ".Transport":
		return when(isFieldOf(owner, vaultConfig, "HttpClient") && s.storesBareTransport(store), vaultOverwritesGuard)
	case awsSDK + "/aws.Config.HTTPClient":
		isUnfrozen := catalog.TypeName(flow.Concrete(store.Val).Type()) == awsSDK+"/aws/transport/http.BuildableClient"
		return when(isUnfrozen && s.isTrusted(store.Val, store), "loses its guard where AWS_DEFAULTS_MODE is set: call Freeze on the client")
	}
	if field == "Dialer" && isRedis(owner) {
		return when(s.dropsTLS(store, owner), "turns TLS off, because go-redis leaves TLS to the dial function: use dialer.TLSDialFunc")
	}
	return ""
}

// libraryCallProblem returns why a call does not use the guard that it is given, or "".
func (s *scanner) libraryCallProblem(call *ssa.Call) string {
	if catalog.SetsTransportDefaults(flow.Callee(call)) {
		return when(s.isGuardedLiteralWithoutProxy(call.Call.Args[0], call),
			"adds the environment's proxy, which hides the target from the guard: use dialer.Transport")
	}
	switch catalog.FullName(flow.Callee(call)) {
	case awsSDK + "/config.WithHTTPClient":
		return when(s.isTrusted(call.Call.Args[0], call), "breaks instance roles, and AWS_CA_BUNDLE or the guard: "+catalog.AWSFix)
	case clientGo + "/tools/remotecommand.NewSPDYExecutor", clientGo + "/tools/remotecommand.NewWebSocketExecutor",
		clientGo + "/transport/spdy.RoundTripperFor", clientGo + "/transport/websocket.RoundTripperFor",
		clientGo + "/tools/portforward.NewSPDYOverWebsocketDialer":
		isGuarded := func(arg ssa.Value) bool { return s.isGuarded(arg, call) }
		return when(slices.ContainsFunc(call.Call.Args, isGuarded), "ignores the guard in rest.Config.Dial: do not use exec or port-forward on a cluster that a tenant names")
	}
	return ""
}

// isGuardedLiteralWithoutProxy tells a transport whose Proxy is nil from one that dialer.Transport
// made, whose Proxy never is.
func (s *scanner) isGuardedLiteralWithoutProxy(transport ssa.Value, at ssa.Instruction) bool {
	_, isLiteral := transport.(*ssa.Alloc)
	return isLiteral && len(s.StoresTo(at.Parent(), transport, "Proxy")) == 0 && s.isGuarded(transport, at)
}

func (s *scanner) isGuarded(v ssa.Value, at ssa.Instruction) bool {
	return s.NewTracker().Settings(v, at).Has(catalog.Guard)
}

func (s *scanner) isTrusted(v ssa.Value, at ssa.Instruction) bool {
	return s.NewTracker().Settings(v, at).Has(catalog.Trusted)
}

// hasBareTransport reports whether client may be a literal with a guarded *http.Transport in it.
func (s *scanner) hasBareTransport(client ssa.Value) bool {
	return slices.ContainsFunc(s.Sources(client), func(source ssa.Value) bool {
		literal, ok := source.(*ssa.Alloc)
		return ok && slices.ContainsFunc(s.StoresTo(literal.Parent(), literal, "Transport"), s.storesBareTransport)
	})
}

func (s *scanner) storesBareTransport(store *ssa.Store) bool {
	return catalog.TypeName(flow.Concrete(store.Val).Type()) == catalog.Transport && s.isTrusted(store.Val, store)
}

func isRedis(options ssa.Value) bool {
	named := catalog.Named(options.Type())
	return named != nil && named.Pkg().Name() == "redis"
}

// dropsTLS reports whether store gives a plain guard to go-redis options that may ask for TLS, in a
// function that has no TLS guard for that case.
func (s *scanner) dropsTLS(store *ssa.Store, options ssa.Value) bool {
	fn := store.Parent()
	for instr := range flow.Instructions(fn) {
		if call, ok := instr.(*ssa.Call); ok && flow.Callee(call) != nil && flow.Callee(call).Name() == "TLSDialFunc" {
			return false
		}
	}
	isPlain := slices.ContainsFunc(s.Sources(store.Val), func(source ssa.Value) bool {
		method := flow.ObjectOf(source)
		return catalog.IsGuardAPI(method) && method.Name() == "DialContext"
	})
	isParsed := slices.ContainsFunc(s.Sources(options), func(source ssa.Value) bool {
		call, _ := flow.CallOf(source)
		return call != nil && flow.Callee(call) != nil && flow.Callee(call).Pkg() == catalog.Named(options.Type()).Pkg()
	})
	hasTLS := slices.ContainsFunc(s.StoresTo(fn, options, "TLSConfig"), func(s *ssa.Store) bool { return !flow.IsZero(s.Val) })
	return isPlain && (isParsed || hasTLS)
}

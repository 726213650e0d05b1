package scan

import (
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/flow"
)

// checkTraps reports the assignments and calls that undo a guard, or wire it in so that it fails.
func (s *scanner) checkTraps() {
	for _, instr := range s.Instructions {
		switch instr := instr.(type) {
		case *ssa.Store:
			if owner, field := flow.FieldAt(instr.Addr); owner != nil {
				if problem := s.storeProblem(instr, owner, field); problem != "" {
					s.report(positionOf(instr), catalog.ShortName(catalog.Named(owner.Type()))+"."+field, problem)
				}
			}
		case *ssa.Call:
			if problem := s.callProblem(instr); problem != "" {
				s.report(instr.Pos(), catalog.ShortName(flow.Callee(instr)), problem)
			}
		}
	}
}

const (
	awsSDK      = "github.com/aws/aws-sdk-go-v2"
	clientGo    = "k8s.io/client-go"
	vaultConfig = "github.com/hashicorp/vault/api.Config"

	vaultOverwritesGuard = "gives Vault a bare transport, whose guard a unix:// address overwrites: set HttpClient to dialer.Client"
	proxyHidesTarget     = "hides the target from the guard: remove it, and give the proxy to egress.TransportFor, egress.DialerFor or dialer.Via"
	proxyRemains         = "leaves the environment's proxy in place, which hides the target from the guard: "
)

// storeProblem returns how a store undoes a guard, or wires one in so that it fails, or "".
func (s *scanner) storeProblem(store *ssa.Store, owner ssa.Value, field string) string {
	t := s.NewTracker()
	if t.ReplacesGuard(store) {
		return "replaces the guard: remove the assignment, or use a value that calls the guard"
	}
	switch catalog.TypeName(owner.Type()) + "." + field {
	case catalog.Transport + ".Proxy", catalog.GorillaDialer + ".Proxy":
		return when(t.Eventually(owner, store).Has(catalog.Trusted) && s.choosesProxy(store, owner), proxyHidesTarget)
	case catalog.RESTConfig + ".Proxy":
		return when(t.Eventually(owner, store).Has(catalog.Installed|catalog.Trusted) && s.choosesProxy(store, owner), proxyHidesTarget)
	case catalog.Transport + ".DialContext", catalog.GorillaDialer + ".NetDialContext", catalog.GorillaDialer + ".NetDial":
		return when(s.keepsProxy(store, owner), proxyRemains+"set Proxy to nil")
	case catalog.RESTConfig + ".Dial":
		return when(s.keepsProxy(store, owner), proxyRemains+"set Proxy to that of dialer.Transport")
	case catalog.RESTConfig + ".Host":
		return when(s.redirectsOwnConfig(store, owner), "points the operator's own client elsewhere: set Dial and Proxy to the DialContext and Proxy of dialer.Transport")
	case catalog.Command + ".Env":
		return when(t.Settings(owner, store).Has(catalog.Guard) && !extendsEnvironment(store.Val), "replaces the proxy variables: set it before egressproxy.Attach")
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

func when(condition bool, problem string) string {
	if condition {
		return problem
	}
	return ""
}

// callProblem returns why a call does not use the guard that it is given, or "".
func (s *scanner) callProblem(call *ssa.Call) string {
	callee := flow.Callee(call)
	if callee == nil || callee.Pkg() == s.pass.Pkg {
		return ""
	}
	for _, arg := range flow.Arguments(call) {
		// A helper of another package may set the dial hook of a transport.
		if catalog.TypeName(arg.Type()) == catalog.Transport && s.keepsProxy(call, arg) {
			return proxyRemains + "set Proxy to nil"
		}
	}
	if catalog.SetsTransportDefaults(callee) {
		return when(s.isGuardedLiteralWithoutProxy(call.Call.Args[0], call),
			"adds the environment's proxy, which hides the target from the guard: use dialer.Transport")
	}
	switch catalog.FullName(callee) {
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

// choosesProxy reports whether a store to a Proxy field sets a proxy that no guard replaces later.
func (s *scanner) choosesProxy(store *ssa.Store, owner ssa.Value) bool {
	return s.mayBeProxy(store.Val) && !s.NewTracker().Afterwards(owner, store).Has(catalog.Guard|catalog.ProxyChosen)
}

// mayBeProxy reports whether the value of a Proxy field can choose a proxy.
func (s *scanner) mayBeProxy(v ssa.Value) bool {
	return slices.ContainsFunc(s.Sources(v), func(source ssa.Value) bool {
		if load, ok := source.(*ssa.UnOp); ok && isFieldOf(load, catalog.Transport, "Proxy") {
			transport, _ := flow.FieldAt(load.X)
			return !s.isGuarded(transport, load) // the guard's own Proxy belongs with its dial function
		}
		fn := s.Body(source)
		if fn == nil {
			return !flow.IsZero(source) && !flow.IsZero(flow.ProxyURLOf(source))
		}
		for instr := range flow.Instructions(fn) {
			if ret, ok := instr.(*ssa.Return); ok && !flow.IsZero(ret.Results[0]) {
				return true
			}
		}
		return false
	})
}

// keepsProxy reports whether instr installs a guard in a value whose Proxy stays at a default.
func (s *scanner) keepsProxy(instr ssa.Instruction, owner ssa.Value) bool {
	t := s.NewTracker()
	if !t.Effect(instr, owner).Has(catalog.Installed|catalog.Trusted) || t.Settings(owner, instr).Has(catalog.Guard) {
		return false
	}
	param, isParam := owner.(*ssa.Parameter)
	if fn := instr.Parent().Object(); isParam && fn != nil && fn.Exported() && catalog.TypeName(param.Type()) == catalog.Transport {
		return false // checked at its callers
	}
	return !t.Eventually(owner, instr).Has(catalog.ProxyChosen)
}

// redirectsOwnConfig reports whether store changes the Host of a rest.Config that is no origin
// itself, and that gets no guard.
func (s *scanner) redirectsOwnConfig(store *ssa.Store, config ssa.Value) bool {
	if alloc, ok := config.(*ssa.Alloc); ok && !flow.IsCopy(alloc) {
		return false
	}
	settings := s.NewTracker().Eventually(config, store)
	isReported := settings.Has(catalog.Hook) && !settings.Has(catalog.Trusted)
	return s.storesOtherHost(store) && !settings.Has(catalog.Installed) && !isReported
}

// extendsEnvironment reports whether v is append(cmd.Env, ...) or append(cmd.Environ(), ...).
func extendsEnvironment(v ssa.Value) bool {
	call, _ := flow.CallOf(v)
	if call == nil {
		return isFieldOf(v, catalog.Command, "Env")
	}
	if flow.CallsBuiltin(call, "append") {
		return extendsEnvironment(call.Call.Args[0])
	}
	return catalog.FullName(flow.Callee(call)) == catalog.Command+".Environ"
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
		return catalog.IsGuardAPI(method) && (method.Name() == "DialContext" || method.Name() == "DialByName")
	})
	isParsed := slices.ContainsFunc(s.Sources(options), func(source ssa.Value) bool {
		call, _ := flow.CallOf(source)
		return call != nil && flow.Callee(call) != nil && flow.Callee(call).Pkg() == catalog.Named(options.Type()).Pkg()
	})
	hasTLS := slices.ContainsFunc(s.StoresTo(fn, options, "TLSConfig"), func(s *ssa.Store) bool { return !flow.IsZero(s.Val) })
	return isPlain && (isParsed || hasTLS)
}

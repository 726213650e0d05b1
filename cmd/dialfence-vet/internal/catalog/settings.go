package catalog

import "go/types"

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

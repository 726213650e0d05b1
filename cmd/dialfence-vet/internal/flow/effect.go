package flow

import (
	"go/constant"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
)

// replaces returns instr if it is a store that overwrites all of target, and nil otherwise.
func (p *Package) replaces(instr ssa.Instruction, target path) *ssa.Store {
	store, ok := instr.(*ssa.Store)
	if !ok || !p.pathOf(store.Addr).equal(target) {
		return nil
	}
	return store
}

// effect returns the settings that an instruction adds to target.
func (t *Tracker) effect(instr ssa.Instruction, target path) catalog.Settings {
	switch instr := instr.(type) {
	case *ssa.Store:
		if address := t.pathOf(instr.Addr); address.within(target) && !address.equal(target) {
			return t.storeEffect(instr)
		}
	case *ssa.Call:
		var settings catalog.Settings
		for i, arg := range Arguments(instr) {
			if t.pathOf(arg).within(target) {
				settings |= t.callEffect(instr, i)
			}
		}
		return settings
	}
	return 0
}

// storeEffect returns what a store gives to the structs and lists that it writes into.
func (t *Tracker) storeEffect(store *ssa.Store) catalog.Settings {
	owner, field := FieldAt(store.Addr)
	if owner == nil {
		return t.Given(store.Val, store)
	}
	ownerType := catalog.TypeName(owner.Type())
	if (ownerType == catalog.Transport || ownerType == catalog.GorillaDialer) && strings.Contains(field, "DialTLS") {
		return 0 // plaintext connections go around this hook
	}
	setting := catalog.SettingOf(variableOf(store.Addr))
	if !establishes(setting, store.Val, ownerType) {
		setting = 0
	}
	return setting | t.Given(store.Val, store)
}

// establishes reports whether value, in the field that is named for a setting, turns it on.
func establishes(setting catalog.Settings, value ssa.Value, ownerType string) bool {
	switch setting {
	case catalog.ProxyChosen:
		return ownerType != catalog.RESTConfig || !IsZero(value) // to client-go, nil means the environment
	case catalog.ProxyConfigCleared:
		return IsZero(value)
	}
	c, isConstant := value.(*ssa.Const)
	return !isConstant || c.Value != nil && c.Value.Kind() == constant.Bool && constant.BoolVal(c.Value)
}

// callEffect returns what a call gives to one of its arguments.
func (t *Tracker) callEffect(call *ssa.Call, index int) catalog.Settings {
	callee, args := Callee(call), Arguments(call)
	if catalog.IsGuardAPI(callee) {
		if catalog.TypeName(args[index].Type()) == catalog.Command {
			return catalog.Guarded
		}
		return 0
	}
	if summary := t.summaryOf(call); summary != nil {
		return summary.Params[index].apply(func() catalog.Settings { return t.givenBy(call, summary.inputs(args, index)) })
	}
	if index > 0 || catalog.Receiver(callee) == nil || catalog.NeverConnects(callee) {
		return 0
	}
	var settings catalog.Settings
	for _, arg := range args[1:] { // a setter, such as SetHTTPClient
		if catalog.IsHook(arg.Type()) || catalog.IsOption(arg.Type()) {
			settings |= t.Given(arg, call)
		}
	}
	return settings
}

// Given returns the settings that a client gets by being given v as an argument, option or field.
func (t *Tracker) Given(v ssa.Value, at ssa.Instruction) catalog.Settings {
	switch concrete := Concrete(v).Type(); {
	case catalog.IsHook(v.Type()) || catalog.IsHook(concrete):
		if settings := t.Settings(v, at); settings.Has(catalog.Hook) {
			return settings&catalog.Provenance | catalog.Installed
		}
	case catalog.CanCarryHook(v.Type()) || catalog.CanCarryHook(concrete):
		return t.Settings(v, at) &^ catalog.ProxyChosen
	}
	return 0
}

func (t *Tracker) givenBy(at ssa.Instruction, values []ssa.Value) catalog.Settings {
	var settings catalog.Settings
	for _, v := range values {
		settings |= t.Given(v, at)
	}
	return settings
}

// Effect returns the settings that an instruction adds to v.
func (t *Tracker) Effect(instr ssa.Instruction, v ssa.Value) catalog.Settings {
	return t.effect(instr, t.pathOf(v))
}

// Eventually returns what v has at an instruction, with all that the function gives it on any path.
func (t *Tracker) Eventually(v ssa.Value, at ssa.Instruction) catalog.Settings {
	settings := t.Settings(v, at)
	for instr := range Instructions(at.Parent()) {
		settings |= t.Effect(instr, v)
	}
	return settings
}

// ReplacesGuard reports whether a store takes the guard out of a client or transport that had one.
func (t *Tracker) ReplacesGuard(store *ssa.Store) bool {
	owner, field := FieldAt(store.Addr)
	if owner == nil {
		return false
	}
	switch catalog.TypeName(owner.Type()) + "." + field {
	case catalog.HTTPClient + ".Transport", catalog.Transport + ".DialContext":
	case catalog.Transport + ".Dial", catalog.Transport + ".DialTLS", catalog.Transport + ".DialTLSContext":
		if IsZero(store.Val) {
			return false // DialContext stays in force
		}
	default:
		return false
	}
	return t.Settings(owner, store).Has(catalog.Guard) && !t.Settings(store.Val, store).Has(catalog.Guard)
}

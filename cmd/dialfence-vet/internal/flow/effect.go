package flow

import (
	"go/constant"
	"slices"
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

// Afterwards returns what the function gives to v on every path from an instruction.
func (t *Tracker) Afterwards(v ssa.Value, from ssa.Instruction) catalog.Settings {
	return t.setAfter(t.pathOf(v), from)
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

// A step is a place in a walk of the control-flow graph, with what was collected on the way there.
type step struct {
	block    *ssa.BasicBlock
	settings catalog.Settings
	escaped  bool
	shared   bool // on the way, other code was given the target, other than as the base of a guard
}

// setBefore walks backward from at, and returns the settings that target has on every path.
// initial gives those that it starts with, and is called only if some path needs them.
func (t *Tracker) setBefore(target path, at ssa.Instruction, initial func() catalog.Settings) catalog.Settings {
	result := catalog.All
	seen := map[step]bool{}
	var walk func(s step, instrs []ssa.Instruction)
	walk = func(s step, instrs []ssa.Instruction) {
		for _, instr := range slices.Backward(instrs) {
			if value, ok := instr.(ssa.Value); ok && value == target.root {
				result &= s.settings | initial()
				return
			}
			if store := t.replaces(instr, target); store != nil {
				result &= s.settings | t.Settings(store.Val, store)
				return
			}
			s.settings |= t.effect(instr, target)
		}
		if len(s.block.Preds) == 0 {
			result &= s.settings | initial()
		}
		for _, pred := range s.block.Preds {
			next := step{block: pred, settings: s.settings | t.settingsOnEdge(target, pred, s.block)}
			if !seen[next] {
				seen[next] = true
				walk(next, pred.Instrs)
			}
		}
	}
	block := at.Block()
	walk(step{block: block}, block.Instrs[:slices.Index(block.Instrs, at)])
	return result
}

// settingsOnEdge returns Hook if target is a hook that the edge shows not to be nil. On an edge
// where the Dialer enforces nothing, a proxy hides nothing.
func (t *Tracker) settingsOnEdge(target path, from, to *ssa.BasicBlock) catalog.Settings {
	if v := nonNilOnEdge(from, to); v != nil && t.pathOf(v).equal(target) && catalog.IsHook(v.Type()) {
		return catalog.Hook
	}
	if branch, ok := lastInstruction(from).(*ssa.If); ok && from.Succs[1] == to {
		if call, _ := CallOf(branch.Cond); call != nil && catalog.IsGuardAPI(Callee(call)) && Callee(call).Name() == "Enforces" {
			return catalog.ProxyConfigCleared
		}
	}
	return 0
}

// setAfter walks forward from an instruction, and returns the settings that the function gives to
// target on every path, before it connects with it or returns. A path on which target is dropped
// does not count.
func (t *Tracker) setAfter(target path, from ssa.Instruction) catalog.Settings {
	w := t.walkForward(target, from)
	ends := w.used
	if len(ends) == 0 {
		ends = w.dropped
	}
	if len(ends) == 0 {
		return 0
	}
	result := catalog.All
	for _, settings := range ends {
		result &= settings
	}
	return result
}

type forwardWalk struct {
	*Tracker
	target        path
	from          ssa.Instruction
	seen          map[step]bool
	used, dropped []catalog.Settings // what target has at the end of each path
	returnedUnset bool               // on some path, target is passed on and never assigned
}

func (t *Tracker) walkForward(target path, from ssa.Instruction) *forwardWalk {
	w := &forwardWalk{Tracker: t, target: target, from: from, seen: map[step]bool{}}
	_, isLocal := target.root.(*ssa.Alloc)
	_, isStore := from.(*ssa.Store)
	block := from.Block()
	w.walk(step{block: block, escaped: isStore && !isLocal}, block.Instrs[slices.Index(block.Instrs, from)+1:])
	return w
}

func (w *forwardWalk) walk(s step, instrs []ssa.Instruction) {
	for _, instr := range instrs {
		if store := w.replaces(instr, w.target); store != nil || instr == w.from {
			isElement := slices.Contains(w.target.fields, nil) // all the elements of a list have one path
			if instr != w.from && !isElement && !s.shared && w.Settings(store.Val, store).Has(catalog.Guard) {
				s.settings |= catalog.Guarded // as in c.Transport = dialer.Transport(c.Transport.(*http.Transport))
			}
			w.end(s)
			return
		}
		s.settings |= w.effect(instr, w.target)
		if w.passesOn(instr) {
			call, isCall := instr.(*ssa.Call)
			s.escaped = true
			s.shared = s.shared || !isCall || !catalog.TakesBase(Callee(call))
		}
		if ret, ok := instr.(*ssa.Return); ok && !IsFailure(ret) || w.connects(instr) {
			w.returnedUnset = w.returnedUnset || s.escaped
			w.end(s)
			return
		}
	}
	for _, successor := range s.block.Succs {
		next := step{successor, s.settings, s.escaped, s.shared}
		if !w.seen[next] {
			w.seen[next] = true
			w.walk(next, successor.Instrs)
		}
	}
}

func (w *forwardWalk) end(s step) {
	if s.escaped {
		w.used = append(w.used, s.settings)
	} else {
		w.dropped = append(w.dropped, s.settings)
	}
}

// passesOn reports whether instr gives the target, or something that holds it, to other code.
func (w *forwardWalk) passesOn(instr ssa.Instruction) bool {
	switch instr := instr.(type) {
	case *ssa.Store:
		return w.target.within(w.pathOf(instr.Val))
	case ssa.CallInstruction, *ssa.Return, *ssa.MakeClosure, *ssa.MapUpdate, *ssa.Send, *ssa.Phi:
		for operand := range Operands(instr) {
			if w.target.within(w.pathOf(operand)) {
				return true
			}
		}
	}
	return false
}

// connects reports whether instr is a call that may connect with the target.
func (w *forwardWalk) connects(instr ssa.Instruction) bool {
	call, ok := instr.(ssa.CallInstruction)
	if !ok {
		return false
	}
	index := slices.IndexFunc(Arguments(call), func(arg ssa.Value) bool { return w.pathOf(arg).equal(w.target) })
	if index < 0 {
		return false
	}
	if summary := w.summaryOf(call); summary != nil {
		return summary.Fates[index] == Unguarded && catalog.IsHook(Arguments(call)[index].Type())
	}
	return index == 0 && catalog.Receiver(Callee(call)) != nil && catalog.Connects(Callee(call))
}

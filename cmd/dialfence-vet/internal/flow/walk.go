package flow

import (
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
)

// A step is a place in a walk of the control-flow graph, with what was collected on the way there.
type step struct {
	block    *ssa.BasicBlock
	settings catalog.Settings
	escaped  bool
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

// settingsOnEdge returns Hook if target is a hook that the edge shows not to be nil.
func (t *Tracker) settingsOnEdge(target path, from, to *ssa.BasicBlock) catalog.Settings {
	if v := nonNilOnEdge(from, to); v != nil && t.pathOf(v).equal(target) && catalog.IsHook(v.Type()) {
		return catalog.Hook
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
		if instr == w.from || w.replaces(instr, w.target) != nil {
			w.end(s)
			return
		}
		s.settings |= w.effect(instr, w.target)
		s.escaped = s.escaped || w.passesOn(instr)
		if ret, ok := instr.(*ssa.Return); ok && !IsFailure(ret) || w.connects(instr) {
			w.returnedUnset = w.returnedUnset || s.escaped
			w.end(s)
			return
		}
	}
	for _, successor := range s.block.Succs {
		next := step{successor, s.settings, s.escaped}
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

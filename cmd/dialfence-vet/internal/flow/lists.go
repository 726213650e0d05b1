package flow

import (
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A List is the beginning of a slice, as far as the source code gives it.
type List struct {
	Elements []ssa.Value
	// Whole is whether nothing follows Elements.
	Whole bool
}

// Lists returns the beginning of each value that a slice can have. There is at least one.
func (p *Package) Lists(v ssa.Value) []List { return p.lists(v, 0) }

func (p *Package) lists(v ssa.Value, depth int) []List {
	const maxDepth, maxLists = 8, 64 // a slice that is built in a loop has no end of values
	if depth == maxDepth {
		return []List{{}}
	}
	var lists []List
	for _, source := range p.Sources(v) {
		lists = append(lists, p.listsOfSource(source, depth+1)...)
		if len(lists) > maxLists {
			return []List{{}}
		}
	}
	if len(lists) == 0 {
		return []List{{}}
	}
	return lists
}

func (p *Package) listsOfSource(v ssa.Value, depth int) []List {
	call, ok := v.(*ssa.Call)
	if !ok || !CallsBuiltin(call, "append") {
		elements := p.Elements(v)
		return []List{{elements, IsZero(v) || len(elements) > 0}}
	}
	var lists []List
	added := p.lists(call.Call.Args[1], depth)
	for _, first := range p.lists(call.Call.Args[0], depth) {
		if !first.Whole {
			lists = append(lists, first)
			continue
		}
		for _, second := range added {
			lists = append(lists, List{slices.Concat(first.Elements, second.Elements), second.Whole})
		}
	}
	return lists
}

// Elements returns the elements of a slice literal or the arguments of a variadic call, and nil for
// any other slice.
func (p *Package) Elements(list ssa.Value) []ssa.Value {
	slice, ok := list.(*ssa.Slice)
	if !ok || slice.Low != nil {
		return nil
	}
	var elements []ssa.Value
	for _, instr := range p.referrers(slice.X) {
		element, ok := instr.(*ssa.IndexAddr)
		if !ok {
			continue
		}
		index, isConstant := element.Index.(*ssa.Const)
		stores, _ := p.storesToLocal(element)
		if !isConstant || index.Int64() != int64(len(elements)) || len(stores) != 1 {
			return nil
		}
		elements = append(elements, stores[0].Val)
	}
	return elements
}

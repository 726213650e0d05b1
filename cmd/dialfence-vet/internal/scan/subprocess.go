package scan

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/flow"
)

// ignoresProxy is the client for a program that egressproxy.Attach cannot guard.
var ignoresProxy = catalog.Client{
	Kind: catalog.Subprocess,
	Fix:  "it ignores the proxy variables of egressproxy.Attach, so start it with confine.Start",
}

// isConfined reports whether the command that call makes is given to confine.Start.
func isConfined(call ssa.CallInstruction) bool {
	cmd := flow.Result(call, 0)
	return cmd != nil && slices.ContainsFunc(*cmd.Referrers(), func(use ssa.Instruction) bool {
		start, ok := use.(ssa.CallInstruction)
		return ok && flow.Callee(start) != nil && catalog.Confines(flow.Callee(start))
	})
}

// exportRunners marks each exported function like Run(name string, args ...string) that runs its
// arguments without a guard. Only its callers know the program, so they are checked in its place.
// The marks make those calls origins too, so checkClients must list the origins again afterwards.
func (s *scanner) exportRunners() {
	for _, o := range s.origins() {
		if o.client.Kind == catalog.Subprocess && runsOwnArguments(o.call) && !hasHook(s.NewTracker(), o) {
			s.pass.ExportObjectFact(o.call.Parent().Object(), &needsGuard{Client: *o.client})
		}
	}
}

func runsOwnArguments(call ssa.CallInstruction) bool {
	fn := call.Parent()
	if fn.Object() == nil || !fn.Object().Exported() || !fn.Signature.Variadic() || len(fn.Params) < 2 {
		return false
	}
	name, list := commandArguments(call)
	return name == fn.Params[len(fn.Params)-2] && list == fn.Params[len(fn.Params)-1]
}

func commandArguments(call ssa.CallInstruction) (name, list ssa.Value) {
	args := flow.Arguments(call)
	return args[len(args)-2], args[len(args)-1]
}

// commandInVariable returns exec.Command or CommandContext if call reaches it through a variable,
// as in code whose tests replace it, and nil otherwise.
func (s *scanner) commandInVariable(call ssa.CallInstruction) types.Object {
	for _, source := range s.Sources(call.Common().Value) {
		if obj := flow.ObjectOf(source); obj != nil {
			if client := catalog.Lookup(obj); client != nil && client.Kind == catalog.Subprocess {
				return obj
			}
		}
	}
	return nil
}

// networkProgram returns the program that a call like exec.Command may run, if it connects to a
// destination that is not constant, and "" otherwise.
func (s *scanner) networkProgram(call ssa.CallInstruction) string {
	for _, words := range s.commandLines(call) {
		line := strings.Join(words, " ")
		isConstant := strings.Contains(line, "://") && !strings.Contains(line, catalog.Unknown) && !strings.Contains(line, "$")
		if program := catalog.NetworkProgram(words); program != "" && !isConstant {
			return program
		}
	}
	return ""
}

// commandLines returns the words of each command line that a call like exec.Command may run.
func (s *scanner) commandLines(call ssa.CallInstruction) [][]string {
	name, list := commandArguments(call)
	cmd := flow.Result(call, 0)
	isExtended := cmd != nil && len(s.StoresTo(call.Parent(), cmd, "Args")) > 0

	var lines [][]string
	for _, command := range s.commands(name, list) {
		var args []string
		for _, arg := range command.Elements[1:] {
			args = append(args, s.word(arg))
		}
		if !command.Whole || isExtended {
			args = append(args, catalog.Unknown)
		}
		for _, program := range s.Texts(command.Elements[0]) {
			lines = append(lines, append([]string{wordOf(program)}, args...))
		}
	}
	return lines
}

// commands returns each list of a program and its arguments that name and list can make.
func (s *scanner) commands(name, list ssa.Value) []flow.List {
	if argv := splitSlice(name, list); argv != nil {
		return slices.DeleteFunc(s.Lists(argv), func(l flow.List) bool { return len(l.Elements) == 0 })
	}
	var commands []flow.List
	for _, args := range s.Lists(list) {
		commands = append(commands, flow.List{Elements: append([]ssa.Value{name}, args.Elements...), Whole: args.Whole})
	}
	return commands
}

// splitSlice returns argv for the arguments argv[0] and argv[1:], and nil for any others.
func splitSlice(name, list ssa.Value) ssa.Value {
	load, isLoad := name.(*ssa.UnOp)
	rest, isSlice := list.(*ssa.Slice)
	if !isLoad || !isSlice {
		return nil
	}
	if first, ok := load.X.(*ssa.IndexAddr); ok && first.X == rest.X {
		return rest.X
	}
	return nil
}

func (s *scanner) word(v ssa.Value) string {
	texts := slices.Compact(s.Texts(v))
	if len(texts) > 1 {
		return catalog.Unknown
	}
	return wordOf(texts[0])
}

func wordOf(text flow.Text) string {
	if text.Whole {
		return text.Prefix
	}
	return text.Prefix + catalog.Unknown
}

package scan

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/flow"
)

// needsGuard is the fact that a function of the project makes a client which is guarded only if
// its caller passes a hook. Callers in other packages are checked as if they made the client.
type needsGuard struct {
	Client catalog.Client
	// Params are the parameters that can bring the hook, counted from the receiver.
	Params []int
}

func (*needsGuard) AFact() {}

func (n *needsGuard) arguments(call ssa.CallInstruction) []ssa.Value {
	var args []ssa.Value
	for _, i := range n.Params {
		args = append(args, flow.Arguments(call)[i])
	}
	return args
}

type needsByFunction map[types.Object]*needsGuard

// add records that the client of o relies on the given parameters.
func (n needsByFunction) add(params []*ssa.Parameter, o origin) {
	for _, param := range params {
		fn := param.Parent().Object()
		if fn == nil || !fn.Exported() {
			continue
		}
		if n[fn] == nil {
			n[fn] = &needsGuard{Client: catalog.Client{
				Place: catalog.InArguments,
				Via:   o.subject,
				Fix:   "pass it a guard in " + param.Name(),
				Needs: o.client.Needs,
				Trap:  o.client.Trap,
			}}
		}
		n[fn].Params = append(n[fn].Params, slices.Index(param.Parent().Params, param))
	}
}

func (n needsByFunction) export(pass *analysis.Pass) {
	for fn, fact := range n {
		pass.ExportObjectFact(fn, fact)
	}
}

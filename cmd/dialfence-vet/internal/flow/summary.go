package flow

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
)

// A Summary is the fact that tells callers what a function of the project does with hooks.
// Parameters are counted from the receiver.
type Summary struct {
	// Results says what each result holds, and Params what the function adds to each argument.
	Results, Params []Transfer
	// Fates says what becomes of an unguarded client that is passed as each argument.
	Fates []Fate
	// Inputs are the parameters whose settings are passed on.
	Inputs []int
}

// AFact implements analysis.Fact.
func (*Summary) AFact() {}

// A Transfer gives the settings of a function's output.
type Transfer struct {
	// Always holds whatever the arguments are. A setting of AtBest holds if an input has it.
	Always, AtBest catalog.Settings
}

func (t Transfer) apply(inputs func() catalog.Settings) catalog.Settings {
	if t.Always.Has(t.AtBest) {
		return t.Always
	}
	return t.Always | t.AtBest&inputs()
}

// inputs returns the arguments whose settings are passed on, apart from one.
func (s *Summary) inputs(args []ssa.Value, except int) []ssa.Value {
	var values []ssa.Value
	for _, i := range s.Inputs {
		if i != except {
			values = append(values, args[i])
		}
	}
	return values
}

// ExportSummaries exports a Summary for each exported function that handles hooks.
func (p *Package) ExportSummaries() {
	for _, fn := range p.functions {
		if obj := fn.Object(); obj != nil && obj.Exported() && handlesHooks(fn) {
			p.pass.ExportObjectFact(obj, p.summarize(fn))
		}
	}
}

func handlesHooks(fn *ssa.Function) bool {
	return slices.ContainsFunc(fn.Params, func(p *ssa.Parameter) bool { return catalog.CanCarryHook(p.Type()) }) ||
		slices.ContainsFunc(slices.Collect(fn.Signature.Results().Variables()), func(v *types.Var) bool { return isTracked(v.Type()) })
}

func isTracked(t types.Type) bool {
	return catalog.CanCarryHook(t) || catalog.IsContext(t) || catalog.LiteralSettings(t) != 0
}

// summaryOf returns the Summary of the function that is called, or nil if it has none.
func (p *Package) summaryOf(call ssa.CallInstruction) *Summary {
	if call.Common().IsInvoke() {
		return nil
	}
	if fn := p.Body(call.Common().Value); fn != nil {
		return p.summarize(fn)
	}
	var summary Summary
	if callee := Callee(call); callee == nil || !p.pass.ImportObjectFact(callee, &summary) {
		return nil
	}
	return &summary
}

// summarize evaluates fn twice: with arguments that hold nothing, and that hold everything.
func (p *Package) summarize(fn *ssa.Function) *Summary {
	if summary := p.summaries[fn]; summary != nil {
		return summary
	}
	results := fn.Signature.Results()
	summary := &Summary{Results: make([]Transfer, results.Len()), Params: make([]Transfer, len(fn.Params)), Fates: make([]Fate, len(fn.Params))}
	for i := range summary.Results {
		summary.Results[i].Always = assumed(results.At(i).Type()) // what a recursive call sees
	}
	p.summaries[fn] = summary

	worst, best := p.newSummaryTracker(fn, 0), p.newSummaryTracker(fn, catalog.All)
	for i := range summary.Results {
		if isTracked(results.At(i).Type()) {
			summary.Results[i] = Transfer{worst.ofReturns(i), best.ofReturns(i)}
		}
	}
	for i, param := range fn.Params {
		summary.Params[i] = Transfer{worst.setByReturn(param), best.setByReturn(param)}
		summary.Fates[i] = Unguarded
		if catalog.IsHook(param.Type()) || catalog.IsConfig(param.Type()) {
			summary.Fates[i] = p.newSummaryTracker(fn, 0).Fate(param, catalog.Impossible)
		}
	}
	for _, param := range best.Outside {
		if param.Parent() == fn {
			summary.Inputs = append(summary.Inputs, slices.Index(fn.Params, param))
		}
	}
	return summary
}

func (p *Package) newSummaryTracker(fn *ssa.Function, argument catalog.Settings) *Tracker {
	t := p.NewTracker()
	t.subject, t.argument = fn, argument
	return t
}

// ofReturns returns what one result of the subject holds whenever the subject succeeds.
func (t *Tracker) ofReturns(index int) catalog.Settings {
	returns := successes(t.subject)
	if len(returns) == 0 {
		return assumed(t.subject.Signature.Results().At(index).Type())
	}
	settings := catalog.All
	for _, ret := range returns {
		settings &= t.Settings(ret.Results[index], ret)
	}
	return settings
}

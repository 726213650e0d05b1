package plugin

import (
	"github.com/golangci/plugin-module-register/register"
	"golang.org/x/tools/go/analysis"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/analyzer"
)

func init() {
	register.Plugin("dialfence", func(settings any) (register.LinterPlugin, error) {
		return register.DecodeSettings[linter](settings)
	})
}

type linter struct {
	Baseline string `json:"baseline"`
}

func (l linter) BuildAnalyzers() ([]*analysis.Analyzer, error) {
	a := analyzer.New()
	return []*analysis.Analyzer{a}, a.Flags.Set("baseline", l.Baseline)
}

func (linter) GetLoadMode() string { return register.LoadModeTypesInfo }

package plugin

import (
	"errors"
	"strconv"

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
	Baseline                string `json:"baseline"`
	GuardedDefaultTransport bool   `json:"guarded-default-transport"`
}

func (l linter) BuildAnalyzers() ([]*analysis.Analyzer, error) {
	a := analyzer.New()
	return []*analysis.Analyzer{a}, errors.Join(
		a.Flags.Set("baseline", l.Baseline),
		a.Flags.Set("guarded-default-transport", strconv.FormatBool(l.GuardedDefaultTransport)))
}

func (linter) GetLoadMode() string { return register.LoadModeTypesInfo }

package analyzer

import (
	"golang.org/x/tools/go/analysis"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/baseline"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/scan"
)

// New returns the analyzer. Its flag baseline names a file of findings not to report, and
// guarded-default-transport says that the program calls GuardDefaultTransport.
func New() *analysis.Analyzer {
	a := &analysis.Analyzer{
		Name:     "dialfence",
		Doc:      "report connections that no dialfence Dialer guards",
		URL:      "https://github.com/dialfence/dialfence/blob/main/docs/vet.md",
		Requires: []*analysis.Analyzer{scan.Analyzer},
	}
	baselineFile := a.Flags.String("baseline", "", "do not report the findings in this `file`; under go vet, give an absolute path")
	guardedDefault := a.Flags.Bool("guarded-default-transport", false, "the program calls GuardDefaultTransport, so do not report what that covers")
	a.Run = func(pass *analysis.Pass) (any, error) {
		findings := pass.ResultOf[scan.Analyzer].(scan.Result).Findings
		if *guardedDefault {
			findings = scan.WithoutDefaultTransport(findings)
		}
		return nil, report(pass, findings, *baselineFile)
	}
	return a
}

func report(pass *analysis.Pass, findings []scan.Finding, baselineFile string) error {
	if baselineFile != "" {
		accepted, err := baseline.Read(baselineFile)
		if err != nil {
			return err
		}
		findings, _, err = baseline.Filter(accepted, pass.Fset, pass.Pkg.Path(), findings)
		if err != nil {
			return err
		}
	}
	for _, finding := range findings {
		pass.Report(analysis.Diagnostic{Pos: finding.Pos, Message: finding.Message})
	}
	return nil
}

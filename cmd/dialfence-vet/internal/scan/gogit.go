package scan

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/flow"
)

// guardsGit is the fact that a package, or one that it imports, replaces go-git's transports, which
// are global. If a replacement is unguarded, it is reported where it is made.
type guardsGit struct{}

func (*guardsGit) AFact() {}

// checkGit sets s.guardsGit, and reports a package that replaces some transports but not that of SSH.
func (s *scanner) checkGit() {
	var installs []*ssa.Call
	removesOthers := false
	for _, fn := range s.Functions {
		for instr := range flow.Instructions(fn) {
			if call, ok := instr.(*ssa.Call); ok && catalog.FullName(flow.Callee(call)) == catalog.GitTransports+".InstallProtocol" {
				installs = append(installs, call)
			}
			for operand := range flow.Operands(instr) {
				global, ok := operand.(*ssa.Global)
				removesOthers = removesOthers || ok && catalog.FullName(global.Object()) == catalog.GitTransports+".Protocols"
			}
		}
	}
	if len(installs) > 0 && !removesOthers && !slices.ContainsFunc(installs, s.mayInstallSSH) {
		s.report(installs[0].Pos(), "client.InstallProtocol", "leaves ssh:// and git:// URLs unguarded: clear client.Protocols first")
	}
	s.guardsGit = len(installs) > 0 || slices.ContainsFunc(s.pass.Pkg.Imports(), func(imported *types.Package) bool {
		return s.pass.ImportPackageFact(imported, new(guardsGit))
	})
	if s.guardsGit {
		s.pass.ExportPackageFact(new(guardsGit))
	}
}

func (s *scanner) mayInstallSSH(install *ssa.Call) bool {
	return !s.AllTexts(install.Call.Args[0], func(scheme flow.Text) bool { return scheme.Whole && scheme.Prefix != "ssh" })
}

package scan

import (
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/catalog"
	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/flow"
)

// hasPrefix reports whether each value of the string v begins with one of the prefixes.
func (s *scanner) hasPrefix(v ssa.Value, prefixes ...string) bool {
	return s.AllTexts(v, func(text flow.Text) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text.Prefix, prefix) })
	})
}

// isGuardedDatabase reports whether a call of sql.Open names a database in a file, or one whose
// dialer is set elsewhere.
func (s *scanner) isGuardedDatabase(call ssa.CallInstruction) bool {
	args := flow.Arguments(call)
	driver, dataSource := args[0], args[1]
	if s.hasPrefix(driver, "sqlite", "duckdb") {
		return true
	}
	return !slices.ContainsFunc(s.Sources(dataSource), func(source ssa.Value) bool {
		call, _ := flow.CallOf(source)
		return call == nil || catalog.FullName(flow.Callee(call)) != "github.com/jackc/pgx/stdlib.RegisterConnConfig"
	})
}

// namesOtherCluster reports whether a rest.Config literal gets a Host that is not the operator's own.
func (s *scanner) namesOtherCluster(config *ssa.Alloc) bool {
	return slices.ContainsFunc(s.StoresTo(config.Parent(), config, "Host"), s.storesOtherHost)
}

func (s *scanner) storesOtherHost(store *ssa.Store) bool {
	return !s.AllTexts(store.Val, func(text flow.Text) bool { return text.Whole }) && !isFieldOf(store.Val, catalog.RESTConfig, "Host")
}

// isFieldOf reports whether v is read from the named field of the named type.
func isFieldOf(v ssa.Value, typeName, field string) bool {
	load, ok := v.(*ssa.UnOp)
	if !ok {
		return false
	}
	owner, name := flow.FieldAt(load.X)
	return name == field && catalog.TypeName(owner.Type()) == typeName
}

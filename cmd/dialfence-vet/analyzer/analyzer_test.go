package analyzer_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis/analysistest"
	"golang.org/x/tools/txtar"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/analyzer"
)

// TestAnalyzer checks each package of testdata against its "want" comments. They share one run,
// because loading the standard library takes most of the time.
func TestAnalyzer(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/libraries.txtar")
	require.NoError(t, err)
	libraries, err := txtar.FS(archive)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, libraries))
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))

	analysistest.Run(t, dir, analyzer.New(), "./...")
}
